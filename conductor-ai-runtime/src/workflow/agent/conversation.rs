//! The conversation, which each turn appends to, and the state, which travels beside it unseen.

use conductor_ai::__runtime::{AgentSpec, Position};
use serde_json::{Value, json};

use super::discovery::portable_tools;
use crate::protocol::model_call::{FULL_TURN, Shortcuts};
use crate::protocol::payload::{output, variable};
use crate::protocol::step::Step;
use crate::workflow::chain::Chain;
use crate::workflow::expr::Expr;
use crate::workflow::hooks;
use crate::workflow::model::Conversation;
use crate::workflow::script::script;
use crate::workflow::turns::{self, accumulated};

/// Where a turn's steps leave what they have done, beside the record.
pub(in crate::workflow) struct Done {
    /// The record after the tool steps, if the agent has tools.
    pub with_results: Option<Expr>,
    /// What tells of a shortcut, if the turn has any.
    pub shortcut: Option<Value>,
    /// Where the reply is after a shortcut, unless it is the record.
    pub reply: Option<Expr>,
}

/// Whether the list `messages` is kept, in the server's form. A hosted model or a plan has no use for it.
fn is_rendered(agent: &AgentSpec) -> bool {
    agent.team.is_none() && !agent.has_hosted_model()
}

/// Whether the list `log` is kept, with the messages as we wrote them.
fn keeps_log(agent: &AgentSpec) -> bool {
    agent.team.is_some() || agent.has_task_at(Position::BeforeModel)
}

/// Adds the step that writes the first messages, and gives the chain for a turn.
pub(in crate::workflow) fn open<'a>(run: &mut Chain<'a>) -> Chain<'a> {
    let agent = run.agent;
    let script = if is_rendered(agent) {
        script!("open", json!({"keepsLog": keeps_log(agent)}))
    } else {
        let known = if agent.has_hosted_model() && run.catalog.is_none() {
            portable_tools(agent)
        } else {
            Vec::new()
        };
        script!("open_sealed", json!({"keepsLog": keeps_log(agent), "known": known}))
    };
    turns::open(run, script)
}

/// Adds `on_model_start`, if the agent has it, and gives what that wants sent.
fn replacement(turn: &mut Chain<'_>) -> Option<Expr> {
    turn.agent.has_task_at(Position::BeforeModel).then(|| {
        let hook = hooks::task(turn, Position::BeforeModel).with(json!({"log": accumulated(turn, "log")}));
        turn.push(hook).output().field(output::MESSAGES)
    })
}

/// What a hosted model's task is told of the conversation.
pub(super) fn sealed(turn: &mut Chain<'_>, shortcuts: Shortcuts) -> Conversation {
    Conversation::Sealed { replacement: replacement(turn), latest: turns::latest_step(turn), shortcuts }
}

/// What the server's model is sent: the conversation, or what a hook puts in its place.
pub(super) fn rendered(turn: &mut Chain<'_>, tools: Vec<Value>) -> Conversation {
    let open = turn.name(Step::Open);
    let (messages, variables, padding) =
        (accumulated(turn, "messages"), open.returned("variables"), open.returned("padding"));
    let Some(replacement) = replacement(turn) else {
        return Conversation::Rendered { messages, variables, padding, tools };
    };
    let inputs = json!({
        "replacement": replacement,
        "result": {"messages": messages, "variables": variables, "padding": padding},
    });
    let request = turn.script(turn.name(Step::Request), script!("request"), inputs);
    let chosen = request.at(&request.returned("side").to_string()).field("result");
    let [messages, variables, padding] = ["messages", "variables", "padding"].map(|key| chosen.field(key));
    Conversation::Rendered { messages, variables, padding, tools }
}

/// Adds the step that ends a turn, and gives whether another follows.
pub(in crate::workflow) fn settle(turn: &mut Chain<'_>, done: &Done) -> Expr {
    let agent = turn.agent;
    let lists = [("messages", is_rendered(agent)), ("log", keeps_log(agent))].into_iter();
    let earlier: Value = lists
        .filter(|(_, is_kept)| *is_kept)
        .map(|(list, _)| (list, json!(accumulated(turn, list))))
        .collect();
    let inputs = json!({
        "record": turn.record,
        "context": turn.context,
        "withResults": done.with_results,
        "shortcut": done.shortcut,
        "reply": done.reply,
        "result": earlier,
        "stop": Expr::of_run("variables").field(variable::STOP),
        "signals": Expr::of_run("variables").field(variable::SIGNALS),
        "execution": Expr::of_run("workflowId"),
    });
    let config = json!({"name": agent.name, "maxTurns": agent.max_turns(), "keepsLog": keeps_log(agent), "full": FULL_TURN});
    let script =
        if is_rendered(agent) { script!("settle", config) } else { script!("settle_sealed", config) };
    let settle = turn.script(turn.name(Step::Settle), script, inputs);
    turn.record = settle.returned("record");
    turn.context = settle.returned("context");
    settle.returned("again")
}
