use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use kqml::bus::BusError;
use kqml::{Bus, Filter, Level, Message};

use crate::{PATIENCE, note};

const THREADS: usize = 8;
const EACH: u64 = 200;

#[test]
fn many_threads_send_receive_and_subscribe_from_callbacks_without_loss() {
    let bus = Bus::new();
    let (channel, seen) = (bus.channel("hierarchical").unwrap(), Arc::new(AtomicU64::new(0)));
    let (own, count, local) = (channel.clone(), seen.clone(), bus.channel("local").unwrap());
    let meddle = move |_: &Message| {
        let passing = own.subscribe(Filter::any(), |_| {}).unwrap();
        local.send(note(count.fetch_add(1, SeqCst)).to("audit")).unwrap();
        assert!(own.unsubscribe(passing));
    };
    channel.subscribe(Filter::any(), meddle).unwrap();
    let agents: Vec<_> =
        (0..THREADS).map(|n| bus.join(&format!("t{n}"), Level::Tactical).unwrap()).collect();
    thread::scope(|scope| {
        for agent in &agents {
            scope.spawn(|| {
                (0..EACH).for_each(|n| {
                    agents.iter().for_each(|to| agent.send(note(n).to(to.name())).unwrap())
                })
            });
            scope.spawn(|| {
                let mut next = BTreeMap::<String, u64>::new();
                for _ in 0..EACH * THREADS as u64 {
                    let message = agent.receive_within(PATIENCE).unwrap();
                    let due = next.entry(message.sender().into()).or_default();
                    assert_eq!(message.content()["n"], *due);
                    *due += 1;
                }
            });
        }
    });
    let total = EACH * (THREADS * THREADS) as u64;
    assert_eq!(
        (seen.load(SeqCst), bus.channel("local").unwrap().info().pending as u64),
        (total, total)
    );
    assert_eq!(
        (channel.info().pending, channel.info().subscribers, bus.stats().failed_callbacks()),
        (0, 1, 0)
    );
}

#[test]
fn a_callback_that_answers_itself_gets_an_error_before_the_stack_runs_out() {
    let bus = Bus::new();
    let (local, refusals) = (bus.channel("local").unwrap(), Arc::new(AtomicU64::new(0)));
    let (own, count) = (local.clone(), refusals.clone());
    let echo = move |_: &Message| {
        _ = count.fetch_add(matches!(own.send(note(1)), Err(BusError::Limit(_))).into(), SeqCst)
    };
    local.subscribe(Filter::any(), echo).unwrap();
    local.send(note(1)).unwrap();
    assert_eq!((refusals.load(SeqCst), local.info().pending), (1, 64));
}
