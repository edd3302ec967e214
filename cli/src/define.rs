//! `--define`, which gives a command its ontologies and protocols.

use std::path::PathBuf;

use kqml::Diagnostic;
use kqml::protocol::Declarations;

use crate::input::read_source;
use crate::outcome::{Outcome, Stop};
use crate::output::Output;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Define {
    /// A file of ontologies and protocols, or a stock protocol such as fipa-contract-net; may be repeated
    #[arg(long = "define", value_name = "FILE|NAME")]
    pub sources: Vec<PathBuf>,
}

impl Define {
    /// All that is declared. Errors are shown, and stop the command.
    pub fn load(&self, out: &Output) -> Outcome<Declarations> {
        self.load_onto(Declarations::new(), out)
    }

    /// As `load`, on top of what is declared already.
    pub fn load_onto(&self, mut declarations: Declarations, out: &Output) -> Outcome<Declarations> {
        if self.read_onto(&mut declarations, out)? { Ok(declarations) } else { Err(Stop::Reported) }
    }

    /// Adds what is declared, shows any errors, and returns whether there were none.
    pub fn read_onto(&self, declarations: &mut Declarations, out: &Output) -> Outcome<bool> {
        let mut has_error = false;
        for (file, found) in self.read(declarations, out)? {
            has_error |= !found.is_warning();
            // Doubts about a protocol's design are for `lint` to raise.
            if !found.is_warning() || found.code().is_none() {
                out.diagnostic(&file, &found);
            }
        }
        Ok(!has_error)
    }

    /// Adds what is sound to `declarations`, and returns each fault with the name of its file.
    pub fn read(
        &self,
        declarations: &mut Declarations,
        out: &Output,
    ) -> Outcome<Vec<(String, Diagnostic)>> {
        let mut faults = Vec::new();
        for path in &self.sources {
            let name = path.display().to_string();
            if !path.is_file() && declarations.add_stock(&name) {
                continue;
            }
            if !path.exists() && path.extension().is_none() {
                let stock = Declarations::stock();
                let names = Vec::from_iter(stock.protocols().map(|it| it.name())).join(", ");
                let problem = format!("this is no file, and none of the stock protocols: {names}");
                return Err(Stop::about(name, problem));
            }
            let found = declarations.read(&read_source(path, out)?);
            faults.extend(found.into_iter().map(|fault| (name.clone(), fault)));
        }
        Ok(faults)
    }
}
