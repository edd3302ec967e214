//! A quote that says what is missing and makes nothing up: `cargo run --example quote`.
//!
//! A stock agent and a pricing agent each know half of it. Pricing works, is stopped, and is too slow.

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use kqml::bus::AgentHandle;
use kqml::{Bus, Draft, Level, Message, Priority};

const DESK_CENTS: u64 = 32_900;
const PATIENCE: Duration = Duration::from_secs(10);

fn priced(question: &Message) -> Draft {
    let desks = question.content()["context"].as_u64().unwrap_or(0);
    let percent = if desks >= 5 { 95 } else { 100 };
    question.response().with("cents", desks * DESK_CENTS * percent / 100)
}

/// Answers questions on a thread of its own until it gets a message that is none.
fn serve(
    agent: AgentHandle,
    answer: impl Fn(&Message) -> Draft + Send + 'static,
) -> thread::JoinHandle<u32> {
    thread::spawn(move || {
        let mail = std::iter::from_fn(|| agent.receive_within(PATIENCE));
        let questions = mail.take_while(|message| message.content().contains_key("request_type"));
        questions.map(|question| u32::from(agent.send(answer(&question)).is_ok())).sum()
    })
}

fn quote(sales: &AgentHandle, desks: u64, wait_for_price: Duration) -> String {
    let ask = |agent, wait| sales.ask(Draft::request("quote", "desks", desks).to(agent), wait);
    let stock = match ask("stock", PATIENCE) {
        Ok(answer) => format!("{} in stock", answer.content()["available"]),
        Err(missing) => format!("stock unknown ({missing})"),
    };
    let price =
        match ask("pricing", wait_for_price).map(|answer| answer.content()["cents"].as_u64()) {
            Ok(Some(cents)) => format!("{}.{:02} in all", cents / 100, cents % 100),
            Ok(None) => "price unknown (the answer had none)".into(),
            Err(missing) => format!("price unknown ({missing})"),
        };
    let quote = format!("{desks} desks: {stock}, {price}");
    println!("{quote}");
    quote
}

fn main() -> Result<(), Box<dyn Error>> {
    let bus = Bus::new();
    let sales = bus.join("sales", Level::Tactical)?;
    let stop = |agent| sales.send(Draft::command("stop", ()).priority(Priority::Low).to(agent));
    serve(bus.join("stock", Level::Operational)?, |question| {
        question.response().with("available", 8)
    });

    let pricing = serve(bus.join("pricing", Level::Operational)?, priced);
    assert_eq!(quote(&sales, 6, PATIENCE), "6 desks: 8 in stock, 1875.30 in all");

    stop("pricing")?;
    pricing.join().map_err(|_| "pricing panicked")?;
    let without_price =
        |why: &str| format!("6 desks: 8 in stock, price unknown (no answer from pricing: {why})");
    assert_eq!(quote(&sales, 6, PATIENCE), without_price("it cannot be reached"));

    // This one answers only when it is released, long after its deadlines.
    let (release, held) = mpsc::channel::<()>();
    let pricing = serve(bus.join("pricing", Level::Operational)?, move |question| {
        held.recv().ok();
        priced(question)
    });
    for _ in 0..3 {
        assert_eq!(
            quote(&sales, 6, Duration::from_millis(50)),
            without_price("it did not answer in time")
        );
    }
    assert!(quote(&sales, 6, PATIENCE).contains("calls to it are suspended"));
    drop(release);
    stop("pricing")?;
    let late = pricing.join().map_err(|_| "pricing panicked")?;
    assert!(late <= 1, "the calls that it had not yet read were withdrawn");
    assert_eq!(bus.stats().late_replies(), late as u64);
    assert_eq!(sales.receive(), None, "a late price reaches nobody");
    Ok(stop("stock")?)
}

#[test]
fn runs() {
    main().unwrap();
}
