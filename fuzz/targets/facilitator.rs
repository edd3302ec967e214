//! Several connections use a facilitator at once, and it must keep its promise to each.

#![cfg_attr(fuzzing, no_main)]

#[path = "facilitator/compose.rs"]
mod compose;
#[path = "facilitator/promise.rs"]
mod promise;
#[path = "facilitator/world.rs"]
mod world;

use std::sync::LazyLock;
use std::time::Duration;

use kqml::facilitator::{Credential, Settings};
use kqml::message::Ids;
use kqml::protocol::Declarations;

use compose::{NAMES, TOKEN, pick};
use world::World;

const WAITS_MS: [u64; 6] = [100, 500, 1000, 2000, 31_000, 700_000];

static DECLARATIONS: LazyLock<Declarations> = LazyLock::new(|| {
    let protocol =
        "(define-protocol :name p :roles (asker source) :start open :end (done) :content (
        (open (ask-one :sender asker :content (p ?x)) asked)
        (open (tell :sender asker) done)
        (asked (tell :sender source :content (p ?y)) done)
        (asked (sorry :sender source) done)))";
    protocol.parse().unwrap()
});

/// Each bit turns on one small limit or one option.
fn settings(bits: u8) -> Settings {
    let is_on = |bit: u8| bits >> bit & 1 == 1;
    let mut settings = Settings::default();
    settings.ids = Ids::seeded(0);
    settings.max_mailbox_bytes = if is_on(0) { 1000 } else { 6000 };
    settings.max_total_bytes = if is_on(1) { 10_000 } else { 100_000 };
    if is_on(2) {
        settings.stall_grace = Duration::ZERO;
    }
    if is_on(3) {
        (settings.max_questions, settings.max_names, settings.max_subscriptions) = (2, 2, 3);
    }
    settings.direct_timeout = is_on(4).then_some(Duration::from_secs(3));
    settings.trace = is_on(5);
    settings.credentials =
        is_on(6).then(|| NAMES.map(|name| Credential::new(name, TOKEN).admin(true)).into());
    if is_on(7) {
        settings.declarations = DECLARATIONS.clone();
    }
    settings
}

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let Some((&bits, mut rest)) = input.split_first() else { return };
    let mut world = World::new(settings(bits));
    while let Some((&[action, seat, ref choices @ ..], after)) = rest.split_first_chunk::<8>() {
        rest = after;
        let (seat, first) = (usize::from(seat) % NAMES.len(), choices[0]);
        match action % 16 {
            0..=3 => world.send(seat, |number| compose::message(number, *choices)),
            4..=6 => world.send(seat, |number| compose::facilitation(number, *choices)),
            7..=9 => world.reply(seat, *choices),
            10 | 11 => world.read(seat, pick(&[usize::MAX, 1, 2], first)),
            12 | 13 => world.wait(Duration::from_millis(pick(&WAITS_MS, first))),
            14 => {
                let text;
                (text, rest) = rest.split_at(rest.len().min(usize::from(first) / 8 * 8));
                world.send_raw(seat, text);
            }
            _ => match first % 6 {
                0 => world.end_input(seat),
                1 => world.hold_unfinished(seat, usize::from(choices[1]) * 100),
                2 => world.stop(),
                3 => {
                    world.read(seat, usize::MAX);
                    world.reconnect(seat, choices[1] % 2 == 0);
                }
                _ => world.reconnect(seat, choices[1] % 2 == 0),
            },
        }
    }
    promise::check(&world.finish());
}
