//! A hub for the `a2a` fuzz target.

use std::net::Ipv4Addr;
use std::sync::Arc;

use super::Options;
use super::hub::{Callbacks, Hub};

impl Hub {
    /// A running hub with no port and no store. Where a server would dial an agent or obey a
    /// control request, it panics, so no input can make it reach outside.
    pub(crate) fn sealed() -> Arc<Self> {
        let callbacks = Callbacks {
            dial: |_| panic!("the facilitator was made to dial"),
            control: |_, _, request| panic!("the facilitator was made to obey {request}"),
        };
        let hub = Hub::new((Ipv4Addr::LOCALHOST, 0).into(), Options::default(), None, callbacks);
        tokio::spawn(hub.clone().run_timers());
        hub
    }
}
