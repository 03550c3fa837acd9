//! Every way of writing `approval_when` that must compile and work.

use conductor_ai::__runtime::tool_spec;
use conductor_ai::{Agent, HookContext, RunTool, Secret, Tool, ToolContext, ToolDef, Tools, tool, tools};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

fn is_outside(path: &str, _depth: Option<u8>, _: &HookContext) -> bool {
    !path.starts_with("src/")
}

/// Write.
#[tool(approval_when = is_outside, sequential)]
fn write(
    path: &str,
    #[credential("KEY")] _key: Secret,
    #[schemars(range(max = 9))] depth: Option<u8>,
    _: &ToolContext,
) -> String {
    format!("{path}{depth:?}")
}

/// Write elsewhere.
#[tool(external, approval_when = self::is_outside)]
fn write_elsewhere(path: &str, depth: Option<u8>);

struct Workspace(&'static str);

#[tools]
impl Workspace {
    /// By its own rule.
    #[tool(approval_when = Self::is_outside)]
    fn by_method(&self, path: &str) -> String {
        format!("{}{path}", self.0)
    }

    /// By that of all.
    #[tool(approval_when = is_outside)]
    fn by_function(&self, path: &str, depth: Option<u8>) -> String {
        format!("{}{path}{depth:?}", self.0)
    }

    async fn is_outside(&self, path: &str, _: &HookContext) -> std::io::Result<bool> {
        std::future::ready(Ok(!path.starts_with(self.0))).await
    }
}

/// Remove.
#[derive(Deserialize, JsonSchema, Tool)]
#[tool(approval_when = Self::is_outside)]
struct Remove {
    path: String,
}

impl Remove {
    fn is_outside(&self, ctx: &HookContext) -> bool {
        is_outside(&self.path, None, ctx)
    }
}

impl RunTool for Remove {
    type Output = ();

    async fn run(self, _: &ToolContext) {}
}

#[test]
fn a_rule_gets_the_models_arguments_as_the_tool_does() {
    let closure = ToolDef::external("closure", "Do.")
        .with_approval_when(async |remove: Remove, ctx| Ok(remove.is_outside(&ctx)));
    let tools = [write::tool(), write_elsewhere::tool(), Remove::tool(), closure];
    for tool in tools.into_iter().chain(Workspace("src/").into_tools()) {
        let rule = tool_spec(&tool).approval_when.as_ref().unwrap();
        let asks = |path| {
            pollster::block_on(rule.call((json!({"path": path}), HookContext::default())).finish()).unwrap()
        };
        assert_eq!(["src/a", "a"].map(asks), [false, true], "{}", tool.name());
    }
    assert_eq!(write::tool(), write::tool());
}

#[test]
fn options_that_could_take_no_effect_are_refused() {
    for (tool, problem) in [
        (write::tool().with_approval_required(), "would decide nothing"),
        (write_elsewhere::tool().with_sequential(), "only our worker can keep calls `sequential`"),
    ] {
        let error = Agent::builder("a").model("openai/m").tool(tool).build().unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
    }
}
