//! A node takes whatever two other nodes and the shared store give it, and keeps working.

#![cfg_attr(fuzzing, no_main)]

#[path = "nodes/peer.rs"]
mod peer;
#[path = "nodes/world.rs"]
mod world;

use std::time::Duration;

use world::World;

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|input: &[u8]| run(input));

pub fn run(input: &[u8]) {
    let mut world = World::new();
    // A step is a `~`, a letter and a text. A capital letter chooses the second peer.
    for step in input.split(|byte| *byte == b'~') {
        let Some((&action, text)) = step.split_first() else { continue };
        let peer = usize::from(action.is_ascii_uppercase());
        match action.to_ascii_lowercase() {
            b'b' => world.send_frame(peer, |peer| peer.data(text, false)),
            b'p' => world.send_frame(peer, |peer| peer.data(text, true)),
            b's' => world.send_frame(peer, |peer| peer.begin_session(text)),
            b'a' => world.send_frame(peer, |peer| peer.ack(text)),
            b'g' => world.send_frame(peer, |peer| peer.gap()),
            b'r' => world.send_frame(peer, |_| text.to_vec()),
            b'd' => world.store_durable(text),
            b'0'..=b'2' => world.say(usize::from(action - b'0'), text),
            b'x' => world.reconnect(text.len() % 3),
            b'w' => world.wait(Duration::from_millis(250 << text.len().min(12))),
            b'f' => world.forget_peers(),
            b'i' => world.rejoin(),
            _ => {}
        }
    }
    world.assert_agents_can_talk(input);
    world.finish();
}
