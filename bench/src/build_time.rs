//! How long a small program takes to compile from nothing, with its crates downloaded.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::contestant::{OURS, RUST};
use crate::report::{Row, Target};

const SCRATCH: &str = "target/cold";

pub fn compare() -> Result<Vec<Row>> {
    let mut row = Row::new("Cold debug build, s", Target::AtMost(0.75, &[RUST]));
    for (who, directory) in [(OURS, "ours"), (RUST, "rust-sdk")] {
        drop(std::fs::remove_dir_all(SCRATCH));
        let (manifest, began) = (format!("contestants/{directory}/Cargo.toml"), Instant::now());
        let arguments = ["build", "--frozen", "--manifest-path", &manifest, "--target-dir", SCRATCH];
        let output = Command::new("cargo").args(arguments).output()?;
        let log = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "{log}");
        row.add(who, began.elapsed().as_secs_f64());
        eprintln!("build: {} compiles {} crates", who.name, log.matches("Compiling ").count());
    }
    std::fs::remove_dir_all(SCRATCH)?;
    Ok(vec![row])
}
