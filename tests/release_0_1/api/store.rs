//! The signatures of `kqml::store` in release 0.1. This file is never edited.

use kqml::bus::{AgentHandle, Bus, BusError, Settings};
use kqml::message::{Level, Message};
use kqml::store::{DurableBus, Error, FORMAT, Import};
use kqml::syntax::{Limits, Performative};
use std::fmt::{Debug, Display};
use std::path::{Path, PathBuf};

mod import_type {
    use super::*;

    implements!(Import: Send + Sync + Unpin);
    const _: Limits = Import::LIMITS;
    fn begin(folder: &Path) -> Result<Import, Error> {
        Import::begin(folder)
    }
    fn add(this: &mut Import, record: &Performative) -> Result<(), Error> {
        Import::add(this, record)
    }
    fn finish(this: Import) -> Result<u64, Error> {
        Import::finish(this)
    }
}

fn export(folder: &Path, out: impl std::io::Write) -> Result<(), Error> {
    kqml::store::export(folder, out)
}

mod durable_bus_type {
    use super::*;

    implements!(DurableBus: Send + Sync + Unpin + std::ops::Deref<Target = Bus> + Debug);
    fn open(folder: impl AsRef<Path>) -> Result<DurableBus, Error> {
        DurableBus::open(folder)
    }
    fn open_with(
        folder: impl AsRef<Path>,
        settings: Settings,
        retention: kqml::bus::Retention,
    ) -> Result<DurableBus, Error> {
        DurableBus::open_with(folder, settings, retention)
    }
    fn join_durably(this: &DurableBus, name: &str, level: Level) -> Result<AgentHandle, Error> {
        DurableBus::join_durably(this, name, level)
    }
    fn confirm(this: &DurableBus, agent: &AgentHandle, message: &Message) {
        DurableBus::confirm(this, agent, message)
    }
    fn unregister(this: &DurableBus, agent: AgentHandle) -> Result<(), Error> {
        DurableBus::unregister(this, agent)
    }
    fn synced<T>(this: &DurableBus, act: impl FnOnce() -> T) -> Result<T, Error> {
        DurableBus::synced(this, act)
    }
}

const _: u32 = FORMAT;

mod error_type {
    use super::*;

    implements!(Error: Send + Sync + Unpin + Debug + std::error::Error + Display + From<BusError>);
    fn variants(value: Error) {
        match value {
            Error::Io(first, second) => {
                let _: PathBuf = first;
                let _: std::io::Error = second;
            }
            Error::Missing(first) => {
                let _: PathBuf = first;
            }
            Error::InUse(first) => {
                let _: PathBuf = first;
            }
            Error::Newer(first, second) => {
                let _: PathBuf = first;
                let _: u32 = second;
            }
            Error::Damaged(first, second) => {
                let _: PathBuf = first;
                let _: String = second;
            }
            Error::Exists(first) => {
                let _: PathBuf = first;
            }
            Error::BadExport(first) => {
                let _: String = first;
            }
            Error::Output(first) => {
                let _: std::io::Error = first;
            }
            Error::NotStored(first) => {
                let _: String = first;
            }
            Error::Bus(first) => {
                let _: BusError = first;
            }
            _ => {}
        }
    }
}

implements!(kqml::store::Retention: Into<kqml::bus::Retention>);
