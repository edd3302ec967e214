//! What the facilitator knows about a message in hand, and remembers about an open question.

use std::sync::Arc;

use super::refusal::Refusal;
use crate::conversation::{FACILITATOR, Label, ReplyAddress};
use crate::message::{Message, Timestamp};
use crate::router::{AgentId, Interest, Location, MailboxId};
use crate::syntax::{Expr, ExprBuf, Name, Performative, Writer, shorten};

/// Comments quote names and labels, which can be of any length.
const MAX_COMMENT_CHARACTERS: usize = 1200;

/// A message that has been admitted, so its sender is known to be who it says.
pub(super) struct Incoming {
    pub from: MailboxId,
    pub sender: AgentId,
    pub message: Message,
    /// The label of the `broadcast` that it came in. A failure to deliver it quotes that label.
    pub outer_label: Option<Label>,
    /// The agents of a FIPA `(set …)`, which stands in place of one `:receiver`.
    pub receivers: Option<Box<[Name]>>,
}

impl Incoming {
    pub fn new(from: MailboxId, sender: AgentId, message: Message) -> Self {
        Incoming { from, sender, message, outer_label: None, receivers: None }
    }

    pub fn return_address(&self) -> ReturnAddress {
        ReturnAddress::of(self.from, &self.message)
    }
}

/// What came of a message that was not refused.
pub(super) enum Handled {
    /// It has earned its receipt.
    Accepted,
    /// It has earned its receipt, and a `reply` with this content if it has a label.
    Answered(ExprBuf),
    /// It gets no receipt. Its sender has been told why it went nowhere, or it came too late to matter.
    Declined,
}

impl Handled {
    /// Answered with `(ok)`.
    pub fn ok() -> Self {
        Handled::Answered(ExprBuf::list(["ok"]))
    }
}

/// Where a notice goes, and what it quotes.
#[derive(Clone, Debug)]
pub(super) struct ReturnAddress {
    pub location: Location,
    pub reply: ReplyAddress,
}

impl ReturnAddress {
    /// The address of a notice about `message`, which came from the connection `from`.
    pub fn of(from: MailboxId, message: &Message) -> Self {
        ReturnAddress { location: Location::Local(from), reply: ReplyAddress::of(message) }
    }

    /// The same address, quoting another label or none.
    pub fn under(mut self, label: Option<Label>) -> Self {
        self.reply.label = label;
        self
    }

    /// Begins a notice.
    pub fn begin(&self, verb: &str) -> Writer {
        self.reply.begin(verb, Some(FACILITATOR))
    }

    pub fn with_content(&self, verb: &str, content: Expr<'_>) -> Performative {
        self.begin(verb).key("content").expr(content).finish_message()
    }

    pub fn refusal(&self, refusal: &Refusal) -> Performative {
        let Some(violation) = &refusal.violation else {
            return self.error(refusal.reason, &refusal.comment);
        };
        let mut error = self.begin("error");
        violation.write(&mut error);
        error.finish_message()
    }

    pub fn error(&self, reason: &str, comment: &str) -> Performative {
        let comment = shorten(comment, MAX_COMMENT_CHARACTERS);
        let mut error = self.begin("error");
        error.key("reason").word(reason).key("comment").string(&comment).finish_message()
    }
}

/// What the facilitator keeps with each open question.
#[derive(Clone, Debug)]
pub(super) struct RequestContext {
    /// Who is told of the question's end.
    pub to: ReturnAddress,
    /// Under `broker-one`: the whole job, and the place of the provider who is being asked.
    pub brokerage: Option<(Arc<Brokerage>, usize)>,
    /// The place of the message that asked it, among all that have passed.
    pub number: u64,
    /// After matchmaking, the place of the question that the providers got.
    pub passed_on_as: Option<u64>,
}

impl RequestContext {
    pub fn new(to: ReturnAddress, number: u64) -> Self {
        RequestContext { to, brokerage: None, number, passed_on_as: None }
    }
}

/// A `broker-one` that is under way. Its providers are asked one at a time, until one answers.
#[derive(Debug)]
pub(super) struct Brokerage {
    pub question: Message,
    pub providers: Vec<Interest>,
    pub deadline: Timestamp,
}

impl Brokerage {
    /// What it counts for in the limit on all held bytes.
    pub fn weight(&self) -> usize {
        self.question.weight() + size_of_val(self.providers.as_slice())
    }
}
