//! A whole agent. With `kqml serve` running: `cargo run --example shop`.

use kqml::net::{HandlerResult, blocking::Agent};
use kqml::{ExprBuf, Message};

fn quote(shop: &Agent, question: Message) -> HandlerResult {
    Ok(shop.reply(&question, "(PRIX JET 110)".parse::<ExprBuf>()?)?)
}

fn main() -> HandlerResult {
    let address = std::env::var("KQML_CONNECT").unwrap_or("127.0.0.1:6200".into());
    let shop = Agent::connect(&address, "shop-rust")?;
    shop.advertise("(ask-one :content (PRIX JET ?prix))".parse()?, quote)?;
    eprintln!("shop-rust is open");
    shop.closed();
    Ok(())
}
