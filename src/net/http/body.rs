//! Reads a request's body, and counts it and its parsed form in the memory budget.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::StatusCode;
use tokio::time::timeout;

use super::HttpError;
use crate::net::server::Hub;

const BODY_TIMEOUT: Duration = Duration::from_secs(30);
/// What a request may hold without being counted, so that small ones are served whatever others hold.
const FREE_BYTES: usize = 64 << 10;

/// Memory that a request holds. The budget counts it until this is dropped.
pub(crate) struct Reservation {
    hub: Arc<Hub>,
    bytes: usize,
}

impl Reservation {
    pub fn new(hub: &Arc<Hub>) -> Self {
        Reservation { hub: hub.clone(), bytes: 0 }
    }

    fn counted(bytes: usize) -> usize {
        bytes.saturating_sub(FREE_BYTES)
    }

    pub fn grow(&mut self, more: usize) -> Result<(), HttpError> {
        let limit = self.hub.options.facilitator.max_total_bytes;
        let wanted = self.bytes.saturating_add(more);
        let added = Self::counted(wanted) - Self::counted(self.bytes);
        if added == 0 || self.hub.with(|facilitator, _| facilitator.memory().reserve(added)) {
            self.bytes = wanted;
            return Ok(());
        }
        let (status, why) = if wanted > limit / 2 {
            (StatusCode::PAYLOAD_TOO_LARGE, format!("the facilitator's limit is {limit}"))
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "memory is short; try again later".into())
        };
        Err(HttpError(status, format!("this would take {wanted} bytes of memory, and {why}")))
    }

    /// Adds what `json` may take once it has been parsed and converted.
    #[cfg(feature = "a2a")]
    pub fn grow_for_json(&mut self, json: &[u8]) -> Result<(), HttpError> {
        /// A `Value`, with room for its list to grow and for one copy.
        const VALUE_BYTES: usize = 3 * size_of::<serde_json::Value>();
        const COPIES_OF_TEXT: usize = 4;
        let (mut values, mut in_string, mut is_escaped) = (0, false, false);
        for byte in json {
            match byte {
                _ if std::mem::take(&mut is_escaped) => {}
                b'\\' => is_escaped = true,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b':' => values += 1,
                // A list or object has room for four items from the start.
                b'[' | b'{' => values += 4,
                _ => {}
            }
        }
        self.grow(values * VALUE_BYTES + COPIES_OF_TEXT * json.len())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let bytes @ 1.. = Self::counted(self.bytes) {
            self.hub.with(|facilitator, _| facilitator.memory().release(bytes));
        }
    }
}

/// Reads a request's body, which may have `most` bytes and has to come within `BODY_TIMEOUT`.
pub(crate) async fn body(
    hub: &Arc<Hub>,
    request: Request,
    most: usize,
) -> Result<(Vec<u8>, Reservation), HttpError> {
    let too_large = || {
        HttpError(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("send one whole body of at most {most} bytes"),
        )
    };
    let mut body = request.into_body();
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let reading = async {
        let (mut bytes, mut reservation) = (Vec::new(), Reservation::new(hub));
        while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
            let data = frame.map_err(|_| too_large())?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > most {
                return Err(too_large());
            }
            reservation.grow(data.len())?;
            bytes.extend_from_slice(&data);
        }
        Ok((bytes, reservation))
    };
    let late = HttpError(StatusCode::REQUEST_TIMEOUT, "the body did not come in time".into());
    timeout(BODY_TIMEOUT, reading).await.unwrap_or(Err(late))
}
