//! What only the embedded engine has. These tests need no server. What holds on both engines is in `server`.

mod file;
#[cfg(unix)]
mod processes;
mod refusals;

use std::path::Path;

use conductor_ai_runtime::dev::AgentTest;
use conductor_ai_tests::plain_tool as tool;

async fn test() -> AgentTest {
    AgentTest::in_memory().await.unwrap()
}

fn url_of(path: &Path) -> String {
    format!("sqlite:{}", path.display())
}
