//! `kqml fmt`

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;

use kqml::syntax::Printable;
use kqml::transcript::Entry;
use tempfile::NamedTempFile;

use crate::input::{Inputs, Source};
use crate::outcome::{Outcome, Status, Stop};
use crate::output::Output;

/// Lay messages out in 80 columns, keeping comments, or print their wire form
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kqml fmt --write examples/printers.kqml")]
pub struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Print the wire form: one message a line, without comments
    #[arg(long)]
    compact: bool,
    /// Change nothing, name the files that would change, and exit with 1 if there are any
    #[arg(long, conflicts_with = "write")]
    check: bool,
    /// Replace each file, unless it has an error
    #[arg(long)]
    write: bool,
    /// Read bare expressions, as in a file of facts
    #[arg(long)]
    expr: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    let mut inputs = args.inputs.clone();
    let is_standard_input = |path: &std::path::PathBuf| path == Path::new("-");
    if args.write && (inputs.files.is_empty() || inputs.files.iter().any(is_standard_input)) {
        return Err(Stop::about("--write", "name the files to replace"));
    }
    // Checking reads its input twice.
    let mut copy = None;
    if args.check && inputs.files.is_empty() {
        inputs.files.push("-".into());
    }
    for path in inputs.files.iter_mut().filter(|path| args.check && is_standard_input(path)).take(1)
    {
        let file = copy.insert(NamedTempFile::new()?);
        io::copy(&mut io::stdin(), file)?;
        *path = file.path().into();
    }
    let mut status = Status::Success;
    let tally = inputs.each(
        out,
        |reader| reader.expressions(args.expr),
        |source| {
            if copy.as_ref().is_some_and(|copy| Some(copy.path()) == source.path) {
                source.name = "<stdin>".into();
            }
            let done = match source.path {
                Some(path) if args.write => replace(source, path, args.compact),
                Some(path) if args.check => compare(source, path, args.compact, out),
                _ => return format(source, args.compact, |text| out.data(text)),
            };
            status = status.max(done.unwrap_or_else(|stop| stop.report(out)));
            Ok(())
        },
    )?;
    Ok(status.max(tally.status()))
}

fn format(
    source: &mut Source<'_>,
    is_compact: bool,
    mut write: impl FnMut(&str) -> Outcome<()>,
) -> Outcome<()> {
    let mut has_begun = false;
    while let Some(entry) = source.next_entry() {
        let reader = source.transcript.reader().filter(|_| !is_compact);
        let line_ends = reader.as_ref().map_or(1, |reader| reader.line_ends_before());
        let text = match &entry {
            Entry::Kqml(message) if is_compact => message.as_str().into(),
            Entry::Expr(expr) if is_compact => expr.to_string(),
            Entry::Json(message) if is_compact => message.to_string(),
            Entry::Json(message) => format!("{message:#}"),
            Entry::Text(text) if !is_compact => text.clone(),
            Entry::Kqml(_) | Entry::Expr(_) => {
                reader.and_then(|reader| reader.pretty()).unwrap_or_default()
            }
            _ => continue,
        };
        if is_compact {
            write(&text)?;
            write("\n")?;
            continue;
        }
        write(match line_ends {
            _ if !has_begun => "",
            0 if matches!(entry, Entry::Text(_)) => " ",
            0 | 1 => "\n",
            _ => "\n\n",
        })?;
        write(&text)?;
        has_begun = true;
    }
    write(if has_begun { "\n" } else { "" })
}

fn is_same_as_file(mut formatted: impl Read, path: &Path) -> io::Result<bool> {
    let mut original = BufReader::new(File::open(path)?);
    let (mut left, mut right) = (Vec::new(), Vec::new());
    loop {
        left.clear();
        right.clear();
        formatted.by_ref().take(64 << 10).read_to_end(&mut left)?;
        original.by_ref().take(64 << 10).read_to_end(&mut right)?;
        if left != right || left.is_empty() {
            return Ok(left == right);
        }
    }
}

/// Formats into `file`, and returns whether that differs from the original. A file with errors
/// counts as unchanged, so that it is left alone.
fn format_into(
    file: &NamedTempFile,
    source: &mut Source<'_>,
    path: &Path,
    is_compact: bool,
) -> Outcome<bool> {
    let mut writer = BufWriter::new(file);
    format(source, is_compact, |text| Ok(writer.write_all(text.as_bytes())?))?;
    writer.flush()?;
    Ok(source.tally.status() == Status::Success && !is_same_as_file(file.reopen()?, path)?)
}

fn compare(source: &mut Source<'_>, path: &Path, is_compact: bool, out: &Output) -> Outcome {
    let differs = format_into(&NamedTempFile::new()?, source, path, is_compact)?;
    if differs {
        out.text(&format!("{} would be reformatted\n", Printable(&source.name)))?;
    }
    Ok(Status::unsatisfied_if(differs))
}

fn replace(source: &mut Source<'_>, path: &Path, is_compact: bool) -> Outcome {
    let trouble =
        |error: io::Error| Stop::about(format_args!("cannot replace {}", path.display()), error);
    // Through a symbolic link, it is the file that is replaced and not the link.
    let target = fs::canonicalize(path).map_err(trouble)?;
    let file = NamedTempFile::new_in(target.parent().unwrap_or(Path::new("."))).map_err(trouble)?;
    if !format_into(&file, source, path, is_compact)? {
        return Ok(Status::Success);
    }
    if source.transcript.reader().is_none_or(|reader| reader.is_log()) {
        return Err(Stop::about(
            &source.name,
            "left alone, because it is JSON or a log and would become plain KQML",
        ));
    }
    let permissions = fs::metadata(&target).map_err(trouble)?.permissions();
    file.as_file()
        .set_permissions(permissions)
        .and_then(|()| file.as_file().sync_all())
        .map_err(trouble)?;
    file.persist(&target).map_err(|refused| trouble(refused.error))?;
    Ok(Status::Success)
}
