//! Laws that hold for any input.

use kqml::syntax::{Event, Limits, Reader};
use kqml::{ExprBuf, Performative};
use proptest::prelude::*;
use proptest::sample::select;

use crate::strategies::{expression, generated, seeded, text};
use crate::{events, events_of_chunks, formatted, message};

fn good_message() -> impl Strategy<Value = String> {
    // The second kind has more lists, and so more to lay out.
    let with_values =
        (expression(), expression()).prop_map(|(a, b)| format!("(tell :a {a} :b {b})"));
    prop_oneof![generated(800, |generator| generator.message()), with_values]
}

/// Good messages among scraps of syntax and bytes that are not text.
fn stream() -> impl Strategy<Value = Vec<u8>> {
    let scraps =
        "(~)~(tell ~ :a ~\"~\\~|~#~#|~|#~#2\"~#\\~#(~'~,~;~// ~\n~\n(~\r~ ~x~é~\u{a0}~\u{feff}";
    let piece = prop_oneof![
        2 => good_message().prop_map(String::into_bytes),
        12 => select(scraps.split('~').collect::<Vec<_>>()).prop_map(Vec::from),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

fn limits() -> impl Strategy<Value = Limits> {
    let tight = (8..80_usize, 1..5_usize)
        .prop_map(|(bytes, levels)| Limits::default().max_bytes(bytes).max_depth(levels));
    prop_oneof![Just(Limits::default()), tight]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_split_reads_the_same(
        input in stream(),
        sizes in prop::collection::vec(1..9_usize, 1..6),
        limits in limits(),
    ) {
        for reader in [Reader::file, Reader::socket] {
            let mut rest = &input[..];
            let chunks = sizes.iter().cycle().map_while(|&size| {
                let size = size.min(rest.len());
                rest.split_off(..size).filter(|chunk| !chunk.is_empty())
            });
            let split = events_of_chunks(reader().limits(limits), chunks);
            prop_assert_eq!(split, events(reader().limits(limits), &input));
        }
    }

    #[test]
    fn what_is_printed_reads_back_equal(written in good_message()) {
        let original = message(&written);
        for printed in [format!("{original}"), format!("{original:#}")] {
            let again = message(&printed);
            prop_assert_eq!(again.as_str(), original.as_str());
            prop_assert_eq!(&again, &original);
        }
    }

    #[test]
    fn what_is_salvaged_from_bad_input_reads_back_equal(input in stream()) {
        for event in events(Reader::file(), input) {
            if let Event::Message(found) = event {
                prop_assert_eq!(message(found.as_str()), found);
            }
        }
    }

    #[test]
    fn formatting_keeps_every_comment_and_is_idempotent(written in good_message()) {
        let once = formatted(&written);
        prop_assert_eq!(message(&once), message(&written));
        // The comments around a message are events of their own.
        let mut kept = once.clone();
        for event in events(Reader::file(), &written) {
            if let Event::Text(comment) = event {
                kept += &comment;
            }
        }
        prop_assert_eq!(kept.matches(" note").count(), written.matches(" note").count());
        prop_assert_eq!(formatted(&once), once);
    }

    #[test]
    fn any_text_survives_being_built_into_a_message(text in text()) {
        let values = [Some(ExprBuf::string(&text)), Some(text[..].into()), ExprBuf::word(&text).ok()];
        for value in values.into_iter().flatten() {
            let builder = Performative::builder("tell").param("a", value.clone()).param("b", value);
            let again = message(builder.build().unwrap().as_str());
            let texts: Vec<_> = again.params().map(|(_, value)| value.text()).collect();
            prop_assert_eq!(texts, [text.as_str(); 2]);
        }
    }
}
