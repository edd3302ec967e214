//! The flags that make `kqml serve` one node of several.

use std::path::PathBuf;

use kqml::cluster::Space;

#[derive(clap::Args)]
#[command(next_help_heading = "Several nodes")]
pub struct Nodes {
    /// Act as one with the other facilitators at this NATS server, or several with commas between
    #[arg(
        long,
        value_name = "URL",
        env = "KQML_NATS",
        hide_env_values = true,
        conflicts_with = "Storage"
    )]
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
}

impl Nodes {
    pub fn space(&self) -> Option<Space> {
        let mut space = Space::new(self.nats.as_ref()?);
        space.name = self.space.clone();
        space.credentials = self.nats_creds.clone();
        space.trust = self.nats_ca.clone();
        space.identity = self.nats_cert.clone().zip(self.nats_key.clone());
        Some(space)
    }
}
