//! Tells from a value's Rust type whether serde may read it back blind, with no type to go by.
//!
//! Serde does not say that an enum is tagged or untagged. But such an enum, like a JSON value, poses
//! as something that it is not, and the name of its type gives that away. A wrong "yes" changes only
//! the spelling, because the forms for blind reading can be read with a type too.

use std::any::type_name;

/// The Rust type of a value that is being written.
#[derive(Clone, Copy)]
pub(super) struct RustType(&'static str);

impl RustType {
    pub fn of<T: ?Sized>() -> Self {
        RustType(type_name::<T>())
    }

    /// Whether a field of this type is the tag that `#[serde(tag = "…")]` adds. No real field is a
    /// bare `str`.
    pub fn is_tag(self) -> bool {
        self.0 == "str"
    }

    /// Whether this is not the struct or enum called `name`. A name such as `offer` or `PRIX` comes
    /// from `#[serde(rename)]`, and not from another type.
    pub fn poses_as(self, name: &str) -> bool {
        let is_type_name = name.starts_with(|first: char| first.is_ascii_uppercase())
            && (name.len() == 1 || !name.bytes().all(|byte| byte.is_ascii_uppercase()))
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_type_name && self.own_name().is_some_and(|own| own != name && !is_adapter(own))
    }

    /// Whether this is not the bool, unit, list or map that it is written as.
    pub fn poses_as_builtin(self) -> bool {
        let is_collection = |own: &str| ["Map", "Set", "Vec"].iter().any(|it| own.ends_with(it));
        self.own_name().is_some_and(|own| !is_collection(own) && !is_adapter(own))
    }

    pub fn is_standard(self) -> bool {
        self.own_name().is_none()
    }

    /// The name behind any pointers, without its path, unless the standard library has the type.
    fn own_name(self) -> Option<&'static str> {
        const POINTERS: [&str; 8] =
            ["Box", "Rc", "Arc", "Cow", "Cell", "RefCell", "Mutex", "RwLock"];
        let mut rest = self.0;
        loop {
            rest = rest.trim_start_matches('&').trim_start_matches("mut ");
            if rest.starts_with(['(', '[']) {
                return None;
            }
            if !["core::", "alloc::", "std::"].iter().any(|it| rest.starts_with(it)) {
                return last_segment(rest);
            }
            let (path, arguments) = rest.split_once('<')?;
            if !POINTERS.contains(&last_segment(path)?) {
                return None;
            }
            rest = arguments.trim_start_matches("'_, ");
        }
    }
}

/// Whether this is the type that `#[serde(with = "…")]` puts around a field.
fn is_adapter(name: &str) -> bool {
    name == "__SerializeWith"
}

/// The last name in the path that `text` begins with, as `C` in `a::B<T>::C<U>`. A primitive has none.
fn last_segment(text: &str) -> Option<&str> {
    let (mut depth, mut start) = (0, None);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'<' => depth += 1,
            b'>' | b',' if depth == 0 => break,
            b'>' => depth -= 1,
            b':' if depth == 0 => start = Some(at + 1),
            _ => {}
        }
    }
    text[start?..].split(['<', '>', ',']).next()
}
