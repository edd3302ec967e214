//! The signatures of `kqml::trips` in release 0.1. This file is never edited.

use kqml::net::{Error, Server};
use kqml::trips::Options;
use std::fmt::Debug;

mod options_type {
    use super::*;

    implements!(Options: Send + Sync + Unpin + Clone + Debug + Default);
    fn fields(value: Options) {
        let _: String = value.host;
        let _: u16 = value.port;
        let _: bool = value.scan;
        let _: bool = value.log;
        let _: bool = value.show_traffic;
        let _: bool = value.allow_exec;
        let _: bool = value.insecure;
    }
}

async fn start(options: Options) -> Result<Server, Error> {
    kqml::trips::start(options).await
}
