//! Finds where a JSON object ends, or where the next one starts if it never does.

/// How far one object, or one run of stray text, has been scanned.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Scan {
    pub at: usize,
    pub is_stray: bool,
    /// Whether the object has been reported as too long. If so, its bytes are dropped as they
    /// arrive.
    pub is_refused: bool,
    /// Whether the object starts in text that an earlier scan searched without finding an end. If
    /// so, the first line that looks like a new object is taken for one, which keeps the work
    /// linear.
    is_rescan: bool,
    in_array: bool,
    /// The indentation of the object's first line.
    indent: usize,
    /// The indentation of the current line, while that line holds only white space.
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
    pub fn new(first: u8, indent: usize, in_array: bool, is_rescan: bool) -> Self {
        Scan { is_stray: first != b'{', indent, in_array, is_rescan, ..Scan::default() }
    }

    /// The scan that continues an oversized object after the bytes scanned so far have been
    /// dropped.
    pub fn refused(self) -> Self {
        Scan { at: 0, is_refused: true, ..self }
    }

    /// Continues the scan. Returns the offset at which the object ends, or `None` if more input is
    /// needed.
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
            // Valid JSON may break a line before any value. If a value is due, the brace may belong
            // to this object, so the scan goes on.
            let may_be_value = matches!(self.previous, b':' | b'[' | b',');
            if !may_be_value || self.is_stray || self.is_rescan || self.is_refused {
                return true;
            }
            self.next_object.get_or_insert(self.at);
        }
        let is_stray_item = self.is_stray && self.in_array && self.depth == 0 && !self.in_string;
        is_stray_item && (byte == b']' || byte == b'{' && self.previous == b',')
    }

    /// Updates the state for one byte. Returns whether that byte closes the object.
    fn pass(&mut self, byte: u8) -> bool {
        let was_escaped = std::mem::take(&mut self.is_escaped);
        match byte {
            b'\n' | b'\r' => {
                self.line_indent = Some(0);
                self.in_string = false;
            }
            b' ' | b'\t' => self.line_indent = self.line_indent.map(|indent| indent + 1),
            _ if was_escaped => {}
            b'"' if self.in_string => self.in_string = false,
            _ if self.in_string => self.is_escaped = byte == b'\\',
            _ => {
                self.line_indent = None;
                self.previous = byte;
                self.in_string = byte == b'"';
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
