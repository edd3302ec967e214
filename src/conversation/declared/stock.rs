//! The protocols in `grammar/protocols/`, which are built in.

use std::sync::LazyLock;

use super::declarations::Declarations;

const FILES: [&str; 8] = [
    include_str!("../../../grammar/protocols/fipa-request.kqml"),
    include_str!("../../../grammar/protocols/fipa-query.kqml"),
    include_str!("../../../grammar/protocols/fipa-propose.kqml"),
    include_str!("../../../grammar/protocols/fipa-subscribe.kqml"),
    include_str!("../../../grammar/protocols/fipa-contract-net.kqml"),
    include_str!("../../../grammar/protocols/english-auction.kqml"),
    include_str!("../../../grammar/protocols/persuasion.kqml"),
    include_str!("../../../grammar/protocols/inquiry.kqml"),
];

static STOCK: LazyLock<Declarations> = LazyLock::new(|| {
    let mut stock = Declarations::new();
    for file in FILES {
        stock.declare(&file.parse().expect("a stock protocol is one message"));
    }
    stock
});

impl Declarations {
    /// The stock protocols, such as `fipa-request` and `persuasion`.
    pub fn stock() -> Self {
        STOCK.clone()
    }

    /// Adds the stock protocol with this name, and returns whether there is one.
    pub fn add_stock(&mut self, name: &str) -> bool {
        let Some(protocol) = STOCK.protocol(name) else { return false };
        self.add_protocol(protocol.clone());
        true
    }
}

#[cfg(test)]
mod tests;
