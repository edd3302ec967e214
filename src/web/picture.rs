//! The page's rows as a picture, with the same numbers and words.

use roaring::RoaringTreemap;

use super::history::{Entry, History};
use super::rows::{Row, gap};
use super::shared::Shared;
use crate::conversation::FACILITATOR;
use crate::logs::diagram::remarks::Incident;
use crate::logs::diagram::{Arrow, Lanes, draw_svg, has_room};
use crate::message::Timestamp;

/// The rows with these numbers, as SVG.
pub(super) fn draw(shared: &Shared, numbers: &RoaringTreemap) -> String {
    let (mut lanes, mut arrows, mut bytes) = (Lanes::default(), Vec::new(), 0);
    for number in numbers {
        if !has_room(arrows.len(), bytes) {
            break;
        }
        let history = shared.history();
        let arrow = match (gap(&history, numbers, number), history.entry(number)) {
            (Some((skipped, words)), _) => {
                let (message, tone) = Incident::Gap.describe(history.survey.timeline());
                let arrow = Arrow::new(number, message, tone, lanes.of(&FACILITATOR.into()));
                let remarks = if skipped > 0 { vec![words] } else { Vec::new() };
                Arrow { is_incident: true, remarks, ..arrow }
            }
            (None, Some(entry)) => arrow(&history, &entry, &mut lanes),
            (None, None) => continue,
        };
        bytes += arrow.message.weight();
        arrows.push(arrow);
    }
    let left_out = numbers.len() as usize - arrows.len();
    draw_svg(&lanes, arrows, left_out)
}

fn arrow(history: &History, entry: &Entry, lanes: &mut Lanes) -> Arrow {
    let Row { record, tone, to, answers, mut remarks, failure, missing, marks } =
        Row::of(history, entry);
    let (from, to) = (lanes.of(&record.message.sender().into()), to.unwrap_or_default());
    remarks.extend(failure);
    Arrow {
        to: lanes.of_all(to.iter().chain(&record.stored_for)),
        stored: lanes.only_stored(&to, &record.stored_for),
        is_stopped: entry.stopped.is_some(),
        answers,
        remarks,
        missing,
        marks,
        is_incident: !entry.is_message(),
        clock: record.time.map(Timestamp::clock),
        delay: entry.tie.and_then(|tie| tie.delay),
        ..Arrow::new(entry.number, record.message, tone, from)
    }
}
