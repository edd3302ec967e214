//! The files of a program. Each is read once, so a restarted child gets the same text.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use crate::syntax::Encoding;

/// The most names that a program can consult.
const MAX_NAMES: usize = 1000;

#[derive(Debug)]
pub(super) struct Source {
    /// Its real path. A program that was given as text has none.
    pub path: Option<PathBuf>,
    pub text: String,
}

/// The first file, and those that it has consulted. Their places are their numbers.
#[derive(Debug)]
pub(super) struct Sources {
    files: Vec<Source>,
    encoding: Encoding,
    bytes_left: usize,
    /// What each file got for each name that it consulted.
    found: HashMap<(usize, String), Result<usize, String>>,
}

impl Sources {
    pub fn new(text: &str, path: Option<&Path>, encoding: Encoding, max_bytes: usize) -> Self {
        let first = Source { path: path.and_then(|it| it.canonicalize().ok()), text: text.into() };
        Sources { files: vec![first], encoding, bytes_left: max_bytes, found: HashMap::new() }
    }

    pub fn get(&self, number: usize) -> Option<&Source> {
        self.files.get(number)
    }

    /// The number of the file that the file `from` means by `name`, or why it cannot have it.
    pub fn consult(&mut self, from: usize, name: &str) -> Result<usize, String> {
        let key = (from, name.to_string());
        if let Some(found) = self.found.get(&key) {
            return found.clone();
        }
        if self.found.len() >= MAX_NAMES {
            return Err(format!("a program can consult at most {MAX_NAMES} files"));
        }
        let found = self.read(from, name).map_err(|why| format!("cannot consult {name}: {why}"));
        self.found.insert(key, found.clone());
        found
    }

    fn read(&mut self, from: usize, name: &str) -> Result<usize, String> {
        let folder = self.get(from).and_then(|file| file.path.as_deref()?.parent());
        let folder = folder.ok_or("a program that is given as text has no folder")?;
        let path = resolve(folder, name).ok_or("it is no file in this file's folder or below")?;
        if let Some(known) = self.files.iter().position(|it| it.path.as_ref() == Some(&path)) {
            return Ok(known);
        }
        let (mut bytes, most) = (Vec::new(), self.bytes_left.saturating_add(1) as u64);
        let read = File::open(&path).and_then(|file| file.take(most).read_to_end(&mut bytes));
        let length = read.map_err(|error| error.to_string())?;
        self.bytes_left = self.bytes_left.checked_sub(length).ok_or("the program is too large")?;
        let text = self.encoding.decode(&bytes);
        let text = text.map_err(|error| format!("line {}: {}", error.line(), error.problem()))?;
        self.files.push(Source { path: Some(path), text });
        Ok(self.files.len() - 1)
    }
}

/// The real path of the file that `name` means, if that is inside `folder`. A file outside is
/// like one that is missing, so a program cannot learn what exists there.
fn resolve(folder: &Path, name: &str) -> Option<PathBuf> {
    let mut inside = folder.to_path_buf();
    for component in Path::new(name).components() {
        match component {
            Component::ParentDir => _ = inside.pop(),
            other => inside.push(other),
        }
    }
    let mut with_extension = inside.clone().into_os_string();
    with_extension.push(".pl");
    let real = [with_extension.into(), inside].into_iter().filter_map(|it| it.canonicalize().ok());
    real.into_iter().find(|path| path.starts_with(folder) && path.is_file())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_file_consults_only_its_own_folder_and_below() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, home) = (scratch.path(), scratch.path().join("home"));
        std::fs::create_dir_all(home.join("below")).unwrap();
        for file in ["secret.pl", "home.pl", "home/main.pl", "home/below/more.pl"] {
            std::fs::write(root.join(file), file).unwrap();
        }
        std::os::unix::fs::symlink(root.join("secret.pl"), home.join("link.pl")).unwrap();
        std::os::unix::fs::symlink(root, home.join("up")).unwrap();
        let mut sources = Sources::new("", Some(&home.join("main.pl")), Encoding::default(), 100);

        for name in ["below/more", "below/more.pl", "./below/../below/more"] {
            assert_eq!(sources.consult(0, name), Ok(1), "{name}");
        }
        assert_eq!(sources.get(1).unwrap().text, "home/below/more.pl");
        let secret = root.join("secret.pl");
        for name in ["../secret", "link", "up/secret", ".", "below", secret.to_str().unwrap()] {
            assert!(sources.consult(0, name).is_err(), "{name}");
        }
        assert!(sources.consult(1, "../main").is_err());
    }
}
