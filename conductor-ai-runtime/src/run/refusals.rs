//! What both engines refuse, in the same words.

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;

use crate::{Error, ErrorKind};

/// The server caps all of a run's variables at 256 KB.
pub(super) const MAX_SIGNAL_BYTES: usize = 128 * 1024;

pub(super) fn busy(run: &str) -> Error {
    let message = format!(
        "the conversation is busy with run {run}; send the message again once that has ended, or `signal` it"
    );
    Error::new(ErrorKind::ConversationBusy, message).of_run(run)
}

pub(super) fn too_late(id: &str) -> Error {
    Error::new(ErrorKind::NotRunning, format!("run {id} is not running; see its `status`")).of_run(id)
}

pub(super) fn no_such_call(id: &str, call_id: &str) -> Error {
    let message = format!("run {id} has no call {call_id:?} to fork from; its `tool_calls` have their ids");
    Error::new(ErrorKind::NotFound, message).of_run(id)
}

/// Why `agent` cannot go on from a call that `caller` has made.
pub(super) fn unforkable(agent: &Agent, caller: &str) -> Option<String> {
    if caller != agent.name() {
        return Some(format!(
            "that call was made by `{caller}`, so give that agent, which then goes on by itself"
        ));
    }
    let is_team = agent_spec(agent).team.is_some();
    is_team.then(|| "that call is a step of a plan; start the team with `RunInput::plan`".to_owned())
}
