//! An `ask-all` answered by `tell`s, all in one process: `cargo run --example ask_all`.

use kqml::facilitator::Session;
use kqml::{ExprBuf, Message, Performative, Timestamp};

/// A shop's answer to a question: its price, or `sorry` if it has none.
fn answer(question: &Message, price: Option<u32>) -> Option<Performative> {
    let reply = match price {
        Some(price) => {
            let fact = ExprBuf::list(["PRIX".into(), "JET".into(), ExprBuf::from(price)]);
            Performative::builder("tell").param("content", fact)
        }
        None => Performative::builder("sorry"),
    };
    reply.param("receiver", question.sender()).param("in-reply-to", question.id()).build().ok()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = Session::new(Timestamp::now());
    for (shop, price) in [("shop-a", Some(120)), ("shop-b", Some(99)), ("shop-c", None)] {
        session.attach(shop, move |question| answer(question, price).into_iter().collect());
    }
    session.play("(ask-all :sender Ag1 :reply-with prixJet :content (PRIX JET ?prix))".parse()?);

    let inbox = session.take_inbox("Ag1").unwrap_or_default();
    inbox.iter().for_each(|message| println!("{message}"));
    let prices = inbox.iter().filter_map(|message| message.content_expr()?.item(2)?.as_word());
    assert_eq!(prices.collect::<Vec<_>>(), ["120", "99"]);
    assert_eq!(inbox[2].performative().get("declined").map(|list| list.as_str()), Some("(shop-c)"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
