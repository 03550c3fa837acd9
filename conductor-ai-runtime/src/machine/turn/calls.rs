//! A turn's calls. All are checked, then approved together, then run, and then all their results are checked.

use conductor_ai::__runtime::{Position, SEARCH_TOOL};
use conductor_ai::ToolResult;
use serde_json::{Map, Value};

use crate::Outcome;
use crate::journal::{Awaited, Discovered, Fact, Objection, Opening, ShownCall, Task};
use crate::machine::program::{Kind, Tool};
use crate::machine::state::{Stage, Turn};
use crate::machine::{Call, Facts, View, text};
use crate::protocol::budget::Next;
use crate::protocol::limits::MAX_WHOLE_BYTES;

impl<'a> View<'a> {
    pub(super) fn next_for_calls(self, turn: &Turn) -> Option<Facts> {
        let is_running = |call: &Call| matches!(call.stage, Stage::Running);
        if turn.calls.iter().any(is_running) {
            return self.start_calls(turn);
        }
        if self.run.is_busy(self.id) {
            return None;
        }
        let indices = |wanted: &dyn Fn(&Call) -> bool| {
            let found: Vec<usize> =
                (0..turn.calls.len()).filter(|index| wanted(&turn.calls[*index])).collect();
            Some(found).filter(|found| !found.is_empty())
        };
        let check_calls =
            || indices(&|call| matches!(call.stage, Stage::Unchecked) && self.needs_check(call));
        let is_last = |objection: &Objection| {
            Some(self.agent.refusals.get(&objection.key).copied().unwrap_or(0)) >= objection.max_retries
        };
        let check_results = || indices(&|call| self.awaits_check_of_result(call));
        (self.end_over_objection(turn, |objection| objection.max_retries.is_none()))
            .or_else(|| Some(self.begin(Task::CheckCalls(check_calls()?))))
            .or_else(|| self.end_over_call_limit(turn))
            .or_else(|| self.ask_for_approval(turn))
            .or_else(|| self.start_calls(turn))
            .or_else(|| Some(self.begin(Task::CheckResults(check_results()?))))
            .or_else(|| self.end_over_objection(turn, is_last))
            .or_else(|| Some(self.after_calls(turn)))
    }

    /// For a tool of an MCP server, that is the server's entry.
    pub(in crate::machine) fn tool_of(self, call: &Call) -> Option<&'a Tool> {
        if let Some(found) = self.discovered(call) {
            return self.program.tool(&found.source);
        }
        let own = self.program.tool(&call.call.name).filter(|tool| !matches!(tool.kind, Kind::Mcp));
        own.or(self.read_tool().filter(|tool| tool.name == call.call.name))
    }

    /// It has this only once there is something to read with it.
    pub(in crate::machine) fn read_tool(self) -> Option<&'static Tool> {
        let is_wanted = self.agent.has_long_result && self.program.has_turns();
        is_wanted.then(Tool::for_reading).filter(|tool| self.program.tool(&tool.name).is_none())
    }

    pub(in crate::machine) fn discovered(self, call: &Call) -> Option<&'a Discovered> {
        self.agent.discovered.iter().flatten().find(|found| found.name == call.call.name)
    }

    /// A host decodes the arguments of what it runs. An approver, a person and an agent must get them decoded too.
    fn needs_check(self, call: &Call) -> bool {
        self.program.has_hook(Position::BeforeTool)
            || self.tool_of(call).is_some_and(|tool| {
                tool.approval.always
                    || tool.approval.by_arguments
                    || !tool.input_guardrails.is_empty()
                    || matches!(tool.kind, Kind::Question | Kind::Agent(_))
            })
    }

    pub(in crate::machine) fn awaits_check_of_result(self, call: &Call) -> bool {
        let is_agent = || self.tool_of(call).is_some_and(|tool| matches!(tool.kind, Kind::Agent(_)));
        match &call.stage {
            // No host has had that answer, to shorten it.
            Stage::Returned(ToolResult::Value(Value::String(text)))
                if text.len() > MAX_WHOLE_BYTES && is_agent() =>
            {
                true
            }
            Stage::Returned(_) => self.program.is_unknown || self.program.checks_result(self.tool_of(call)),
            // The reason why a call did not run is no output of its tool.
            Stage::Withheld(_) => self.program.checks_result(None),
            _ => false,
        }
    }

    fn end_over_objection(self, turn: &Turn, ends: impl Fn(&Objection) -> bool) -> Option<Facts> {
        let objection =
            turn.calls.iter().filter_map(|call| call.objection.as_ref()).find(|objection| ends(objection))?;
        Some(self.end_as(Outcome::Refused { guardrail: objection.guardrail.clone() }, &objection.reason))
    }

    /// If the calls would exceed it, none of them runs.
    fn end_over_call_limit(self, turn: &Turn) -> Option<Facts> {
        let counts = |call: &&Call| {
            call.is_to_run() && self.tool_of(call).is_some_and(|tool| !matches!(tool.kind, Kind::Transfer(_)))
        };
        let count = turn.calls.iter().filter(counts).count() as u64;
        self.end_over_budget(Next::ToolCalls(count)).filter(|_| count > 0)
    }

    fn ask_for_approval(self, turn: &Turn) -> Option<Facts> {
        let shown = |(index, call): (usize, &Call)| ShownCall {
            call: index,
            always: self.tool_of(call).is_some_and(|tool| tool.approval.always),
            for_arguments: call.needs_approval,
            concern: call.concern.clone(),
        };
        let calls: Vec<_> =
            turn.calls.iter().enumerate().filter(|(_, call)| call.is_to_run()).map(shown).collect();
        let is_needed = !turn.is_decided && calls.iter().any(ShownCall::is_pending);
        is_needed.then(|| self.begin(Task::Wait(Awaited::Approval(calls))))
    }

    pub(in crate::machine) fn is_sequential(self, call: &Call) -> bool {
        self.tool_of(call).is_some_and(|tool| tool.is_sequential)
    }

    /// Starts the first call that may start. A sequential one waits for those of its kind before it.
    fn start_calls(self, turn: &Turn) -> Option<Facts> {
        let is_next = |index: &usize| {
            let is_in_the_way = |earlier: &Call| earlier.result().is_none() && self.is_sequential(earlier);
            let call = &turn.calls[*index];
            call.is_to_run() && !(self.is_sequential(call) && turn.calls[..*index].iter().any(is_in_the_way))
        };
        let index = (0..turn.calls.len()).find(is_next)?;
        Some(self.says([self.start(index, turn)]))
    }

    fn start(self, index: usize, turn: &Turn) -> Fact {
        let (call, settled) = (&turn.calls[index], |result| Fact::CallSettled { call: index, result });
        let Some(tool) = self.tool_of(call) else {
            return settled(ToolResult::Error(self.no_such_tool(&call.call.name)));
        };
        match &tool.kind {
            Kind::Hosted | Kind::Search | Kind::Mcp => Fact::Began(Task::Call(index)),
            Kind::Question => Fact::Began(Task::Wait(Awaited::Question(index))),
            Kind::Messages { is_blocking: true, .. } if self.run.inbox.is_empty() => {
                Fact::Began(Task::Wait(Awaited::Message(index)))
            }
            Kind::Messages { batch, .. } => {
                Fact::MessagesTaken { call: index, count: self.run.inbox.len().min(*batch) }
            }
            Kind::Agent(program) => Fact::Opened(Box::new(Opening {
                name: program.name.clone(),
                call: Some(index),
                prompt: text::of_value(&call.call.arguments["request"]),
                session: self.agent.opening.session.clone(),
                state: if tool.shares_state { self.state_for(&Task::Call(index)) } else { Map::new() },
                shares_state: tool.shares_state,
                ..Opening::default()
            })),
            Kind::Transfer(to) => {
                let first = self.transfer_in(turn).map(|transfer| transfer.to);
                settled(ToolResult::Value(format!("{} takes over.", first.as_ref().unwrap_or(to)).into()))
            }
        }
    }

    fn no_such_tool(self, name: &str) -> String {
        if self.program.tools.iter().any(|tool| tool.is_on_demand) {
            return format!("There is no tool `{name}`. Find one with `{SEARCH_TOOL}`.");
        }
        match self.offered().into_iter().map(|tool| tool.name).collect::<Vec<_>>() {
            names if names.is_empty() => "There are no tools.".to_owned(),
            names => format!("There is no tool `{name}`. The tools are: {}.", names.join(", ")),
        }
    }
}
