//! Prints each message on standard input as a JSON tree: `cargo run --example tree < FILE`

use std::io::{self, Read};

use kqml::Expr;
use kqml::syntax::{Event, ExprKind, Reader};
use serde_json::{Value, json};

fn tree(expr: Expr<'_>) -> Value {
    match expr.kind() {
        ExprKind::List => expr.items().map(tree).collect(),
        ExprKind::String => json!({"string": expr.text()}),
        ExprKind::Quotation => json!({&expr.as_str()[..1]: expr.descendants().nth(1).map(tree)}),
        _ => expr.as_str().into(),
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut reader, mut input) = (Reader::socket(), Vec::new());
    io::stdin().read_to_end(&mut input)?;
    reader.feed(&input);
    reader.finish();
    for event in reader {
        match event {
            Event::Message(message) => println!("{}", tree(message.as_expr())),
            Event::Diagnostic(error) if !error.is_warning() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
