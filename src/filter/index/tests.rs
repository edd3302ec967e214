use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::syntax::ExprBuf;

fn term() -> impl Strategy<Value = String> {
    let atoms =
        ["a", "A", "b", "\"a\"", "3", "3.0", "?x", "?y", ":k", ":K", ":j", "*", "&key", "'a"];
    select(atoms.to_vec()).prop_map(String::from).prop_recursive(2, 8, 4, |inner| {
        (prop::collection::vec(inner, 0..4), select(vec!["", "", " . *"]))
            .prop_map(|(items, tail)| format!("({}{tail})", items.join(" ")))
    })
}

fn message_text() -> impl Strategy<Value = String> {
    let verb = select(vec!["tell", "TELL", "p::tell", "ask-one", "ask-all"]);
    let extra = select(vec![
        "",
        ":ontology a",
        ":ontology B",
        ":topic a",
        ":sender a",
        ":sender b",
        ":sender \"A\"",
        ":sender ?x",
        ":x :content",
    ]);
    (verb, extra, term())
        .prop_map(|(verb, extra, content)| format!("({verb} {extra} :content {content})"))
}

fn filter() -> impl Strategy<Value = Filter> {
    let expr = |text: String| text.parse::<ExprBuf>().unwrap();
    prop_oneof![
        message_text().prop_filter_map("malformed", |text| text.parse().ok()),
        message_text()
            .prop_filter_map("malformed", |text| text.replacen(' ', " &key ", 1).parse().ok()),
        term().prop_map(|value| format!("(:content (:k {value}))").parse().unwrap()),
        term().prop_map(move |content| Filter::news(expr(content).as_expr())),
        message_text().prop_map(|offer| Filter::advert(&offer.parse().unwrap())),
        select(vec!["(:ontology (a b))", "(:performative tell)", "{}", "*"])
            .prop_map(|text| text.parse().unwrap()),
        select(vec!["(:agent a)", "(:not (:sender a))", "(:topic a :not (tell . *))"])
            .prop_map(|text| text.parse().unwrap()),
        Just(Filter::any().on_topic("A")),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_index_finds_what_a_scan_finds(
        filters in prop::collection::vec(filter(), 1..40),
        messages in prop::collection::vec(message_text(), 1..20),
    ) {
        let mut index = FilterIndex::default();
        for (holder, filter) in filters.iter().enumerate() {
            index.insert(filter, holder);
        }
        let mut found = Vec::new();
        for text in messages {
            let kqml: Message = text.parse().unwrap();
            let json = serde_json::from_value(serde_json::to_value(&kqml).unwrap()).unwrap();
            for message in [kqml, json] {
                let groups = Groups::new(&|| ["B".into()].into());
index.find(&message, &groups, &mut found);
                let scanned: Vec<_> = (0..filters.len()).filter(|&at| filters[at].matches_among(&message, &groups)).collect();
                prop_assert_eq!(found.iter().map(|found| found.1).collect::<Vec<_>>(), scanned);
            }
        }
        for (holder, filter) in filters.iter().enumerate() {
            index.remove(filter, holder);
        }
        prop_assert!(index.is_empty() && index.tree.is_empty());
    }
}

#[test]
fn a_lookup_among_thousands_tries_only_a_few() {
    let message =
        "(ask-one :sender n7 :topic n7 :ontology n7 :content (n7 (item :id n7 :n7 1) :id n7))";
    let message: Message = message.parse().unwrap();
    let advert = |text: String| Filter::advert(&text.parse().unwrap());
    let parse = |text: String| text.parse::<Filter>().unwrap();
    let families: [&dyn Fn(usize) -> Filter; 10] = [
        &|n| parse(format!("(ask-one &key :sender n{n})")),
        &|n| parse(format!("(ask-one :sender n{n} . *)")),
        &|n| parse(format!("(ask-one &key :content (n{n} . *))")),
        &|n| parse(format!("(ask-one &key :content (n7 (item &key :id n{n}) . *))")),
        &|n| parse(format!("(ask-one &key :content (n7 (item &key :n{n} *) . *))")),
        &|n| parse(format!("(ask-one &key :ontology n{n} :content (n7 . *))")),
        &|n| parse(format!("(:message-type request :content (:id n{n}))")),
        &|n| Filter::any().on_topic(&format!("n{n}")),
        &|n| advert(format!("(ask-all :content (n{n} ?item :id ?id))")),
        &|n| advert(format!("(ask-all :ontology n{n} :content (n7 ?item :id ?id))")),
    ];
    for family in families {
        let mut index = FilterIndex::default();
        for n in 0..2000 {
            index.insert(&family(n), n);
        }
        let mut found = Vec::new();
        index.find(&message, &Groups::none(), &mut found);
        assert_eq!(found, [(8, 7)], "{}", family(7));
        assert!(index.candidates.len() <= 5, "{} tried for {}", index.candidates.len(), family(7));
    }
}

#[test]
fn an_index_that_has_shrunk_keeps_its_filters_in_their_order() {
    let filter = |n: usize| format!("(* &key :k{n} *)").parse::<Filter>().unwrap();
    let mut index = FilterIndex::default();
    for n in 0..3000 {
        index.insert(&filter(n), n);
    }
    for n in (0..3000).filter(|n| n % 1000 != 7) {
        index.remove(&filter(n), n);
    }
    index.insert(&filter(1), 1);
    let mut found = Vec::new();
    index.find(&"(tell :k1 a :k2007 b :k7 c :k8 d)".parse().unwrap(), &Groups::none(), &mut found);
    assert_eq!(found, [(8, 7), (2008, 2007), (3001, 1)]);
    assert!(index.entries.capacity() <= 1024 && index.by_text.capacity() <= 1024);
}
