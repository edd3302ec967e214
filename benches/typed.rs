//! Typed decoding, beside serde_json: `cargo bench --no-default-features --bench typed`.
//!
//! Each format reads its own compact text of the same values. With `-- FORMAT CASE`, as in
//! `-- kqml order`, it reads only that text, 10,000 times, for callgrind to count the instructions.

#[path = "support/timing.rs"]
mod timing;

use std::fmt::Debug;
use std::hint::black_box;
use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const ROUNDS: usize = 101;
/// How much KQML one round reads.
const ROUND_BYTES: usize = 1 << 20;
const COUNTED_READS: usize = 10_000;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct PriceOffer {
    model: String,
    unit_price: f64,
    in_stock: bool,
    note: Option<String>,
    sizes: Vec<u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    order_id: u64,
    customer: Customer,
    placed_at: String,
    is_urgent: bool,
    legs: Vec<Leg>,
    tags: Vec<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Customer {
    name: String,
    email: String,
    account: u32,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Leg {
    origin: String,
    destination: String,
    cabin: Cabin,
    seats: u16,
    unit_price: f64,
    note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Cabin {
    Economy,
    PremiumEconomy,
    Business,
}

fn offer() -> PriceOffer {
    let note = Some("valid until Friday".into());
    PriceOffer { model: "JET".into(), unit_price: 99.5, in_stock: true, note, sizes: vec![3, 4] }
}

fn order() -> Order {
    let stops = ["Paris", "New York", "Lima", "São Paulo", "Lagos", "Cairo", "Tokyo", "Oslo"];
    let leg = |index: usize| Leg {
        origin: stops[index].into(),
        destination: stops[(index + 1) % stops.len()].into(),
        cabin: [Cabin::Economy, Cabin::PremiumEconomy, Cabin::Business][index % 3],
        seats: 2 + index as u16,
        unit_price: 249.25 + 87.5 * index as f64,
        note: index.is_multiple_of(2).then(|| "aisle seats, if there are any".into()),
    };
    Order {
        order_id: 4_100_237_719,
        customer: Customer {
            name: "Marie Dupont".into(),
            email: "marie@example.org".into(),
            account: 88_214,
        },
        placed_at: "2025-03-14T09:26:53Z".into(),
        is_urgent: false,
        legs: (0..stops.len()).map(leg).collect(),
        tags: vec!["corporate".into(), "refundable".into()],
    }
}

/// The nanoseconds that one read takes.
fn time<T>(text: &str, reads: usize, read: impl Fn(&str) -> T) -> f64 {
    let start = Instant::now();
    for _ in 0..reads {
        black_box(read(black_box(text)));
    }
    start.elapsed().as_secs_f64() * 1e9 / reads as f64
}

fn compare<T: Debug + PartialEq + Serialize + DeserializeOwned>(case: &str, value: &T) {
    let (kqml, json) = (kqml::to_string(value).unwrap(), serde_json::to_string(value).unwrap());
    let read_kqml = |text: &str| kqml::from_str::<T>(text).unwrap();
    let read_json = |text: &str| serde_json::from_str::<T>(text).unwrap();
    assert_eq!((&read_kqml(&kqml), &read_json(&json)), (value, value));

    let args: Vec<_> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if let [format, only] = &args[..] {
        if only == case {
            let taken = match format.as_str() {
                "kqml" => time(&kqml, COUNTED_READS, read_kqml),
                "json" => time(&json, COUNTED_READS, read_json),
                _ => panic!("the formats are kqml and json"),
            };
            println!("{case}: {format} {taken:.0} ns");
        }
        return;
    }

    let reads = ROUND_BYTES / kqml.len();
    let mut time_kqml = || time(&kqml, reads, read_kqml);
    let mut time_json = || time(&json, reads, read_json);
    let [ours, theirs] = timing::medians(ROUNDS, [&mut time_kqml, &mut time_json]);
    println!(
        "{case}: kqml {ours:.0} ns ({} bytes), serde_json {theirs:.0} ns ({} bytes), \
         {:.2} times its speed",
        kqml.len(),
        json.len(),
        theirs / ours
    );
}

fn main() {
    compare("offer", &offer());
    compare("order", &order());
}
