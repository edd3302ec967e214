//! Made-up KQML, for testing parsers and agents.
//!
//! ```
//! use kqml::generate::Generator;
//! use kqml::{ExprBuf, Filter, Performative};
//!
//! let mut generator = Generator::seeded(7);
//! assert!(generator.message().parse::<Performative>().is_ok());
//! assert!(generator.strict_message().parse::<Performative>().is_ok());
//! assert!(generator.broken_message().parse::<Performative>().is_err());
//! assert!(generator.expression().parse::<ExprBuf>().is_ok());
//! assert!(generator.filter().parse::<Filter>().is_ok());
//!
//! // A fuzzer's bytes can make the choices. With none left, each is the simplest.
//! assert_eq!(Generator::from_bytes(&[]).message(), "(tell)");
//! ```
//!
//! With the feature `arbitrary`, `ExprBuf`, `Performative`, `Message` and `Filter` implement
//! `arbitrary::Arbitrary` through this generator.

mod accepted;
#[cfg(feature = "arbitrary")]
mod arbitrary;
mod broken;
mod characters;
mod filter;
mod generator;
mod strict;
mod vocabulary;

pub use generator::Generator;
