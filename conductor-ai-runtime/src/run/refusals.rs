//! What a run refuses, and why.

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;

use crate::error::still_running;
use crate::json_length;
use crate::machine::Refused;
use crate::protocol::limits::{MAX_MAIL_DEPTH, MAX_REPLY_BYTES};
use crate::{Error, ErrorKind, Outcome, Result};

pub(super) const MAX_SIGNAL_BYTES: usize = 128 * 1024;

const MAX_MAIL_BYTES: usize = 2 * MAX_REPLY_BYTES;

/// A journal could not be read back with a deeper value in it.
pub(super) fn check_mail(value: &serde_json::Value, what: &str) -> Result<()> {
    if conductor_ai::__runtime::is_too_deep(value, MAX_MAIL_DEPTH) || json_length(value) > MAX_MAIL_BYTES {
        return Err(Error::invalid(format!(
            "{what} may take {MAX_MAIL_BYTES} bytes, and be {MAX_MAIL_DEPTH} levels deep; send less"
        )));
    }
    Ok(())
}

pub(super) fn refusal(id: &str, refused: &Refused) -> Error {
    let not_retried = |problem| {
        Error::invalid(format!("run {id} cannot be retried: {problem}; start another, or `fork` it"))
    };
    match refused {
        Refused::HasEnded | Refused::NoSuchWait => too_late(id),
        Refused::TooLate => Error::new(
            ErrorKind::NotRunning,
            format!("no model of run {id} has a turn left in which to read a signal; start another run"),
        ),
        Refused::HasNotEnded => still_running(id, "retried"),
        Refused::NothingToRetry(None) => not_retried("it has finished".to_owned()),
        Refused::NothingToRetry(Some(Outcome::OverBudget { .. })) => {
            not_retried("its budget is used up".to_owned())
        }
        Refused::NothingToRetry(Some(outcome)) => not_retried(format!(
            "no step has failed, and its own rules have ended it (`{}`)",
            crate::trace::kind_of(outcome)
        )),
    }
    .of_run(id)
}

pub(super) fn busy(run: &str) -> Error {
    let message = format!(
        "the conversation is busy with run {run}; send the message again once that has ended, or set `if_busy`"
    );
    Error::new(ErrorKind::ConversationBusy, message).of_run(run)
}

pub(super) fn too_late(id: &str) -> Error {
    Error::new(ErrorKind::NotRunning, format!("run {id} is not running; see its `status`")).of_run(id)
}

pub(super) fn of_another_agent(id: &str, own: &str, given: &Agent) -> Error {
    Error::invalid(format!("run {id} is of `{own}`, and not of `{}`; attach that agent", given.name()))
        .of_run(id)
}

pub(super) fn of_another_domain(id: &str, domain: &str) -> Error {
    let place = if domain.is_empty() { "no domain".to_owned() } else { format!("the domain `{domain}`") };
    Error::invalid(format!(
        "run {id} has {place}; attach it with a runtime whose `Config::domain` is the same"
    ))
    .of_run(id)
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
    if agent_spec(agent).flow.is_some() {
        return Some("a flow has made that call; mend the tool, and `retry` the run".to_owned());
    }
    let is_team = agent_spec(agent).team.is_some();
    is_team.then(|| "that call is a step of a plan; start the team with `RunInput::plan`".to_owned())
}
