//! Words that mean something, so that generated messages get past a parser and into an agent.
//!
//! All but `ODD_WORDS` are words of the 1993 grammar. Any change here changes what a seed gives.

#[rustfmt::skip]
pub(super) const VERBS: &[&str] = &[
    "tell", "ask-one", "ask-all", "ask-if", "reply", "request", "achieve", "untell", "deny",
    "insert", "evaluate", "stream-all", "eos", "sorry", "error", "subscribe", "monitor", "discard",
    "advertise", "broker-one", "recommend-all", "recruit-one", "forward", "broadcast", "register",
    "standby", "next", "TELL", "Ask-One", "cl-user::tell",
];

#[rustfmt::skip]
pub(super) const PARAMETERS: &[&str] = &[
    ":content", ":sender", ":receiver", ":reply-with", ":in-reply-to", ":language", ":ontology",
    ":conversation", ":topic", ":force", ":from", ":to", ":comment", ":CONTENT", ":Sender", ":a",
    ":A", ":b-c",
];

#[rustfmt::skip]
pub(super) const WORDS: &[&str] = &[
    "a", "A", "b", "ann", "bob", "price", "jet", "q1", "KIF", "json", "nil", "NIL", "t", "true",
    "null", "3", "3.0", "-0", "007", "1e3", "18446744073709551616", "?x", "?y", "*", ".", "&key",
    "<=", ":a", ":A", ":b-c", ":expr", "ONT::X", "a-rather-long-word-that-fills-a-line",
];

#[rustfmt::skip]
pub(super) const ODD_WORDS: &[&str] = &[
    "don't", "a;b", "C#", "#$Dog", "#\\(", "|a)b|", "x|\\||", "|two words|", "café", "1,000",
];

pub(super) const PRIORITIES: &[&str] = &["normal", "low", "high", "critical"];
