//! The flags that make `kqml serve` one node of several.

use std::path::PathBuf;
use std::time::Duration;

use kqml::cluster::Space;

use crate::connect::seconds;

#[derive(clap::Args)]
#[command(next_help_heading = "Several nodes")]
pub struct Nodes {
    /// Act as one with the other facilitators at this NATS server, or several with commas between
    #[arg(long, value_name = "URL", env = "KQML_NATS", hide_env_values = true, group = "keeper")]
    nats: Option<String>,
    /// Join only those with this name
    #[arg(long, value_name = "NAME", default_value = "default", requires = "nats")]
    space: String,
    /// Sign in to NATS with this .creds file or NKey seed
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_creds: Option<PathBuf>,
    /// Require TLS, and trust these PEM certificates
    #[arg(long, value_name = "FILE", requires = "nats")]
    nats_ca: Option<PathBuf>,
    /// Show NATS this PEM certificate chain
    #[arg(long, value_name = "FILE", requires_all = ["nats", "nats_key"])]
    nats_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "FILE", requires = "nats_cert")]
    nats_key: Option<PathBuf>,
    /// Begin with the TLS handshake, for a server that demands it
    #[arg(long, requires = "nats")]
    nats_tls_first: bool,
    /// Use the JetStream of this domain, as through a leaf node
    #[arg(long, value_name = "NAME", requires = "nats")]
    nats_domain: Option<String>,
    /// Have this many NATS servers keep a copy [default: as it is, or 1]
    #[arg(long, value_name = "N", requires = "nats")]
    nats_replicas: Option<usize>,
    /// How long a silent node keeps its names [default: as it is, or 6, or 20 with replicas]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "nats")]
    nats_lease: Option<Duration>,
}

impl Nodes {
    pub fn space(&self, max_stored_bytes: Option<u64>) -> Option<Space> {
        let mut space = Space::new(self.nats.as_ref()?);
        space.name = self.space.clone();
        space.credentials = self.nats_creds.clone();
        space.trust = self.nats_ca.clone();
        space.identity = self.nats_cert.clone().zip(self.nats_key.clone());
        space.tls_first = self.nats_tls_first;
        space.domain = self.nats_domain.clone();
        space.replicas = self.nats_replicas;
        space.lease = self.nats_lease;
        space.max_stored_bytes = max_stored_bytes;
        Some(space)
    }
}
