//! Three nodes and their NATS server, in simulated time.
//!
//! Only `world` calls the facilitator. The tests act as agents do, and each runs under many seeds,
//! which decide how long frames, claims and commits take.
#![cfg(feature = "cluster")]

mod breakers;
mod brokering;
mod durable;
mod endings;
mod failures;
mod interests;
mod names;
mod nats;
mod order;
mod protocols;
mod questions;
mod records;
mod world;
