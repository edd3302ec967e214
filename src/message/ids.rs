//! Message ids that do not repeat.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use smol_str::{SmolStr, format_smolstr};
use uuid::Uuid;

use super::MessageType;

/// The counter behind this process's ids. It starts at a random value, and does not repeat within
/// 2^32 ids. Eight random hex digits for each id would collide after about 77,000 messages.
static PROCESS_COUNT: LazyLock<AtomicU32> =
    LazyLock::new(|| AtomicU32::new(Uuid::new_v4().as_fields().0));

/// Where the ids of new messages come from.
#[derive(Clone, Debug)]
pub struct Ids(Option<u32>);

impl Ids {
    /// The process's own counter, which starts at a random place.
    pub fn process() -> Self {
        Ids(None)
    }

    /// A private counter that gives the same ids for the same seed.
    pub fn seeded(seed: u32) -> Self {
        Ids(Some(seed))
    }

    pub(crate) fn next_serial(&mut self) -> u32 {
        match &mut self.0 {
            None => PROCESS_COUNT.fetch_add(1, Ordering::Relaxed),
            Some(count) => {
                *count = count.wrapping_add(1);
                *count
            }
        }
    }
}

pub(super) fn spell(kind: MessageType, serial: u32) -> SmolStr {
    // Multiplying by an odd number maps different serials to different ids, and makes consecutive
    // ids easy to tell apart.
    format_smolstr!("{kind}-{:08x}", serial.wrapping_mul(0x9e37_79b1))
}

pub(super) fn looks_generated(kind: MessageType, id: &str) -> bool {
    let digits = id.strip_prefix(kind.as_str()).and_then(|rest| rest.strip_prefix('-'));
    digits.is_some_and(|digits| digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_hexdigit()))
}
