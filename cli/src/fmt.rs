//! `kqml fmt`

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use kqml::syntax::{Encoding, Printable};
use kqml::transcript::Entry;
use tempfile::{NamedTempFile, TempPath};

use crate::input::{Inputs, Source, encoding};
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
    /// Replace each file, unless it has an error, a stray quote or an unknown encoding
    #[arg(long)]
    write: bool,
    /// Read bare expressions, as in a file of facts
    #[arg(long)]
    expr: bool,
}

pub fn run(args: &Args, out: &Output) -> Outcome {
    if !args.check && !args.write {
        let tally = args.inputs.each(
            out,
            |reader| reader.expressions(args.expr),
            |source| format(source, args.compact, |text| out.data(text)),
        )?;
        return Ok(tally.status());
    }
    let standard_input = [PathBuf::from("-")];
    let files = if args.inputs.files.is_empty() { &standard_input[..] } else { &args.inputs.files };
    if args.write && files.contains(&standard_input[0]) {
        return Err(Stop::about("--write", "name the files to replace"));
    }
    let statuses = files
        .iter()
        .map(|path| check_or_write(args, path, out).unwrap_or_else(|stop| out.report(&stop)));
    Ok(statuses.max().unwrap_or_default())
}

fn check_or_write(args: &Args, path: &Path, out: &Output) -> Outcome {
    let is_standard_input = path == Path::new("-");
    let name = if is_standard_input { "<stdin>".into() } else { path.display().to_string() };
    let is_stream =
        is_standard_input || path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir());
    if is_stream && args.write {
        return Err(Stop::about(name, "only a regular file can be replaced"));
    }
    // Checking reads its input twice, which a pipe does not allow.
    let unreadable = |error| Stop::about(format_args!("cannot read {name}"), error);
    let copy = if is_stream { Some(copy_stream(path).map_err(unreadable)?) } else { None };
    let path = copy.as_ref().map_or(path, NamedTempFile::path);
    let (mut status, mut replacement) = (Status::Success, None);
    let tally = args.inputs.only(path).each(
        out,
        |reader| reader.expressions(args.expr),
        |source| {
            source.name.clone_from(&name);
            if args.write {
                replacement = draft_replacement(source, path, args.compact)?;
            } else {
                status = compare(source, path, args.compact, out)?;
            }
            if source.tally.has_guess {
                out.error(&format!(
                    "{name} may have been misread, so it cannot be formatted safely; see the warning"
                ));
                status = Status::Unsatisfied;
            }
            Ok(())
        },
    )?;
    // Windows refuses to rename over an open file, and only now is the original closed.
    if let Some(Replacement { draft, target }) = replacement {
        draft.persist(target).map_err(|refused| cannot_replace(path, refused.error))?;
    }
    Ok(status.max(tally.status()))
}

/// Copies a pipe, or for `-` standard input, to a temporary file.
fn copy_stream(path: &Path) -> io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    if path == Path::new("-") {
        io::copy(&mut io::stdin(), &mut copy)?;
    } else {
        io::copy(&mut File::open(path)?, &mut copy)?;
    }
    Ok(copy)
}

fn format(
    source: &mut Source<'_>,
    is_compact: bool,
    mut write: impl FnMut(&str) -> Outcome<()>,
) -> Outcome<()> {
    let mut has_begun = false;
    while let Some(mut entry) = source.next_entry() {
        // A log's tags are not printed, so the sender that they name moves into the message.
        let is_log = source.transcript.reader().is_some_and(|reader| reader.is_log());
        if is_log && let Entry::Kqml(message) = entry {
            entry = Entry::Kqml(source.with_logged_sender(message));
        }
        if let Entry::Json(message) = &entry {
            source.check_kqml_form(message);
        }
        let reader = source.transcript.reader();
        let line_ends = reader.as_ref().map_or(1, |reader| reader.line_ends_before());
        let text = match &entry {
            Entry::Kqml(message) if is_compact => {
                reader.map(|reader| reader.compact(message)).unwrap_or_default().into()
            }
            Entry::Expr(expr) if is_compact => expr.to_string(),
            Entry::Json(message) if is_compact => message.to_string(),
            Entry::Json(message) => format!("{message:#}"),
            Entry::Kqml(message) if is_log => format!("{message:#}"),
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

/// Formats into `file`, and returns whether that differs from the original. A file that has errors or
/// may have been misread counts as unchanged, so that it is left alone.
fn format_into(
    file: &NamedTempFile,
    source: &mut Source<'_>,
    path: &Path,
    is_compact: bool,
) -> Outcome<bool> {
    let mut writer = BufWriter::new(file);
    format(source, is_compact, |text| Ok(writer.write_all(text.as_bytes())?))?;
    writer.flush()?;
    if source.transcript.reader().is_none_or(|reader| reader.is_log()) {
        let problem = "--check and --write are only for plain KQML, and this is JSON or a log";
        return Err(Stop::about(&source.name, problem));
    }
    let is_sure = source.tally.status() == Status::Success && !source.tally.has_guess;
    Ok(is_sure && !is_same_as_file(file.reopen()?, path)?)
}

fn compare(source: &mut Source<'_>, path: &Path, is_compact: bool, out: &Output) -> Outcome {
    let differs = format_into(&NamedTempFile::new()?, source, path, is_compact)?;
    if differs {
        out.text(&format!("{} would be reformatted\n", Printable(&source.name)))?;
    }
    Ok(Status::unsatisfied_if(differs))
}

/// A closed file of formatted text, and the file that it is to replace.
struct Replacement {
    draft: TempPath,
    target: PathBuf,
}

fn cannot_replace(path: &Path, error: io::Error) -> Stop {
    Stop::about(format_args!("cannot replace {}", path.display()), error)
}

/// Writes the formatted text beside the file, unless the file is to stay as it is.
fn draft_replacement(
    source: &mut Source<'_>,
    path: &Path,
    is_compact: bool,
) -> Outcome<Option<Replacement>> {
    // What is written is UTF-8, so a second run with the same flags would garble it for good.
    if encoding() != Encoding::default()
        && let Ok(text) = std::fs::read_to_string(path)
        && !text.is_ascii()
    {
        return Err(Stop::about(&source.name, "this is UTF-8 already; leave out --encoding"));
    }
    let trouble = |error| cannot_replace(path, error);
    // Through a symbolic link, it is the file that is replaced and not the link.
    let target = fs::canonicalize(path).map_err(trouble)?;
    let file = NamedTempFile::new_in(target.parent().unwrap_or(Path::new("."))).map_err(trouble)?;
    if !format_into(&file, source, path, is_compact)? {
        return Ok(None);
    }
    let permissions = fs::metadata(&target).map_err(trouble)?.permissions();
    file.as_file()
        .set_permissions(permissions)
        .and_then(|()| file.as_file().sync_all())
        .map_err(trouble)?;
    Ok(Some(Replacement { draft: file.into_temp_path(), target }))
}
