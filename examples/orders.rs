//! An agent that takes a nested struct, and returns it with its total filled in.
//! With `kqml serve` running: `cargo run --example orders`.

use kqml::{Bindings, net::HandlerResult, net::blocking::Agent};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
enum Shipping {
    Standard,
    NextDay,
}

#[derive(Serialize, Deserialize)]
struct OrderLine {
    model: String,
    count: u32,
    unit_price: f64,
}

#[derive(Serialize, Deserialize)]
struct Order {
    lines: Vec<OrderLine>,
    shipping: Shipping,
    express: bool,
    gift: Option<bool>,
    coupon: Option<String>,
    total: Option<f64>,
}

fn main() -> HandlerResult {
    let address = std::env::var("KQML_CONNECT").unwrap_or("127.0.0.1:6200".into());
    let desk = Agent::connect(&address, "orders-rust")?;
    desk.listen("request", "(total ?order)", |me, asked, bound: Bindings| {
        let mut order: Order = bound.get("order")?;
        let prices = order.lines.iter().map(|line| f64::from(line.count) * line.unit_price);
        order.total = Some(prices.sum());
        Ok(me.reply(&asked, order)?)
    })?;
    eprintln!("orders-rust is open");
    desk.closed();
    Ok(())
}
