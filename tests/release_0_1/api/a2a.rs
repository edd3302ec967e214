//! The signatures of `kqml::a2a` in release 0.1. This file is never edited.

use kqml::a2a::Remote;
use kqml::net::{Error, Server};
use std::fmt::Debug;

fn expose(http: &mut kqml::net::Http) {
    kqml::a2a::expose(http)
}

mod remote_type {
    use super::*;

    implements!(Remote: Send + Sync + Unpin + Clone + Debug);
    fn new(name: &str, url: &str) -> Remote {
        Remote::new(name, url)
    }
    fn token(this: Remote, token: &str) -> Remote {
        Remote::token(this, token)
    }
    fn attach(this: Remote, server: &Server) -> Result<(), Error> {
        Remote::attach(this, server)
    }
}
