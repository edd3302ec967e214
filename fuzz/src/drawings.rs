//! Checks that users' text has stayed text in a diagram.

use kqml::diagram::Format;

use crate::assert_printable;

const SVG_ELEMENTS: [&str; 15] = [
    "svg", "style", "defs", "marker", "g", "title", "desc", "text", "tspan", "line", "path",
    "rect", "circle", "polygon", "polyline",
];

/// Fails if anything in `drawing` could act on a terminal, a browser or Mermaid.
pub fn assert_inert(drawing: &str, format: Format) {
    for line in drawing.split('\n') {
        assert_printable(line);
        if format == Format::Mermaid {
            let line = line.replace("<br>", "");
            assert!(!line.contains(['<', '{', '`', '&', '\\']), "markup in {line:?}");
            // A semicolon ends a statement, unless it ends an escape such as `#59;`.
            for (before, _) in line.match_indices(';') {
                let start = line[..before].trim_end_matches(|c: char| c.is_ascii_digit());
                assert!(start.ends_with('#'), "a second statement in {line:?}");
            }
        }
    }
    if format == Format::Svg {
        let svg = roxmltree::Document::parse(drawing).unwrap_or_else(|e| panic!("{e}: {drawing}"));
        for node in svg.descendants().filter(roxmltree::Node::is_element) {
            assert!(SVG_ELEMENTS.contains(&node.tag_name().name()), "{node:?}");
            let acts = |name: &str| name.starts_with("on") || name == "href";
            assert!(!node.attributes().any(|it| acts(it.name())), "{node:?}");
        }
    }
}
