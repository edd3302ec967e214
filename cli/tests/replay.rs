//! `kqml replay`, `kqml probe` and `kqml agent --replay`, as real processes on free loopback ports.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

/// A facilitator, its agents and a folder of files.
struct World {
    folder: tempfile::TempDir,
    address: String,
    token: &'static str,
    children: Vec<Child>,
}

impl Drop for World {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl World {
    fn new(files: &[(&str, &str)]) -> Self {
        Self::serving("", files)
    }

    fn serving(flags: &str, files: &[(&str, &str)]) -> Self {
        Self::hosted_by(&format!("serve --listen 127.0.0.1:0 {flags}"), files)
    }

    fn hosted_by(line: &str, files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            std::fs::write(&path, text).unwrap();
            // Credentials are private.
            #[cfg(unix)]
            std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600))
                .unwrap();
        }
        let mut world = World { folder, address: String::new(), token: "", children: Vec::new() };
        let said = world.start(line);
        world.address = said.split_once("listening on ").expect(&said).1.trim().into();
        world
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kqml"));
        command.args(line.split_whitespace()).current_dir(&self.folder).stdin(Stdio::null());
        command.env("KQML_CONNECT", &self.address).env("KQML_TOKEN", self.token);
        command.env_remove("CLICOLOR_FORCE");
        command
    }

    /// Starts a command, and waits for the first line that it says.
    fn start(&mut self, line: &str) -> String {
        let mut child = self.command(line).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = String::new();
        BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut said).unwrap();
        self.children.push(child);
        said
    }

    #[track_caller]
    fn check(&self, line: &str, code: i32, parts: &[&str]) {
        let output = self.command(line).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{said}");
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }

    fn join(&self, name: &str) -> Peer {
        let socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let mut peer = Peer(BufReader::new(socket));
        peer.say(&format!("(register :name {name} :receipt r)"));
        peer.hears(&["accepted"]);
        peer
    }
}

struct Peer(BufReader<TcpStream>);

impl Peer {
    fn say(&mut self, text: &str) {
        writeln!(self.0.get_mut(), "{text}").unwrap();
    }

    #[track_caller]
    fn hears(&mut self, parts: &[&str]) {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        assert!(parts.iter().all(|part| line.contains(part)), "{line}");
    }
}

const SHOP: &str = "(ask-one :sender buyer :receiver shop :reply-with q1 :content (price jet ?p))
(tell :sender shop :receiver buyer :in-reply-to q1 :content (price jet 120))
(stream-all :sender buyer :receiver shop :reply-with q2 :content (price ?x ?p))
(tell :sender shop :receiver buyer :in-reply-to q2 :content (price jet 120))
(tell :sender shop :receiver buyer :in-reply-to q2 :content (price ink 9))
(eos :sender shop :receiver buyer :in-reply-to q2)
(ask-one :sender buyer :receiver shop :content (price ink ?p))
(tell :sender shop :receiver buyer :content (price ink 9))";

const LOG: &str = "\
(ask-one :receiver shop :reply-with q :content (price jet ?p) :sender anonymous-4) ; 1970-01-02T00:00:00.176000+00:00 to (shop)
(tell :receiver anonymous-4 :in-reply-to q :content (price jet 120) :sender shop) ; 1970-01-02T00:00:00.178000+00:00 to (anonymous-4)
(broker-one :sender me :reply-with b :content (ask-one :content (price jet ?p))) ; 1970-01-02T00:00:00.200000+00:00 to (facilitator)
(ask-one :content (price jet ?p) :sender facilitator :reply-with broker-5) ; 1970-01-02T00:00:00.200000+00:00 to (shop)
(tell :receiver facilitator :in-reply-to broker-5 :content (price jet 120) :sender shop) ; 1970-01-02T00:00:00.202000+00:00 to (facilitator)
(tell :sender facilitator :receiver me :in-reply-to b :from shop :content (price jet 120)) ; 1970-01-02T00:00:00.202000+00:00 to (me)
";

const TRIPS: &str = r#"<LOG TIME="12:00" DATE="03/04/26" FILE="facilitator.log">
<R T="00:00:00.10" S="PARSER">
(subscribe :content (request &key :content (parse . *)))
</R>
<R T="00:00:01.00" S="KEYS">
(request :content (parse "hi") :reply-with IO-1001)
</R>
<S T="00:00:01.00" R="PARSER">
(request :content (parse "hi") :reply-with IO-1001 :sender KEYS)
</S>
<R T="00:00:01.10" S="PARSER">
(reply :receiver KEYS :in-reply-to IO-1001 :content (greeting V40358))
</R>
<S T="00:00:01.10" R="KEYS">
(reply :receiver KEYS :in-reply-to IO-1001 :content (greeting V40358) :sender PARSER)
</S>
<R T="00:00:02.00" S="KEYS">
(request :content (exit 0))
</R>
<S T="00:00:02.00" R="PARSER">
(request :content (exit 0) :sender KEYS)
</S>
"#;

#[test]
fn an_unchanged_agent_passes() {
    let mut world = World::new(&[("t", SHOP), ("f", "(price jet 120) (price ink 9)")]);
    world.start("agent shop --facts f");
    // The names are free again at once.
    for _ in 0..2 {
        world.check("replay t --agent SHOP --timeout 30", 0, &["3 messages played, 5 expected"]);
    }
}

#[test]
fn each_difference_is_shown_at_its_line() {
    let mut world = World::new(&[("t", SHOP), ("f", "(price jet 125) (price ink 9) (price a 1)")]);
    world.start("agent shop --facts f");
    let parts = ["t:2: shop said something else", "jet 125", "recording lacks", "3 differences"];
    world.check("replay t --agent shop --timeout 30", 1, &parts);
}

#[test]
fn a_silent_agent_fails_and_mistakes_are_explained() {
    let world = World::new(&[("t", SHOP)]);
    world.check("replay t --agent shp", 2, &["no agent `shp`; it has: buyer, shop"]);
    world.check("agent shp --replay t", 2, &["no agent `shp`"]);
    world.check("replay absent --agent shop", 2, &["cannot read absent"]);
    world.check("replay t --agent shop --timeout 0.1", 2, &["shop is not connected"]);
    let _shop = world.join("shop");
    world.check("replay t --agent shop --timeout 0.1", 1, &["t:2: shop did not say this"]);
    let _buyer = world.join("buyer");
    world.check("replay t --agent shop", 2, &["cannot play buyer"]);
}

#[test]
fn the_agents_own_labels_and_symbols_are_followed() {
    let recording = "(request :sender a :receiver s :reply-with q :content (plan))
        (ask-one :sender s :receiver db :reply-with IO-1000 :content (free V2000 :time 1))
        (tell :sender db :receiver s :in-reply-to IO-1000 :content (free V2000))
        (reply :sender s :receiver a :in-reply-to q :content (use V2000))";
    let world = World::new(&[("t", recording)]);
    let mut agent = world.join("s");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            agent.hears(&["(plan)"]);
            agent.say("(ask-one :receiver db :content (FREE V31 :time 2) :reply-with mine)");
            agent.hears(&[":in-reply-to mine", "(free V31)", ":sender db"]);
            agent.say("(reply :in-reply-to q :content (use V31))");
        });
        world.check("replay t --agent s --ignore :time --timeout 30", 0, &["0 differences"]);
    });
}

#[test]
fn one_who_is_no_admin_compares_the_mail() {
    let credentials = "agents.shop.token = 'the-long-token-of-the-shop'
        agents.buyer.token = 'the-long-token-of-the-buyer'";
    let mut world = World::serving("--credentials c", &[("t", SHOP), ("c", credentials)]);
    world.token = "the-long-token-of-the-shop";
    world.start("agent shop --replay t");
    world.token = "the-long-token-of-the-buyer";
    world.check("replay t --agent shop --timeout 30", 0, &["admin's tap", "0 differences"]);
}

#[test]
fn a_stand_in_streams_and_declines() {
    let mut world = World::new(&[("t", SHOP)]);
    world.start("agent shop --replay t");
    let mut me = world.join("me");
    me.say("(stream-all :receiver shop :reply-with z :content (price ?a ?b))");
    for part in ["jet 120", "ink 9", "(eos"] {
        me.hears(&[part, ":in-reply-to z"]);
    }
    me.say("(ask-one :receiver shop :reply-with y :content (price tea ?p))");
    me.hears(&["(sorry", ":in-reply-to y"]);
    world.check("replay t --agent shop --timeout 30", 0, &["0 differences"]);
}

#[test]
fn a_trips_log_is_played_by_subscription_and_without_its_exit() {
    let mut world = World::new(&[("log", TRIPS)]);
    world.start("agent parser --replay log");
    let parts = ["never repeated", "1 message played, 1 expected, 0 differences"];
    world.check("replay log --agent parser --timeout 30", 0, &parts);
}

#[test]
fn a_log_of_the_facilitator_is_played_with_its_nameless_and_brokered_askers() {
    let mut world = World::new(&[("log", LOG), ("f", "(price jet 120)")]);
    world.start("agent shop --facts f");
    world.check("replay log --agent shop --timeout 30", 0, &["2 messages played, 2 expected"]);
}

#[test]
fn replay_and_probe_work_under_strict_trips() {
    let files = [("log", TRIPS), ("deal", DEAL), ("good", "(price jet 9)")];
    let mut world = World::hosted_by("trips -port 0 -strict true -log false", &files);
    world.start("agent parser --replay log");
    world.start("agent good --facts good");
    world.check("replay log --agent parser --timeout 30", 0, &["1 expected, 0 differences"]);
    world.check(&format!("{PROBE} good"), 0, &["3 of 3 moves covered", "0 faults"]);
}

#[test]
fn a_facilitator_that_never_answers_is_given_up() {
    let mut world = World::new(&[("t", SHOP), ("deal", DEAL)]);
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    world.address = mute.local_addr().unwrap().to_string();
    let world = &world;
    std::thread::scope(|scope| {
        for line in ["replay t --agent shop".into(), format!("{PROBE} shop")] {
            let line = line + " --timeout 0.1";
            scope.spawn(move || world.check(&line, 2, &["has not responded for 2 s"]));
        }
    });
}

#[test]
fn changed_news_is_marked_briefly_and_not_waited_for() {
    let news = |id: &str, colour: &str| {
        let filler = "word ".repeat(420);
        format!("(tell :sender s :content (saw !{id} \"{filler}!{id} is {colour} {filler}\"))")
    };
    let recording =
        format!("(tell :sender a :receiver s :content (look))\n{}", news("SC1000", "red"));
    let world = World::new(&[("t", &recording)]);
    let mut agent = world.join("s");
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            agent.hears(&["(look)"]);
            agent.say(&news("SC2000", "tan"));
        });
        world.command("replay t --agent s --timeout 86400").output().unwrap()
    });
    let wanted = "t:2: s said something else
  expected: ...ord word word word word word !SC1000 is red word word word word word word word word...
                                                       ^^^
       got: ...ord word word word word word !SC2000 is tan word word word word word word word word...
                                                       ^^^
s: 1 message played, 1 expected, 1 difference
";
    assert_eq!(String::from_utf8(output.stdout).unwrap(), wanted);
}

#[test]
fn skipped_messages_are_neither_played_nor_compared() {
    let mut world = World::new(&[("t", SHOP), ("f", "(price jet 120) (price ink 9) (price a 1)")]);
    world.start("agent shop --facts f");
    let replay = "replay t --agent shop --timeout 30 --skip";
    // The replies go with their question.
    let line = format!(r#"{replay} {{"performative":"stream-all"}}"#);
    world.check(&line, 0, &["2 messages played, 2 expected, 0 differences"]);
    let line = format!(r#"{replay} {{"performative":"tell"}}"#);
    world.check(&line, 0, &["3 messages played, 1 expected, 0 differences"]);
    world.check(&format!("{replay} {{"), 2, &["error"]);
}

const DEAL: &str = "(define-ontology :name shop :content (
  (class ware) (instance jet ware) (instance ink ware) (predicate price ware number)))
(define-protocol :name deal :ontology shop :roles (buyer seller) :start open :end (done) :content (
  (open (ask-one :sender buyer :content (price ?w *)) asked)
  (asked (tell :sender seller :content (price ?w ?p)) done :if (> ?p 0))
  (asked (sorry :sender seller) done)))";
const PROBE: &str = "probe --define deal --protocol deal --role seller --seed 1 --agent";

#[test]
fn a_probe_finds_an_illegal_move_that_lint_and_replay_confirm() {
    let files = [("deal", DEAL), ("good", "(price jet 9)"), ("bad", "(price jet 9) (price ink 0)")];
    for flags in ["", "--define deal"] {
        let mut world = World::serving(flags, &files);
        world.start("agent good --facts good");
        world.start("agent bad --facts bad");
        world.check(&format!("{PROBE} good"), 0, &["3 of 3 moves covered", "0 faults"]);
        world.check(&format!("{PROBE} bad"), 1, &["illegal move of bad", "(price ink 0)"]);
        let found = world.command(&format!("{PROBE} bad")).output().unwrap().stdout;
        std::fs::write(world.folder.path().join("found"), found).unwrap();
        world.check("lint --define deal found", 1, &["(> ?p 0) must hold"]);
        world.check(
            "replay found --agent bad",
            0,
            &["1 message played, 1 expected, 0 differences"],
        );
    }
}

#[test]
fn a_probe_reports_a_silence_and_an_exit() {
    let world = World::new(&[("deal", DEAL)]);
    let mut peer = world.join("mute");
    std::thread::scope(|scope| {
        scope.spawn(move || peer.hears(&["ask-one"]));
        world.check(&format!("{PROBE} mute --timeout 1"), 1, &["exit of mute", "(ask-one"]);
    });
    let _peer = world.join("dumb");
    let line = format!("{PROBE} dumb --timeout 0.1 --runs 3");
    world.check(&line, 1, &["silence of dumb", "1 fault"]);
}

#[test]
fn generated_runs_pass_lint() {
    let world = World::new(&[("deal", DEAL)]);
    let runs = world.command("generate --define deal --protocol deal --count 9").output().unwrap();
    std::fs::write(world.folder.path().join("runs"), runs.stdout).unwrap();
    world.check("lint --define deal runs", 0, &["18 messages"]);
    world.check("generate --protocol deal", 2, &["no protocol is declared as `deal`"]);
    world.check("generate --define deal", 2, &["--protocol"]);
}
