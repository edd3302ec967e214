//! `kqml view`

use kqml::web::Viewer;

use crate::hosting::interruption;
use crate::input::Inputs;
use crate::lint::Rules;
use crate::outcome::{Outcome, Status};
use crate::output::Output;

/// Open a log or transcript in a browser, with its times, lint findings and report
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml view examples/mistakes.kqml")]
#[command(mut_arg("files", |arg| arg.help("Files of KQML, JSON messages or TRIPS logs, read in order as one recording; none, or -, is standard input")))]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    rules: Rules,
    /// Where to serve the page. It must be on loopback, and port 0 is any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    http: String,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let declarations = args.rules.define.load(out)?;
    let mut read: Option<Viewer> = None;
    let tally = args.inputs.each_recording(out, |source| {
        if let Some(viewer) = &mut read {
            viewer.next_file(&source.name);
        }
        let first = || Viewer::new(&source.name).linter(args.rules.linter(&declarations));
        let viewer = read.get_or_insert_with(first);
        while let Some(event) = source.next_event_or_diagnostic() {
            viewer.add(event);
        }
        Ok(())
    })?;
    let Some(viewer) = read.filter(|_| tally.status() != Status::Trouble) else {
        return Ok(Status::Trouble);
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        let interrupted = interruption()?;
        out.data_line(&viewer.start(&args.http).await?)?;
        out.flush()?;
        out.aside("Open that address in a browser. Ctrl-C stops this.\n");
        interrupted.await;
        Ok(Status::Success)
    });
    runtime.shutdown_background();
    status
}
