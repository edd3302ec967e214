//! Every public item of release 0.1, with its signature, fields, variants and traits, as rustdoc
//! listed them. The compiler makes these checks, so nothing here is called. This file is never edited.

/// Compiles only if the type has all of the traits.
macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>()
        };
    };
}

#[cfg(feature = "a2a")]
mod a2a;
mod bus;
#[cfg(feature = "cluster")]
mod cluster;
#[cfg(feature = "diagram")]
mod diagram;
mod facilitator;
mod filter;
mod knowledge;
mod message;
#[cfg(feature = "net")]
mod net;
#[cfg(feature = "store")]
mod store;
mod syntax;
mod transcript;
#[cfg(feature = "net")]
mod trips;
#[cfg(feature = "web")]
mod web;

/// The names at the root of the crate.
mod root {
    fn bus(value: kqml::Bus) -> kqml::bus::Bus {
        value
    }
    fn filter(value: kqml::Filter) -> kqml::filter::Filter {
        value
    }
    fn draft(value: kqml::Draft) -> kqml::message::Draft {
        value
    }
    fn level(value: kqml::Level) -> kqml::message::Level {
        value
    }
    fn message(value: kqml::Message) -> kqml::message::Message {
        value
    }
    fn message_type(value: kqml::MessageType) -> kqml::message::MessageType {
        value
    }
    fn priority(value: kqml::Priority) -> kqml::message::Priority {
        value
    }
    fn timestamp(value: kqml::Timestamp) -> kqml::message::Timestamp {
        value
    }
    fn verb(value: kqml::Verb) -> kqml::message::Verb {
        value
    }
    fn diagnostic(value: kqml::Diagnostic) -> kqml::syntax::Diagnostic {
        value
    }
    fn expr(value: kqml::Expr) -> kqml::syntax::Expr {
        value
    }
    fn expr_buf(value: kqml::ExprBuf) -> kqml::syntax::ExprBuf {
        value
    }
    fn name(value: kqml::Name) -> kqml::syntax::Name {
        value
    }
    fn performative(value: kqml::Performative) -> kqml::syntax::Performative {
        value
    }
}
