//! Parses a question, builds its answer and prints it: `cargo run --example parse`.

use kqml::{Message, Pattern, expr};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ask: Message = "(ask-one :sender Ag1 :reply-with q1 :content (price jet ?p))".parse()?;
    let pattern: Pattern = "(price ?model *)".parse()?;
    let asked =
        ask.content_expr().and_then(|goal| pattern.bind(goal)).ok_or("no price is asked")?;

    let price = expr!("(price {} {})", asked.get::<&str>("model")?, 120)?;
    let answer = ask.reply("tell").param("content", price).build()?;

    println!("{answer}");
    assert_eq!(answer.as_str(), "(tell :receiver Ag1 :in-reply-to q1 :content (price jet 120))");
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
