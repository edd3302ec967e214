use super::*;
use crate::filter::{Filter, FilterIndex, Groups};
use crate::message::Message;
use crate::syntax::{ExprBuf, work};

#[test]
fn a_table_finds_what_a_scan_finds_from_any_item() {
    let words = [":a", ":A", ":b", ":c-d", ":c_d", "1", "x", "(:a 2)"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let items: Vec<_> = (0..random.usize(..12)).map(|_| words[random.usize(..8)]).collect();
        let list: ExprBuf = format!("({})", items.join(" ")).parse().unwrap();
        for spelling in [Spelling::Caseless, Spelling::Loose] {
            let (table, mut rest) =
                (Keywords::new(list.as_expr(), spelling), list.as_expr().items());
            for start in 0..=items.len() {
                for key in ["a", "B", "c-d", "c_d", "e"] {
                    let scanned = rest.clone().keywords().find(|it| spelling.is_same(it.0, key));
                    assert_eq!(
                        table.find(&spelling.fold(key), start).map(|it| it.as_str().as_ptr()),
                        scanned.map(|it| it.1.as_str().as_ptr()),
                        "{key} from {start} in {list}"
                    );
                }
                rest.next();
            }
        }
    }
}

const WIDTH: usize = 1000;

fn each(text: impl Fn(usize) -> String) -> String {
    (0..WIDTH).map(text).collect::<Vec<_>>().join(" ")
}

/// Checks how many of `filters` pass `message`, and that the work is in proportion to their sizes.
#[track_caller]
fn assert_linear(filters: impl IntoIterator<Item = Filter>, message: &str, passes: usize) {
    let message: Message = message.parse().unwrap();
    let (mut index, mut found) = (FilterIndex::default(), Vec::new());
    let mut bytes = message.performative().as_str().len();
    for (holder, filter) in filters.into_iter().enumerate() {
        bytes += filter.as_str().len();
        index.insert(&filter, holder);
    }
    let steps = work::of(|| index.find(&message, &Groups::none(), &mut found));
    assert_eq!(found.len(), passes);
    assert!(steps <= 10 * bytes, "{steps} steps for {bytes} bytes");
}

fn filter(text: String) -> Filter {
    text.parse().unwrap()
}

fn advert(text: String) -> Filter {
    Filter::advert(&text.parse().unwrap())
}

fn news(text: String) -> Filter {
    Filter::news(text.parse::<ExprBuf>().unwrap().as_expr())
}

#[test]
fn a_wide_filter_meets_a_wide_message_in_linear_work() {
    let (keys, reversed) =
        (each(|n| format!(":k-{n} 1")), each(|n| format!(":K-{} 1", WIDTH - 1 - n)));
    let (flat, nested) = (format!("(tell {reversed})"), format!("(tell :content ({reversed}))"));
    assert_linear([filter(format!("(tell &key {keys})"))], &flat, 1);
    assert_linear([filter(format!("(tell &key {keys} :more 1)"))], &flat, 0);
    assert_linear([advert(format!("(tell {keys})"))], &flat, 1);
    assert_linear([advert(format!("(tell {keys} :k-7 2)"))], &flat, 0);
    let variables = each(|n| format!(":k-{n} ?v{}", n / 2));
    assert_linear([filter(format!("(tell &key :content (&key {variables}))"))], &nested, 1);
    let criteria = filter(format!("(:content ({}))", keys.replace('-', "_")));
    assert_linear([criteria.clone()], &nested, 1);
    let json = (0..WIDTH).map(|n| format!(r#"\"K-{n}\":1"#)).collect::<Vec<_>>().join(",");
    assert_linear([criteria], &format!(r#"(tell :language json :content "{{{json}}}")"#), 1);
}

#[test]
fn a_filter_that_repeats_itself_reads_a_wide_value_once() {
    let keys = each(|n| format!(":k{n} 1"));
    let message = format!("(tell :content (:a ({keys})))");
    let searches = each(|n| format!(":a ({} &key :k999 1)", "* ".repeat(n % 4)));
    assert_linear([filter(format!("(tell &key :content (&key {searches}))"))], &message, 1);
    assert_linear(
        [filter(format!("({})", each(|_| ":not (:content (:a 1))".into())))],
        &message,
        1,
    );
    let contents = each(|_| ":content ?x".into());
    assert_linear([advert(format!("(tell {contents})"))], &message, 1);
    // Here the ontology is too far on for the parser to note its place.
    let far = format!("(tell {keys} :content ({}) :ontology o)", "x ".repeat(1 << 16));
    assert_linear([filter(format!("({})", ":ontology o ".repeat(10 * WIDTH)))], &far, 1);
}

#[test]
fn many_narrow_filters_meet_a_wide_message_in_linear_work() {
    let keys = each(|n| format!(":k{n} 1"));
    let (flat, nested) = (format!("(tell {keys})"), format!("(tell :content ({keys}))"));
    let all = || 0..WIDTH;
    assert_linear(all().map(|n| filter(format!("(tell &key :k{n} 1)"))), &flat, WIDTH);
    assert_linear(all().map(|n| advert(format!("(tell :k{n} 1)"))), &flat, WIDTH);
    assert_linear(all().map(|n| filter(format!("(:content (:k{n} 1))"))), &nested, WIDTH);
    assert_linear(all().map(|n| news(format!("?x{n}"))), &nested, WIDTH);
    let repeats = format!("(tell {})", each(|_| ":k 1".into()));
    assert_linear(all().map(|n| filter(format!("(* &key :k 1 :k ?x{n})"))), &repeats, WIDTH);
}

#[test]
fn unification_compares_two_long_values_once() {
    let long = "x".repeat(100 * WIDTH);
    let (xs, ys) = (each(|_| "?x".into()), each(|_| "?y".into()));
    let told = format!("(tell :content ({ys} \"{long}\" \"{long}\"))");
    assert_linear([news(format!("({xs} ?x ?x)"))], &told, 1);
    let told = format!("(tell :content ({ys} ?y \"{long}\"))");
    assert_linear([news(format!("({xs} \"{long}\" ?x)"))], &told, 1);
}
