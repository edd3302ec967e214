//! The log of what a long-running command does, on standard error.

pub fn start() {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
}
