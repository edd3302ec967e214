//! Logs and transcripts: reading them, linting them and reporting on them.

mod recording {
    mod declared;
    mod fipa;
    mod gaps;
    mod lint;
    mod reading;
    mod report;
    mod same_refusals;
}

use kqml::recording::{Event, Recording};
use kqml::transcript::Transcript;

fn events(text: &str) -> impl Iterator<Item = Event> {
    Recording::new(Transcript::new(text.as_bytes())).map(Result::unwrap)
}

/// A TRIPS log from lines such as `1.25 R A (tell)`, `1.25 S B (tell)`, `9 EXIT B` and `9 ERROR B text`.
fn trips_log(entries: &[&str]) -> String {
    let mut log =
        "<LOG TIME=\"8:48 PM\" DATE=\"12/25/26\" FILE=\"facilitator.log\">\n\n".to_string();
    for entry in entries {
        let mut words = entry.splitn(4, ' ');
        let [seconds, tag, agent, text] = [(); 4].map(|()| words.next().unwrap_or_default());
        let time = format!("T=\"00:00:{:05.2}\"", seconds.parse::<f64>().unwrap());
        let key = if tag == "S" { "R" } else { "S" };
        log += &match tag {
            "EXIT" => format!("<EXIT {time} S=\"{agent}\" />\n\n"),
            _ => format!("<{tag} {time} {key}=\"{agent}\">\n{text}\n</{tag}>\n"),
        };
    }
    log
}
