use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use super::*;
use crate::facilitator::Session;
use crate::logs::recording::{Event, Recording};
use crate::logs::transcript::Transcript;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// The trace of a message whose text has several lines.
fn trace(number: usize) -> Trace {
    let text = format!("(tell :sender a :receiver b :n {number} :content \"é\n(more\")");
    Session::new(NOW).play(text.parse().unwrap()).remove(0)
}

/// Each message's number, each exit and each gap. There must be no error.
fn read(text: &[u8]) -> String {
    let words = Recording::new(Transcript::new(text)).filter_map(|event| match event.unwrap() {
        Event::Message(record) => Some(record.written().get("n").unwrap().to_string()),
        Event::Exit { agent, .. } => Some(agent.to_string()),
        Event::Gap { .. } => Some("gap".into()),
        Event::Diagnostic(found) if found.is_warning() => None,
        other => panic!("{other:?} in {}", String::from_utf8_lossy(text)),
    });
    Vec::from_iter(words).join(" ")
}

/// What has been written, and how much may be.
#[derive(Clone, Default)]
struct Disk(Arc<Mutex<(Vec<u8>, usize)>>);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (text, size) = &mut *self.0.lock().unwrap();
        match bytes.len().min(*size - text.len()) {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => text.write(&bytes[..room]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl LogSink for Appender<Disk> {
    fn passed(&mut self, trace: &Trace, time: Timestamp) -> io::Result<()> {
        writeln!(self, "{}", trace.to_record(time))?;
        self.end_message();
        Ok(())
    }

    fn gap(&mut self, gap: Gap) -> io::Result<()> {
        writeln!(self, "; {gap}")
    }

    fn left(&mut self, _: &Name, _: Timestamp) -> io::Result<()> {
        Ok(())
    }

    fn moved(&mut self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Failed> {
        self.drain()
    }
}

#[test]
fn wherever_a_disk_fills_each_message_is_whole_or_counted() {
    let traces = Vec::from_iter((0..6).map(trace));
    let length = traces[0].to_record(NOW).to_string().len() + 1;
    for size in 0..3 * length {
        let (disk, counts) = (Disk::default(), Arc::<Counts>::default());
        let mut scribe = Scribe::new(Box::new(Appender::new(disk.clone())), counts.clone());
        for (size, batch) in [(size, 0..3), (size, 3..5), (usize::MAX, 5..6)] {
            disk.0.lock().unwrap().1 = size;
            for trace in &traces[batch] {
                scribe.write(Entry::Passed(trace.clone(), NOW));
            }
            scribe.catch_up();
        }
        let text = String::from_utf8(disk.0.lock().unwrap().0.clone()).unwrap();
        assert_eq!(read(text.as_bytes()), ["0 gap 5", "0 1 gap 5", "0 1 2 gap 5"][size / length]);
        let lost = 4 - size / length;
        assert!(text.contains(&format!("\n; {lost} messages are missing here")), "{text}");
        assert_eq!(counts.lost.load(Relaxed), lost as u64);
    }
}

#[test]
fn a_full_queue_leaves_a_gap() {
    let (entries, queue) = mpsc::channel();
    let mut log = Log { entries, counts: Arc::default(), left_out: None };
    log.counts.waiting_bytes.store(MAX_WAITING_BYTES, Relaxed);
    for number in 0..3 {
        log.add(&trace(number), NOW);
    }
    assert_eq!(log.lost(), 2);
    let (folder, counts) = (tempfile::tempdir().unwrap(), log.counts.clone());
    let path = folder.path().join("log");
    drop(log);
    Scribe::new(open(&path).unwrap(), counts).serve(&queue);
    assert_eq!(read(&std::fs::read(path).unwrap()), "0 gap facilitator");
}

/// Has one run write these messages to `path` and stop, and returns all that the file holds.
fn run(path: &Path, numbers: std::ops::Range<usize>) -> Vec<u8> {
    let (entries, queue) = mpsc::channel();
    let mut log = Log { entries, counts: Arc::default(), left_out: None };
    for number in numbers {
        log.add(&trace(number), NOW);
    }
    let counts = log.counts.clone();
    drop(log);
    Scribe::new(open(path).unwrap(), counts).serve(&queue);
    std::fs::read(path).unwrap()
}

#[test]
fn a_restart_marks_a_gap_wherever_the_last_run_was_cut_off() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    let whole = run(&path, 0..2);
    assert_eq!(read(&run(&path, 2..3)), "0 1 facilitator 2 facilitator");
    for length in 1..whole.len() {
        std::fs::write(&path, &whole[..length]).unwrap();
        let words = read(&run(&path, 2..3));
        let before = words.strip_suffix("gap 2 facilitator").expect(&words);
        assert!("0 1 facilitator ".starts_with(before), "{length}: {words}");
    }
}

#[test]
fn a_file_that_is_no_log_keeps_its_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    for text in ["(tell :n 1)", "(tell :n 1)\n(tell", "some notes\n"] {
        std::fs::write(&path, text).unwrap();
        assert!(run(&path, 0..1).starts_with(text.as_bytes()), "{text}");
    }
}

#[cfg(unix)]
#[test]
fn rotation_marks_both_files() {
    let folder = tempfile::tempdir().unwrap();
    let (path, old) = (folder.path().join("log"), folder.path().join("log.1"));
    let mut scribe = Scribe::new(open(&path).unwrap(), Arc::default());
    let mut reopen_and_write = |reopens: bool, number| {
        if reopens {
            scribe.write(Entry::Moved(path.clone()));
        }
        scribe.write(Entry::Passed(trace(number), NOW));
        scribe.catch_up();
        read(&std::fs::read(&path).unwrap())
    };
    assert_eq!(reopen_and_write(true, 0), "0");
    assert_eq!(reopen_and_write(true, 1), "0 1");
    std::fs::rename(&path, &old).unwrap();
    assert_eq!(reopen_and_write(true, 2), "gap 2");
    let [old, new] = [&old, &path].map(|path| std::fs::read(path).unwrap());
    assert_eq!(read(&old), "0 1 gap");
    assert_eq!(read(&[&old[..], &new].concat()), "0 1 2");
    assert_eq!(read(&[&old[..], &old].concat()), "0 1 gap 0 1 gap");
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
    for reopens in [false, true] {
        std::fs::write(&path, "").unwrap();
        assert_eq!(reopen_and_write(reopens, 3), "gap 3");
    }
}
