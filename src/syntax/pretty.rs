//! The pretty form: 80 columns, with keywords beside their values and comments in their places.

use std::fmt;

use super::expr::{Expr, ExprBuf, ExprKind};

const WIDTH: usize = 80;
const STEP: usize = 2;
const MAX_INDENT: usize = 40;
/// The depth beyond which lists are printed on one line. An expression built in code can have any
/// depth, and this bounds the recursion.
const MAX_DEPTH: usize = 1024;

/// A comment, and the offset in the wire form at which it stood.
#[derive(Clone, Copy, Debug)]
pub(super) struct Comment<'a> {
    pub at: usize,
    pub text: &'a str,
    pub own_line: bool,
}

pub(super) fn print(expr: Expr<'_>, comments: &[Comment<'_>], is_message: bool) -> String {
    let mut printer = Printer { out: String::new(), column: 0, indent: 0, comments, is_message };
    printer.item(expr, 0, 0);
    printer.out
}

struct Printer<'a> {
    out: String,
    column: usize,
    /// The indentation of the current line.
    indent: usize,
    /// The comments that are not yet printed.
    comments: &'a [Comment<'a>],
    is_message: bool,
}

impl Printer<'_> {
    fn write(&mut self, text: &str) {
        self.out.push_str(text);
        self.column = match text.rsplit_once(['\n', '\r']) {
            Some((_, last_line)) => last_line.chars().count(),
            None => self.column + text.chars().count(),
        };
    }

    fn new_line(&mut self, indent: usize) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
        self.indent = indent;
    }

    fn has_comment_before(&self, offset: u32) -> bool {
        self.comments.first().is_some_and(|comment| comment.at < offset as usize)
    }

    /// Whether all of `expr` fits on the current line, with `extra` more characters after it.
    fn fits(&self, expr: Expr<'_>, extra: usize) -> bool {
        let room = WIDTH.saturating_sub(self.column + extra);
        expr.as_str().chars().nth(room).is_none() && !self.has_comment_before(expr.tape[0].end)
    }

    /// Prints the comments that stood at or before `offset`. If there were any, it starts a new
    /// line and returns true.
    fn comments_through(&mut self, offset: u32, indent: usize) -> bool {
        let count = self.comments.partition_point(|comment| comment.at <= offset as usize);
        let (due, later) = self.comments.split_at(count);
        self.comments = later;
        let mut is_line_taken = false;
        for comment in due {
            if comment.own_line || is_line_taken {
                self.new_line(indent)
            } else {
                self.write(" ")
            }
            self.write(comment.text);
            is_line_taken = comment.text.starts_with(';');
        }
        if count > 0 {
            self.new_line(indent);
        }
        count > 0
    }

    /// Prints `expr`, after which `closers` parentheses will follow directly.
    fn item(&mut self, expr: Expr<'_>, closers: usize, depth: usize) {
        match expr.kind() {
            _ if depth > MAX_DEPTH || self.fits(expr, closers) => self.write(expr.as_str()),
            ExprKind::Word | ExprKind::String => self.write(expr.as_str()),
            ExprKind::Quotation => {
                self.write(&expr.as_str()[..1]);
                for quoted in expr.items() {
                    self.item(quoted, closers, depth + 1);
                }
            }
            ExprKind::List => self.list(expr, closers, depth),
        }
    }

    fn list(&mut self, list: Expr<'_>, closers: usize, depth: usize) {
        let is_message = self.is_message && depth == 0;
        let is_atom = |expr: Expr<'_>| expr.size() == 1;
        // The items of a list of lists are aligned in one column.
        let is_table = list.item(0).is_some_and(|first| !is_atom(first));
        let starts_line = self.column == self.indent;
        let step = if is_table && starts_line { 1 } else { STEP };
        let indent = (self.indent + step).min(MAX_INDENT);
        self.write("(");
        let mut previous: Option<Expr<'_>> = None;
        let (mut is_value, mut after_value) = (false, false);
        let mut items = list.items().peekable();
        while let Some(item) = items.next() {
            let closers = if items.peek().is_none() { closers + 1 } else { 0 };
            let is_key = !is_value && item.as_keyword().is_some() && items.peek().is_some();
            let on_new_line = self.comments_through(item.tape[0].start, indent);
            match previous {
                _ if on_new_line => {}
                None if is_table && starts_line => self.indent = indent,
                None if is_table => self.new_line(indent),
                None => {}
                Some(_) if is_value => self.write(" "),
                Some(previous) => {
                    let runs_on = !is_key && !is_message && !after_value && is_atom(previous);
                    if runs_on && self.fits(item, closers + 1) {
                        self.write(" ");
                    } else {
                        self.new_line(indent);
                    }
                }
            }
            self.item(item, closers, depth + 1);
            previous = Some(item);
            after_value = is_value;
            is_value = is_key;
        }
        self.comments_through(list.tape[0].end - 1, indent);
        self.write(")");
    }
}

impl fmt::Display for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            f.write_str(&print(*self, &[], false))
        } else {
            f.write_str(self.as_str())
        }
    }
}

impl fmt::Display for ExprBuf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.as_expr(), f)
    }
}
