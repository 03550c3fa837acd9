//! Typed answers, and conversations over several runs.

use conductor_ai::{Guardrail, Message};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::{PROVIDERS, Scene, assert_mentions, model};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::tools::echo;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
enum Mood {
    Happy,
    Upset,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Ticket {
    /// How the customer feels.
    mood: Mood,
    order: u64,
    notes: Vec<String>,
}

#[tokio::test]
async fn a_typed_answer_is_checked_and_comes_back_as_its_type() {
    for provider in PROVIDERS {
        let fenced = "Here:\n```json\n{\"mood\": \"upset\", \"order\": \"18446744073709551615\", \"notes\": [\"[1]\", \"4111\"]}\n```";
        let scene = Scene::on(
            provider,
            [Reply::text(r#"{"mood": "Sad", "order": 1, "notes": []}"#), Reply::text(fenced)],
        );
        let cards = Guardrail::deny_pattern("cards", "4111").replace_with("[card]");
        let result = scene
            .run(scene.agent().instructions("Be brief.").answer_type::<Ticket>().output_guardrail(cards))
            .await;

        let expected =
            Ticket { mood: Mood::Upset, order: u64::MAX, notes: vec!["[1]".to_owned(), "[card]".to_owned()] };
        assert_eq!(result.json::<Ticket>().unwrap(), expected, "{provider}");
        let sent = scene.last_request().messages;
        for part in ["Be brief.\n\n", "How the customer feels.", r#"["Happy","Upset"]"#] {
            assert_mentions(&sent[0].text().unwrap(), part);
        }
        assert_mentions(
            &sent[3].text().unwrap(),
            r#"`answer.mood`: expected one of "Happy", "Upset", got "Sad""#,
        );
    }
}

#[tokio::test]
async fn an_answer_may_be_a_list_or_a_bare_word_and_one_that_never_fits_is_an_error_with_its_text() {
    let scene = Scene::new([Reply::text("[1, 2]"), Reply::text("Happy")]);
    assert_eq!(scene.run(scene.agent().answer_type::<Vec<u8>>()).await.json::<Vec<u8>>().unwrap(), [1, 2]);
    assert_eq!(scene.run(scene.agent().answer_type::<Mood>()).await.json::<Mood>().unwrap(), Mood::Happy);
    for (reply, answer) in
        [("Run ```sh\n1\n``` first.", "Run ```sh\n1\n``` first."), ("```json\n\"a\"\n```", "a")]
    {
        model().respond_with(&scene.name, move |_| Reply::text(reply));
        assert_eq!(scene.run(scene.agent().answer_type::<String>()).await.json::<String>().unwrap(), answer);
    }

    let asked = scene.requests().len();
    model().respond_with(&scene.name, |_| Reply::text("I would rather not."));
    let error = scene.try_run(scene.agent().answer_type::<Ticket>(), "go").await.unwrap_err();
    assert!(
        matches!(error.outcome(), Some(Outcome::InvalidAnswer { text, .. }) if text == "I would rather not."),
        "{error}"
    );
    assert_eq!(scene.requests().len(), asked + 4);
}

#[tokio::test]
async fn stored_messages_seed_the_next_run_and_none_is_overwritten() {
    for provider in PROVIDERS {
        let text = "${workflow.secrets.TOKEN}";
        let scene = Scene::on(
            provider,
            [Reply::call("echo", json!({"text": text})), Reply::text("one"), Reply::text("two")],
        );
        let agent = scene.agent().instructions("Be brief.").tool(echo::tool());
        let stored =
            serde_json::to_string(scene.try_run(agent.clone(), text).await.unwrap().messages()).unwrap();
        let history: Vec<Message> = serde_json::from_str(&stored).unwrap();
        let result = scene.try_run(agent, RunInput::new("next").history(history.clone())).await.unwrap();

        let requests = scene.requests();
        let expected =
            [&requests[1].messages[..], &[Message::assistant("one"), Message::user("next")]].concat();
        assert_eq!((&requests[2].messages, requests[2].prompt()), (&expected, text), "{provider}");
        assert_eq!(
            result.messages(),
            [history, vec![Message::user("next"), Message::assistant("two")]].concat()
        );
        assert!(result.tool_calls().is_empty() && result.state().to_map().is_empty());
    }
}

#[tokio::test]
async fn neither_a_sentence_nor_a_draft_beside_the_json_becomes_the_answer() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(untagged)]
    enum Either {
        Order { n: u8 },
        Text(String),
    }
    let (order, text) = (|n| Either::Order { n }, |text: &str| Either::Text(text.to_owned()));
    for (reply, expected) in [
        ("Here it is:\n```json\n{\"n\": 12}\n```", order(12)),
        ("Perhaps ```json\n{\"n\": 6}\n```</think>{\"n\": 12}", order(12)),
        ("Here it is: {\"n\": 12}", order(1)),
        ("<think>Perhaps ```json\n{\"n\": 6}\n```", order(1)),
        ("<thinking>```json\n{\"n\": 6}\n```</thinking>{\"n\": 12}", order(1)),
        ("[THINK]```json\n{\"n\": 6}\n```[/THINK]Twelve.", order(1)),
        ("Perhaps ```json\n{\"n\": 6}\n``` No, it is {\"n\": 12}", order(1)),
        ("It is {\"n\": 12}:\n```json\n{\"n\": 12}\n```", order(12)),
        ("Write {n} before </think>.", text("Write {n} before </think>.")),
    ] {
        let scene = Scene::new([Reply::text(reply), Reply::text(r#"{"n": 1}"#)]);
        assert_eq!(
            scene.run(scene.agent().answer_type::<Either>()).await.json::<Either>().unwrap(),
            expected,
            "{reply}"
        );
    }
}
