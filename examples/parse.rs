//! Parses a question, builds its answer and prints it: `cargo run --example parse`.

use kqml::Performative;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ask: Performative = "(ask-if :reply-with q1 :content (price jet 120))".parse()?;
    let q = ask.get("reply-with").ok_or("the question has no label")?;

    let yes =
        Performative::builder("tell").param("in-reply-to", q).param("content", "t").build()?;

    println!("{yes}");
    assert_eq!(yes.as_str(), "(tell :in-reply-to q1 :content t)");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
