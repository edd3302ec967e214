//! Everything that can be wrong with KQML text, and what to say about it.

use std::ops::Range;

use super::diagnostic::shorten;

/// The most warnings that are reported about one message.
pub(super) const MAX_WARNINGS: usize = 8;

/// The kinds of error and warning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    UnclosedList,
    UnclosedString,
    UnclosedComment,
    UnclosedBar,
    ShortCountedString,
    LoneQuoteMark,
    LispOnly,
    ExtraClose,
    NotUtf8,
    TooDeep(usize),
    TooLarge(usize),
    NotClosedWithin(usize),
    NotAMessage,
    EmptyMessage,
    NoVerb,
    NoValue,
    StrayItem,
    TextOutside,
    NoMessage,
    SecondMessage,
    NotStrict(&'static str),
    FullWidth(char),
    // The rest are warnings.
    SpaceAfterColon,
    BareTerm,
    RepeatedParameter,
    SkippedText,
    TextBeforeMessage,
    StrayQuote,
    CurlyQuote,
    PunctuationAsComment,
    FullWidthInWord(char),
}

/// An error or a warning: its cause, and the bytes of the message that it points at.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub cause: Cause,
    pub span: Range<usize>,
}

impl Cause {
    pub fn at(self, span: Range<usize>) -> Fault {
        Fault { cause: self, span }
    }

    pub fn is_warning(self) -> bool {
        use Cause::*;
        matches!(
            self,
            SpaceAfterColon
                | BareTerm
                | RepeatedParameter
                | SkippedText
                | TextBeforeMessage
                | StrayQuote
                | CurlyQuote
                | PunctuationAsComment
                | FullWidthInWord(_)
        )
    }

    /// Whether the text may be a good expression, and is only no message.
    pub fn is_about_shape(self) -> bool {
        use Cause::*;
        matches!(self, NotAMessage | EmptyMessage | NoVerb | NoValue | StrayItem)
    }

    pub fn is_limit(self) -> bool {
        matches!(self, Cause::TooDeep(_) | Cause::TooLarge(_) | Cause::NotClosedWithin(_))
    }

    pub fn is_unclosed_text(self) -> bool {
        matches!(self, Cause::UnclosedString | Cause::UnclosedComment)
    }

    /// Describes the problem. `item` is the text that it points at.
    fn problem(self, item: &str) -> String {
        use Cause::*;
        match self {
            UnclosedList => "this list is never closed".into(),
            UnclosedString => "this string is never closed".into(),
            UnclosedComment => "this comment is never closed".into(),
            UnclosedBar => "this bar `|` is not closed on its line".into(),
            ShortCountedString => "this counted string has fewer characters than it says".into(),
            LoneQuoteMark => "this quote mark has nothing attached to it".into(),
            LispOnly => "`#(`, `#S(` and `#<` are Lisp-only syntax, not KQML".into(),
            ExtraClose => "this `)` closes nothing".into(),
            NotUtf8 => "these bytes are not UTF-8".into(),
            TooDeep(limit) => format!("this is nested deeper than the limit of {limit} levels"),
            TooLarge(limit) => format!("this is longer than the limit of {limit} bytes"),
            NotClosedWithin(limit) => {
                format!("this is not closed within the limit of {limit} bytes")
            }
            NotAMessage => format!("`{item}` is not a message"),
            EmptyMessage => "this message is empty".into(),
            NoVerb => format!("a message starts with a verb, not with `{item}`"),
            NoValue => format!("the parameter `{item}` has no value"),
            StrayItem => format!("found `{item}` where a parameter name is due"),
            TextOutside => "this text is outside any message".into(),
            NoMessage => "there is no KQML message in this input".into(),
            SecondMessage => "there is more here, after the first expression".into(),
            NotStrict(what) => format!("the 1993 grammar does not allow {what}"),
            SpaceAfterColon => "there is a space after the colon of this parameter name".into(),
            BareTerm => format!("`{item}` is read as a string"),
            RepeatedParameter => format!("the parameter `{item}` is given twice"),
            SkippedText => "skipped this text, which is not a message".into(),
            TextBeforeMessage => "skipped this text, and read the message after it".into(),
            StrayQuote => {
                "this quote seems to be stray or unpaired, so what follows it may be misread".into()
            }
            CurlyQuote => "this curly quote begins no string, and is read as part of a word".into(),
            PunctuationAsComment => {
                "this `;` begins a comment, so the rest of the line is left out".into()
            }
            FullWidth(mark) => describe_full_width(mark),
            FullWidthInWord(mark) => describe_full_width(mark) + ", and is read as part of a word",
        }
    }

    fn cure(self) -> Option<&'static str> {
        use Cause::*;
        Some(match self {
            UnclosedList => "add the missing `)`",
            UnclosedString => "add the missing `\"`; a quote inside a string is written `\\\"`",
            UnclosedComment => "end it with `|#`",
            UnclosedBar => "put content such as `[H|T]` in a string",
            ShortCountedString => "correct the count, or write an ordinary \"string\"",
            LoneQuoteMark => "remove it, or put the text in a string",
            LispOnly => "write a plain list, or put the text in a string",
            ExtraClose => "remove it, or look for a `)` too many earlier in the message",
            NotUtf8 => "send text as UTF-8",
            TooDeep(_) => "flatten the message, or raise the limit",
            NotClosedWithin(_) => "add its missing end; or if it has one, raise the limit",
            TooLarge(_) => "split the message, or raise the limit",
            NotAMessage | EmptyMessage | NoVerb | TextOutside | NoMessage => {
                "a message looks like `(tell :content (price jet 120))`"
            }
            NoValue => "give it a value, or remove it",
            StrayItem => {
                "names start with a colon; a value of several words goes in a list or a string"
            }
            SpaceAfterColon => "remove the space",
            BareTerm => "put content in another language between double quotes",
            RepeatedParameter => "the first one counts; remove the other",
            SkippedText => "start the line with `;` to make it a comment",
            TextBeforeMessage => "start each message on a line of its own",
            StrayQuote => "close each string, and write a quote inside one as `\\\"`",
            PunctuationAsComment => "put the text in a string",
            CurlyQuote => "write a string between straight quotes (\")",
            FullWidth(_) | FullWidthInWord(_) => "type the ASCII mark, or put the text in a string",
            SecondMessage | NotStrict(_) => return None,
        })
    }
}

fn describe_full_width(mark: char) -> String {
    // The full-width forms are in the order of ASCII, so the low byte gives the twin.
    let twin = char::from((mark as u8).wrapping_add(0x20));
    format!("`{mark}` is the full-width mark U+{:04X}, not `{twin}`", u32::from(mark))
}

impl Fault {
    /// Returns the problem and its cure. The cure may depend on the rest of `source`, such as
    /// whether it has curly quotes.
    pub fn explain(&self, source: &[u8]) -> (String, Option<&'static str>) {
        let item = source.get(self.span.clone()).unwrap_or_default();
        let item = String::from_utf8_lossy(&item[..item.len().min(200)]);
        let problem = self.cause.problem(&shorten(&item, 40));
        let has = |text: &str| memchr::memmem::find(source, text.as_bytes()).is_some();
        let cure = if self.cause.is_limit() || matches!(self.cause, Cause::FullWidth(_)) {
            self.cause.cure()
        } else if has("\0") {
            Some("this input has NUL bytes, so it is binary, or UTF-16 without a byte-order mark")
        } else if !self.cause.is_warning() && ["“", "”", "„", "‘", "’"].into_iter().any(has)
        {
            Some("this has curly quotes, as from a word processor; KQML needs straight ones (\")")
        } else {
            self.cause.cure()
        };
        (problem, cure)
    }
}
