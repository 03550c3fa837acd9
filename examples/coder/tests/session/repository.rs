//! A git repository with a test that fails, and the programs that it takes.

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Result, ensure};
use tempfile::TempDir;

const PACKAGES: &str = "bubblewrap git python3";
/// The sandbox has only the system's git and Python.
const HAS_PACKAGES: &str = "bwrap --version && /usr/bin/git --version && /usr/bin/python3 --version";

pub const RUN_TESTS: &str = "/usr/bin/python3 -B -m unittest discover -s tests -t .";
const PRICES: &str = "import json\r\n\r\n\r\ndef gross(net, country):\r\n    with open('rates.json') as file:\r\n        \
    rate = json.load(file)[country]\r\n    return round(net * rate, 2)\r\n";
const TEST: &str = "import unittest

from src.prices import gross


class Prices(unittest.TestCase):
    def test_gross(self):
        self.assertEqual([gross(100, 'de'), gross(100, 'fr')], [119, 120])
";

pub struct Repository(TempDir);

impl Repository {
    pub fn new() -> Result<Self> {
        let repository = Self(tempfile::tempdir()?);
        repository.install_packages()?;
        let orders: Vec<String> =
            (0..20_000).map(|order| format!("{order:05},de,100.00,119.00 paid\n")).collect();
        for (path, text) in [
            ("src/prices.py", PRICES),
            ("src/notes.txt", "end"),
            ("tests/__init__.py", ""),
            ("tests/test_prices.py", TEST),
            ("rates.json", "{\"de\": 0.19}\n"),
            ("orders.csv", &orders.concat()),
        ] {
            let path = repository.path().join(path);
            fs::create_dir_all(path.parent().unwrap_or(&path))?;
            fs::write(path, text)?;
        }
        symlink("../tests", repository.path().join("src/tests"))?;
        let commit =
            "git init -q && git add . && git -c user.name=Ann -c user.email=ann@example.com commit -qm Start";
        let output = repository.shell(commit)?;
        ensure!(output.status.success(), "{output:?}");
        Ok(repository)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, path: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path().join(path))?)
    }

    pub fn shell(&self, script: &str) -> Result<Output> {
        let mut shell = Command::new("sh");
        Ok(shell
            .args(["-c", script])
            .current_dir(self.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .output()?)
    }

    /// If they are missing and we may.
    fn install_packages(&self) -> Result<()> {
        if self.shell(HAS_PACKAGES)?.status.success() {
            return Ok(());
        }
        let install = format!("apt-get update && apt-get install --yes --no-install-recommends {PACKAGES}");
        let is_installed = self.path().metadata()?.uid() == 0 && self.shell(&install)?.status.success();
        ensure!(
            is_installed,
            "this test needs bubblewrap, git and Python, such as by `sudo apt install {PACKAGES}`"
        );
        Ok(())
    }
}
