//! The signatures of `kqml::knowledge` in release 0.1. This file is never edited.

use kqml::knowledge::{FactError, KnowledgeBase};
use kqml::message::Message;
use kqml::syntax::{ExprBuf, Performative};
use std::fmt::{Debug, Display};

mod fact_error_type {
    use super::*;

    implements!(
        FactError: Send + Sync + Unpin + Clone + Debug + PartialEq + Eq + std::error::Error
            + Display
    );
    fn variants(value: FactError) {
        match value {
            FactError::NoPredicate => {}
            FactError::Variable => {}
            FactError::Operator(first) => {
                let _: &'static str = first;
            }
            FactError::TooLarge => {}
            FactError::Full => {}
            _ => {}
        }
    }
}

mod knowledge_base_type {
    use super::*;

    implements!(KnowledgeBase: Send + Sync + Unpin + Default + Debug);
    fn new() -> KnowledgeBase {
        KnowledgeBase::new()
    }
    fn add(this: &mut KnowledgeBase, fact: ExprBuf) -> Result<(), FactError> {
        KnowledgeBase::add(this, fact)
    }
    fn len(this: &KnowledgeBase) -> usize {
        KnowledgeBase::len(this)
    }
    fn is_empty(this: &KnowledgeBase) -> bool {
        KnowledgeBase::is_empty(this)
    }
    fn adverts(this: &KnowledgeBase) -> Vec<Performative> {
        KnowledgeBase::adverts(this)
    }
    fn handle(this: &mut KnowledgeBase, message: &Message) -> Vec<Performative> {
        KnowledgeBase::handle(this, message)
    }
}
