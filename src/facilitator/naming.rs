//! The names, labels and numbers that the facilitator makes up.

/// Makes names that no other node, and no earlier run on the same store, has made.
#[derive(Default)]
pub(super) struct NameMaker {
    /// This node's id, if there are several. It has only letters and digits.
    pub node: Option<String>,
    /// Sets this run apart from earlier ones, whose names may still be in stored mail.
    pub run: Option<u64>,
    serial: u64,
}

/// The first word of the label under which a broker asks.
const BROKER: &str = "broker";

impl NameMaker {
    /// A number that has not been given before, for a subscription, a turn or a name.
    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// Makes sure that later numbers are greater than one which was given elsewhere.
    #[cfg(feature = "net")]
    pub fn skip_past(&mut self, number: u64) {
        self.serial = self.serial.max(number.min(u64::MAX / 2));
    }

    /// `stem`, with this node's id if there are several.
    pub fn on_this_node(&self, stem: &str) -> String {
        self.node.as_ref().map_or(stem.into(), |node| format!("{stem}-{node}"))
    }

    /// A new name that begins with `stem`.
    pub fn unique(&mut self, stem: &str) -> String {
        let (stem, serial) = (self.on_this_node(stem), self.next_serial());
        match self.run {
            Some(run) => format!("{stem}-{run}-{serial}"),
            None => format!("{stem}-{serial}"),
        }
    }

    pub fn broker_label(&mut self) -> BrokerLabel<String> {
        BrokerLabel(self.unique(BROKER))
    }
}

/// The label under which a facilitator asks on an agent's behalf: `broker-NODE-NUMBER`.
///
/// A stored question is only its text, so this label is all that tells which node asked it.
pub(super) struct BrokerLabel<T>(pub T);

#[cfg(feature = "cluster")]
impl<'a> BrokerLabel<&'a str> {
    /// The id of the node that made the label.
    pub fn node(&self) -> Option<&'a str> {
        let (node, _number) = self.0.strip_prefix(BROKER)?.strip_prefix('-')?.split_once('-')?;
        Some(node)
    }
}
