//! Indexing and searching, in PostgreSQL with pgvector.

use anyhow::Context;
use conductor_ai::{ToolDef, VectorStore};
use conductor_ai_examples::{Setup, calls_then_report, print};
use serde_json::json;

fn tools() -> [ToolDef; 2] {
    let store = VectorStore::new("notes", "notes_index", "openai/text-embedding-3-small").dimensions(256);
    [
        ToolDef::rag_index("remember", "Store a note.", &store),
        ToolDef::rag_search("recall", "Find notes.", &store, 1),
    ]
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let database = std::env::var("PGVECTOR_URL").context(
        "set PGVECTOR_URL to a database that has had `create extension vector`, \
         such as jdbc:postgresql://127.0.0.1:5432/postgres?user=postgres",
    )?;
    let script = calls_then_report([
        ("remember", json!({"docId": "keys", "text": "The spare keys are in the blue drawer."})),
        ("remember", json!({"docId": "milk", "text": "Buy milk on Friday."})),
        ("recall", json!({"query": "spare keys"})),
    ]);
    let settings = [("name", "notes"), ("type", "postgres"), ("postgres.datasourceURL", database.trim())];
    let setup = Setup::start_apart(script, |server| {
        let set = |server: conductor_ai_runtime::dev::DevServerBuilder, (name, value)| {
            server.setting(&format!("conductor.vectordb.instances[0].{name}"), value)
        };
        settings.into_iter().fold(server, set)
    })
    .await?;

    let agent = setup.agent("notes").tools(tools()).build()?;
    print(
        &setup
            .runtime
            .run(&agent, "Note that the spare keys are in the blue drawer, then find that note.")
            .await?,
    );
    Ok(())
}

#[test]
fn the_schemas_are_unchanged() -> anyhow::Result<()> {
    Ok(conductor_ai::testing::check_schemas(tools(), "schemas/rag.json")?)
}
