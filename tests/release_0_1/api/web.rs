//! The signatures of `kqml::web` in release 0.1. This file is never edited.

fn attach(http: &mut kqml::net::Http) {
    kqml::web::attach(http)
}
