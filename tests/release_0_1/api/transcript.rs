//! The signatures of `kqml::transcript` in release 0.1. This file is never edited.

use kqml::message::Message;
use kqml::syntax::{Diagnostic, ExprBuf, Performative, Reader};
use kqml::transcript::{Entry, Transcript};
use std::fmt::{Debug, Display};

mod entry_type {
    use super::*;

    implements!(Entry: Send + Sync + Unpin + Clone + Debug);
    fn variants(value: Entry) {
        match value {
            Entry::Kqml(first) => {
                let _: Performative = first;
            }
            Entry::Json(first) => {
                let _: Message = first;
            }
            Entry::Expr(first) => {
                let _: ExprBuf = first;
            }
            Entry::Text(first) => {
                let _: String = first;
            }
            Entry::Diagnostic(first) => {
                let _: Diagnostic = first;
            }
            _ => {}
        }
    }
}

mod transcript_type {
    use super::*;

    implements!(
        Transcript<&'static [u8]>: Send + Sync + Unpin + Debug + Iterator<Item = Result<Entry,
            std::io::Error>>
    );
    fn new<R: std::io::Read>(input: R) -> Transcript<R> {
        Transcript::new(input)
    }
    fn with_reader<R: std::io::Read>(input: R, reader: Reader) -> Transcript<R> {
        Transcript::with_reader(input, reader)
    }
    fn reader<R: std::io::Read>(this: &mut Transcript<R>) -> Option<&mut Reader> {
        Transcript::reader(this)
    }
    fn line<R: std::io::Read>(this: &mut Transcript<R>) -> u64 {
        Transcript::line(this)
    }
    fn json_text<R: std::io::Read>(this: &Transcript<R>) -> Option<String> {
        Transcript::json_text(this)
    }
    fn diagnose<R: std::io::Read>(this: &mut Transcript<R>, error: &impl Display) -> Diagnostic {
        Transcript::diagnose(this, error)
    }
}
