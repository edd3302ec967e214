//! A whole agent. With `kqml serve` running: `cargo run --example shop`.

use kqml::{Bindings, net::HandlerResult, net::blocking::Agent};

fn main() -> HandlerResult {
    let address = std::env::var("KQML_CONNECT").unwrap_or("127.0.0.1:6200".into());
    let shop = Agent::connect(&address, "shop-rust")?;
    shop.answer("(PRIX JET ?prix)", |me, asked, _: Bindings| {
        Ok(me.reply_all(&asked, [("PRIX", "JET", 110)])?)
    })?;
    eprintln!("shop-rust is open");
    shop.closed();
    Ok(())
}
