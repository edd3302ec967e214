//! Routing: who gets a message, its delivery, and the end of each question.

pub(super) mod audience;
pub(super) mod brokering;
mod calling_off;
pub(super) mod closing;
pub(super) mod declaring;
pub(super) mod delivery;
pub(super) mod verbs;
