//! What an output guardrail replaces is nowhere that a caller can read.

use conductor_ai::{Agent, Guardrail, Strategy, Verdict};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{Log, Stage, done, in_time};
use futures_util::StreamExt;
use serde_json::json;

use super::logging;

const KEY: &str = "sk-0123456789";

fn guardrails() -> [Guardrail; 2] {
    let function =
        Guardrail::from_blocking_fn("keys", |text, _| Ok(Verdict::fix("A key.", text.replace(KEY, "[key]"))));
    [Guardrail::deny_pattern("keys", r"sk-\d+").replace_with("[key]"), function]
}

/// Gives all that a caller can read of two runs in one conversation.
async fn readable(test: &Stage, agent: &Agent) -> String {
    let mut all = String::new();
    for prompt in ["first", "second"] {
        let handle = test.runtime().start(agent, RunInput::new(prompt).conversation("chat")).await.unwrap();
        let events: Vec<_> = in_time(handle.events().map(|event| json!(event)).collect()).await;
        let result = handle.result().await.unwrap();
        all.extend([format!("{events:?} {result} {result:?}")]);
    }
    all + &json!(test.runtime().client().conversation(agent.name(), "chat").messages().await.unwrap())
        .to_string()
}

#[tokio::test]
async fn not_in_text_beside_a_call_or_in_reasoning() {
    for guardrail in guardrails() {
        let test = Stage::default();
        let beside = Reply::text(format!("I use {KEY}."))
            .and_call("pay", json!({}))
            .reasoning(format!("It is {KEY}."));
        let replies = [beside, Reply::text(format!("It was {KEY}.")).reasoning(KEY), done()];
        test.scripted().script("claude-sonnet-4-6", replies);
        let model = test.scripted().hosted("anthropic/claude-sonnet-4-6");
        let agent =
            test.team("clerk").model(model).tool(logging("pay", &Log::default())).output_guardrail(guardrail);
        let all = readable(&test, &agent.build().unwrap()).await;
        assert!(all.contains("It was [key].") && !all.contains(KEY), "{all}");
    }
}

#[tokio::test]
async fn not_in_what_the_members_of_a_team_have_said() {
    for guardrail in guardrails() {
        let test = Stage::default();
        let member = |name| test.agent(name, [Reply::text(format!("It is {KEY}.")), done()]).build().unwrap();
        let team = test
            .team("team")
            .agents([member("a"), member("b")], Strategy::parallel())
            .output_guardrail(guardrail);
        let all = readable(&test, &team.build().unwrap()).await;
        assert!(all.contains("It is [key].") && !all.contains(KEY), "{all}");
    }
}

#[tokio::test]
async fn not_in_the_transcript_that_a_person_picks_a_speaker_from() {
    for guardrail in guardrails() {
        let test = Stage::default();
        let member = |name| test.agent(name, [Reply::text(format!("It is {KEY}."))]).build().unwrap();
        let (members, turns) = ([member("a"), member("b")], conductor_ai::Turns::up_to(2));
        let team =
            test.team("team").agents(members.clone(), Strategy::manual(turns)).output_guardrail(guardrail);
        let handle = test.runtime().start(&team.build().unwrap(), "Tell me.").await.unwrap();
        in_time(handle.next_wait()).await.unwrap().unwrap().respond(members[0].name()).await.unwrap();
        let shown = json!(in_time(handle.next_wait()).await.unwrap().unwrap()).to_string();
        assert!(shown.contains("Tell me.") && !shown.contains(KEY), "{shown}");
    }
}
