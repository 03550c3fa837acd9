//! A server that processes share.

use std::time::Duration;

use conductor_ai::Agent;
use conductor_ai_runtime::dev::{AgentTest, DevServer, Reply, ScriptedModel};
use conductor_ai_tests::{assert_mentions, eventually, in_time, web};
use futures_util::future::join_all;
use serde_json::json;

const IDLE: Duration = Duration::from_secs(120);

async fn test_elsewhere(mark: &str) -> String {
    let output = tokio::process::Command::new(env!("CARGO_BIN_EXE_warm")).arg(mark).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn processes_that_start_together_or_later_get_one_server() {
    let mark = format!("mark{}", fastrand::u64(..));
    let places = join_all([(); 3].map(|()| test_elsewhere(&mark))).await;
    let mut server = DevServer::builder().secret("MARK", &mark).start_shared(IDLE).await.unwrap();
    let (url, directory) = (server.url(), server.directory().to_owned());
    assert_eq!(places, vec![format!("{url} {}\n", directory.display()); 3]);
    assert_mentions(&server.restart().await.unwrap_err(), "others may be using");

    let test = AgentTest::on(server).unwrap();
    let calling = || [Reply::call("absent", json!({}))];
    let hosted = Agent::builder(test.name("hosted")).model(test.hosted("openai/gpt-5", calling()));
    for (agent, name) in [(test.agent("short", calling()), "short"), (hosted, "openai/gpt-5")] {
        let agent = agent.tool(conductor_ai::ToolDef::human("ask", "Ask.")).build().unwrap();
        let error = in_time(test.runtime().run(&agent, "Go on.")).await.unwrap_err();
        assert_mentions(&error, "has no reply left for its request 2");
        assert_mentions(&error, "There is no tool `absent`");
        assert_eq!(test.requests(name).len(), 2, "it is not asked again");
    }

    test.scripted().script("judge", [Reply::text(r#"{"passed": true}"#)]);
    let judge = conductor_ai::Guardrail::model("kind", "ollama/judge", "Be kind.");
    let judged = test.agent("judged", [Reply::text("Hello.")]).output_guardrail(judge).build().unwrap();
    in_time(test.runtime().run(&judged, "Hi")).await.unwrap();
    assert_eq!(test.requests("judge").len(), 1);

    let misspelt =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test.requests("shrot"))).unwrap_err();
    assert_mentions(misspelt.downcast_ref::<String>().unwrap(), "\"short\"");

    // As the manual says. The keeper may get to some files first.
    std::process::Command::new("rm").arg("-rf").arg(directory).status().unwrap();
    eventually(async || web::client().get(&url).send().await.is_err()).await;
}

#[tokio::test]
async fn a_shared_server_cannot_call_the_model_of_one_process() {
    let builder = DevServer::builder().model(&ScriptedModel::start().unwrap());
    assert_mentions(&builder.start_shared(IDLE).await.unwrap_err(), "use `AgentTest`");
}
