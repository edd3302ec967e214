//! How a base differs from what it was loaded with, as numbered records that a store can keep.
//!
//! A sentence that was told has a `tell` record, and a loaded one that was removed has an `untell`.
//! A record goes when the difference does, so there is no history to grow.

use std::sync::Arc;

use foldhash::HashMap;
use hashlink::LinkedHashMap;

use super::content::scope_of;
use super::facts::{Changes, FactError, Facts, Hold};
use crate::logic::{Entry, Notation, Predicate, Scope, Term, Text};
use crate::message::Verb;
use crate::syntax::{ExprBuf, Performative, Writer, shorten};

/// Further declarations of predicates push the oldest out. The base itself keeps no more.
const MAX_DECLARATIONS: usize = 10_000;

/// A record's number and its new text. `None` removes it.
pub(crate) type Edit = (u64, Option<Performative>);

/// Makes all of the edits last, or none, and then says why not.
pub(crate) type Keeper = Box<dyn FnMut(&[Edit]) -> Result<(), String> + Send + Sync>;

pub(super) struct Journal {
    keeper: Keeper,
    /// The entries up to this number were loaded, and will be loaded again at the next start.
    last_loaded: u64,
    /// The records of earlier runs, by the numbers that their entries have now.
    restored: HashMap<u64, u64>,
    /// Any other entry's record has the entry's number plus this.
    offset: u64,
    /// The records of the declarations that were told, oldest first.
    declarations: LinkedHashMap<Predicate, u64>,
}

impl Journal {
    /// Applies the records of earlier runs, which are in the order of their numbers.
    pub fn restore(
        facts: &mut Facts,
        mut records: Vec<(u64, Performative)>,
        keeper: Keeper,
    ) -> Result<Self, String> {
        let mut journal = Journal {
            keeper,
            last_loaded: facts.base().entries().last().map_or(0, |entry| entry.number),
            restored: HashMap::default(),
            offset: records.last().map_or(0, |(number, _)| *number),
            declarations: LinkedHashMap::new(),
        };
        // Removals go first, since what was told may need their room.
        records.sort_by_key(|(_, record)| Verb::of(record.verb()) != Verb::Untell);
        for (number, record) in records {
            let entry = apply(facts, &record)
                .map_err(|why| format!("{}: {why}", shorten(record.as_str(), 200)))?;
            journal.restored.extend(entry.map(|entry| (entry.number, number)));
            for (_, predicate) in facts.take_declared() {
                journal.declarations.insert(predicate, number);
            }
        }
        Ok(journal)
    }

    pub fn record(&mut self, changes: &Changes, facts: &Facts) -> Result<(), String> {
        let mut edits = Vec::new();
        for entry in &changes.removed {
            let record = self.was_loaded(entry).then(|| write("untell", entry, &Hold::default()));
            edits.push((self.number_of(entry), record));
        }
        for entry in changes.added.iter().chain(&changes.made_permanent) {
            let hold = facts.hold(entry);
            let differs = !self.was_loaded(entry) || hold != Hold::default();
            edits.push((self.number_of(entry), differs.then(|| write("tell", entry, &hold))));
        }
        for (number, predicate) in &changes.declared {
            if !self.declarations.contains_key(predicate) {
                let number = self.offset.saturating_add(*number);
                self.declarations.insert(predicate.clone(), number);
                edits.push((number, Some(write_declaration(predicate)?)));
            }
            if self.declarations.len() > MAX_DECLARATIONS {
                edits.extend(self.declarations.pop_front().map(|(_, oldest)| (oldest, None)));
            }
        }
        if edits.is_empty() { Ok(()) } else { (self.keeper)(&edits) }
    }

    fn was_loaded(&self, entry: &Entry) -> bool {
        entry.number <= self.last_loaded
    }

    fn number_of(&self, entry: &Entry) -> u64 {
        self.restored
            .get(&entry.number)
            .copied()
            .unwrap_or(self.offset.saturating_add(entry.number))
    }
}

fn write(verb: &str, entry: &Entry, hold: &Hold) -> Performative {
    let mut record = Writer::message(verb);
    let scope = Scope::of(entry.context.as_ref());
    for (key, name) in [("ontology", scope.ontology), ("context", scope.context)] {
        if let Some(name) = name {
            record.key(key).expr(write_name(name).as_expr());
        }
    }
    if hold.is_permanent {
        record.key("force").word("permanent");
    }
    if let Some(inserter) = &hold.inserter {
        record.key("inserter").string(inserter.as_str());
    }
    let sentence = entry.sentence.as_told();
    if sentence.as_expr().as_string().is_some() {
        record.key("language").word("prolog");
    }
    record.key("content").expr(sentence.as_expr()).finish_message()
}

fn write_declaration(Predicate { name, arity }: &Predicate) -> Result<Performative, String> {
    let indicator = Term::list(vec![Term::word("/"), name.clone(), Term::word(&arity.to_string())]);
    let indicator = indicator.map_err(|why| why.to_string())?;
    let indicator = Notation::Prolog.write(&indicator, &Default::default());
    let directive = format!(":- dynamic(({}))", indicator.as_expr().text());
    let mut record = Writer::message("tell");
    Ok(record.key("language").word("prolog").key("content").string(&directive).finish_message())
}

/// A name may have been given as a string, and so have any text.
fn write_name(name: &Term) -> ExprBuf {
    name.as_word().map_or_else(|| Notation::Kif.write(name, &Default::default()), ExprBuf::string)
}

/// Does what a record says. Returns its entry, unless it removes what has not been loaded this time.
fn apply(facts: &mut Facts, record: &Performative) -> Result<Option<Arc<Entry>>, FactError> {
    let unknown = || FactError::Unusable("it is no record of one sentence".into());
    let content = record.get("content").ok_or_else(unknown)?;
    let text = Text::read(content, Notation::of(content, record.get("language")))?;
    let (sentences, scope) = (facts.sentences(&text)?, scope_of(record)?);
    let [sentence] = &sentences[..] else { return Err(unknown()) };
    let term = sentence.term.clone();
    let find = |facts: &Facts| facts.base().find_exactly(&term, scope.as_ref()).cloned();
    match Verb::of(record.verb()) {
        Verb::Tell => {
            let hold = Hold {
                is_permanent: record.get("force").is_some(),
                inserter: record.get("inserter").map(|name| (*name.text()).into()),
            };
            facts.add(sentences, scope.as_ref(), &hold)?;
            Ok(find(facts))
        }
        Verb::Untell => {
            let entry = find(facts);
            let removed = facts.remove(Vec::from_iter(entry.clone()));
            removed.map_err(|refusal| FactError::Unusable(refusal.into_comment()))?;
            Ok(entry)
        }
        _ => Err(unknown()),
    }
}
