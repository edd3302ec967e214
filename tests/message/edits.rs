//! Messages that have been through a JSON tool.

use kqml::Message;
use serde_json::{Value, json};

use crate::{from_kqml, to_json};

/// What `jq -S` does: it sorts keys, and holds every number as a double.
fn respell(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().unwrap().to_string().parse().unwrap(),
        Value::Array(items) => items.iter_mut().for_each(respell),
        Value::Object(object) => {
            object.sort_keys();
            object.values_mut().for_each(respell);
        }
        _ => {}
    }
}

fn through_a_tool(text: &str, edit: impl FnOnce(&mut Value)) -> Message {
    let mut json = to_json(&from_kqml(text));
    edit(&mut json["content"]);
    respell(&mut json);
    serde_json::from_value(json).unwrap()
}

#[test]
fn sorting_keys_and_respelling_numbers_is_no_edit() {
    for parameters in [
        ":content (run :price 2.0 :job dig)",
        ":content (run :z (:b 1e3 :a (1.50 -0.0)) :id 12345678901234567890)",
        ":content (:z \"last\" :a 2.0)",
        ":content (:a 2.0)",
        ":limits (:z 1.0 :a 2) :content 1",
        ":reply-with (q 1) :content (RUN :Z 1 :A 2.0)",
        ":language json :content \"{\\\"z\\\": 1.0, \\\"a\\\": 2}\"",
        ":language json :content (run :z 1.0 :a 2)",
    ] {
        let text = format!("(tell {parameters})");
        let back = through_a_tool(&text, |_| {}).performative().without("id").without("timestamp");
        let original = from_kqml(&text);
        assert_eq!(back.params().count(), original.performative().params().count(), "{back}");
        for (name, value) in original.performative().params() {
            assert_eq!(back.get(name).unwrap().as_str(), value.as_str(), "{back}");
        }
    }
}

#[test]
fn an_edited_key_changes_only_its_own_part_of_the_content() {
    let content =
        "(Run now :Price 2.0 :job dig :note \"x\" :at (:Y 1.0 :x 2) :tools (Pick 'a 3.0))";
    type Edit = fn(&mut Value);
    let edits: [(Edit, &str, &str); 10] = [
        (|it| it["job"] = json!("?x"), "dig", "\"?x\""),
        (|it| it["price"] = json!(3), "2.0", "3"),
        (|it| it["job"] = json!("fill"), "dig", "fill"),
        (|it| it["job"] = json!("fill in"), "dig", "\"fill in\""),
        (|it| it["note"] = json!("y"), "\"x\"", "\"y\""),
        (|it| it["at"]["x"] = json!(5), ":x 2", ":x 5"),
        (|it| it["tools"][0] = json!("spade"), "Pick", "spade"),
        (|it| it["tools"].as_array_mut().unwrap().insert(1, json!(7)), "Pick", "Pick 7"),
        (|it| _ = it.as_object_mut().unwrap().remove("job"), " :job dig", ""),
        (|it| it["by"] = json!("ann"), "3.0))", "3.0) :by ann)"),
    ];
    for (edit, old, new) in edits {
        for label in ["q", "(q 1)"] {
            let text = format!("(tell :reply-with {label} :content {content})");
            let back = through_a_tool(&text, edit);
            let wanted = text.replace(old, new);
            assert_eq!(back.performative().without("timestamp").as_str(), wanted);
        }
    }
}

#[test]
fn an_edit_of_a_keyword_list_keeps_its_order_and_leaves_nothing_behind() {
    let back = through_a_tool("(tell :content (:z 2.0 :a 1))", |content| content["a"] = json!(5));
    let back = back.performative().without("id").without("timestamp");
    assert_eq!(back.as_str(), "(tell :content (:z 2.0 :a 5))");
}

#[test]
fn an_edit_of_the_last_digit_of_a_long_integer_counts() {
    let mut json = to_json(&from_kqml("(tell :content (run :n 9007199254740995))"));
    json["content"]["n"] = json!(9_007_199_254_740_997_u64);
    let back: Message = serde_json::from_value(json).unwrap();
    assert_eq!(back.content_expr().unwrap().as_str(), "(run :n 9007199254740997)");
}

#[test]
fn an_edit_outside_the_content_leaves_no_old_text_behind() {
    let mut json = to_json(&from_kqml("(tell :price 2.0 :secret s3 :content (:z 1.0 :a 2))"));
    json["metadata"].as_object_mut().unwrap().remove("secret");
    json["sender"] = json!("z");
    respell(&mut json);
    let back: Message = serde_json::from_value(json).unwrap();
    let back = back.performative().without("id").without("timestamp");
    assert_eq!(back.as_str(), "(tell :sender z :price 2.0 :content (:z 1.0 :a 2))");
}
