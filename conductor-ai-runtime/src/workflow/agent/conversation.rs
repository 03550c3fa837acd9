//! The conversation, which each turn appends to, and the state, which travels beside it unseen.

use conductor_ai::__runtime::{AgentSpec, Position};
use serde_json::{Value, json};

use super::shortcut::FULL_TURN;
use crate::protocol::payload::{output, variable};
use crate::protocol::step::Step;
use crate::workflow::chain::Chain;
use crate::workflow::expr::Expr;
use crate::workflow::hooks;
use crate::workflow::model::Conversation;
use crate::workflow::script::script;
use crate::workflow::turns::{self, accumulated};

/// The input of the opening step that holds [`sources`].
const SOURCES: &str = "sources";
/// The model's step has not run yet, or only in an earlier turn.
const BEFORE_A_CALL: [&str; 2] = ["null", "COMPLETED"];
const DURING_A_CALL: [&str; 6] =
    ["SCHEDULED", "IN_PROGRESS", "FAILED", "FAILED_WITH_TERMINAL_ERROR", "TIMED_OUT", "CANCELED"];

/// Where a turn's steps leave what they have done, beside the record.
pub(in crate::workflow) struct Done {
    /// The record after the tool steps, if the agent has tools.
    pub with_results: Option<Expr>,
    /// What tells of a shortcut, if the turn has any.
    pub shortcut: Option<Value>,
}

/// Whether the list `messages` is kept, in the server's form. A team that runs a plan has no use for it.
fn asks_model(agent: &AgentSpec) -> bool {
    agent.team.is_none()
}

/// Whether the list `log` is kept, with the messages as we wrote them.
fn keeps_log(agent: &AgentSpec) -> bool {
    agent.team.is_some() || agent.has_task_at(Position::BeforeModel)
}

/// Adds the step that writes the first messages, and gives the chain for a turn.
pub(in crate::workflow) fn open<'a>(run: &mut Chain<'a>) -> Chain<'a> {
    let config = json!({"keepsLog": keeps_log(run.agent), "asksModel": asks_model(run.agent)});
    let tables = json!({SOURCES: asks_model(run.agent).then(|| sources(run))});
    turns::open(run, script!("open", config), tables)
}

/// The paths of the messages to send: by where they would be, and then by the status of the model's step.
///
/// The server condenses messages and fills in a pinned prompt only for a call's first attempt, yet
/// reads a retry's inputs afresh. So a retry takes the messages of the attempt before.
fn sources(run: &Chain<'_>) -> Value {
    let places = if run.agent.has_task_at(Position::BeforeModel) {
        ["input", "output"].map(|side| (side, run.name(Step::Request).at(side).field("result.messages")))
    } else {
        turns::latest_steps(run).map(|(key, step)| (key, turns::accumulated_at(&step, "messages")))
    };
    let attempted = run.name(Step::Model).input("messages");
    let by_status = |fresh: &Expr| -> Value {
        let first = BEFORE_A_CALL.map(|status| (status, fresh.path()));
        first.into_iter().chain(DURING_A_CALL.map(|status| (status, attempted.path()))).collect()
    };
    places.iter().map(|(place, fresh)| (*place, by_status(fresh))).collect()
}

fn messages_at(turn: &Chain<'_>, place: &Expr) -> Expr {
    turn.name(Step::Open).input(SOURCES).field(place).field(turn.name(Step::Model).at("status")).followed()
}

/// Gives what the model is to be sent: the conversation, or what a hook puts in its place.
pub(super) fn request(turn: &mut Chain<'_>) -> Conversation {
    let open = turn.name(Step::Open);
    let (variables, padding) = (open.returned("variables"), open.returned("padding"));
    if !turn.agent.has_task_at(Position::BeforeModel) {
        let messages = messages_at(turn, &turns::latest_key(turn));
        return Conversation::Rendered { messages, variables, padding };
    }
    let hook =
        turn.push(hooks::task(turn, Position::BeforeModel).with(json!({"log": accumulated(turn, "log")})));
    let inputs = json!({
        "replacement": hook.output().field(output::MESSAGES),
        "result": {"messages": accumulated(turn, "messages"), "variables": variables, "padding": padding},
    });
    let request = turn.script(turn.name(Step::Request), script!("request"), inputs);
    let side = request.returned("side");
    let chosen = request.at(&side.to_string()).field("result");
    Conversation::Rendered {
        messages: messages_at(turn, &side),
        variables: chosen.field("variables"),
        padding: chosen.field("padding"),
    }
}

/// Adds the step that ends a turn, and gives whether another follows.
pub(in crate::workflow) fn settle(turn: &mut Chain<'_>, done: &Done) -> Expr {
    let agent = turn.agent;
    let lists = [("messages", asks_model(agent)), ("log", keeps_log(agent))].into_iter();
    let earlier: Value = lists
        .filter(|(_, is_kept)| *is_kept)
        .map(|(list, _)| (list, json!(accumulated(turn, list))))
        .collect();
    let inputs = json!({
        "record": turn.record,
        "context": turn.context,
        "withResults": done.with_results,
        "shortcut": done.shortcut,
        "result": earlier,
        "stop": Expr::of_run("variables").field(variable::STOP),
        "signals": Expr::of_run("variables").field(variable::SIGNALS),
        "execution": Expr::of_run("workflowId"),
    });
    let config = json!({
        "name": agent.name,
        "maxTurns": agent.max_turns(),
        "keepsLog": keeps_log(agent),
        "asksModel": asks_model(agent),
        "full": FULL_TURN,
    });
    let settle = turn.script(turn.name(Step::Settle), script!("settle", config), inputs);
    turn.record = settle.returned("record");
    turn.context = settle.returned("context");
    settle.returned("again")
}
