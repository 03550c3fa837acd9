//! The database's file.

use std::path::Path;

use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{AgentClient, AgentRuntime, Config, ErrorKind, RunInput, RunQuery};
use conductor_ai_tests::{assert_mentions, done, in_time, ledger};
use futures_util::TryStreamExt;
use serde_json::json;

use crate::{test, tool, url_of};

async fn error_at(path: &Path) -> conductor_ai_runtime::Error {
    let error =
        AgentRuntime::new(Config::embedded(path)).unwrap().run(&ledger::agent(), "1").await.unwrap_err();
    assert_mentions(&error, &path.display().to_string());
    error
}

/// Of the database and of the files beside it.
fn bytes_in(folder: &Path) -> String {
    let files = folder.read_dir().unwrap().filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect()
}

/// A copy of a database with one run, whose process has left it whole.
async fn used(folder: &Path) -> std::path::PathBuf {
    let (path, copy) = (folder.join("used.db"), folder.join("copy.db"));
    AgentRuntime::new(Config::embedded(&path)).unwrap().run(&ledger::agent(), "1").await.unwrap();
    rusqlite::Connection::open(&path).unwrap().execute("VACUUM INTO ?", [copy.to_str()]).unwrap();
    copy
}

#[tokio::test]
async fn each_way_to_name_a_file_finds_its_runs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("my agents?.db");
    let result =
        AgentRuntime::new(Config::embedded(&path)).unwrap().run(&ledger::agent(), "7").await.unwrap();
    for url in [url_of(&path), format!(" SQLite://{}\r\n", path.display())] {
        let found = AgentClient::new(Config::new(url)).unwrap().handle(result.execution_id()).result().await;
        assert_eq!(found.unwrap().text(), ledger::answer_to(7));
    }
    assert_mentions(&AgentClient::new(Config::new("sqlite:")).unwrap_err(), "sqlite:agents.db");
}

#[tokio::test]
async fn clones_of_a_config_in_memory_share_a_store_and_others_do_not() {
    let config = Config::in_memory();
    let result = AgentRuntime::new(config.clone()).unwrap().run(&ledger::agent(), "2").await.unwrap();
    let read = async |config| AgentClient::new(config).unwrap().handle(result.execution_id()).result().await;
    assert_eq!(read(config).await.unwrap().text(), ledger::answer_to(2));
    assert_eq!(read(Config::new("sqlite::memory:")).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[cfg(unix)]
#[tokio::test]
async fn it_is_private_and_holds_no_secret() {
    use std::os::unix::fs::PermissionsExt;

    const SECRET: &str = "sk-dummy-0123456789";
    let (folder, test) = (tempfile::tempdir().unwrap(), test().await);
    let echo = tool("echo", async |ctx| Ok(format!("it is {}", ctx.credential("KEY")?.expose()).into()));
    let model = test.hosted("openai/keeper", [Reply::call("echo", json!({})), done()]).api_key(SECRET);
    let agent = conductor_ai::Agent::builder("keeper")
        .model(model)
        .tool(echo.with_credentials(["KEY"]))
        .build()
        .unwrap();
    let runtime =
        AgentRuntime::new(Config::embedded(folder.path().join("a.db")).secret("KEY", SECRET)).unwrap();
    runtime.run(&agent, "go").await.unwrap();

    let stored = bytes_in(folder.path());
    assert!(stored.contains("it is [KEY]") && !stored.contains(SECRET));
    for entry in folder.path().read_dir().unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
    }
}

#[tokio::test]
async fn a_file_that_is_not_ours_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let (text, foreign, newer) =
        (folder.path().join("notes.txt"), folder.path().join("shop.db"), used(folder.path()).await);
    std::fs::write(&text, "Buy milk. ".repeat(100)).unwrap();
    rusqlite::Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE orders (id)").unwrap();
    rusqlite::Connection::open(&newer).unwrap().execute_batch("PRAGMA user_version = 2").unwrap();
    for (path, problem) in [
        (text, "it is no SQLite database; choose another path"),
        (foreign, "it is another program's database"),
        (newer, "it has format 2, and this program reads 1; update conductor-ai"),
    ] {
        let (before, error) = (std::fs::read(&path).unwrap(), error_at(&path).await);
        assert_mentions(&error, problem);
        assert!(!error.is_retryable() && std::fs::read(&path).unwrap() == before);
    }
    assert_mentions(&error_at(&folder.path().join("missing/a.db")).await, "a folder that exists");
}

#[tokio::test]
async fn a_damaged_file_or_run_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let (path, cut) = (used(folder.path()).await, folder.path().join("cut.db"));
    std::fs::write(&cut, &std::fs::read(&path).unwrap()[..9000]).unwrap();
    assert_mentions(&error_at(&cut).await, "it is damaged");

    let client = AgentClient::new(Config::embedded(&path)).unwrap();
    let id = client.runs(RunQuery::all()).try_next().await.unwrap().unwrap().execution_id;
    for (damage, problem) in [
        ("DELETE FROM facts WHERE position = 3", "of its"),
        ("UPDATE facts SET entry = '{\"secret'", "it is damaged"),
    ] {
        rusqlite::Connection::open(&path).unwrap().execute_batch(damage).unwrap();
        let error = in_time(client.handle(&id).result()).await.unwrap_err().to_string();
        assert!(error.contains(problem) && error.contains("backup") && !error.contains("secret"), "{error}");
    }
}

#[tokio::test]
async fn a_deleted_run_leaves_nothing_and_its_key_starts_another() {
    let folder = tempfile::tempdir().unwrap();
    let (path, agent) = (folder.path().join("a.db"), ledger::agent());
    let runtime = AgentRuntime::new(Config::embedded(&path)).unwrap();
    let run = async |prompt| runtime.run(&agent, RunInput::new(prompt).idempotency_key("k")).await.unwrap();
    let first = run("123456789").await;
    assert_eq!(run("5").await.execution_id(), first.execution_id());
    runtime.handle(first.execution_id()).delete().await.unwrap();

    let second = run("5").await;
    assert!(second.execution_id() != first.execution_id() && second.text() == ledger::answer_to(5));
    assert!(!bytes_in(folder.path()).contains("123456789"));
}

#[tokio::test]
async fn a_schedule_that_is_set_again_keeps_the_time_that_it_has_missed() {
    let folder = tempfile::tempdir().unwrap();
    let (path, agent) = (folder.path().join("a.db"), ledger::agent());
    let runtime = AgentRuntime::new(Config::embedded(&path)).unwrap();
    let set = async || runtime.client().schedule("leap", "0 0 29 2 *", &agent, "5").await.unwrap();
    set().await;
    rusqlite::Connection::open(&path).unwrap().execute("UPDATE schedules SET next = 1", []).unwrap();
    set().await;
    let has_fired = async || {
        futures_util::StreamExt::count(runtime.client().runs(conductor_ai_runtime::RunQuery::all())).await
            == 1
    };
    runtime.serve([&agent], conductor_ai_tests::eventually(has_fired)).await.unwrap();
}
