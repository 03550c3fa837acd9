//! Defining tools, and what they are called with.

use std::collections::BTreeMap;
use std::sync::Arc;

use conductor_ai::{RunTool, Tool, ToolContext, ToolDef, ToolError, tool, tools};
use conductor_ai_runtime::RunInput;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::{PROVIDERS, Scene, assert_error, done, tests_embedded, value};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Get the forecast.
#[tool]
pub async fn get_weather(
    /// The city's name.
    city: &str,
    days: Option<u32>,
) -> String {
    format!("sunny in {city} for {days:?}")
}

/// Return the text.
#[tool]
pub fn echo(text: String) -> String {
    text
}

struct Shop {
    price: u32,
}

#[tools]
impl Shop {
    /// Price some items.
    #[tool]
    fn quote(&self, count: u32) -> u32 {
        self.price * count
    }

    /// Give the price of one.
    #[tool(name = "unit-price")]
    async fn one(self: Arc<Self>) -> u32 {
        self.price
    }
}

/// Submit the answer.
#[derive(Tool, Deserialize, JsonSchema)]
struct SubmitAnswer {
    answer: String,
}

impl RunTool for SubmitAnswer {
    type Output = String;

    async fn run(self, _: &ToolContext) -> String {
        format!("got {}", self.answer)
    }
}

#[tokio::test]
async fn p01_functions_methods_and_structs_become_tools() {
    for provider in PROVIDERS {
        let calls = Reply::call("get_weather", json!({"city": "Paris"}))
            .and_call("quote", json!({"count": 3}))
            .and_call("unit-price", json!({}))
            .and_call("submit_answer", json!({"answer": "42"}));
        let scene = Scene::on(provider, [calls.usage(10, 2), done().usage(20, 3)]);
        let agent =
            scene.agent().tool(get_weather::tool()).tools(Shop { price: 7 }).tool(SubmitAnswer::tool());
        let result = scene.run(agent).await;

        let offered = scene.last_request().tools;
        assert_eq!(
            offered.iter().map(|tool| &*tool.name).collect::<Vec<_>>(),
            ["get_weather", "quote", "unit-price", "submit_answer"]
        );
        assert_eq!(offered[0].description, "Get the forecast.");
        assert_eq!(offered[0].input_schema["properties"]["city"]["description"], "The city's name.");
        assert_eq!(
            scene.results(),
            [value("sunny in Paris for None"), value(21), value(7), value("got 42")],
            "{provider}"
        );
        assert_eq!(result.text(), "done");
        assert_eq!(result.tool_calls()[1].call.arguments, json!({"count": 3}));
        assert_eq!(
            result.tool_calls().iter().map(|call| call.result.clone()).collect::<Vec<_>>(),
            scene.results()
        );
        assert_eq!((result.usage().input, result.usage().output), (30, 5), "{provider}");
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Unit {
    Metres,
    Feet,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "shape", rename_all = "snake_case")]
enum Figure {
    Circle { radius: f64, unit: Unit },
    Label { text: String },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Point {
    x: i32,
    tags: Vec<String>,
}

/// Describe what arrived.
#[tool]
#[expect(clippy::too_many_arguments, reason = "one of each kind")]
async fn kinds(
    text: String,
    big: u64,
    low: i64,
    ratio: f64,
    flag: bool,
    scores: BTreeMap<String, i32>,
    point: Point,
    figures: Vec<Figure>,
    note: Option<String>,
) -> String {
    format!("{:?}", (text, big, low, ratio, flag, scores, point, figures, note))
}

#[tokio::test]
async fn p02_parameters_of_every_kind_arrive_exactly() {
    let arguments = json!({
        "text": "é \"q\" \n 🦀", "big": u64::MAX, "low": i64::MIN, "ratio": 0.1, "flag": true, "scores": r#"{"a": 1}"#,
        "point": {"x": -2, "tags": ["t"]},
        "figures": [{"shape": "circle", "radius": 1.0, "unit": "feet"}, {"shape": "label", "text": "5"}],
        "note": null,
    });
    let expected = r#"("é \"q\" \n 🦀", 18446744073709551615, -9223372036854775808, 0.1, true, {"a": 1}, Point { x: -2, tags: ["t"] }, [Circle { radius: 1.0, unit: Feet }, Label { text: "5" }], None)"#;
    for provider in PROVIDERS {
        let scene = Scene::on(provider, [Reply::call("kinds", arguments.clone()), done()]);
        scene.run(scene.agent().tool(kinds::tool())).await;
        assert_eq!(scene.results(), [value(expected)], "{provider}");
    }
}

#[tokio::test]
async fn only_openai_is_offered_null_for_an_optional_parameter() {
    for (provider, expected) in [
        ("openai", json!(["integer", "null"])),
        ("anthropic", json!("integer")),
        ("ollama", json!("integer")),
    ] {
        let scene = Scene::on(provider, [done()]);
        scene.run(scene.agent().tool(get_weather::tool())).await;
        assert_eq!(scene.last_request().tools[0].input_schema["properties"]["days"]["type"], expected);
    }
}

struct Greeting(&'static str);

/// Report the context.
#[tool]
async fn whoami(ctx: &ToolContext) -> Result<Value, ToolError> {
    let greeting = ctx.value::<Greeting>()?.0;
    Ok(
        json!({"execution": ctx.execution_id(), "session": ctx.session_id(), "task": ctx.task_id(), "greeting": greeting}),
    )
}

#[tokio::test]
async fn p03_the_context_is_injected_with_its_ids() {
    let scene = Scene::calling("whoami", json!({})).configured(|config| config.provide(Greeting("hello")));
    let result = scene
        .try_run(scene.agent().tool(whoami::tool()), RunInput::new("go").session_id("chat-7"))
        .await
        .unwrap();

    assert_eq!(scene.last_request().tools[0].input_schema, json!({"type": "object", "properties": {}}));
    let task = if tests_embedded() {
        // The call is begun by the fifth fact of the journal.
        json!(format!("{}:4", result.execution_id()))
    } else {
        let tasks = conductor_ai_tests::tasks_of(result.execution_id()).await;
        tasks.iter().find(|task| task["taskType"] == "whoami").unwrap()["taskId"].clone()
    };
    let expected =
        json!({"execution": result.execution_id(), "session": "chat-7", "task": task, "greeting": "hello"});
    assert_eq!(scene.results(), [value(expected)]);
}

#[tokio::test]
async fn p04_tools_are_made_from_closures() {
    let calls =
        Reply::call("norm", json!({"x": "-3", "tags": []})).and_call("count", json!({"words": ["a", "b"]}));
    let scene = Scene::new([calls.and_call("count", json!({"words": []})), done()]);
    let offset = 10;
    let norm =
        ToolDef::from_fn(
            "norm",
            "Measure.",
            move |point: Point, _| async move { Ok(point.x.abs() + offset) },
        );
    let schema = json!({"type": "object", "properties": {"words": {"type": "array", "items": {"type": "string"}, "minItems": 1}}});
    let count = ToolDef::from_blocking_fn("count", "Count.", |args: Value, _| {
        Ok(args["words"].as_array().map(Vec::len))
    });
    scene.run(scene.agent().tools([norm, count.with_input_schema(schema)])).await;

    assert_eq!(scene.results()[..2], [value(13), value(2)]);
    assert_error(&scene.results()[2], "`words`: expected a list (at least 1 items), got []");
}

#[tokio::test]
async fn the_model_is_told_what_is_wrong_with_a_call() {
    let calls = Reply::call("get_weather", json!("{\"city\": "))
        .and_call("get_weather", json!({"city": "Oslo", "days": -1}))
        .and_call("constructor", json!({}))
        .and_call("get_weather", json!({"city": "Oslo", "days": "2"}));
    let scene = Scene::new([calls, done()]);
    scene.run(scene.agent().tool(get_weather::tool())).await;

    let results = scene.results();
    // The server drops arguments that it cannot parse.
    assert_error(
        &results[0],
        if conductor_ai_tests::tests_hosted_models() { "not JSON" } else { "`city`: missing" },
    );
    assert_error(&results[1], "`days`: expected an integer (at least 0), got -1");
    assert_error(&results[2], "There is no tool `constructor`. The tools are: get_weather.");
    assert_eq!(results[3], value("sunny in Oslo for Some(2)"));
}

#[tokio::test]
async fn an_agent_without_tools_answers_a_call_with_an_error() {
    let scene = Scene::calling("anything", json!({}));
    scene.run(scene.agent()).await;
    assert_error(&scene.results()[0], "There are no tools");
}
