//! A whole agent. With `kqml serve` running: `cargo run --example shop`.

use kqml::net::{HandlerResult, blocking::Agent};

fn main() -> HandlerResult {
    let address = std::env::var("KQML_CONNECT").unwrap_or("127.0.0.1:6200".into());
    let shop = Agent::connect(&address, "shop-rust")?;
    shop.answer("(PRIX JET ?prix)", |shop, question, _: kqml::Bindings| {
        Ok(shop.reply(&question, kqml::expr!("(PRIX JET {})", 110)?)?)
    })?;
    shop.closed();
    Ok(())
}
