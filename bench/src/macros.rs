//! How long `#[tool]`s take to compile, beside the same functions with their arguments derived by hand.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::embedded::median;

const CRATE: &str = "target/macros";
const ROUNDS: usize = 3;
const MANIFEST: &str = r#"[package]
name = "tools"
edition = "2024"

[dependencies]
conductor-ai = { path = "../../../conductor-ai" }
schemars = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"

[workspace]
"#;

const WITH_MACRO: &str = r#"
/// Find the orders of a customer.
#[conductor_ai::tool]
async fn find_N(customer: String, limit: Option<u32>, tags: Vec<String>) -> String {
    format!("{customer} {limit:?} {tags:?} N")
}
"#;
const BY_HAND: &str = r#"
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct FindN { customer: String, limit: Option<u32>, tags: Vec<String> }

async fn find_N(FindN { customer, limit, tags }: FindN) -> String {
    format!("{customer} {limit:?} {tags:?} N")
}

fn call_N(arguments: serde_json::Value) -> std::pin::Pin<Box<dyn Future<Output = Option<String>>>> {
    Box::pin(async { Some(find_N(serde_json::from_value(arguments).ok()?).await) })
}
"#;

pub fn compare() -> Result<()> {
    std::fs::create_dir_all(format!("{CRATE}/src"))?;
    std::fs::write(format!("{CRATE}/Cargo.toml"), MANIFEST)?;
    std::fs::copy("../Cargo.lock", format!("{CRATE}/Cargo.lock"))?;
    seconds(1, WITH_MACRO, "find_N::tool()")?;
    println!("| Tools | `#[tool]`, s | serde and schemars alone, s | Ratio |\n|---|---|---|---|");
    for count in [20, 200] {
        let (mut ours, mut floor) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(seconds(count, WITH_MACRO, "find_N::tool()")?);
            floor.push(seconds(count, BY_HAND, "(schemars::schema_for!(FindN), call_N as fn(_) -> _)")?);
        }
        let (ours, floor) = (median(&ours), median(&floor));
        println!("| {count} | {ours:.1} | {floor:.1} | {:.1} |", ours / floor);
    }
    Ok(())
}

/// Of a debug build of a library with so many of the `item`, each with its `usage`. Its dependencies stay built.
fn seconds(count: usize, item: &str, usage: &str) -> Result<f64> {
    let numbered =
        |text: &str| (0..count).map(|number| text.replace('N', &number.to_string())).collect::<Vec<_>>();
    let source = format!(
        "{}\npub fn all() -> usize {{ [{}].len() }}",
        numbered(item).concat(),
        numbered(usage).join(", ")
    );
    std::fs::write(format!("{CRATE}/src/lib.rs"), source)?;
    let (mut cargo, began) = (Command::new("cargo"), Instant::now());
    cargo.args(["build", "--target-dir", "target"]).current_dir(CRATE).env("CARGO_INCREMENTAL", "0");
    let output = cargo.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(began.elapsed().as_secs_f64())
}
