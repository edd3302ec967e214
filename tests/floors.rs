//! A module of the library imports only from the floors below its own, and from neighbours on its
//! own floor that do not import it in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The modules of each floor, from the ground up.
const FLOORS: [&[&str]; 9] = [
    &["syntax"],
    &["message", "logic"],
    &["filter", "conversation"],
    &["router"],
    &["facilitator", "bus", "knowledge"],
    &["logs", "generate"],
    &["net", "store"],
    &["a2a", "cluster", "swipl", "trips", "web"],
    // Tests that need the crate's private parts.
    &["same_endings"],
];

/// For each importing and imported module, a file with such an import.
type Imports = BTreeMap<(String, String), PathBuf>;

fn floor(module: &str) -> usize {
    let floor = FLOORS.iter().position(|modules| modules.contains(&module));
    floor.unwrap_or_else(|| panic!("`{module}` is on no floor"))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// A file's source without its comment lines, whose links may point anywhere.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first name of each path that starts with `crate::`. `crate::{a::b, c}` gives `a` and `c`.
fn roots(code: &str) -> Vec<&str> {
    let mut roots = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            roots.extend(words(path).next());
            continue;
        };
        let (mut depth, mut start) = (0, 0);
        for (at, c) in group.char_indices() {
            match c {
                '{' => depth += 1,
                '}' if depth > 0 => depth -= 1,
                ',' | '}' if depth == 0 => {
                    roots.extend(words(&group[start..at]).next());
                    start = at + 1;
                    if c == '}' {
                        break;
                    }
                }
                _ => {}
            }
        }
    }
    roots
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect()
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        vec![path.into()]
    } else {
        Vec::new()
    }
}

/// The imports between the folders of `src`.
fn library_imports() -> Imports {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    // A name that the crate's root re-exports belongs to the module that it comes from.
    let root = code(&src.join("lib.rs"));
    let mut homes = BTreeMap::new();
    for export in root.split("\npub use ").skip(1) {
        let mut names = words(export.split(';').next().unwrap());
        let home = names.next().unwrap();
        homes.extend(names.map(|name| (name, home)));
    }
    let mut imports = Imports::new();
    for entry in fs::read_dir(&src).unwrap().map(Result::unwrap).filter(|it| it.path().is_dir()) {
        let module = entry.file_name().into_string().unwrap();
        for file in rust_files(&entry.path()) {
            for name in roots(&code(&file)) {
                // Exported macros are at the root without a re-export.
                let is_macro = ["kqml", "expr"].contains(&name);
                let home = if is_macro { "syntax" } else { homes.get(name).unwrap_or(&name) };
                if home != module {
                    imports.insert((module.clone(), home.into()), file.clone());
                }
            }
        }
    }
    imports
}

/// Whether imports within one floor lead from `start` to `goal`.
fn leads_to(imports: &Imports, start: &str, goal: &str) -> bool {
    let (mut seen, mut waiting) = (BTreeSet::new(), vec![start]);
    while let Some(module) = waiting.pop() {
        for (from, to) in imports.keys() {
            if from == module && floor(to) == floor(from) && seen.insert(to.as_str()) {
                waiting.push(to);
            }
        }
    }
    seen.contains(goal)
}

fn violations(imports: &Imports) -> Vec<String> {
    let mut found = Vec::new();
    for ((from, to), file) in imports {
        if floor(to) > floor(from) {
            found.push(format!("{}: {from} imports {to} from a floor above", file.display()));
        } else if leads_to(imports, to, from) {
            found.push(format!("{}: {from} imports {to} in a circle", file.display()));
        }
    }
    found
}

#[test]
fn no_module_imports_from_above_or_in_a_circle() {
    let imports = library_imports();
    assert!(imports.contains_key(&("message".into(), "syntax".into())), "no imports were read");
    let violations = violations(&imports);
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn an_import_from_above_and_a_circle_are_found() {
    let sources = [
        ("router", "use crate::{syntax::{Expr, Name}, logs};"),
        ("bus", "use crate::knowledge::Facts;"),
        ("knowledge", "fn new() -> crate::facilitator::Session {}"),
        ("facilitator", "use crate::bus::{self, Bus};"),
        ("net", "use crate::store;"),
    ];
    let mut imports = Imports::new();
    for (module, code) in sources {
        for name in roots(code) {
            imports.insert((module.into(), name.into()), "a.rs".into());
        }
    }
    let expected = [
        "a.rs: bus imports knowledge in a circle",
        "a.rs: facilitator imports bus in a circle",
        "a.rs: knowledge imports facilitator in a circle",
        "a.rs: router imports logs from a floor above",
    ];
    assert_eq!(violations(&imports), expected);
}
