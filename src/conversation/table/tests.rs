use std::time::Duration;

use super::*;
use crate::conversation::ReplyMode;

fn at(seconds: u64) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(seconds)
}

#[test]
fn deadlines_and_owners_agree_with_a_plain_list_and_stay_bounded() {
    let question: Message = "(ask-one :sender a :reply-with q :content (x))".parse().unwrap();
    let mode = ReplyMode::of(Verb::AskOne, false);
    let (mut table, mut random) = (Table::<u8>::default(), fastrand::Rng::with_seed(1));
    // This one stays on top, so the stale deadlines below it never come up by themselves.
    let first = table.open(Opening::new(9, "first", mode), &question, ());
    table.set_deadline(first, Some(at(1)));
    let mut model = Vec::new();
    for step in 0..20_000 {
        if step == 10_000 {
            assert_eq!(table.poll_due(at(1)), Some((first, at(1))));
            table.close(first);
        }
        let (owner, label) = (random.u8(..3), ["p", "q", "r"][random.usize(..3)]);
        let due = random.bool().then(|| at(random.u64(2..50)));
        if model.len() <= random.usize(..40) {
            let id = table.open(Opening::new(owner, label, mode), &question, ());
            table.set_deadline(id, due);
            model.push((id, owner, label, due));
        } else if random.bool() {
            table.close(model.remove(random.usize(..model.len())).0);
        } else {
            let index = random.usize(..model.len());
            model[index].3 = due;
            table.set_deadline(model[index].0, due);
        }
        let earliest = model.iter().filter_map(|open| open.3).min();
        assert_eq!(table.next_deadline(), if step < 10_000 { Some(at(1)) } else { earliest });
        assert!(table.deadlines.len() <= 3 * 41 + MAX_STALE_DEADLINES);
        let own = model.iter().filter(|open| open.1 == owner);
        assert_eq!(table.owned_by(owner).count(), own.clone().count());
        let under_label = own.filter(|open| open.2 == label).map(|open| open.0);
        assert!(table.labelled(owner, label).map(|open| open.id).eq(under_label));
    }
    for (id, ..) in model {
        table.close(id);
    }
    assert!(table.is_empty());
}
