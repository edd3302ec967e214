//! The communicative acts of FIPA-ACL, and what they mean.

/// Each act's name and meaning.
pub(crate) const ACTS: [(&str, &str); 22] = [
    ("accept-proposal", "takes up a proposal, so that its maker should now act"),
    ("agree", "promises to do what was requested"),
    ("cancel", "the sender no longer wants what it asked for"),
    ("cfp", "calls for proposals to do something"),
    ("confirm", "this is true, as the receiver was unsure"),
    ("disconfirm", "this is false, though the receiver may believe it"),
    ("failure", "the sender tried to do it, and could not"),
    ("inform", "the sender holds this to be true"),
    ("inform-if", "stands for telling whether this is true or false"),
    ("inform-ref", "stands for telling which thing fits a description"),
    ("not-understood", "the sender could make no sense of a message"),
    ("propagate", "asks the receiver to take a message itself, and to pass it on"),
    ("propose", "offers to do something, on stated terms"),
    ("proxy", "asks the receiver to send a message to the agents that fit a description"),
    ("query-if", "asks whether this is true"),
    ("query-ref", "asks which thing fits a description"),
    ("refuse", "the sender will not do it, and says why"),
    ("reject-proposal", "turns a proposal down"),
    ("request", "asks the receiver to do something"),
    ("request-when", "asks for something to be done once a condition holds"),
    ("request-whenever", "asks for something to be done each time that a condition comes to hold"),
    ("subscribe", "asks which thing fits a description, now and whenever that changes"),
];

/// What one of FIPA-ACL's 22 communicative acts means. `name` is given in any case.
pub fn describe_fipa_act(name: &str) -> Option<&'static str> {
    ACTS.iter().find(|(act, _)| act.eq_ignore_ascii_case(name)).map(|(_, meaning)| *meaning)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_act_is_described_in_any_case() {
        for (name, meaning) in ACTS {
            assert_eq!(describe_fipa_act(&name.to_uppercase()), Some(meaning));
        }
        assert_eq!(describe_fipa_act("tell"), None);
    }
}
