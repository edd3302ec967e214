//! A server that is left running: its file of flags, and SIGHUP.

use std::fs;
use std::io::Write;
use std::net::{Shutdown, TcpStream};

use super::{Background, Shell, line_from};
use crate::Folder;

impl Shell {
    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Sends SIGHUP, and returns what the server says until it has handled that.
    fn hang_up(&self, server: &mut Background) -> String {
        self.run(&format!("kill -HUP {}", server.0.id())).clean();
        let mut said = String::new();
        while !said.contains("SIGHUP has been handled") {
            let line = line_from(server.0.stderr.as_mut().unwrap());
            assert!(!line.is_empty(), "the server has stopped: {said}");
            said += &line;
        }
        said
    }

    fn stop(&self, mut server: Background) {
        self.run(&format!("kill {}", server.0.id())).clean();
        assert!(server.0.wait().unwrap().success());
    }
}

fn call(agent: &mut TcpStream, inside: &str) -> String {
    write!(agent, "({inside} :receipt r)").unwrap();
    line_from(agent)
}

#[test]
fn a_bad_file_of_flags_is_refused_by_its_line_and_key() {
    for (text, cause) in [
        ("max-dept = 3", "there is no key `max-dept`; the nearest is `max-depth`"),
        ("tls_cert = 'a'", "there is no key `tls_cert`; the nearest is `tls-cert`"),
        ("config = 'a.toml'", "there is no key `config`"),
        ("[limits]\nmax-depth = 3", "`limits` is a table"),
        ("max-depth = 0", "`max-depth` cannot be \"0\": 0 is not in 1..=1000"),
        ("log-level = 'loud'", "`log-level` cannot be \"loud\": give one of error, warn"),
        ("insecure = 'false'", "`insecure` must be true or false"),
        ("log = true", "`log` takes FILE"),
        ("log = ['a', 'b']", "`log` takes one value"),
        ("data = '~/data'", "`data` begins with ~"),
        ("nats = 'nats://a:hush@b", "this is not valid TOML"),
    ] {
        let folder = Folder::with(&[("a.toml", &format!("# flags\n{text}"))]);
        let run = folder.run(&["serve", "--listen", "no port", "--config", "a.toml"], "");
        run.fails(2, &format!("a.toml:2: {cause}"));
        assert!(!run.err.contains("hush"));
    }
    let folder = Folder::with(&[("a.toml", "credentials = 'agents.toml'")]);
    let run = folder.run(&["serve", "--any-sender", "--config", "a.toml"], "");
    run.fails(2, "cannot be used with");
    run.fails(2, "a.toml");
}

#[test]
fn flags_override_the_file_whose_paths_start_at_its_folder() {
    let mut shell = Shell::new();
    let flags = "listen = 'no port'\nmax-depth = 3\ntimeout = 0.5\nlog = 'traffic.kqml'\n\
        data = 'data'\ndefine = ['fipa-request', 'own.kqml']\nportable-for = ['a', 'b']\n\
        any-sender = true\ninsecure = false";
    shell.write("etc/hub.toml", flags);
    shell.write("etc/own.kqml", "(define-ontology :name own :content ((class book)))");
    // `--topic-history` requires `--data`, which only the file has.
    let server = shell.start("kqml serve --config etc/hub.toml --topic-history 5 --portable-for c");
    assert!(server.1.contains("listening"), "{}", server.1);
    let ((mut a, _), _b) = (shell.register("a"), shell.register("b"));
    assert!(call(&mut a, "tell :content (a (b (c (d))))").contains("too-large"));
    assert!(call(&mut a, "tell :sender b :receiver a :content |x y|").contains("|x y|"));
    shell.stop(server);
    shell.run("grep -q 'x y' etc/traffic.kqml && test -f etc/data/store.redb").clean();
}

#[test]
fn a_hangup_reopens_the_log_even_after_chdir_or_else_keeps_the_old_one() {
    let mut shell = Shell::new();
    shell.write("logs/init.kqml", "(request :receiver facilitator :content (chdir logs))");
    let mut server = shell.start("kqml serve --log logs/now --init logs/init.kqml");
    let (mut a, _) = shell.register("a");
    call(&mut a, "tell :content first");
    shell.run("mv logs/now logs/old; mkdir logs/now").clean();
    let mut said = shell.hang_up(&mut server);
    while !said.contains("cannot reopen") {
        said = line_from(server.0.stderr.as_mut().unwrap());
        assert!(!said.is_empty());
    }
    call(&mut a, "tell :content second");
    shell.run("rmdir logs/now").clean();
    shell.hang_up(&mut server);
    call(&mut a, "tell :content third");
    drop(a);
    shell.stop(server);
    let found = shell.run("grep -oE 'first|second|third' logs/old logs/now").clean();
    assert_eq!(found, "logs/old:first\nlogs/old:second\nlogs/now:third\n");
}

#[test]
fn a_hangup_signs_out_those_whose_tokens_are_gone_and_keeps_the_old_file_over_a_bad_one() {
    let mut shell = Shell::new();
    let tokens = "[agents]\nkept.token = 'k'\ngone.token = 'g'\nchanged.token = 'c'";
    shell.write("agents.toml", tokens);
    let mut server = shell.start("kqml serve --credentials agents.toml");
    let [mut kept, gone, changed] = ["kept :token k", "gone :token g", "changed :token c"]
        .map(|registration| shell.register(registration).0);

    shell.write("agents.toml", "[agents]\nkept.token = 'hush");
    let said = shell.hang_up(&mut server);
    assert!(said.contains("kept the old credentials") && said.contains("line 2"), "{said}");
    assert!(!said.contains("hush") && !said.contains("closed"), "{said}");

    shell.write("agents.toml", "[agents]\nkept.token = 'k'\nnew.token = 'n'\nchanged.token = 'd'");
    shell.hang_up(&mut server);
    for mut agent in [gone, changed] {
        assert!(line_from(&mut agent).contains("is no longer valid"));
        assert_eq!(line_from(&mut agent), "");
    }
    assert!(call(&mut kept, "tell :content x").contains("accepted"));
    for (registration, answer) in [
        ("gone :token g", "not-authorized"),
        ("changed :token c", "not-authorized"),
        ("changed :token d", "accepted"),
        ("new :token n", "accepted"),
    ] {
        assert!(shell.register(registration).1.contains(answer), "{registration}");
    }
}

#[test]
fn a_hangup_changes_the_rights_of_agents_that_stay_or_are_away() {
    let mut shell = Shell::new();
    let entries = |a: &str, others: &str| {
        format!(
            "[agents]\na = {{ token = 'a', {a} }}\nb = {{ token = 'b', level = 'tactical' }}\n\
             away = {{ token = 'w', {others} }}\nspy = {{ token = 's', {others} }}"
        )
    };
    shell.write("agents.toml", &entries("groups = ['x', 'y']", "admin = true"));
    let mut server = shell.start("kqml serve --credentials agents.toml --data data");
    let (mut away, _) = shell.register("away :token w :durable t :group (x y)");
    away.shutdown(Shutdown::Write).unwrap();
    assert_eq!(line_from(&mut away), "");
    let [mut a, _b, mut spy] = ["a :token a :group (x y)", "b :token b", "spy :token s"]
        .map(|registration| shell.register(registration).0);
    let (order, letters) = (
        "achieve :receiver b :content (stop)",
        "request :receiver facilitator :content (dead-letters) :reply-with q",
    );
    assert!(call(&mut a, order).contains("not-authorized"));
    assert!(call(&mut a, letters).contains("not-authorized"));
    let tap = "request :receiver facilitator :content (tap (never . *))";
    assert!(call(&mut spy, &format!("{tap} :reply-with t")).contains("(ok)"));
    assert!(line_from(&mut spy).contains("(accepted)"));

    shell.write("agents.toml", &entries("groups = ['y'], level = 'strategic'", "groups = ['y']"));
    shell.hang_up(&mut server);
    assert!(line_from(&mut spy).contains("no longer an admin"));
    assert_eq!(line_from(&mut spy), "");
    assert!(call(&mut a, "tell :receiver x :content 1").contains("unknown-agent"));
    assert!(call(&mut a, "tell :receiver y :content 1").starts_with("(tell"));
    assert!(line_from(&mut a).contains("accepted"));

    shell.write("agents.toml", &entries("admin = true, level = 'strategic'", "groups = ['y']"));
    shell.hang_up(&mut server);
    assert!(call(&mut a, order).contains("accepted"));
    assert!(call(&mut a, letters).starts_with("(reply"));
    assert!(shell.run("kqml store export data").clean().contains(":groups (y)"));
}

#[test]
fn a_hangup_renews_the_certificate_unless_its_key_does_not_fit() {
    let mut shell = Shell::new();
    for name in ["old", "new"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        shell.write(&format!("{name}.pem"), &made.cert.pem());
        shell.write(&format!("{name}.key"), &made.signing_key.serialize_pem());
    }
    shell.run("cp old.pem cert; cp old.key key").clean();
    let mut server = shell.start("kqml serve --tls-cert cert --tls-key key");
    shell.run("cp new.pem cert").clean();
    assert!(shell.hang_up(&mut server).contains("kept the old certificate and key"));
    shell.run("kqml status --tls-ca old.pem").clean();
    shell.run("cp new.key key").clean();
    shell.hang_up(&mut server);
    shell.run("kqml status --tls-ca new.pem").clean();
    shell.run("kqml status --tls-ca old.pem").fails(2, "certificate");
}
