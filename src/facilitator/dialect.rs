//! Every way in which the TRIPS facilitator differs from this one.

/// The conventions that a facilitator follows. Other code asks one of these questions, and never
/// which dialect it is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    /// Who may send `exit`, `chdir` and `start-module`.
    pub controllers: Controllers,

    // Where TRIPS differs.
    /// Whether a `:timeout`, `:priority` or the like that cannot be read counts as absent. TRIPS
    /// modules give these their own meanings.
    pub ignores_bad_parameters: bool,
    /// Whether words that TRIPS's reader cannot read are refused.
    pub protects_trips_readers: bool,
    /// Whether an `ask-all` with no receiver goes to all who may know, and waits for each.
    pub has_rounds: bool,
    /// Whether subscribers also get each `subscribe`, `monitor`, `advertise` and `broadcast`.
    pub relays_own_verbs: bool,
    /// Whether a `tell` to the facilitator ends there, and is not passed on to subscribers.
    pub accepts_any_tell: bool,
    /// Whether a broadcast `exit` is for the facilitator too.
    pub obeys_broadcast_exit: bool,
    /// Whether it knows `dump-registry`, `dump-subscriptions` and the requests about windows.
    pub has_trips_requests: bool,
    /// Whether `get-status` lists the facilitator and the whole system too, all in capitals.
    pub has_trips_status_list: bool,
    /// Whether the operator is told of each agent that leaves.
    pub reports_departures: bool,
    /// Whether observers see the text of a syntax error. That is safe only where there are no tokens.
    pub shows_bad_text: bool,

    // Where strict TRIPS differs too. It only relays.
    /// Whether it keeps track of questions and their deadlines.
    pub keeps_questions: bool,
    /// Whether it answers a `:receipt`.
    pub gives_receipts: bool,
    /// Whether a sender gets every error that it causes. If not, it gets those that TRIPS sends and
    /// those about what TRIPS would have relayed, and only observers see the rest.
    pub sends_all_errors: bool,
    /// Whether the comment on an unknown receiver is `unknown receiver: NAME`.
    pub has_trips_comments: bool,
    /// Whether a `register` with no `:name` takes the name of its `:sender`.
    pub registers_sender: bool,
    /// Whether an address or label that is given twice is relayed. The first value counts.
    pub relays_repeats: bool,
    /// Whether it finds providers by their adverts.
    pub makes_matches: bool,
    /// Whether urgent mail overtakes other mail.
    pub has_priorities: bool,
    /// Whether it acts on `forward`, `pipe`, `ack` and the like when they have no receiver.
    pub has_all_verbs: bool,
    /// Whether the content of a subscription is always a pattern, in which `?x` is a plain word.
    pub has_literal_subscriptions: bool,
    /// Whether `;` begins a comment inside a message, and not a word.
    #[cfg(feature = "net")]
    pub has_line_comments: bool,
    /// Whether bytes that are not UTF-8 become U+FFFD. If not, their message is refused.
    #[cfg(feature = "net")]
    pub replaces_bad_bytes: bool,
}

/// The connections that may control the facilitator's process.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Controllers {
    /// Only the operator's own input.
    Operator,
    /// Also any connection from this machine.
    #[cfg_attr(not(feature = "net"), expect(dead_code, reason = "only a server has such a rule"))]
    ThisMachine { may_launch: bool },
}

impl Dialect {
    pub const STANDARD: Dialect = Dialect {
        controllers: Controllers::Operator,
        ignores_bad_parameters: false,
        protects_trips_readers: false,
        has_rounds: true,
        relays_own_verbs: false,
        accepts_any_tell: false,
        obeys_broadcast_exit: false,
        has_trips_requests: false,
        has_trips_status_list: false,
        reports_departures: false,
        shows_bad_text: false,
        keeps_questions: true,
        gives_receipts: true,
        sends_all_errors: true,
        has_trips_comments: false,
        registers_sender: true,
        relays_repeats: false,
        makes_matches: true,
        has_priorities: true,
        has_all_verbs: true,
        has_literal_subscriptions: false,
        #[cfg(feature = "net")]
        has_line_comments: true,
        #[cfg(feature = "net")]
        replaces_bad_bytes: false,
    };

    #[cfg(feature = "net")]
    pub const TRIPS: Dialect = Dialect {
        controllers: Controllers::ThisMachine { may_launch: true },
        ignores_bad_parameters: true,
        protects_trips_readers: true,
        has_rounds: false,
        relays_own_verbs: true,
        accepts_any_tell: true,
        obeys_broadcast_exit: true,
        has_trips_requests: true,
        has_trips_status_list: true,
        reports_departures: true,
        shows_bad_text: true,
        ..Dialect::STANDARD
    };

    #[cfg(feature = "net")]
    pub const STRICT_TRIPS: Dialect = Dialect {
        keeps_questions: false,
        gives_receipts: false,
        sends_all_errors: false,
        has_trips_comments: true,
        registers_sender: false,
        relays_repeats: true,
        makes_matches: false,
        has_priorities: false,
        has_all_verbs: false,
        has_literal_subscriptions: true,
        has_line_comments: false,
        replaces_bad_bytes: true,
        ..Dialect::TRIPS
    };

    /// The value of a parameter, or the default if it cannot be read and the dialect allows that.
    pub fn parameter<T: Default, E>(&self, read: Result<T, E>) -> Result<T, E> {
        match read {
            Err(_) if self.ignores_bad_parameters => Ok(T::default()),
            read => read,
        }
    }
}
