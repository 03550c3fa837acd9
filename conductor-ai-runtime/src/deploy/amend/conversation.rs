//! The conversation and the state.
//!
//! The server sends each tool result twice, prints the state into the prompt, sends anthropic no
//! tool turns, and keeps it all in variables that are capped at 256 KB. Here the conversation is a
//! list that each turn appends to, and the state travels beside it, unseen.

use conductor_ai::__runtime::{AgentSpec, MAX_ARGUMENT_DEPTH, Position};
use serde_json::{Value, json};

use super::chain::Chain;
use super::script::Script;
use crate::deploy::workflow::{Step, at};
use crate::payload::EXTRAS;
use crate::sealed::NOTHING;

const OPEN: &str = "open";
const SETTLE: &str = "settle";

/// Seals the run's input. Until the loop, the record is the context too.
pub(super) fn start(agent: &AgentSpec) -> Chain<'_> {
    let mut run = Chain {
        agent,
        steps: Vec::new(),
        record: String::new(),
        context: String::new(),
        catalog: String::new(),
    };
    let script = Script::new(include_str!("js/start.js"))
        .config(&json!({"instructions": agent.instructions, "extras": EXTRAS}));
    run.admit("start", script, json!({"input": "${workflow.input}"}));
    run.context = run.record.clone();
    run
}

/// Adds the step that writes the first messages, and gives the chain for a turn of the loop after it.
pub(super) fn open<'a>(run: &mut Chain<'a>) -> Chain<'a> {
    // A reference to a step that has not run gives "null".
    let latest = json!({"null": run.reference(OPEN), "INLINE": run.reference(SETTLE)});
    let script = Script::new(include_str!("js/open.js")).config(&json!({"keepsLog": keeps_log(run.agent)}));
    run.inline(OPEN, script, json!({"latest": latest}));
    Chain { context: in_latest(run, "output.result.context"), ..run.branch() }
}

/// Whether the messages are also kept as we wrote them, in the list `log`.
fn keeps_log(agent: &AgentSpec) -> bool {
    agent.team.is_some() || agent.has_task_at(Position::BeforeModel)
}

/// The expression for `path` in the step that has ended the turn before, or else in the opening one.
fn in_latest(chain: &Chain<'_>, path: &str) -> String {
    let key = at(&chain.reference(SETTLE), "taskType");
    at(&at(&chain.reference(OPEN), &format!("input.latest.{key}")), path)
}

/// The expression for the whole `list` so far.
///
/// A step's input holds the earlier entries and its output only the new ones, since a loop keeps the
/// outputs of all its turns in one payload of limited size.
pub(super) fn accumulated(chain: &Chain<'_>, list: &str) -> String {
    in_latest(chain, &format!("['input','output'].result.{list}[*]"))
}

/// Makes the model's `output` the record.
pub(super) fn read_reply(turn: &mut Chain<'_>, output: &str) {
    let script = Script::new(include_str!("js/reply.js")).config(&json!({"maxDepth": MAX_ARGUMENT_DEPTH}));
    turn.admit_with_context("reply", script, json!({"record": "", "output": output}));
}

/// Makes a model call send these messages and no others.
pub(super) fn with_messages(mut llm: Step, messages: Value) -> Step {
    llm.inputs.insert("messages".to_owned(), messages);
    // The server adds no history of its own to a call that continues a response. By the time the
    // call is made, this has become null.
    llm.with_inputs(json!({"previousResponseId": NOTHING}))
}

/// Where a turn's steps leave what they have done, beside the record.
pub(super) struct Done {
    /// The expression for the record after the tool steps.
    pub with_results: String,
    /// What tells of a shortcut, if the turn has any.
    pub shortcut: Option<Value>,
}

/// Ends a turn: records what happened, merges the state, and adds to the messages. Gives the
/// expression that says whether another turn follows.
pub(super) fn settle(turn: &mut Chain<'_>, done: Done) -> String {
    let agent = turn.agent;
    let log = if keeps_log(agent) { json!(accumulated(turn, "log")) } else { json!([]) };
    let mut inputs = json!({
        "context": turn.context,
        "withResults": done.with_results,
        "result": {"messages": accumulated(turn, "messages"), "log": log},
        "stop": "${workflow.variables._stop_requested}",
        "signals": "${workflow.variables._signal_injection}",
        "execution": "${workflow.workflowId}",
    });
    let mut read_shortcut = "() => null";
    if let Some(shortcut) = done.shortcut {
        inputs["shortcut"] = shortcut;
        read_shortcut = "readShortcut";
    }
    let script = Script::new(include_str!("js/settle.js"))
        .config(&json!({"name": agent.name, "maxTurns": agent.max_turns(), "keepsLog": keeps_log(agent)}))
        .define("shortcut", read_shortcut);
    let settle = turn.inline(SETTLE, script, inputs);
    turn.record = at(&settle, "output.result.record");
    turn.context = at(&settle, "output.result.context");
    at(&settle, "output.result.again")
}

/// The step that has written the run's output already, unless a later one has changed the record.
pub(super) fn settled(run: &Chain<'_>) -> Option<String> {
    Some(run.reference(SETTLE)).filter(|settle| run.record == at(settle, "output.result.record"))
}
