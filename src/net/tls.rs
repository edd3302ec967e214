//! TLS, with ring as the one crypto provider.

use std::error::Error as StdError;
use std::fmt::Display;
use std::path::{Path, PathBuf, absolute};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io};

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{
    self, AlertDescription, CertificateError, ClientConfig, InconsistentKeys, RootCertStore,
    ServerConfig,
};

use super::{Error, lock};
use crate::message::Timestamp;
use crate::syntax::{Printable, shorten};

const RECIPE: &str = "kqml's docs/protocol.md has a recipe, under Certificates";

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the lighter build")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> Error {
    move |error| Error::Options(format!("cannot use {} for TLS: {error}", path.display()))
}

fn cannot_set_up(error: rustls::Error) -> Error {
    Error::Options(format!("cannot set up TLS: {error}"))
}

/// Says what is wrong and how to put it right, if `error` or one of its causes is a common mistake
/// with TLS.
pub(crate) fn explain(error: &(dyn StdError + 'static)) -> Option<String> {
    let Some(error) = error.downcast_ref::<rustls::Error>() else {
        // The `source` of an `io::Error` skips the error that it wraps.
        return match error.downcast_ref::<io::Error>() {
            Some(wrapper) => explain(wrapper.get_ref()?),
            None => explain(error.source()?),
        };
    };
    let text = match error {
        rustls::Error::InvalidCertificate(fault) => return explain_certificate(fault),
        rustls::Error::AlertReceived(AlertDescription::CertificateRequired) => {
            "the server requires a client certificate, and was given none that it trusts"
        }
        rustls::Error::AlertReceived(
            AlertDescription::BadCertificate
            | AlertDescription::CertificateExpired
            | AlertDescription::CertificateUnknown
            | AlertDescription::UnknownCA,
        ) => "the other side wants a certificate that it trusts, and did not get one; see its log",
        rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            "what the other side sent is not TLS; check the port, and that TLS is turned on there"
        }
        _ => return None,
    };
    Some(text.into())
}

fn explain_certificate(fault: &CertificateError) -> Option<String> {
    let date = |time: &UnixTime| Timestamp::UNIX_EPOCH + Duration::from_secs(time.as_secs());
    let text = match fault {
        CertificateError::UnknownIssuer => "the certificate's issuer is not trusted; trust the \
            authority that signed it, or the certificate itself if it is self-signed, and have the \
            server send any intermediate certificates"
            .into(),
        CertificateError::BadSignature => "the certificate's signature does not fit the trusted \
            certificate of that name; if that was made again, trust the new one"
            .into(),
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("the certificate expired at {}; make a new one ({RECIPE})", date(not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => format!(
            "the certificate is not valid until {}; check this machine's clock",
            date(not_before)
        ),
        CertificateError::NotValidForNameContext { expected, presented } => {
            let host = expected.to_str();
            let kind = if host.parse::<std::net::IpAddr>().is_ok() { "IP" } else { "DNS" };
            let remedy = format!("make one with subjectAltName={kind}:{host} ({RECIPE})");
            if presented.is_empty() {
                format!("the certificate has no subjectAltName, and a CN does not count; {remedy}")
            } else {
                let names = list_names(presented);
                format!(
                    "the certificate is for {names}, not {host}; connect by its name, or {remedy}"
                )
            }
        }
        CertificateError::InvalidPurposeContext { .. } => format!(
            "the certificate is not for servers; make one whose extendedKeyUsage has serverAuth \
             ({RECIPE})"
        ),
        CertificateError::BadEncoding => "the certificate is damaged, or is not X.509".into(),
        // rustls has no variants of its own for these, and passes on its verifier's error.
        CertificateError::Other(other) => match other.0.downcast_ref()? {
            webpki::Error::CaUsedAsEndEntity => format!(
                "the certificate is marked as an authority's (CA:TRUE, which is OpenSSL's default), \
                 so a server cannot use it as its own; make one with basicConstraints=CA:FALSE and a \
                 subjectAltName ({RECIPE})"
            ),
            webpki::Error::UnsupportedCertVersion => format!(
                "the certificate is not X.509 version 3; OpenSSL writes version 1 if it is given no \
                 extensions, so make one with a subjectAltName ({RECIPE})"
            ),
            _ => return None,
        },
        _ => return None,
    };
    Some(text)
}

/// Lists a certificate's names, which rustls gives as `DnsName("a")` or `IpAddress(::1)`. They come
/// from the other side, so the list is made short and safe to print.
fn list_names(presented: &[String]) -> String {
    let mut names = Vec::new();
    for name in presented {
        let inside = name.split_once('(').map_or(name.as_str(), |(_, inside)| inside);
        names.push(inside.trim_matches(['"', ')']));
    }
    Printable(&shorten(&names.join(", "), 200)).to_string()
}

/// What is wrong with a PEM file. The parser's own text shows the bytes of a line as numbers.
fn describe_pem(error: pem::Error) -> &'static str {
    match error {
        pem::Error::MissingSectionEnd { .. } => "it is cut short: a BEGIN line has no END line",
        _ => "it is not valid PEM",
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let text = fs::read(path).map_err(unusable(path))?;
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&text).collect();
    let problem = match all {
        Ok(all) if !all.is_empty() => return Ok(all),
        _ if is_encrypted_key(&text) || PrivateKeyDer::from_pem_slice(&text).is_ok() => {
            "it holds a private key, where a certificate is needed; are the two files swapped?"
        }
        Ok(_) => "it holds no PEM certificate",
        Err(error) => describe_pem(error),
    };
    Err(unusable(path)(problem))
}

/// Whether PEM text holds a key with a passphrase, in PKCS #8 or in OpenSSL's older form. The PEM
/// parser knows neither.
fn is_encrypted_key(text: &[u8]) -> bool {
    let marks = ["-----BEGIN ENCRYPTED PRIVATE KEY-----", "Proc-Type: 4,ENCRYPTED"];
    String::from_utf8_lossy(text).lines().any(|line| marks.contains(&line.trim()))
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    let text = fs::read(path).map_err(unusable(path))?;
    let problem = match PrivateKeyDer::from_pem_slice(&text) {
        Ok(key) => return Ok(key),
        Err(_) if is_encrypted_key(&text) => {
            "the key is encrypted; write a copy without the passphrase, as `openssl pkey` does"
        }
        Err(pem::Error::NoItemsFound) if CertificateDer::from_pem_slice(&text).is_ok() => {
            "it holds a certificate, where a private key is needed"
        }
        Err(pem::Error::NoItemsFound) => "it holds no PEM private key",
        Err(error) => describe_pem(error),
    };
    Err(unusable(path)(problem))
}

/// Reads a certificate chain and its key. An error names the file that is at fault.
fn certified_key(chain: &Path, key: &Path) -> Result<Arc<CertifiedKey>, Error> {
    match CertifiedKey::from_der(certificates(chain)?, private_key(key)?, &provider()) {
        Ok(certified) => Ok(Arc::new(certified)),
        Err(error @ rustls::Error::InvalidCertificate(_)) => {
            Err(unusable(chain)(explain(&error).unwrap_or_else(|| error.to_string())))
        }
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err(unusable(key)(format!(
                "it is not the key of the first certificate in {}; give the key that was made with \
                 that certificate, and put any authorities' certificates after it",
                chain.display()
            )))
        }
        Err(_) => Err(unusable(key)(
            "the key is damaged or of an unsupported kind; use RSA of 2048 to 4096 bits, ECDSA \
             P-256 or P-384, or Ed25519",
        )),
    }
}

/// A server's certificate and key.
#[derive(Clone, Debug)]
pub struct Identity {
    config: Arc<ServerConfig>,
    files: Arc<PemFiles>,
}

/// The files of a certificate and its key, and what they held when they were last good.
#[derive(Debug)]
struct PemFiles {
    chain: PathBuf,
    key: PathBuf,
    current: Mutex<Arc<CertifiedKey>>,
}

impl ResolvesServerCert for PemFiles {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(lock(&self.current).clone())
    }
}

impl Identity {
    /// Reads a certificate chain and its private key.
    pub fn from_pem_files(chain: &Path, key: &Path) -> Result<Self, Error> {
        let files = Arc::new(PemFiles {
            current: Mutex::new(certified_key(chain, key)?),
            chain: absolute(chain).map_err(unusable(chain))?,
            key: absolute(key).map_err(unusable(key))?,
        });
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(cannot_set_up)?;
        let config = config.with_no_client_auth().with_cert_resolver(files.clone()).into();
        Ok(Identity { config, files })
    }

    /// Reads both files again. New connections to a server that has this identity, or a clone of it,
    /// get the new certificate. After an error they get the old one.
    pub fn reload(&self) -> Result<(), Error> {
        let renewed = certified_key(&self.files.chain, &self.files.key)?;
        *lock(&self.files.current) = renewed;
        Ok(())
    }

    pub(super) fn acceptor(&self) -> TlsAcceptor {
        self.config.clone().into()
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
        let mut config = Arc::unwrap_or_clone(self.0);
        config.client_auth_cert_resolver =
            Arc::new(rustls::sign::SingleCertAndKey::from(certified_key(chain, key)?));
        Ok(Trust(config.into()))
    }

    fn in_roots(roots: RootCertStore) -> Result<Self, Error> {
        let config =
            ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
        Ok(Trust(
            config
                .map_err(cannot_set_up)?
                .with_root_certificates(roots)
                .with_no_client_auth()
                .into(),
        ))
    }
}
