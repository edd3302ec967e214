//! Puts together what an agent says in pieces, or in ever fuller copies.
//!
//! The protocol has no mark for either, so the two are told apart by their text.

use a2a::Part;

/// What one message says, or several that belong together.
#[derive(Clone, Default)]
pub(super) struct Said {
    text: Option<String>,
    /// The parts that are no text.
    others: Vec<Part>,
    /// Whether it is one status's message, which the next status under that id often repeats.
    is_status: bool,
}

impl Said {
    pub fn new(parts: &[Part], is_status: bool) -> Self {
        let texts: Vec<_> = parts.iter().filter_map(Part::as_text).collect();
        let others = parts.iter().filter(|part| part.as_text().is_none()).cloned().collect();
        Said { text: (!texts.is_empty()).then(|| texts.join("\n")), others, is_status }
    }

    /// The whole of a message that came several times under one id.
    pub fn join(pieces: &[Said]) -> Said {
        if let Some(fullest) = fullest_copy(pieces) {
            return Said { is_status: false, ..fullest.clone() };
        }
        let mut whole = Said::default();
        for (count, piece) in pieces.iter().enumerate() {
            // Some agents send the pieces, and then all of them once more.
            if count > 1 && piece.begins_with(&whole) {
                whole = Said::default();
            }
            if let Some(text) = &piece.text {
                whole.text.get_or_insert_default().push_str(text);
            }
            whole.others.extend_from_slice(&piece.others);
        }
        whole
    }

    pub fn text(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }

    pub fn into_parts(self) -> Vec<Part> {
        self.text.map(Part::text).into_iter().chain(self.others).collect()
    }

    fn begins_with(&self, earlier: &Said) -> bool {
        self.text().starts_with(earlier.text()) && self.others.starts_with(&earlier.others)
    }
}

/// The last of some messages, if each repeats the one before it and may add to it.
pub(super) fn fullest_copy(messages: &[Said]) -> Option<&Said> {
    let (first, last) = (messages.first()?, messages.last()?);
    let repeats = messages.windows(2).all(|pair| pair[1].begins_with(&pair[0]));
    // The pieces of a number repeat by chance, as "1" and "10" do in 110.
    let has_words = first.text().contains(char::is_alphabetic);
    let keeps_growing = messages.len() > 2 && last.text().len() > first.text().len();
    (repeats && (last.is_status || has_words || keeps_growing)).then_some(last)
}
