import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.net.Socket;

/** A :class module. It asks the speller one thing, and then has the facilitator exit. */
public class Greeter {
    public static void main(String[] arguments) throws IOException {
        String[] address = arguments[1].split(":");
        try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
            PrintWriter out = new PrintWriter(socket.getOutputStream(), true);
            BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            out.println("(register :name greeter)");
            out.println("(tell :content (module-status ready))");
            out.println("(request :receiver speller :reply-with g1 :content (shout hello))");
            System.out.println("greeter got " + in.readLine());
            out.println("(request :receiver facilitator :content (exit 0))");
            in.readLine();
        }
    }
}
