//! How a syntax error or a finding of the linter is shown.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use kqml::Diagnostic;
use kqml::lint::Finding;
use kqml::syntax::Printable;

use crate::palette::{BOLD, Palette, RED, YELLOW};

/// Excerpts are short already, so the renderer gets more columns than any of them needs.
const COLUMNS: usize = 1 << 16;

/// What is shown of one problem. Its texts have no control characters.
struct Problem<'a> {
    /// `FILE:LINE` or `FILE:LINE:COLUMN`.
    place: Option<String>,
    is_warning: bool,
    code: Option<&'a str>,
    sentence: &'a str,
    excerpts: Vec<Snippet<'a, Annotation<'a>>>,
    path: &'a [String],
    help: Option<&'a str>,
}

impl Problem<'_> {
    /// The first line is in the form that editors read, and the excerpts and help follow it.
    fn render(self, palette: Palette) -> String {
        let (level, style, severity) = if self.is_warning {
            (Level::WARNING, YELLOW, "warning")
        } else {
            (Level::ERROR, RED, "error")
        };
        let place = self.place.map(|place| palette.paint(BOLD, place) + ": ").unwrap_or_default();
        let code = self.code.map(|code| format!("[{code}]")).unwrap_or_default();
        let heading = palette.paint(style, format_args!("{severity}{code}"));
        let first_line = format!("{place}{heading}: {}", self.sentence);

        // Within one group, a second excerpt would be shown as if it came from another file.
        let mut groups =
            vec![Group::with_title(level.clone().no_name().secondary_title(first_line))];
        for excerpt in self.excerpts {
            groups.push(Group::with_level(level.clone()).element(excerpt));
        }
        if !self.path.is_empty() {
            let note = format!("a shortest path there:\n{}", self.path.join("\n"));
            groups.push(Group::with_level(level.clone()).element(Level::NOTE.message(note)));
        }
        if let Some(help) = self.help {
            let help = Level::HELP.message(Printable(help).to_string());
            groups.push(Group::with_level(level).element(help));
        }
        let renderer = if palette.is_on() { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(COLUMNS).render(&groups) + "\n"
    }
}

/// A syntax error or warning in `file`.
pub fn of_syntax(file: &str, diagnostic: &Diagnostic, palette: Palette) -> String {
    let (line, column) = (diagnostic.line(), diagnostic.column());
    let [before, marked, after] = diagnostic.excerpt();
    let mut excerpts = Vec::new();
    if !marked.is_empty() {
        let mark = AnnotationKind::Primary.span(before.len()..before.len() + marked.len());
        let text = [before, marked, after].concat();
        excerpts.push(Snippet::source(text).line_start(line as usize).annotation(mark));
    }
    let problem = Problem {
        place: Some(format!("{}:{line}:{column}", Printable(file))),
        is_warning: diagnostic.is_warning(),
        code: diagnostic.code(),
        sentence: diagnostic.problem(),
        excerpts,
        path: diagnostic.path(),
        help: diagnostic.cure(),
    };
    problem.render(palette)
}

/// A finding of the linter. With no file, it has no line numbers.
pub fn of_finding<'a>(file: Option<&str>, finding: &'a Finding, palette: Palette) -> String {
    let excerpt = |text: &'a str, line: u64| {
        Snippet::source(text).line_start(line as usize).line_numbering(file.is_some()).fold(false)
    };
    let mut excerpts = Vec::new();
    if let Some(earlier) = &finding.earlier {
        let note = AnnotationKind::Context.span(0..0).label(&earlier.note);
        excerpts.push(excerpt(&earlier.excerpt, earlier.line).annotation(note));
    }
    let mark = finding.marked_span().map(|part| AnnotationKind::Primary.span(part));
    if !finding.excerpt.is_empty() {
        excerpts.push(excerpt(&finding.excerpt, finding.line).annotations(mark));
    }
    let column = finding.column.map(|column| format!(":{column}")).unwrap_or_default();
    let problem = Problem {
        place: file.map(|file| format!("{}:{}{column}", Printable(file), finding.line)),
        is_warning: finding.code.is_warning(),
        code: Some(finding.code.as_str()),
        sentence: &finding.problem,
        excerpts,
        path: &finding.path,
        help: finding.help.as_deref(),
    };
    problem.render(palette)
}
