//! Every way of writing `#[provided]` and `#[state]` that must compile and work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use conductor_ai::__runtime::{SetupFault, tool_spec};
use conductor_ai::{HookContext, ToolContext, ToolContextBuilder, ToolDef, ToolError, Tools, tool, tools};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Default)]
struct Pool(AtomicU32);

#[derive(Deserialize)]
struct User {
    id: u32,
}

trait Store: Send + Sync {
    fn name(&self) -> &'static str;
}

impl Store for Pool {
    fn name(&self) -> &'static str {
        "pool"
    }
}

fn call(tool: &ToolDef, arguments: Value, ctx: ToolContextBuilder) -> Result<Value, ToolError> {
    pollster::block_on(tool.call(arguments, ctx.build().unwrap()))
}

fn is_of_another(limit: u32, ctx: &HookContext) -> Result<bool, ToolError> {
    Ok(ctx.state().get::<User>("user")?.is_none_or(|user| user.id != limit))
}

/// List orders.
#[tool(approval_when = is_of_another)]
async fn orders(#[provided] db: &Pool, #[state("user")] user: User, limit: u32) -> [u32; 3] {
    std::future::ready(()).await;
    [db.0.load(Ordering::SeqCst), user.id, limit]
}

#[test]
fn they_are_filled_in_and_the_model_neither_sees_nor_sets_them() {
    let properties = orders::tool().input_schema()["properties"].clone();
    assert_eq!(properties.as_object().unwrap().keys().collect::<Vec<_>>(), ["limit"]);
    let ctx = ToolContext::builder().provide(Pool(1.into())).state("user", json!({"id": 2}));
    let forged = json!({"limit": 3, "user": {"id": 9}, "db": 9});
    assert_eq!(call(&orders::tool(), forged, ctx).unwrap(), json!([1, 2, 3]));
    assert_eq!(orders::tool(), orders::tool());
}

#[test]
fn a_rule_of_approval_reads_them_from_its_context() {
    let (tool, ctx) =
        (orders::tool(), ToolContext::builder().state("user", json!({"id": 2})).build().unwrap());
    let rule = tool_spec(&tool).approval_when.as_ref().unwrap();
    let asks = |limit| pollster::block_on(rule.call((json!({"limit": limit}), ctx.clone().into())).finish());
    assert_eq!([2, 3].map(|limit| asks(limit).unwrap()), [false, true]);
}

type Maybe = Option<u32>;

/// Show the state.
#[tool]
fn show(
    #[state("name")] name: &str,
    #[state("user")] User { id }: &User,
    #[state("tags")] tags: &[&str],
    #[state("nick")] nick: Option<&str>,
    #[state("age")] age: Maybe,
    #[cfg(any())]
    #[state("never")]
    never: u8,
) -> Value {
    json!([name, id, tags, nick, age])
}

#[test]
fn state_may_be_borrowed_and_an_option_may_be_absent_or_null() {
    let ctx =
        || ToolContext::builder().state("name", "Ann").state("user", json!({"id": 2})).state("tags", ["a"]);
    let shown = |ctx| call(&show::tool(), json!({}), ctx).unwrap();
    assert_eq!(shown(ctx().state("nick", ())), json!(["Ann", 2, ["a"], null, null]));
    assert_eq!(shown(ctx().state("nick", "A").state("age", 3)), json!(["Ann", 2, ["a"], "A", 3]));
    assert!(call(&show::tool(), json!({}), ctx().state("age", "old")).is_err());
}

struct Shop<T>(T);

#[tools]
impl<T: Clone + Send + Sync + Into<u32>> Shop<T> {
    /// Count.
    #[tool]
    fn count(
        &self,
        #[provided] more: T,
        #[provided] db: Arc<Pool>,
        #[provided] store: &Arc<dyn Store>,
        #[provided] region: &'static str,
        #[state("step")] step: u32,
    ) -> String {
        db.0.fetch_add(self.0.clone().into() + more.into() + step, Ordering::SeqCst);
        format!("{} {region}", store.name())
    }
}

#[test]
fn a_method_takes_them_too_and_an_owned_value_is_a_clone() {
    let pool = Arc::new(Pool::default());
    let ctx = ToolContext::builder().provide(2_u8).provide("eu").state("step", 4);
    let ctx = ctx.provide(Arc::clone(&pool)).provide::<Arc<dyn Store>>(pool.clone());
    assert_eq!(call(&Shop(1_u8).into_tools()[0], json!({}), ctx).unwrap(), "pool eu");
    assert_eq!(pool.0.load(Ordering::SeqCst), 7);
}

#[test]
fn what_is_missing_or_of_another_type_is_a_fault_of_the_setup() {
    let with_pool = || ToolContext::builder().provide(Pool::default());
    for (ctx, parts) in [
        (ToolContext::builder(), ["injected::Pool` was provided", "`ToolContextBuilder::provide`"]),
        (with_pool(), ["`user` as a `api::injected::User`, but it is missing", "`RunInput::state`"]),
        (
            with_pool().state("user", json!({"id": "private"})),
            ["`user` as a `api::injected::User`", "something else"],
        ),
        (with_pool().state("user", ()), ["`user`", "something else"]),
    ] {
        let error = call(&orders::tool(), json!({"limit": 1}), ctx).unwrap_err();
        assert!(error.is_terminal() && parts.iter().all(|part| error.to_string().contains(part)), "{error}");
        assert!(!format!("{error:?}").contains("private"));
        assert_eq!(SetupFault::behind(&error).unwrap().for_model(), "The tool is unavailable.");
    }
}
