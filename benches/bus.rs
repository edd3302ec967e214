//! The threaded bus, beside a bare channel: `cargo bench --bench bus`.

#[path = "support/timing.rs"]
mod timing;

use std::hint::black_box;
use std::sync::mpsc;
use std::time::Instant;

use kqml::bus::BusError;
use kqml::{Bus, Draft, Level, Message};

const MESSAGES: u32 = 500_000;

fn build(number: u32, to: &str) -> Message {
    Draft::information("reading", number).from("sensor", Level::Operational).to(to).build()
}

/// Messages a second that one thread builds and puts through `pass`.
fn rate(mut pass: impl FnMut(Message) -> Option<Message>) -> f64 {
    let start = Instant::now();
    for number in 0..MESSAGES {
        assert!(black_box(pass(build(number, "reader"))).is_some());
    }
    f64::from(MESSAGES) / start.elapsed().as_secs_f64()
}

fn bus_with_backlog(waiting: u32) -> Result<impl FnMut() -> f64, BusError> {
    let bus = Bus::new();
    let reader = bus.join("reader", Level::Operational)?;
    (0..waiting).try_for_each(|number| bus.send(build(number, "absent")))?;
    Ok(move || rate(|message| bus.send(message).ok().and_then(|()| reader.receive())))
}

fn main() -> Result<(), BusError> {
    let (sender, receiver) = mpsc::channel();
    let mut bare = || rate(|message| sender.send(message).ok().and_then(|()| receiver.recv().ok()));
    let [bare, few, many] = timing::medians(
        7,
        [&mut bare, &mut bus_with_backlog(10)?, &mut bus_with_backlog(100_000)?],
    );
    println!("std::sync::mpsc                 {bare:>10.0} messages/s");
    println!("bus, 10 waiting for another     {few:>10.0} messages/s  {:.2} of mpsc", few / bare);
    println!(
        "bus, 100,000 waiting            {many:>10.0} messages/s  {:.2} of the rate with 10",
        many / few
    );
    Ok(())
}
