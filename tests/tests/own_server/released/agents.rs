//! The agents of the stored runs, as the program of that release built them, and their models.
//!
//! A reply depends on its request alone, so that a model can take a run up at any turn.

use conductor_ai::{
    Agent, AgentBuilder, Budget, CallOverride, Compaction, Condition, Gates, Guardrail, Handoffs, Inbox, Mcp,
    Message, Model, OnFail, Planner, Router, Secret, Strategy, ToolContext, ToolDef, ToolError, ToolResult,
    Turns, Verdict, tool,
};
use conductor_ai_runtime::dev::{ModelRequest, Reply, ScriptedModel};
use conductor_ai_tests::TOKEN;
use conductor_ai_tests::long::{self, AWKWARD};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

/// A hosted model of each API that takes reasoning back, by the name of its agent.
pub const THINKERS: [(&str, &str); 4] = [
    ("anthropic", "anthropic/claude-sonnet-4-6"),
    ("responses", "openai/gpt-5"),
    ("gemini", "gemini/gemini-3-pro"),
    ("completions", "openai/gpt-4o-mini"),
];
/// What they think before their first call.
pub const BEFORE_CALL: &str = "A note comes first.";
/// What they think before an answer to the prompt "first".
pub const BEFORE_ANSWER: &str = "That will do.";

/// Add a word to the list in the state, and return the list.
#[tool]
pub async fn note(
    word: &str,
    #[credential("TOKEN")] token: Secret,
    ctx: &ToolContext,
) -> Result<Vec<String>, ToolError> {
    assert_eq!(token.expose(), TOKEN);
    let mut words: Vec<String> = ctx.state().get("words")?.unwrap_or_default();
    words.push(word.to_owned());
    ctx.state().set("words", &words)?;
    Ok(words)
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Tally {
    words: u32,
}

/// Makes the agents that have one kind of model. The name of each begins with `server_` or `hosted_`.
pub struct Cast<'a> {
    pub scripted: &'a ScriptedModel,
    pub is_hosted: bool,
}

/// The open runs were stored during the call that notes "two".
pub fn noting(word: &str) -> Reply {
    Reply::call("note", json!({"word": word}))
}

/// An answer that shows how each result in the request begins.
fn account(request: &ModelRequest) -> Reply {
    let start = |result: &&ToolResult| json!(result).to_string().chars().take(90).collect::<String>();
    let seen = request.tool_results().iter().map(start).collect::<Vec<_>>().join(" ");
    // The stored answers are from a build whose `Value` kept its keys in their order.
    let [sorted, stored] = [
        r#"{"description":"Read a page.","name":"read"}"#,
        r#"{"name":"read","description":"Read a page."}"#,
    ];
    Reply::text(format!("I saw {}", seen.replace(sorted, stored)))
}

/// How many turns of calls there have been since the last answer.
fn turns(request: &ModelRequest) -> usize {
    let has_calls = request.messages.iter().rev().filter_map(|message| match message {
        Message::Assistant(reply) => Some(!reply.tool_calls.is_empty()),
        _ => None,
    });
    has_calls.take_while(|has_calls| *has_calls).count()
}

/// Gives these replies in turn, and then an account.
pub fn in_turn<const N: usize>(replies: [Reply; N]) -> impl Script {
    move |request: &ModelRequest| replies.get(turns(request)).cloned().unwrap_or_else(|| account(request))
}

fn has_text(request: &ModelRequest, part: &str) -> bool {
    request.messages.iter().filter_map(Message::text).any(|text| text.contains(part))
}

pub trait Script: Fn(&ModelRequest) -> Reply + Send + Sync + 'static {}

impl<T: Fn(&ModelRequest) -> Reply + Send + Sync + 'static> Script for T {}

impl Cast<'_> {
    pub fn name(&self, role: &str) -> String {
        format!("{}_{role}", if self.is_hosted { "hosted" } else { "server" })
    }

    pub fn model(&self, role: &str, script: impl Script) -> Model {
        self.scripted.respond_with(&self.name(role), move |request| script(request).usage(10, 1));
        let name = format!("openai/{}", self.name(role));
        if self.is_hosted { self.scripted.hosted(name) } else { Model::server(name) }
    }

    pub fn agent(&self, role: &str, script: impl Script) -> AgentBuilder {
        Agent::builder(self.name(role)).model(self.model(role, script)).tool(note::tool())
    }

    /// It has a turn of one call, and a turn of three.
    pub fn plain(&self, role: &str) -> AgentBuilder {
        let page = json!({"page": 0, "bytes": 0});
        let several = noting("two").and_call("read", page).and_call("absent", json!({}));
        self.agent(role, in_turn([noting(AWKWARD), several]))
            .tool(long::read::tool())
            .instructions("Be brief.")
    }

    /// It calls `tool` in its second turn.
    fn calling(&self, role: &str, tool: ToolDef, arguments: serde_json::Value) -> AgentBuilder {
        self.agent(role, in_turn([noting("one"), Reply::call(tool.name(), arguments)])).tool(tool)
    }

    pub fn approval(&self, role: &str) -> AgentBuilder {
        self.calling(role, note::tool().with_name("risky").with_approval_required(), json!({"word": AWKWARD}))
    }

    fn member(&self, role: &str, word: &str) -> Agent {
        self.agent(role, in_turn([noting(word)])).build().unwrap()
    }

    fn members(&self, team: &str) -> [Agent; 2] {
        [("a", "one"), ("b", "two")].map(|(role, word)| self.member(&format!("{team}_{role}"), word))
    }

    fn team(&self, role: &str, strategy: Strategy) -> AgentBuilder {
        Agent::builder(self.name(role)).agents(self.members(role), strategy)
    }

    /// It picks each member once.
    fn picker(&self, role: &str, team: &str) -> Model {
        let members = ["a", "b"].map(|member| self.name(&format!("{team}_{member}")));
        self.model(role, move |request: &ModelRequest| {
            let next = members.iter().find(|member| !has_text(request, &format!("[{member}]: ")));
            Reply::text(next.map_or("DONE", String::as_str))
        })
    }

    pub fn all(&self) -> Vec<Agent> {
        let builders = [self.lone(), self.waiting(), self.checked(), self.bounded(), self.teams()];
        builders.into_iter().flatten().map(|builder| builder.build().unwrap()).collect()
    }

    fn lone(&self) -> Vec<AgentBuilder> {
        let notebook = ToolDef::mcp("notebook", Mcp::stdio([env!("CARGO_BIN_EXE_notebook")]).only(["burn"]));
        let burn = Reply::call("burn", json!({}));
        let search = Reply::call("search_tools", json!({"query": "page"}));
        let found = move |request: &ModelRequest| match turns(request) {
            0 => search.clone(),
            1 => noting("two"),
            2 if request.tools.iter().any(|tool| tool.name == "read") => long::reading(0, 0),
            _ => account(request),
        };
        let refusing = self.model("refusing", |_: &ModelRequest| Reply::error(401, "No."));
        let second = self.model("fallback", in_turn([noting("one"), noting("two")]));
        let child = self.member("child", "two");
        vec![
            self.plain("lone"),
            self.plain("chat"),
            self.plain("scheduled"),
            self.plain("legs"),
            self.plain("computed").instructions_from(async |prompt, _| Ok(format!("The task is {prompt}"))),
            self.calling("agent_tool", ToolDef::agent(&child), json!({"request": AWKWARD})),
            self.agent("mcp", in_turn([burn.clone(), noting("two"), burn])).tool(notebook),
            self.agent("on_demand", found).tools_on_demand([long::read::tool()]),
            Agent::builder(self.name("fallback")).model(refusing.fallback(second)).tool(note::tool()),
        ]
    }

    fn waiting(&self) -> Vec<AgentBuilder> {
        vec![
            self.approval("approval"),
            self.approval("approval_in_legs"),
            self.calling("question", ToolDef::human("ask", "Ask a person."), json!({"question": AWKWARD})),
            self.calling("inbox", ToolDef::wait_for_message("inbox", "Receive.", Inbox::one()), json!({})),
        ]
    }

    fn checked(&self) -> Vec<AgentBuilder> {
        let hooks = self
            .agent("hooks", in_turn([noting("one"), noting("2")]))
            .on_agent_start(async |prompt, _| Ok(Some(prompt + " started")))
            .on_model_start(async |mut messages, _| {
                messages[0].text_mut().unwrap().push_str(" asked");
                Ok(Some(messages))
            })
            .on_model_end(async |mut reply, _| {
                reply.text = reply.text.replace("saw", "replied");
                Ok(Some(reply))
            })
            .on_tool_start(async |call, _| {
                Ok((call.arguments["word"] == "2").then(|| CallOverride::Arguments(json!({"word": "two"}))))
            })
            .on_tool_end(async |call, _| Ok(Some(ToolResult::Value(json!([call.result])))))
            .on_agent_end(async |answer, _| Ok(Some(answer + " ended")));

        let rude = |request: &ModelRequest| match request.tool_results().len() {
            0 => Reply::call("guarded", json!({"word": "rude"})),
            _ => Reply::text(if has_text(request, "Be sure.") { "No!" } else { "maybe" }),
        };
        let sure =
            |text: String, _| Ok(if text == "maybe" { Verdict::fail("Be sure.") } else { Verdict::Pass });
        let judge =
            self.model("judge", |_: &ModelRequest| Reply::text(r#"{"passed": false, "reason": "Unkind."}"#));
        let guardrails = self
            .agent("guardrails", rude)
            .tool(
                note::tool()
                    .with_name("guarded")
                    .with_input_guardrail(Guardrail::deny_pattern("rude", "rude")),
            )
            .input_guardrail(Guardrail::deny_pattern("cards", "4111").replace_with("[card]"))
            .output_guardrail(Guardrail::from_blocking_fn("sure", sure))
            .output_guardrail(Guardrail::model("judge", judge, "Be kind.").on_fail(OnFail::AskHuman));

        let tally = |request: &ModelRequest| match request.tool_results().len() {
            0 => noting("two"),
            _ => Reply::text(if has_text(request, "Just one.") { r#"{"words":1}"# } else { "Just one." }),
        };
        vec![hooks, guardrails, self.agent("typed", tally).answer_type::<Tally>()]
    }

    fn bounded(&self) -> Vec<AgentBuilder> {
        let reader = |request: &ModelRequest| match request.tool_results().last() {
            _ if request.tools.is_empty() => Reply::text(long::SUMMARY),
            Some(ToolResult::Value(words)) if words.is_array() => account(request),
            _ => match long::next_page(request) {
                page @ ..5 => long::reading(page, 1500),
                _ => noting("two"),
            },
        };
        let three = || in_turn(["one", "two", "three"].map(noting));
        vec![
            self.agent("compaction", reader)
                .tool(long::read::tool())
                .compaction(Compaction::above_tokens(1000)),
            self.agent("budget", three()).budget(Budget::new().total_tokens(1000).tool_calls(2)),
            self.agent("until", three()).until(Condition::tool_result("note", "two")),
        ]
    }

    fn teams(&self) -> Vec<AgentBuilder> {
        let gates = Gates::new().stop_after(self.name("sequential_a"), Condition::text("enough"));
        let says_two = Condition::from_fn(async |answer, _| Ok(answer.contains("two")));
        let last = self.name("router_b");
        let route = Router::from_fn(move |transcript: String, _| {
            std::future::ready(Ok((!transcript.contains("I saw")).then(|| last.clone())))
        });
        let summary = |role| self.model(role, |_: &ModelRequest| Reply::text("In sum."));
        let chance = ["random_a", "random_b"].map(|role| self.member(role, "two"));
        let transfer =
            Reply::call(format!("transfer_to_{}", self.name("swarm_a")), json!({"message": AWKWARD}));
        let leader = move |request: &ModelRequest| {
            if has_text(request, "I saw") { Reply::text("In sum.") } else { transfer.clone() }
        };
        let rules = Handoffs::new().pass_to(self.name("swarm_b"), Condition::tool_result("note", "one"));
        let planner = Planner::new(self.name("plan_a")).fallback(self.name("plan_b"));
        vec![
            self.team("sequential", Strategy::sequential_with(gates)),
            self.team("parallel", Strategy::parallel()),
            self.team("handoff", Strategy::handoff()).model(self.picker("handoff", "handoff")),
            self.team("router", Strategy::router(route)).model(summary("router")),
            self.team("routed", Strategy::router(Router::model(self.picker("picker", "routed"), "Pick.")))
                .model(summary("routed")),
            self.team("round_robin", Strategy::round_robin(Turns::up_to(9).until(says_two))),
            self.team("team_in_legs", Strategy::round_robin(Turns::up_to(3))),
            Agent::builder(self.name("random")).agents(chance, Strategy::random(Turns::up_to(1))),
            self.team("manual", Strategy::manual(Turns::up_to(1))),
            self.team("swarm", Strategy::swarm_with(Turns::up_to(3), rules))
                .model(self.model("swarm", leader)),
            self.team("plan", Strategy::plan_execute(planner)).tool(note::tool()),
        ]
    }
}

/// The name of the script of one of the [`THINKERS`].
pub fn script_of(family: &str) -> String {
    format!("{}-thinker", family.split_once('/').unwrap().1)
}

fn thinker(scripted: &ScriptedModel, name: &str, family: &str) -> Agent {
    let script = in_turn([noting("one").reasoning(BEFORE_CALL), noting("two")]);
    scripted.respond_with(&script_of(family), move |request| {
        let is_first_answer = request.tool_results().len() == 2 && request.prompt() == "first";
        let reply = if is_first_answer { script(request).reasoning(BEFORE_ANSWER) } else { script(request) };
        reply.usage(10, 5).cached_tokens(4).reasoning_tokens(3)
    });
    Agent::builder(name)
        .model(scripted.hosted(format!("{family}-thinker")))
        .tool(note::tool())
        .build()
        .unwrap()
}

/// Every agent that has an open run, with its scripts given to `scripted`.
pub fn all(scripted: &ScriptedModel) -> Vec<Agent> {
    let thinkers = THINKERS.map(|(name, family)| thinker(scripted, name, family));
    [false, true]
        .into_iter()
        .flat_map(|is_hosted| Cast { scripted, is_hosted }.all())
        .chain(thinkers)
        .collect()
}

/// The agent of the schema snapshot, without its answer type and its tool that always needs approval.
pub fn unguarded() -> AgentBuilder {
    let is_far = async |arguments: serde_json::Value, _| Ok(arguments["page"] != 0);
    Agent::builder("checked")
        .model(Model::server("openai/checked"))
        .tools([note::tool(), ToolDef::human("ask", "Ask a person.")])
        .tool(long::read::tool().with_approval_when(is_far))
}

/// The agent of the schema snapshot.
pub fn guarded() -> AgentBuilder {
    unguarded().tool(long::publish::tool()).answer_type::<Tally>()
}
