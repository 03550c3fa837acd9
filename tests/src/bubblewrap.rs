//! The bubblewrap that the tests use.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::run;

/// The machine's own, or else conda-forge's.
pub static BUBBLEWRAP: LazyLock<PathBuf> = LazyLock::new(|| {
    let runs = |program: &str| Command::new(program).arg("--version").output().is_ok();
    if runs("bwrap") {
        return "bwrap".into();
    }
    let prefix = std::env::temp_dir().join("conductor-ai-bubblewrap");
    if !prefix.join("bin/bwrap").exists() {
        let installer = ["micromamba", "conda"].into_iter().find(|installer| runs(installer));
        let installer = installer
            .expect("the sandbox's tests need bubblewrap, or else micromamba or conda to install it");
        run(Command::new(installer)
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(&prefix)
            .arg("bubblewrap"));
    }
    prefix.join("bin/bwrap")
});
