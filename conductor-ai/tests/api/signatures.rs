//! Every way of writing a tool that must compile and work.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use conductor_ai::{RunTool, Secret, Tool, ToolContext, ToolDef, ToolError, Tools, tool, tools};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::call;

fn names(tools: &[ToolDef]) -> Vec<&str> {
    tools.iter().map(ToolDef::name).collect()
}

fn parameters(tool: &ToolDef) -> Vec<&String> {
    tool.input_schema()["properties"].as_object().unwrap().keys().collect()
}

/// Say the time.
///
/// It is always noon.
///
/// ## Details
///
/// Never.
#[tool]
fn now() -> &'static str {
    "noon"
}

#[test]
fn a_doc_comment_is_the_description_and_the_function_stays_callable() {
    assert_eq!(now::tool().description(), "Say the time.\n\nIt is always noon.");
    assert_eq!(now::tool().input_schema(), &json!({"type": "object", "properties": {}}));
    assert_eq!((call(&now::tool(), json!({"answer": ""})), now()), (Ok(json!("noon")), "noon"));
}

#[test]
fn a_description_may_be_a_block_comment_a_macro_or_a_constant() {
    const TEXT: &str = "From a constant.";
    /**
     * One.
     * Two.
     */
    #[tool]
    fn block() {}
    #[doc = concat!("From ", "a macro.")]
    #[tool]
    fn made() {}
    #[tool(description = TEXT, name = "given-name")]
    fn constant() {}

    let tools = [block::tool(), made::tool(), constant::tool()];
    assert_eq!(tools.each_ref().map(ToolDef::description), ["One.\nTwo.", "From a macro.", TEXT]);
    assert_eq!(names(&tools), ["block", "made", "given-name"]);
    assert_eq!(call(&tools[0], json!({})), Ok(Value::Null));
}

#[test]
fn parameters_may_borrow() {
    /// Borrow.
    #[tool]
    async fn borrow<'a>(
        text: &'a str,
        numbers: &[u8],
        maybe: Option<&str>,
        words: &[&str],
        path: &Path,
        cow: Cow<'_, str>,
        list: &mut Vec<u8>,
    ) -> (&'a str, String) {
        std::future::ready(()).await;
        list.push(9);
        (text, format!("{numbers:?} {maybe:?} {words:?} {} {cow} {list:?}", path.display()))
    }
    let arguments = json!({"text": "t", "numbers": [1], "maybe": "m", "words": ["a"], "path": "/p", "cow": "c", "list": []});
    assert_eq!(call(&borrow::tool(), arguments), Ok(json!(["t", r#"[1] Some("m") ["a"] /p c [9]"#])));
    assert_eq!(
        borrow::tool().input_schema()["required"],
        json!(["cow", "list", "numbers", "path", "text", "words"])
    );
}

#[test]
fn a_lone_vec_mut_bindings_and_raw_names_work() {
    /// Move.
    #[tool]
    fn r#move(mut r#type: Vec<i32>) -> Vec<i32> {
        r#type.reverse();
        r#type
    }
    assert_eq!(r#move::tool().name(), "move");
    assert_eq!(call(&r#move::tool(), json!({"type": [1, 2]})), Ok(json!([2, 1])));
}

#[test]
fn attributes_on_a_parameter_take_effect() {
    type Maybe = Option<u8>;
    fn ten() -> u8 {
        10
    }
    /// Search.
    #[tool]
    fn search(
        /// What to find.
        #[serde(rename = "q")]
        query: &str,
        #[serde(default)] exact: bool,
        #[serde(default = "ten")]
        #[schemars(range(min = 1, max = 50))]
        limit: u8,
        page: Maybe,
        #[cfg(any())] absent: u8,
    ) -> Value {
        json!([query, exact, limit, page])
    }
    let tool = search::tool();
    assert_eq!(tool.input_schema()["required"], json!(["q"]));
    assert_eq!(tool.input_schema()["properties"]["q"]["description"], "What to find.");
    assert_eq!(call(&tool, json!({"q": "a"})), Ok(json!(["a", false, 10, null])));
    assert!(
        call(&tool, json!({"q": "a", "limit": 51}))
            .unwrap_err()
            .contains("`limit`: expected an integer (at least 1, at most 50)")
    );
}

#[test]
fn the_context_may_stand_anywhere_under_any_path() {
    /// First.
    #[tool]
    async fn first(ctx: conductor_ai::ToolContext, n: u8) -> String {
        format!("{} {n}", ctx.execution_id())
    }
    /// Last.
    #[tool]
    fn last(n: u8, _: &::conductor_ai::ToolContext) -> u8 {
        n
    }
    assert_eq!([parameters(&first::tool()), parameters(&last::tool())], [["n"], ["n"]]);
    let ctx = ToolContext::builder().execution_id("run").build().unwrap();
    assert_eq!(pollster::block_on(first::tool().call(json!({"n": 1}), ctx)).unwrap(), "run 1");
    assert_eq!(call(&last::tool(), json!({"n": 2})), Ok(json!(2)));
}

#[test]
fn an_err_is_never_a_success() {
    type Aliased<T> = Result<T, String>;
    #[derive(Serialize)]
    struct Report {
        ok: bool,
    }
    /// Do.
    #[tool]
    fn aliased(ok: bool) -> Aliased<Report> {
        if ok { Ok(Report { ok }) } else { Err("serializable".to_owned()) }
    }
    /// Do.
    #[tool]
    async fn io() -> std::io::Result<u8> {
        Err(std::io::Error::other("disk"))
    }
    /// Do.
    #[tool]
    async fn any() -> anyhow::Result<u8> {
        Err(anyhow::anyhow!("cause").context("while reading"))
    }
    assert_eq!(call(&aliased::tool(), json!({"ok": true})), Ok(json!({"ok": true})));
    let errors =
        [aliased::tool(), io::tool(), any::tool()].map(|tool| call(&tool, json!({"ok": false})).unwrap_err());
    assert_eq!(errors, ["serializable", "disk", "while reading: cause"]);
}

struct Store<T>(T);

#[tools]
impl<T: Serialize + JsonSchema + serde::de::DeserializeOwned + Default + Send + Sync> Store<T> {
    /// Read.
    #[tool]
    async fn read(&self) -> &T {
        &self.0
    }

    /// Share.
    #[conductor_ai::tool]
    fn share(self: Arc<Self>, #[serde(default)] other: T) -> Value {
        json!([self.0, other])
    }

    /// Count.
    #[tool]
    fn version() -> u8 {
        Self::helper()
    }

    /// Gone.
    #[cfg(any())]
    #[tool]
    fn gated(&self) {}

    /// Served elsewhere.
    #[tool(external)]
    fn remote(&self, id: u32) -> String;

    fn helper() -> u8 {
        2
    }
}

struct Clock;

#[tool]
impl Clock {
    /// Tick.
    #[tool]
    fn tick() -> u8 {
        1
    }
}

#[test]
fn impl_blocks_of_every_kind_are_sets_of_tools() {
    let tools = Arc::new(Store(7_u8)).into_tools();
    assert_eq!(names(&tools), ["read", "share", "version", "remote"]);
    let results: Vec<_> = tools[..3].iter().map(|tool| call(tool, json!({})).unwrap()).collect();
    assert_eq!(results, [json!(7), json!([7, 0]), json!(2)]);
    assert!(call(&tools[3], json!({"id": 1})).unwrap_err().contains("has no Rust body"));
    assert_eq!(call(&Clock.into_tools()[0], json!({})), Ok(json!(1)));
}

/// Submit.
#[derive(Tool, Deserialize, JsonSchema)]
#[tool(retry_count = 0)]
#[serde(deny_unknown_fields)]
struct SubmitHTTPAnswer {
    /// The answer.
    answer: String,
}

impl RunTool for SubmitHTTPAnswer {
    type Output = Result<String, ToolError>;

    async fn run(self, _: &ToolContext) -> Self::Output {
        if self.answer.is_empty() { Err("empty".into()) } else { Ok(self.answer) }
    }
}

/// Ping.
#[derive(Tool, Deserialize, JsonSchema)]
struct Ping;

impl RunTool for Ping {
    type Output = &'static str;

    async fn run(self, _: &ToolContext) -> &'static str {
        "pong"
    }
}

/// Served elsewhere.
#[derive(Tool, Deserialize, JsonSchema)]
#[tool(external)]
struct Remote {}

#[test]
fn structs_are_tools() {
    let submit = SubmitHTTPAnswer::tool();
    assert_eq!(names(&[submit.clone(), Remote::tool()]), ["submit_http_answer", "remote"]);
    assert_eq!(
        submit.input_schema()["properties"],
        json!({"answer": {"type": "string", "description": "The answer."}})
    );
    assert_eq!(call(&submit, json!({"answer": "a"})), Ok(json!("a")));
    assert_eq!(call(&submit, json!({"answer": ""})), Err("empty".to_owned()));
    assert_eq!(call(&Ping::tool(), json!({"answer": ""})), Ok(json!("pong")));
}

/// A module that shadows what generated code might have counted on.
#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
mod shadowed {
    struct Result;
    struct String;
    struct Option;
    struct Vec;
    struct Box;
    struct Arc;
    struct Ok;
    struct Some;
    struct None;
    struct Wrap;
    mod core {}
    mod std {}
    mod serde {}

    /// Add.
    #[conductor_ai::tool(timeout_seconds = 1, credentials = [])]
    pub async fn add(ctx: u8, args: &[u8], params: u8, output: &str) -> usize {
        usize::from(ctx + params) + args.len() + output.len()
    }
}

#[test]
fn generated_code_is_hygienic() {
    macro_rules! make {
        ($name:ident, $ty:ty) => {
            /// Made by a macro.
            #[tool]
            fn $name(text: $ty) -> usize {
                text.len()
            }
        };
    }
    make!(length, &str);
    assert_eq!(call(&length::tool(), json!({"text": "abc"})), Ok(json!(3)));
    assert_eq!(
        call(&shadowed::add::tool(), json!({"ctx": 1, "args": [0], "params": 2, "output": "ab"})),
        Ok(json!(6))
    );
}

/// Greet.
#[tool]
fn greet(#[credential("KEY")] key: Secret, ctx: &ToolContext) -> Result<String, ToolError> {
    let name: String = ctx.state().get("name")?.unwrap_or_default();
    ctx.state().remove("name");
    Ok(format!("{name} {} {:?} {} {key:?}", key.expose(), ctx.session_id(), ctx.value::<u8>()?))
}

#[test]
fn a_unit_test_chooses_the_context_and_inspects_it_afterwards() {
    let ctx = ToolContext::builder()
        .state("name", "Ada")
        .credential("KEY", "dummy")
        .session_id("s")
        .provide(3_u8)
        .build()
        .unwrap();
    assert!(!format!("{ctx:?}").contains("dummy") && !format!("{ctx:?}").contains("Ada"));
    let output = pollster::block_on(greet::tool().call(json!({}), ctx.clone())).unwrap();
    assert_eq!(output, r#"Ada dummy Some("s") 3 Secret(..)"#);
    assert!(ctx.state().to_map().is_empty() && parameters(&greet::tool()).is_empty());
    assert!(call(&greet::tool(), json!({})).unwrap_err().contains("the credential `KEY` is missing"));
}
