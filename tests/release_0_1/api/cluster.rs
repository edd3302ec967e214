//! The signatures of `kqml::cluster` in release 0.1. This file is never edited.

use kqml::cluster::Space;
use kqml::net::{Error, Server};
use std::fmt::Debug;
use std::path::PathBuf;

mod space_type {
    use super::*;

    implements!(Space: Send + Sync + Unpin + Clone + Debug);
    fn fields(value: Space) {
        let _: String = value.urls;
        let _: String = value.name;
        let _: Option<PathBuf> = value.credentials;
        let _: Option<PathBuf> = value.trust;
        let _: Option<(PathBuf, PathBuf)> = value.identity;
    }
    fn new(urls: &str) -> Space {
        Space::new(urls)
    }
    async fn join(this: Space, server: &Server) -> Result<(), Error> {
        Space::join(this, server).await
    }
}
