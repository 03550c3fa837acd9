//! How long a small program takes to compile from nothing, with its crates downloaded.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::contestant::{HOSTED, OURS, RELEASED, RUST};
use crate::report::{Row, Target};

const SCRATCH: &str = "target/cold";
/// Where `bench/run` has put the last release.
const RELEASE: &str = "target/released/bench/contestants/ours";
const ROUNDS: usize = 3;

pub fn compare() -> Result<Vec<Row>> {
    let target = Target::AtMost(0.75, &[RUST]);
    let mut usual = Row::new("Cold debug build, s", target).hosted(Target::AtMost(1.0, &[RELEASED]));
    let mut least = Row::new("The same, without TLS and models, s", target);
    for round in 1..=ROUNDS {
        eprintln!("build: round {round} of {ROUNDS}");
        // Each as its README's first example has it.
        usual.add(HOSTED, seconds("contestants/ours", &["--features", "embedded"])?);
        usual.add(RELEASED, seconds(RELEASE, &["--features", "models"])?);
        usual.add(OURS, seconds("contestants/ours", &[])?);
        let peer = seconds("contestants/rust-sdk", &[])?;
        usual.add(RUST, peer);
        least.add(RUST, peer);
        least.add(OURS, seconds("contestants/ours", &["--no-default-features"])?);
    }
    std::fs::remove_dir_all(SCRATCH)?;
    Ok(vec![usual, least])
}

fn seconds(contestant: &str, options: &[&str]) -> Result<f64> {
    drop(std::fs::remove_dir_all(SCRATCH));
    let (manifest, began) = (format!("{contestant}/Cargo.toml"), Instant::now());
    let arguments = ["build", "--frozen", "--manifest-path", &manifest, "--target-dir", SCRATCH];
    // Cargo builds a path dependency incrementally, which is slower, and a user's download not.
    let output =
        Command::new("cargo").args(arguments).args(options).env("CARGO_INCREMENTAL", "0").output()?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{log}");
    eprintln!("build: {contestant} {options:?} compiles {} crates", log.matches("Compiling ").count());
    Ok(began.elapsed().as_secs_f64())
}
