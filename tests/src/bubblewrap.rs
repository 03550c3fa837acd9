//! The bubblewrap that the tests use.

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::conda;

/// The machine's own, or else conda-forge's.
pub static BUBBLEWRAP: LazyLock<PathBuf> = LazyLock::new(|| {
    if conda::runs("bwrap") {
        "bwrap".into()
    } else {
        conda::install("bubblewrap", &["bubblewrap"]).join("bwrap")
    }
});
