//! The conversation and the state.
//!
//! The server sends each tool result twice, prints the state into the prompt, sends anthropic no
//! tool turns, and keeps it all in variables that are capped at 256 KB. Here the conversation is a
//! list that each turn appends to, and the state travels beside it, unseen.

use conductor_ai::__runtime::{AgentSpec, MAX_ARGUMENT_DEPTH};
use serde_json::{Value, json};

use super::chain::Chain;
use super::script::Script;
use crate::deploy::workflow::{Step, at};
use crate::payload::EXTRAS;
use crate::sealed::NOTHING;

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

/// Begins a turn, and gives the expression for all messages so far.
///
/// The step's input holds the earlier messages and its output only the new ones, since a loop keeps
/// the outputs of all its turns in one payload of limited size.
/// With `keeps_log` they are also kept as we wrote them, in the list `log`.
pub(super) fn extend(turn: &mut Chain<'_>, keeps_log: bool) -> String {
    let settle = turn.reference("settle");
    let messages = accumulated(turn, "messages");
    let inputs = json!({
        "context": at(&settle, "output.result.context"),
        "news": at(&settle, "output.result.news"),
        "result": {"messages": messages, "log": if keeps_log { json!(accumulated(turn, "log")) } else { json!([]) }},
    });
    let script = Script::new(include_str!("js/conversation.js")).config(&json!({"keepsLog": keeps_log}));
    let conversation = turn.inline("conversation", script, inputs);
    turn.context = at(&conversation, "output.result.context");
    messages
}

/// The expression for the `list` in the conversation step's input, followed by that in its output.
pub(super) fn accumulated(turn: &Chain<'_>, list: &str) -> String {
    at(&turn.reference("conversation"), &format!("['input','output'].result.{list}[*]"))
}

/// Calls the model with `messages`, and makes its reply the record.
pub(super) fn ask(turn: &mut Chain<'_>, llm: Step, messages: &str) {
    let llm = with_messages(llm, json!(messages));
    let inputs = json!({"record": "", "output": llm.at("output"), "context": turn.context});
    turn.steps.push(llm);
    turn.admit(
        "reply",
        Script::new(include_str!("js/reply.js")).config(&json!({"maxDepth": MAX_ARGUMENT_DEPTH})),
        inputs,
    );
}

/// Makes a model call send these messages and no others.
pub(super) fn with_messages(mut llm: Step, messages: Value) -> Step {
    llm.inputs.insert("messages".to_owned(), messages);
    // The server adds no history of its own to a call that continues a response. By the time the
    // call is made, this has become null.
    llm.with_inputs(json!({"previousResponseId": NOTHING}))
}

/// Ends a turn: records what happened, merges the state, and decides whether another follows.
pub(super) fn settle(turn: &mut Chain<'_>, with_results: Option<String>) -> String {
    let inputs = json!({
        "context": turn.context,
        "withResults": with_results.unwrap_or_default(),
        "stop": "${workflow.variables._stop_requested}",
        "signals": "${workflow.variables._signal_injection}",
    });
    let script =
        Script::new(include_str!("js/settle.js")).config(&json!({"maxTurns": turn.agent.max_turns()}));
    let settle = turn.inline("settle", script, inputs);
    turn.record = at(&settle, "output.result.record");
    turn.context = at(&settle, "output.result.context");
    at(&settle, "output.result.again")
}
