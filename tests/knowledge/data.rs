//! A base that keeps its changes in a folder.

use std::fs;
use std::path::Path;

use kqml::knowledge::{KnowledgeBase, Limits};
use kqml::store::{DurableBus, Error};
use tempfile::tempdir;

use crate::{base, dialogue, send};

const LOADED: &str = "(price jet 120) (price laser 340) (price pen 2)";

fn open(facts: &str, folder: &Path) -> KnowledgeBase {
    let mut base = base(facts);
    base.keep_in(folder).unwrap();
    base
}

fn copy(from: &Path, to: &Path) {
    for name in ["format", "store.redb"] {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

/// The changes that the fixture holds, and one of each kind.
fn make_changes(base: &mut KnowledgeBase) {
    dialogue(
        base,
        r#"(untell :content (PRICE laser 340)) =>
        (insert :sender boss :content (price ink 5.50)) =>
        (tell :force permanent :content (price pen 2)) =>
        (tell :ontology cars :context "used cars" :content (price jet 9000)) =>
        (tell :content (forall ?m (=> (price ?m 2) (cheap ?m)))) =>
        (tell :language prolog :content "dear(M) :- price(M, P), P > 1000") =>
        (tell :content (note "naïve \"text\"")) =>"#,
    );
}

fn check_changes(base: &mut KnowledgeBase) {
    dialogue(
        base,
        r#"(ask-all :content (price ?m ?p) :aspect ?p) => tell (120 2 5.50 9000)
        (ask-all :ontology boats :content (price jet ?p) :aspect ?p) => tell (120)
        (ask-all :context other :content (price jet ?p) :aspect ?p) => tell (120)
        (ask-all :context "used cars" :content (price jet ?p) :aspect ?p) => tell (120 9000)
        (ask-all :content (or (cheap ?m) (dear ?m)) :aspect ?m) => tell (pen jet)
        (ask-one :content (note ?n) :aspect ?n) => tell "naïve \"text\""
        (untell :content (price pen 2)) => sorry
        (uninsert :content (price ink 5.50)) => sorry
        (uninsert :sender boss :content (price ink 5.50)) =>"#,
    );
}

#[test]
fn every_kind_of_change_outlives_the_base() {
    let folder = tempdir().unwrap();
    make_changes(&mut open(LOADED, folder.path()));
    check_changes(&mut open(LOADED, folder.path()));
    // The file has been edited meanwhile.
    dialogue(
        &mut open("(price jet 130) (price laser 340)", folder.path()),
        "(ask-all :content (price ?m ?p) :aspect ?p) => tell (130 2 9000)",
    );
}

#[test]
fn format_1_opens() {
    let folder = tempdir().unwrap();
    copy(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/knowledge/format-1"), folder.path());
    check_changes(&mut open(LOADED, folder.path()));
}

#[test]
fn after_any_changes_a_base_starts_again_as_it_was() {
    let (folder, mut random) = (tempdir().unwrap(), fastrand::Rng::with_seed(3));
    let mut before = open("(n 0) (n 1) (n 2)", folder.path());
    for _ in 0..15 {
        for _ in 0..12 {
            let verbs = ["tell", "insert", "untell", "delete", "delete", "undelete", "undelete"];
            let verb = random.choice(verbs).unwrap();
            let scope = random.choice(["", "", ":ontology o", ":context c"]).unwrap();
            send(&mut before, &format!("({verb} {scope} :content (n {}))", random.u8(..4)));
        }
        let listing = before.listing();
        drop(before);
        before = open("(n 0) (n 1) (n 2)", folder.path());
        assert_eq!(before.listing(), listing);
    }
}

#[test]
fn a_write_that_was_cut_short_loses_only_itself() {
    let (folder, crashed) = (tempdir().unwrap(), tempdir().unwrap());
    let file = folder.path().join("store.redb");
    let mut base = open("", folder.path());
    send(&mut base, "(tell :content (n 1))");
    let before = fs::read(&file).unwrap();
    send(&mut base, &format!("(tell :content (and (n 2) (n \"{}\")))", "x".repeat(9000)));
    let after = fs::read(&file).unwrap();
    copy(folder.path(), crashed.path());

    // The header is written last, so the tear is somewhere in the sectors after it.
    let mut torn = before.clone();
    torn.resize(after.len().max(before.len()), 0);
    let sectors = (512..after.len()).step_by(512).map(|at| at..at + 512);
    let written: Vec<_> = sectors.filter(|at| torn[at.clone()] != after[at.clone()]).collect();
    assert!(written.len() > 16);
    for some in written.chunks(written.len() / 5) {
        for at in some {
            torn[at.clone()].copy_from_slice(&after[at.clone()]);
        }
        fs::write(crashed.path().join("store.redb"), &torn).unwrap();
        assert_eq!(open("", crashed.path()).listing(), ["(n 1)"]);
    }
    fs::write(crashed.path().join("store.redb"), &after).unwrap();
    assert_eq!(open("", crashed.path()).len(), 3);
}

#[test]
fn the_folder_does_not_grow_with_history() {
    let folder = tempdir().unwrap();
    let (mut base, text) = (open("", folder.path()), "x".repeat(60_000));
    for n in 0..100 {
        for verb in ["tell", "untell"] {
            dialogue(&mut base, &format!("({verb} :content (doc {n} \"{text}\")) =>"));
        }
    }
    let size = fs::metadata(folder.path().join("store.redb")).unwrap().len();
    assert!(size < 2 << 20, "{size}");
}

#[test]
fn a_folder_that_cannot_be_used_whole_is_refused_by_name() {
    let folder = tempdir().unwrap();
    let (path, mut limits) = (folder.path(), Limits::default());
    let refusal = |mut base: KnowledgeBase| base.keep_in(path).unwrap_err();
    let mut first = open("", path);
    send(&mut first, "(tell :content (and (n 1) (n \"a mark to find\")))");
    assert!(matches!(refusal(KnowledgeBase::new()), Error::InUse(_)));
    drop(first);

    limits.max_facts = 1;
    let full = refusal(KnowledgeBase::with_limits(limits)).to_string();
    assert!(full.contains("a mark to find") && full.contains("is full"), "{full}");
    let wrong = DurableBus::open(path).map(drop).unwrap_err().to_string();
    assert!(wrong.contains("the data of a knowledge base"), "{wrong}");
    assert_eq!(open("", path).len(), 2);

    let mut bytes = fs::read(path.join("store.redb")).unwrap();
    let mark = bytes.windows(6).position(|it| it == b"a mark").unwrap();
    bytes[mark] = b'A';
    fs::write(path.join("store.redb"), bytes).unwrap();
    assert!(matches!(refusal(KnowledgeBase::new()), Error::Damaged(..)));

    fs::write(path.join("format"), "kqml base 2\n").unwrap();
    assert!(refusal(KnowledgeBase::new()).to_string().contains("has format 2"));
}

#[test]
fn odd_sentences_and_declarations_read_back() {
    let (folder, prolog) = (tempdir().unwrap(), ":language prolog :content");
    let mut first = open("", folder.path());
    for told in [
        ":content alarm",
        ":content (= (f 1) (/ 1 3))",
        ":content (q 'x |a b| 1.50 (listof) ())",
        ":context (of |a b|) :ontology |Odd Name| :content (q 1)",
        ":content (forall ((?x bird)) (and (flies ?x) (=> (big ?x) (soars ?x))))",
        &format!(r#"{prolog} "unit('mW', 'MW', [a,b], 'a b', - 1, (1,2), \"s\", {{x}})""#),
        &format!(r#"{prolog} "first(X, [X|_])""#),
        &format!(r#"{prolog} "and(a, b, c)""#),
        &format!(r#"{prolog} ":- dynamic seen/1, 'Odd one'/2, idle/0""#),
    ] {
        let sent = send(&mut first, &format!("(insert :reply-with t {told})"));
        assert_eq!(sent, ["reply t (ok)"], "{told}");
    }
    let listing = first.listing();
    drop(first);
    let mut second = open("", folder.path());
    assert_eq!(second.listing(), listing);
    dialogue(
        &mut second,
        r#"(ask-if :language prolog :content "seen(1); 'Odd one'(1,2); idle") => untell "seen(1); 'Odd one'(1,2); idle"
        (ask-all :context (of |a b|) :ontology |Odd Name| :content (q ?x)) => tell ((q 1))"#,
    );
}
