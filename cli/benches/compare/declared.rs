//! What declared protocols and ontologies cost a running facilitator.

use crate::load::{self, Config, Protocol};
use crate::process::Server;
use crate::{Outcome, RUNS, measured, pairs, row};

/// `ONTOLOGY` stands for the name, which is either that in the load's messages or another.
const DECLARATIONS: &str = "
(define-ontology :name ONTOLOGY :content (
  (class stock) (instance ibm stock) (predicate price stock number)))
(define-protocol :name quote :ontology ONTOLOGY :roles (buyer seller) :start open :end (done)
  :content (
    (open (ask-one :sender buyer :content (price ?stock *)) asked)
    (asked (tell :sender seller :content (price ?stock *)) done)
    (asked (sorry :sender seller) done)))";

fn server(ontology: &str) -> Outcome<Server> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, DECLARATIONS.replace("ONTOLOGY", ontology))?;
    Server::kqml(&["--define", &file.path().to_string_lossy()])
}

pub fn all() -> Outcome {
    let (plain, unused, used) = (Server::kqml(&[])?, server("other")?, server("nyse-ticks")?);
    let in_protocol = Config { protocol: Protocol::KqmlDeclared, ..used.config };
    type Scenario = fn(Config) -> std::io::Result<load::Rate>;
    let scenarios: [(&str, Scenario, Config); 3] = [
        ("One to one, naming nothing that is declared", load::p2p, unused.config),
        ("A question and its answer, naming nothing that is declared", load::ask, unused.config),
        ("A question and its answer, in a protocol with an ontology", load::ask, in_protocol),
    ];
    for (name, run, config) in scenarios {
        let rate = |config| measured(run(config)).per_second;
        let [with, without] =
            pairs::typical(RUNS, [&mut || rate(config), &mut || rate(plain.config)]);
        row(name, with, "no declarations", without, "/s");
    }
    Ok(())
}
