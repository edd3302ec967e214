//! An `ask-all` answered by `tell`s, all in one process: `cargo run --example ask_all`.

use kqml::facilitator::Session;
use kqml::{Message, Performative, Timestamp, kqml};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Prix(String, u32);

/// A shop's answer to a question: its price, or `sorry` if it has none.
fn answer(question: &Message, price: Option<u32>) -> Option<Performative> {
    let reply = match price {
        Some(price) => {
            question.reply("tell").param("content", kqml::to_expr(&Prix("JET".into(), price)).ok()?)
        }
        None => question.reply("sorry"),
    };
    reply.build().ok()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = Session::new(Timestamp::now());
    for (shop, price) in [("shop-a", Some(120)), ("shop-b", Some(99)), ("shop-c", None)] {
        session.attach(shop, move |question| answer(question, price).into_iter().collect());
    }
    session
        .play(kqml!("(ask-all :sender Ag1 :reply-with prixJet :content (PRIX {} ?prix))", "JET")?);

    let inbox = session.take_inbox("Ag1").unwrap_or_default();
    for message in &inbox {
        println!("{message}");
    }
    let (Prix(_, first), Prix(_, second)) = (inbox[0].content_as()?, inbox[1].content_as()?);
    assert_eq!((first, second), (120, 99));
    assert_eq!(inbox[2].performative().get("declined").map(|list| list.as_str()), Some("(shop-c)"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
