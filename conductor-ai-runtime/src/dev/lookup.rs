//! Has a server on SQLite find executions by their correlation id without reading all others of their name.

use std::path::Path;

use rusqlite::{Connection, OpenFlags};

/// The server lacks the index, and without a figure SQLite takes each name for rare. The manual has the same statements.
const INDEX: &str = "
    ANALYZE sqlite_schema;
    INSERT INTO sqlite_stat1 VALUES ('workflow_def_to_workflow', 'sqlite_autoindex_workflow_def_to_workflow_1', '1000000 100000 10000 1');
    CREATE INDEX workflow_def_by_id ON workflow_def_to_workflow (workflow_id, workflow_def);
";

/// For a server that has just made its tables in `directory`. One with another database has no file there.
pub(super) async fn add_index(directory: &Path) {
    let file = directory.join("conductor.db");
    if !file.exists() {
        return;
    }
    let add = || Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_WRITE)?.execute_batch(INDEX);
    if let Ok(Err(error)) = tokio::task::spawn_blocking(add).await {
        tracing::warn!(%error, "the local server lacks an index, so it will slow down as it fills");
    }
}
