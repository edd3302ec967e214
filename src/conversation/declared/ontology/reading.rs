//! Reads a `define-ontology`. The names are gathered first, so an entry may use a later one.

use smallvec::SmallVec;

use super::hierarchy::{Cycle, Hierarchy, Link, in_order};
use super::spelling::{Checked, alphabetical, did_you_mean, fault, listed, neighbours, quoted};
use super::vocabulary::{Keyword, Predicate, Table, Type, Vocabulary, name_at};
use crate::conversation::declared::flaw::{BAD_DECLARATION, Flaw};
use crate::logic::is_operator;
use crate::syntax::{Caseless, Expr, Name, Performative, is_number, shorten};

const MAX_ENTRIES: usize = 200_000;
const MAX_CLASSES: usize = 10_000;
const MAX_CLASSES_OF_INSTANCE: usize = 32;
/// The checker notes the keywords that it has seen in the bits of a `u128`.
const MAX_KEYWORDS: usize = u128::BITS as usize;
const MAX_TYPE_DEPTH: usize = 32;
/// Reading stops after this many mistakes.
const MAX_FLAWS: usize = 20;
const MAX_SHAPE_CHARACTERS: usize = 200;

const PLAIN_TYPES: [&str; 5] = ["number", "integer", "string", "word", "any"];
const ENTRY_FORMS: &str =
    "write (class NAME), (class NAME PARENT), (instance NAME CLASS) or (predicate NAME TYPE...)";

pub(super) fn read(declaration: &Performative) -> Result<(Name, Vocabulary), Vec<Flaw>> {
    let within = declaration.as_expr();
    let mut reader = Reader { within, vocabulary: Vocabulary::default(), flaws: Vec::new() };
    let name = reader.note(name_of(declaration));
    if let Some(content) = reader.note(content_of(declaration)) {
        reader.entries(content);
    }
    match name {
        Some(name) if reader.flaws.is_empty() => Ok((name, reader.vocabulary)),
        _ => {
            reader.flaws.sort_by_key(|flaw| flaw.span.start);
            Err(reader.flaws)
        }
    }
}

fn name_of(declaration: &Performative) -> Checked<'_, Name> {
    let cure = String::from("give it one word, as in :name printers");
    match declaration.get("name") {
        Some(name) if name.is_list() || name.is("nil") || name.text().is_empty() => {
            fault(name, format!("{} cannot name an ontology", quoted(name.as_str())), cure)
        }
        Some(name) => Ok(Name::from(&*name.text())),
        None => fault(declaration.as_expr().descendant(1), "this ontology has no :name", cure),
    }
}

fn content_of(declaration: &Performative) -> Checked<'_, Expr<'_>> {
    let cure = String::from("list its entries, as in :content ((class printer) (class ink))");
    let Some(content) = declaration.get("content") else {
        return fault(declaration.as_expr().descendant(1), "this ontology has no :content", cure);
    };
    if !content.is_list() || content.item(0).is_some_and(|first| !first.is_list()) {
        return fault(content, "the :content of an ontology is a list of lists", cure);
    }
    match content.item(MAX_ENTRIES) {
        Some(excess) => fault(
            excess,
            format!("an ontology can have at most {MAX_ENTRIES} entries"),
            String::from("split it, or leave a class without instances so that it takes any word"),
        ),
        None => Ok(content),
    }
}

/// An entry whose shape is right.
#[derive(Clone, Copy)]
enum Entry<'a> {
    Class { name: Expr<'a>, parent: Option<Expr<'a>> },
    Instance { name: Expr<'a>, class: Expr<'a> },
    Predicate { name: Expr<'a>, whole: Expr<'a> },
}

impl<'a> Entry<'a> {
    fn of(whole: Expr<'a>) -> Checked<'a, Self> {
        let parts: SmallVec<[Expr<'a>; 4]> = whole.items().take(4).collect();
        let entry = match parts[..] {
            [kind, name] if kind.is("class") => Entry::Class { name, parent: None },
            [kind, name, parent] if kind.is("class") => Entry::Class { name, parent: Some(parent) },
            [kind, name, class] if kind.is("instance") => Entry::Instance { name, class },
            [kind, name, ..] if kind.is("predicate") => Entry::Predicate { name, whole },
            _ => return Self::misshapen(whole),
        };
        let name = parts[1];
        let word = plain_word(name)?;
        let is_taken = match entry {
            Entry::Class { .. } => is_number(word) || PLAIN_TYPES.iter().any(|it| name.is(it)),
            Entry::Predicate { .. } => is_number(word) || is_operator(word) || name.is("listof"),
            Entry::Instance { .. } => false,
        };
        if is_taken {
            let problem = format!("{} already has a meaning of its own", quoted(word));
            return fault(name, problem, format!("give this {} another name", parts[0].as_str()));
        }
        Ok(entry)
    }

    fn misshapen(whole: Expr<'a>) -> Checked<'a, Self> {
        let (problem, cure) = match whole.item(0) {
            Some(kind) if kind.is("class") => (
                "a class has a name, and at most one parent",
                "write (class NAME) or (class NAME PARENT), once for each parent",
            ),
            Some(kind) if kind.is("instance") => (
                "an instance has one name and one class",
                "write (instance NAME CLASS), once for each instance",
            ),
            Some(kind) if kind.is("predicate") => {
                ("this predicate has no name", "write (predicate NAME TYPE...)")
            }
            first => {
                let at = first.unwrap_or(whole);
                let meant =
                    did_you_mean(at.as_str(), ["class", "instance", "predicate"].into_iter());
                let problem = format!("{} begins no entry of an ontology", quoted(at.as_str()));
                return fault(at, problem, meant.unwrap_or(ENTRY_FORMS.into()));
            }
        };
        fault(whole, problem, String::from(cure))
    }
}

/// The spelling of a word that content can have as itself.
fn plain_word(name: Expr<'_>) -> Checked<'_, &str> {
    match name.as_word() {
        Some(word) if !word.starts_with(['?', ':']) && !["*", ".", "&key"].contains(&word) => {
            Ok(word)
        }
        _ => fault(
            name,
            format!("{} cannot be a name", quoted(name.as_str())),
            String::from("use a plain word, such as `laser-printer`"),
        ),
    }
}

struct Reader<'a> {
    within: Expr<'a>,
    vocabulary: Vocabulary,
    flaws: Vec<Flaw>,
}

impl<'a> Reader<'a> {
    /// Keeps a fault for the report, so that reading can go on.
    fn note<T>(&mut self, checked: Checked<'a, T>) -> Option<T> {
        checked.map_err(|it| self.flaws.push(it.into_flaw(BAD_DECLARATION, self.within))).ok()
    }

    fn entries(&mut self, content: Expr<'a>) {
        let mut entries = Vec::new();
        for whole in content.items() {
            let entry = Entry::of(whole).and_then(|entry| self.add_name(entry));
            entries.extend(self.note(entry));
            if self.flaws.len() >= MAX_FLAWS || self.vocabulary.classes.len() > MAX_CLASSES {
                return;
            }
        }
        sort(&mut self.vocabulary.classes);
        sort(&mut self.vocabulary.predicates);
        let mut parents = vec![Vec::new(); self.vocabulary.classes.len()];
        let mut needs = vec![Vec::new(); self.vocabulary.predicates.len()];
        for entry in entries {
            let added = match entry {
                Entry::Class { parent: None, .. } => Ok(()),
                Entry::Class { name, parent: Some(at) } => self.class(name).and_then(|class| {
                    parents[class].push(Link { to: self.class(at)?, at });
                    Ok(())
                }),
                Entry::Instance { name, class } => self.add_instance(name, class),
                Entry::Predicate { name, whole } => self.add_predicate(name, whole, &mut needs),
            };
            self.note(added);
            if self.flaws.len() >= MAX_FLAWS {
                return;
            }
        }
        sort(&mut self.vocabulary.instances);
        let (ranked, grounded) = (self.rank_classes(&parents), self.check_needs(&needs));
        self.note(ranked);
        self.note(grounded);
    }

    fn add_name(&mut self, entry: Entry<'a>) -> Checked<'a, Entry<'a>> {
        let Vocabulary { classes, predicates, .. } = &mut self.vocabulary;
        match entry {
            Entry::Class { name, .. } => {
                classes.entry(name.as_str().into()).or_default();
                if classes.len() > MAX_CLASSES {
                    let problem = format!("an ontology can have at most {MAX_CLASSES} classes");
                    return fault(name, problem, String::from("split it in two"));
                }
            }
            Entry::Predicate { name, .. } => {
                if predicates.insert(name.as_str().into(), Predicate::default()).is_some() {
                    let problem =
                        format!("the predicate {} is declared twice", quoted(name.as_str()));
                    return fault(name, problem, String::from("remove one, or rename it"));
                }
            }
            Entry::Instance { .. } => {}
        }
        Ok(entry)
    }

    fn class(&self, name: Expr<'a>) -> Checked<'a, usize> {
        let (word, classes) = (plain_word(name)?, &self.vocabulary.classes);
        if let Some(class) = classes.get_index_of(&Caseless(word)) {
            return Ok(class);
        }
        let meant = did_you_mean(word, neighbours(classes, word));
        let cure = meant.unwrap_or_else(|| format!("add {}", quoted(&format!("(class {word})"))));
        fault(name, format!("there is no class {}", quoted(word)), cure)
    }

    fn add_instance(&mut self, name: Expr<'a>, class: Expr<'a>) -> Checked<'a> {
        let class = self.class(class)?;
        self.vocabulary.classes[class].has_instances = true;
        let classes = self.vocabulary.instances.entry(name.as_str().into()).or_default();
        if classes.contains(&(class as u32)) {
            return Ok(());
        }
        if classes.len() == MAX_CLASSES_OF_INSTANCE {
            let problem =
                format!("an instance can be in at most {MAX_CLASSES_OF_INSTANCE} classes");
            return fault(name, problem, String::from("put it in one class that is below them"));
        }
        classes.push(class as u32);
        Ok(())
    }

    /// `needs` gains the predicates that no goal of this one can do without.
    fn add_predicate(
        &mut self,
        name: Expr<'a>,
        whole: Expr<'a>,
        needs: &mut [Vec<Link<'a>>],
    ) -> Checked<'a> {
        let shape = format!("({}", &whole.as_str()[name.span_in(whole).start..]);
        let shape = shorten(&shape, MAX_SHAPE_CHARACTERS).into();
        let (mut predicate, mut needed) = (Predicate { shape, ..Predicate::default() }, Vec::new());
        let mut items = whole.items().skip(2);
        while let Some(item) = items.next() {
            let mut required = |at| {
                let kind = self.kind(at, 0)?;
                if let Type::Predicate(to) = kind {
                    needed.push(Link { to, at });
                }
                Checked::Ok(kind)
            };
            let Some(key) = item.as_keyword() else {
                if !predicate.keywords.is_empty() {
                    let cure = String::from("move it before the first keyword, or give it one");
                    return fault(item, "this type has no keyword, and follows one that has", cure);
                }
                predicate.arguments.push(required(item)?);
                continue;
            };
            let Some(kind) = items.next().filter(|kind| kind.as_keyword().is_none()) else {
                let problem = format!("{} has no type", quoted(item.as_str()));
                return fault(item, problem, String::from("write one after it, such as `any`"));
            };
            let keyword = match only_argument(kind, "optional") {
                Some(inner) => Keyword { kind: self.kind(inner, 0)?, is_optional: true },
                None => Keyword { kind: required(kind)?, is_optional: false },
            };
            if predicate.keywords.insert(key.into(), keyword).is_some() {
                let problem = format!("{} is listed twice", quoted(item.as_str()));
                return fault(item, problem, String::from("remove one, or rename it"));
            }
            if predicate.keywords.len() > MAX_KEYWORDS {
                let problem = format!("a predicate can have at most {MAX_KEYWORDS} keywords");
                return fault(item, problem, String::from("move some to a predicate of their own"));
            }
        }
        // `(printer jet)` may test the class of that name. As a type, the name is the class.
        let is_test = predicate.arguments.len() == 1 && predicate.keywords.is_empty();
        if !is_test && self.vocabulary.classes.contains_key(&Caseless(name.as_str())) {
            let problem = format!("{} is both a class and a predicate", quoted(name.as_str()));
            return fault(name, problem, String::from("rename one of them"));
        }
        let (place, _) = self.vocabulary.predicates.insert_full(name.as_str().into(), predicate);
        needs[place] = needed;
        Ok(())
    }

    fn kind(&self, kind: Expr<'a>, depth: usize) -> Checked<'a, Type> {
        if let Some(word) = kind.as_word() {
            return self.named_type(kind, word);
        }
        if let Some(item) = only_argument(kind, "list-of") {
            if depth == MAX_TYPE_DEPTH {
                let problem = format!("a type can have at most {MAX_TYPE_DEPTH} levels of lists");
                return fault(kind, problem, String::from("use `any` for the inner levels"));
            }
            return Ok(Type::ListOf(Box::new(self.kind(item, depth + 1)?)));
        }
        let head = kind.item(0).unwrap_or(kind);
        if head.is("one-of") && kind.item(1).is_some() {
            let words = kind.items().skip(1).map(|word| plain_word(word).map(Name::from));
            return Ok(Type::OneOf(Box::new(words.collect::<Checked<'a, _>>()?)));
        }
        let cure = if head.is("one-of") {
            "list its words, as in (one-of red green)".into()
        } else if head.is("list-of") {
            "give it one type, as in (list-of number)".into()
        } else if head.is("optional") {
            "`optional` takes one type and follows a keyword, as in :note (optional string)".into()
        } else {
            did_you_mean(head.as_str(), ["one-of", "list-of", "optional"].into_iter())
                .unwrap_or("write a type's name, (one-of WORD...) or (list-of TYPE)".into())
        };
        fault(kind, format!("{} is no type here", quoted(kind.as_str())), cure)
    }

    fn named_type(&self, at: Expr<'a>, word: &str) -> Checked<'a, Type> {
        let Vocabulary { classes, predicates, .. } = &self.vocabulary;
        let plain = [Type::Number, Type::Integer, Type::String, Type::Word, Type::Any];
        if let Some((_, kind)) = PLAIN_TYPES.iter().zip(plain).find(|(name, _)| at.is(name)) {
            return Ok(kind);
        }
        if let Some(class) = classes.get_index_of(&Caseless(word)) {
            return Ok(Type::Class(class));
        }
        if let Some(predicate) = predicates.get_index_of(&Caseless(word)) {
            return Ok(Type::Predicate(predicate));
        }
        let declared = neighbours(classes, word).chain(neighbours(predicates, word));
        let cure = did_you_mean(word, declared.chain(PLAIN_TYPES)).unwrap_or_else(|| {
            format!("declare it as a class, or use one of {}", PLAIN_TYPES.join(", "))
        });
        fault(at, format!("there is no type {}", quoted(word)), cure)
    }

    fn rank_classes(&mut self, parents: &[Vec<Link<'a>>]) -> Checked<'a> {
        let classes = &mut self.vocabulary.classes;
        let order = in_order(parents).or_else(|cycle| {
            let problem =
                format!("a class is below itself: {}", ring(&cycle, classes, " is below "));
            fault(cycle.at, problem, String::from("remove one of these parents"))
        })?;
        for &class in order.iter().rev() {
            for parent in &parents[class] {
                classes[parent.to].has_instances |= classes[class].has_instances;
            }
        }
        self.vocabulary.hierarchy = Hierarchy::new(parents, &order);
        Ok(())
    }

    /// Refuses a predicate that has to contain itself, since no fact of it could be written.
    fn check_needs(&self, needs: &[Vec<Link<'a>>]) -> Checked<'a> {
        let Err(cycle) = in_order(needs) else { return Ok(()) };
        let ring = ring(&cycle, &self.vocabulary.predicates, " needs ");
        let cure = String::from("let it end, with (list-of TYPE) or a keyword that is optional");
        fault(cycle.at, format!("a fact of this type could never end: {ring}"), cure)
    }
}

fn sort<T>(table: &mut Table<T>) {
    table.sort_unstable_by(|left, _, right, _| alphabetical(left.as_str(), right.as_str()));
}

/// The `X` of `(head X)`.
fn only_argument<'a>(list: Expr<'a>, head: &str) -> Option<Expr<'a>> {
    if list.item(0)?.is(head) && list.item(2).is_none() { list.item(1) } else { None }
}

fn ring<T>(cycle: &Cycle<'_>, table: &Table<T>, relation: &str) -> String {
    let places = cycle.entries.iter().chain(cycle.entries.first());
    listed(places.map(|place| name_at(table, *place)), relation)
}
