//! Which handler takes which mail, and what each asks the facilitator for.

use std::pin::Pin;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::question::parsed;
use crate::facilitator::interest_of;
use crate::filter::{Bindings, Filter, FilterError, Groups, Pattern};
use crate::logs::lint::misspellings;
use crate::message::{Indexed, Message, Verb};
use crate::net::Error;
use crate::syntax::{Expr, ExprBuf, Performative, Writer};

/// What a handler returns. The text of an error goes to whoever asked.
pub type HandlerResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

pub(in crate::net) type Task = Pin<Box<dyn Future<Output = HandlerResult> + Send>>;

/// `A` is the agent that a handler is given.
pub(super) type Handler<A> = Arc<dyn Fn(A, Message) -> Task + Send + Sync>;

/// A subscription or an advert.
#[derive(Clone)]
pub(super) struct Interest {
    /// The message that makes it.
    pub request: Performative,
    /// The filter, offer or pattern that its owner gave, and withdraws it by.
    subject: ExprBuf,
}

impl Interest {
    /// The message that ends it.
    pub fn withdrawal(&self) -> Performative {
        withdrawal_of(&self.request)
    }

    /// What the facilitator knows it by.
    fn key(&self) -> Option<(Verb, String)> {
        interest_of(&Indexed::new(self.request.clone()))
    }
}

/// The message that takes back a `subscribe` or an `advertise`.
pub(super) fn withdrawal_of(request: &Performative) -> Performative {
    let is_advert = Verb::of(request.verb()) == Verb::Advertise;
    let mut withdrawal = Writer::message(if is_advert { "unadvertise" } else { "unsubscribe" });
    for name in ["sender", "content", "filter", "topic"] {
        if let Some(value) = request.get(name) {
            withdrawal.key(name).expr(value);
        }
    }
    withdrawal.finish_message()
}

/// The messages that would take back an interest in `subject`, whichever way it was made.
pub(super) fn possible_withdrawals(subject: &str) -> [Performative; 3] {
    let subject = spelled(subject);
    let subject = subject.as_expr();
    let mut of_answer = Writer::message("unadvertise");
    of_answer.key("content").open().word("ask-one").key("content").expr(subject);
    [
        of_answer.finish_message(),
        Writer::message("unadvertise").key("content").expr(subject).finish_message(),
        Writer::message("unsubscribe").key("filter").expr(subject).finish_message(),
    ]
}

#[derive(Clone)]
pub(super) struct Route<A> {
    filter: Filter,
    /// Whether the content has the type that the handler takes.
    has_type: Option<fn(&Message) -> bool>,
    handler: Handler<A>,
    pub interest: Option<Interest>,
}

fn invalid(error: FilterError) -> Error {
    Error::Options(error.to_string())
}

/// A handler's verb. One that looks misspelled is refused, unless a `!` follows it.
fn checked_verb(verb: &str) -> Result<ExprBuf, Error> {
    let slip = |verb| misspellings(&parsed(Performative::builder(verb).build().ok()?)).pop();
    match verb.strip_suffix('!') {
        Some(insisted) if slip(insisted).is_some() => Ok(ExprBuf::word(insisted)?),
        _ => match slip(verb) {
            Some(slip) => Err(Error::Options(format!("{slip} To insist, write \"{verb}!\""))),
            None => Ok(ExprBuf::word(verb)?),
        },
    }
}

/// A filter in any spelling as an expression. One in JSON is sent as a string.
fn spelled(filter: &str) -> ExprBuf {
    match filter.parse() {
        Ok(expr) if !filter.trim_start().starts_with('{') => expr,
        _ => ExprBuf::string(filter),
    }
}

/// Whether a filter is a list such as `(PRIX JET ?p)`, which has no place for a message's keywords.
fn is_content(filter: Expr<'_>) -> bool {
    let (Some(head), Some(second)) = (filter.item(0), filter.item(1)) else { return false };
    let is_foreign = head.as_word().is_some_and(|verb| Verb::of(verb) == Verb::Other);
    let may_be_keyword = second.as_keyword().is_some()
        || ["&key", ".", "*"].iter().any(|word| second.is(word))
        || second.is_variable() && !is_foreign;
    head.as_keyword().is_none() && !head.is("&key") && !head.is(".") && !may_be_keyword
}

impl<A: 'static> Route<A> {
    pub fn on<F>(filter: Filter, handler: impl Fn(A, Message) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        let handler = Arc::new(move |agent, message| Box::pin(handler(agent, message)) as Task);
        Route { filter, has_type: None, handler, interest: None }
    }

    /// A route for the messages with this verb whose content is a `T`.
    pub fn typed<T: DeserializeOwned, F>(
        verb: &str,
        handler: impl Fn(A, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        let filter = format!("({} . *)", checked_verb(verb)?).parse().map_err(invalid)?;
        let route = Self::on(filter, move |agent, message: Message| {
            let started = message.content_as().map(|content| handler(agent, message, content));
            async { started?.await }
        });
        Ok(Route { has_type: Some(|message| message.content_as::<T>().is_ok()), ..route })
    }

    /// Has this route's mail be what a subscription to `filter` brings.
    pub fn subscribed(self, filter: &str) -> Result<Self, Error> {
        let (parsed, subject) = (filter.parse::<Filter>().map_err(invalid)?, spelled(filter));
        if parsed.is_search() {
            return Err(Error::Options(format!(
                "a subscription takes no plain words; write criteria, as in (:topic news), \
                 or a pattern, as in (tell . *), or {parsed} to search every message"
            )));
        }
        if is_content(subject.as_expr()) {
            return Err(Error::Options(format!(
                "{subject} is content, and a subscription selects whole messages; \
                 write (tell &key :content {subject}), or use `listen`"
            )));
        }
        let request =
            Writer::message("subscribe").key("filter").expr(subject.as_expr()).finish_message();
        Ok(Route { filter: parsed, interest: Some(Interest { request, subject }), ..self })
    }

    /// Has this route's mail be what an advert of `offer` brings.
    pub fn advertised(self, offer: Performative) -> Self {
        let request =
            Writer::message("advertise").key("content").expr(offer.as_expr()).finish_message();
        let filter = Filter::advert(&offer);
        Route { filter, interest: Some(Interest { request, subject: offer.into() }), ..self }
    }

    /// A route for the messages with this verb whose content matches `pattern`.
    pub fn listening<T: DeserializeOwned, F>(
        verb: &str,
        pattern: &str,
        handler: impl Fn(A, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        let (verb, pattern) = (checked_verb(verb)?, pattern.parse::<Pattern>().map_err(invalid)?);
        pattern.check_fields::<T>().map_err(|error| Error::Options(error.to_string()))?;
        let filter = format!("({verb} &key :content {pattern})");
        let subject = pattern.as_expr().to_buf();
        let route = Self::binding(move |content| pattern.bind(content), handler);
        Ok(route.subscribed(&filter)?.known_as(subject))
    }

    /// A route for the queries whose content unifies with `pattern`.
    pub fn answering<T: DeserializeOwned, F>(
        pattern: &str,
        handler: impl Fn(A, Message, T) -> F + Send + Sync + 'static,
    ) -> Result<Self, Error>
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        let pattern = pattern.parse::<Pattern>().map_err(invalid)?;
        pattern.check_fields::<T>().map_err(|error| Error::Options(error.to_string()))?;
        let subject = pattern.as_expr().to_buf();
        if subject
            .as_expr()
            .descendants()
            .any(|item| ["&key", ".", "*"].iter().any(|it| item.is(it)))
        {
            let why =
                "an advert matches by variables alone, so its pattern cannot have `*` or `&key`";
            return Err(Error::Options(why.into()));
        }
        let offer =
            Writer::message("ask-one").key("content").expr(subject.as_expr()).finish_message();
        let route = Self::binding(move |content| pattern.unify(content), handler);
        Ok(route.advertised(offer).known_as(subject))
    }

    /// A route whose handler is also given the values that `bind` finds in a message's content.
    fn binding<T: DeserializeOwned, F>(
        bind: impl Fn(Expr<'_>) -> Option<Bindings> + Send + Sync + 'static,
        handler: impl Fn(A, Message, T) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = HandlerResult> + Send + 'static,
    {
        Self::on(Filter::any(), move |agent, message: Message| {
            let bound = message.content_expr().and_then(&bind).map(|bound| bound.to());
            let started = bound.map(|value| value.map(|value| handler(agent, message, value)));
            async { started.ok_or("the content is too large to match")??.await }
        })
    }

    fn known_as(mut self, subject: ExprBuf) -> Self {
        if let Some(interest) = &mut self.interest {
            interest.subject = subject;
        }
        self
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RouteId(u64);

#[derive(Clone)]
pub(super) struct Routes<A> {
    all: Vec<(RouteId, Route<A>)>,
    last_id: u64,
}

impl<A> Default for Routes<A> {
    fn default() -> Self {
        Routes { all: Vec::new(), last_id: 0 }
    }
}

impl<A> Routes<A> {
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn add(&mut self, route: Route<A>) -> RouteId {
        self.last_id += 1;
        self.all.push((RouteId(self.last_id), route));
        RouteId(self.last_id)
    }

    pub fn remove(&mut self, id: RouteId) {
        self.all.retain(|(own, _)| *own != id);
    }

    pub fn interests(&self) -> impl Iterator<Item = &Interest> {
        self.all.iter().filter_map(|(_, route)| route.interest.as_ref())
    }

    /// The first interest that was made with this filter, offer or pattern.
    pub fn interest_in(&self, subject: &str) -> Option<Interest> {
        let subject = spelled(subject);
        self.interests().find(|interest| interest.subject == subject).cloned()
    }

    /// Removes every route that depends on an interest which has been withdrawn.
    pub fn remove_all(&mut self, withdrawn: &Interest) {
        let key = withdrawn.key();
        self.all.retain(|(_, route)| route.interest.as_ref().is_none_or(|own| own.key() != key));
    }

    /// The first handler whose filter fits the message.
    ///
    /// A filter's `:sender` may name a group, and only the facilitator knows the members. So if no
    /// filter fits an unaddressed message, a second search assumes that its sender is a member.
    pub fn find(&self, message: &Message) -> Option<Handler<A>> {
        let fitting = |in_group: bool, checks_type: bool| {
            let groups = Groups::assumed(in_group);
            self.all.iter().find(|(_, route)| {
                route.filter.matches_among(message, &groups)
                    && route.has_type.is_none_or(|has_type| !checks_type || has_type(message))
            })
        };
        let found = fitting(false, true).or_else(|| fitting(message.recipient().is_none(), true));
        // A handler for another type fails on a question, which tells the asker what was wrong.
        let found = found.or_else(|| message.is_question().then(|| fitting(false, false))?);
        found.map(|(_, route)| route.handler.clone())
    }
}
