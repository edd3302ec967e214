//! Reads each line of a file into a `serde_json::Value`, and prints how many there were.

use std::fs::File;
use std::io::{BufRead, BufReader};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: json-peer FILE")?;
    let mut input = BufReader::with_capacity(64 << 10, File::open(path)?);
    let (mut line, mut count) = (String::new(), 0_u64);
    while input.read_line(&mut line)? > 0 {
        std::hint::black_box(serde_json::from_str::<serde_json::Value>(&line)?);
        count += 1;
        line.clear();
    }
    println!("{count} messages");
    Ok(())
}
