//! Finds where a JSON object ends, or where the next one starts if it never does.

/// How far one object, or one run of stray text, has been scanned.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scan {
    pub at: usize,
    pub is_stray: bool,
    /// It has been reported as too long, and its bytes are dropped as they come.
    pub is_refused: bool,
    /// It starts in text that was searched in vain before. To keep the work linear, the first
    /// line that looks like a new object is then taken for one.
    is_hasty: bool,
    in_array: bool,
    /// Of its first line.
    indent: usize,
    /// Of the current line, for as long as that holds only white space.
    line_indent: Option<usize>,
    /// The first later line that starts with a brace and is indented no further than the first.
    next_object: Option<usize>,
    depth: usize,
    in_string: bool,
    is_escaped: bool,
    /// The last byte that was neither white space nor inside a string.
    previous: u8,
}

impl Scan {
    pub fn new(first: u8, indent: usize, in_array: bool, is_hasty: bool) -> Self {
        Scan { is_stray: first != b'{', indent, in_array, is_hasty, ..Scan::default() }
    }

    /// The scan of what is left of an object that is too long, once the rest has been dropped.
    pub fn refused(self) -> Self {
        Scan { at: 0, is_refused: true, ..self }
    }

    /// Where it ends, if that can be told from `bytes`.
    pub fn run(&mut self, bytes: &[u8], ended: bool, max_bytes: usize) -> Option<usize> {
        while let Some(&byte) = bytes.get(self.at) {
            if self.ends_before(byte) {
                return self.next_object.or(Some(self.at));
            }
            self.at += 1;
            if self.pass(byte) {
                return Some(self.at);
            }
            if self.at > max_bytes && self.next_object.is_some() {
                return self.next_object;
            }
        }
        ended.then(|| self.next_object.unwrap_or(self.at))
    }

    fn ends_before(&mut self, byte: u8) -> bool {
        if byte == b'{' && self.line_indent.is_some_and(|indent| indent <= self.indent) {
            // Valid JSON may break a line before any value, so there it pays to read on.
            let may_be_value = matches!(self.previous, b':' | b'[' | b',');
            if !may_be_value || self.is_stray || self.is_hasty || self.is_refused {
                return true;
            }
            self.next_object.get_or_insert(self.at);
        }
        let is_stray_item = self.is_stray && self.in_array && self.depth == 0 && !self.in_string;
        is_stray_item && (byte == b']' || byte == b'{' && self.previous == b',')
    }

    /// Returns whether `byte` closes the object.
    fn pass(&mut self, byte: u8) -> bool {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\n' | b'\r' => (self.line_indent, self.in_string) = (Some(0), false),
            b' ' | b'\t' => self.line_indent = self.line_indent.map(|indent| indent + 1),
            _ if was_escaped => {}
            b'"' if self.in_string => self.in_string = false,
            _ if self.in_string => self.is_escaped = byte == b'\\',
            _ => {
                (self.line_indent, self.previous, self.in_string) = (None, byte, byte == b'"');
                match (byte, self.is_stray) {
                    (b'{', _) | (b'[', true) => self.depth += 1,
                    (b'}', _) | (b']', true) => self.depth = self.depth.saturating_sub(1),
                    _ => {}
                }
                return self.depth == 0 && !self.is_stray;
            }
        }
        false
    }
}
