//! Programs from conda-forge that the tests need.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use crate::run;

pub(crate) fn runs(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// Gives the folder of their programs. The user `nobody` can read it, as it could not a home directory.
pub(crate) fn install(name: &str, packages: &[&str]) -> PathBuf {
    // Several tests may be the first to ask.
    static TURN: Mutex<()> = Mutex::new(());
    let (_turn, prefix) = (TURN.lock(), std::env::temp_dir().join(format!("conductor-ai-{name}")));
    if !prefix.join("complete").exists() {
        let manager = ["micromamba", "mamba", "conda"].into_iter().find(|manager| runs(manager));
        let manager = manager.unwrap_or_else(|| {
            panic!("the tests get {packages:?} from conda-forge; install micromamba or conda")
        });
        drop(std::fs::remove_dir_all(&prefix));
        let options = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        run(Command::new(manager).args(options).arg(&prefix).args(packages));
        std::fs::write(prefix.join("complete"), "").unwrap();
    }
    prefix.join("bin")
}
