//! The facilitator's core, driven through dialogues in simulated time.

mod access;
mod backpressure;
mod budget;
mod channels;
mod conversations;
mod delivery;
mod endings;
mod failures;
mod fipa;
mod limits;
mod losses;
mod matchmaking;
mod promise;
mod protocols;
mod rounds;
mod session;
mod stage;
mod subscriptions;
mod verbs;
