//! Stores that are old, new, damaged or in use, and their exports.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};

use kqml::Level;
use kqml::store::{DurableBus, Error};
use tempfile::{TempDir, tempdir};

use crate::{KQML, Process, exported};

/// Written by the first release. Every later one must open it, so it is never made anew.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/store/format-1");
const EXPORT: &str = include_str!("format-1.kqml");
const FILES: [&str; 2] = ["format", "store.redb"];

fn fixture() -> TempDir {
    let folder = tempdir().unwrap();
    FILES.iter().for_each(|name| {
        _ = fs::copy(Path::new(FIXTURE).join(name), folder.path().join(name)).unwrap()
    });
    folder
}

fn contents(folder: &TempDir) -> [Option<Vec<u8>>; 2] {
    FILES.map(|name| fs::read(folder.path().join(name)).ok())
}

fn kqml(arguments: &[&str], folder: &Path) -> Output {
    Command::new(KQML).args(arguments).current_dir(folder).output().unwrap()
}

#[track_caller]
fn assert_fails(run: &Output, code: i32, cause: &str) {
    let said = String::from_utf8_lossy(&run.stderr);
    assert!(
        run.status.code() == Some(code) && said.contains(cause) && !said.contains("panicked"),
        "{said}"
    );
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let folder = fixture();
    assert_eq!(exported(folder.path()), EXPORT);
    let server = Process::start(folder.path(), "");
    let mut clerk = server.agent("clerk :durable t :token \"open sesame\"");
    let mail =
        [(); 3].map(|()| clerk.next().unwrap().performative().get("delivery").unwrap().to_string());
    assert_eq!(mail, ["3", "1", "4"]);
    server.agent("a").send("(tell :topic prices :content new)");
    assert!(clerk.next().unwrap().to_string().ends_with(":content new :sender a :delivery 5)"));
    drop(server);
    let bus = DurableBus::open(&folder).unwrap();
    assert_eq!(bus.fetch(&bus.latest("Plan").unwrap()).unwrap()["step"], 2);
    let clerk = bus.join_durably("clerk", Level::Tactical).unwrap();
    assert_eq!(clerk.state("deal", "stage").unwrap().unwrap(), "(haggling 2)");
}

#[test]
fn an_export_imports_to_the_same_and_a_bad_one_to_nothing() {
    let folder = tempdir().unwrap();
    let import = |text: &str| {
        fs::write(folder.path().join("backup"), text).unwrap();
        kqml(&["store", "import", "data", "backup"], folder.path())
    };
    let without_agent: Vec<_> = EXPORT.lines().filter(|line| !line.starts_with("(agent")).collect();
    for (text, cause) in [
        (EXPORT.split("(end ").next().unwrap(), "cut short"),
        (&EXPORT[..EXPORT.len() - 40], "nothing was imported"),
        (&EXPORT.replace(":format 1", ":format 2"), "newer kqml"),
        (&EXPORT.replace("(end :records ", "(end :records 1"), "there were"),
        (&EXPORT.replace("(value ", "(valve "), "nothing called valve"),
        (&without_agent.join("\n"), "no earlier record is the agent clerk"),
        (&EXPORT.replace(":delivery 4", ":delivery 1"), "has to be above 1"),
        (&EXPORT.repeat(2), "after the export's"),
        ("(tell :content x)", "begins with (store"),
    ] {
        assert_fails(&import(text), 1, cause);
        assert_fails(&kqml(&["store", "export", "data"], folder.path()), 2, "no store in data");
    }
    assert!(import(EXPORT).status.success());
    assert_fails(&import(EXPORT), 2, "already");
    assert_eq!(kqml(&["store", "export", "data"], folder.path()).stdout, EXPORT.as_bytes());
}

#[test]
fn a_newer_or_damaged_or_busy_store_is_refused_and_left_as_it_was() {
    let whole = contents(&fixture())[1].clone().unwrap();
    let mut flipped = whole.clone();
    let places = (0..whole.len()).filter(|at| whole[*at..].starts_with(b"haggling"));
    places.for_each(|at| flipped[at] ^= 1);
    let cases: [(_, Option<&[u8]>, _); 7] = [
        ("format", Some(b"kqml store 2\n"), "has format 2"),
        ("format", Some(b""), "gives no version"),
        ("format", None, "is missing"),
        ("store.redb", Some(b""), "damaged"),
        ("store.redb", Some(b"something else"), "damaged"),
        ("store.redb", Some(&whole[..whole.len() / 2]), "damaged"),
        ("store.redb", Some(&flipped), "damaged"),
    ];
    let refuses = |folder: &TempDir, cause| {
        let before = contents(folder);
        assert_fails(&kqml(&["store", "export", "."], folder.path()), 2, cause);
        assert_fails(
            &kqml(&["serve", "--listen", "127.0.0.1:0", "--data", "."], folder.path()),
            2,
            cause,
        );
        assert!(contents(folder) == before);
    };
    for (name, bytes, cause) in cases {
        let folder = fixture();
        let file = folder.path().join(name);
        bytes.map_or_else(|| fs::remove_file(&file), |bytes| fs::write(&file, bytes)).unwrap();
        refuses(&folder, cause);
    }
    let folder = fixture();
    let _server = Process::start(folder.path(), "");
    let before = contents(&folder);
    let second = kqml(&["serve", "--listen", "127.0.0.1:0", "--data", "."], folder.path());
    assert_fails(&second, 2, "in use by another process");
    assert_eq!(exported(folder.path()), EXPORT);
    assert!(contents(&folder) == before);
}

/// Output that runs a step when the export has begun.
struct Meanwhile<F>(Option<F>, Vec<u8>);

impl<F: FnOnce()> Write for Meanwhile<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(step) = self.0.take() {
            step();
        }
        self.1.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn an_export_of_a_served_store_is_of_one_moment_even_across_a_crash() {
    let folder = tempdir().unwrap();
    let (path, text) = (folder.path(), "x".repeat(2000));
    let post = |server: &Process, word: &str| {
        let mut a = server.agent(word);
        for n in 0..20 {
            a.exchange(&format!("tell :receiver b :content ({word} {n} {text})"));
        }
    };
    let server = Process::start(path, "umask 022;");
    drop(server.agent("b :durable t"));
    post(&server, "early");
    let before = exported(path);
    assert_eq!(before.matches("(early ").count(), 20);

    let churn = || {
        let mut b = server.agent("b :durable t");
        for _ in 0..20 {
            b.next();
        }
        b.exchange("unregister :name b");
        drop(server.agent("b :durable t"));
        post(&server, "late");
        drop(server);
        post(&Process::start(path, ""), "later");
    };
    let mut out = Meanwhile(Some(churn), Vec::new());
    kqml::store::export(path, &mut out).unwrap();
    assert!(out.1 == before.as_bytes());
    let after = exported(path);
    assert_eq!(
        ["(early ", "(late ", "(later "].map(|word| after.matches(word).count()),
        [0, 20, 20]
    );
    assert_eq!(path.join("store.redb").metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn random_damage_is_either_refused_or_harmless() {
    let (folder, mut random, mut refused) = (fixture(), fastrand::Rng::with_seed(1), 0);
    let whole = contents(&folder)[1].clone().unwrap();
    let used: Vec<_> = (0..whole.len()).filter(|at| whole[*at] != 0).collect();
    for _ in 0..100 {
        let mut bytes = whole.clone();
        bytes[used[random.usize(..used.len())]] ^= 1 << random.u8(..8);
        fs::write(folder.path().join(FILES[1]), bytes).unwrap();
        let mut text = Vec::new();
        match kqml::store::export(folder.path(), &mut text) {
            Ok(()) => assert_eq!(text, EXPORT.as_bytes()),
            Err(Error::Damaged(..)) => refused += 1,
            Err(other) => panic!("{other}"),
        }
    }
    assert!(refused > 10);
}

/// From `fork` until `exec`, a child shares its parent's open files, and with them their locks.
#[test]
fn a_closed_store_is_free_while_other_threads_start_programs() {
    let folder = fixture();
    let is_done = AtomicBool::new(false);
    let outcome = std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    Command::new("true").status().unwrap();
                }
            });
        }
        // An export takes only the folder's lock. A bus takes the database's lock too.
        let outcome = (0..100).try_for_each(|_| {
            kqml::store::export(folder.path(), std::io::sink())?;
            DurableBus::open(&folder).map(drop)
        });
        is_done.store(true, Ordering::Relaxed);
        outcome
    });
    outcome.unwrap();
}

#[test]
fn a_word_that_the_first_release_stored_with_a_wide_space_stays_one_item() {
    let wide = |text: &str| text.replace('_', "\u{3000}");
    let old = EXPORT.replace("(jet 120)", &wide("(a_b c_d \"e_f\" |g_h|) :x_y i_j"));
    let new = EXPORT.replace("(jet 120)", &wide(r#"(a|\_|b "c_d" "e_f" |g_h|) :x|\_|y "i_j""#));
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("old.kqml"), old).unwrap();
    assert!(kqml(&["store", "import", "data", "old.kqml"], folder.path()).status.success());
    assert_eq!(exported(&folder.path().join("data")), new);
}
