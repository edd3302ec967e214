//! TLS, with ring as the one crypto provider.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use super::Error;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the lighter build")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Options(format!("cannot use {} for TLS: {error}", path.display()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let all: Result<Vec<_>, _> =
        CertificateDer::pem_file_iter(path).map_err(unusable(path))?.collect();
    let all = all.map_err(unusable(path))?;
    if all.is_empty() {
        return Err(unusable(path)("it holds no PEM certificate"));
    }
    Ok(all)
}

/// A server's certificate and key.
#[derive(Clone, Debug)]
pub struct Identity(pub(super) Arc<ServerConfig>);

impl Identity {
    /// Reads a certificate chain and its private key.
    pub fn from_pem_files(chain: &Path, key: &Path) -> Result<Self, Error> {
        let certificates = certificates(chain)?;
        let secret = PrivateKeyDer::from_pem_file(key).map_err(unusable(key))?;
        let config =
            ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        let config = config
            .and_then(|config| config.with_no_client_auth().with_single_cert(certificates, secret));
        Ok(Identity(config.map_err(unusable(key))?.into()))
    }
}

/// The certificates that a client trusts.
#[derive(Clone, Debug)]
pub struct Trust(pub(crate) Arc<ClientConfig>);

impl Trust {
    /// Trusts the operating system's certificates.
    pub fn system() -> Result<Self, Error> {
        Self::of(
            rustls_native_certs::load_native_certs().certs,
            Path::new("the system's certificates"),
        )
    }

    /// Trusts the certificates in one file, and no others.
    pub fn from_pem_file(path: &Path) -> Result<Self, Error> {
        Self::of(certificates(path)?, path)
    }

    fn of(certificates: Vec<CertificateDer<'static>>, source: &Path) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        if roots.add_parsable_certificates(certificates).0 == 0 {
            return Err(unusable(source)("no certificate there can be read"));
        }
        Self::in_roots(roots)
    }

    /// Trusts no certificate. This is for a client that needs a TLS configuration and never uses
    /// it.
    #[cfg(any(feature = "a2a", feature = "cluster"))]
    pub(crate) fn nobody() -> Result<Self, Error> {
        Self::in_roots(RootCertStore::empty())
    }

    /// Adds a certificate and key that the client presents to the server.
    #[cfg(feature = "cluster")]
    pub(crate) fn presenting(self, chain: &Path, key: &Path) -> Result<Self, Error> {
        use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
        let secret = PrivateKeyDer::from_pem_file(key).map_err(unusable(key))?;
        let own = CertifiedKey::from_der(certificates(chain)?, secret, &provider())
            .map_err(unusable(key))?;
        let mut config = Arc::unwrap_or_clone(self.0);
        config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(own));
        Ok(Trust(config.into()))
    }

    fn in_roots(roots: RootCertStore) -> Result<Self, Error> {
        let config =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Ok(Trust(
            config
                .map_err(|error| Error::Options(format!("cannot set up TLS: {error}")))?
                .with_root_certificates(roots)
                .with_no_client_auth()
                .into(),
        ))
    }
}
