//! Stands for hosts, models and people, and makes up what each says.

use std::collections::BTreeMap;

use conductor_ai::__runtime::FlowRequest;
use conductor_ai::{ToolCall, ToolResult};
use fastrand::Rng;
use serde_json::{Value, json};

use super::agents::{GUARDED, PAY};
use crate::journal::{
    Answer, Awaited, CallCheck, Changes, Failure, Millis, ModelUse, Objection, Order, Output, Reply,
    ResultCheck, Retry, Stride, Verdict,
};
use crate::machine::{FlowRun, ModelChoice, ModelWork, Program, Report, Subject, Work};

/// The key that a check leaves in a call's arguments.
pub const CHECKED: &str = "checked";
/// What a guarded tool returns, and a check always replaces.
pub const RAW: &str = "raw result";

pub struct Host {
    pub rng: Rng,
    /// How many calls it has made up.
    pub calls: usize,
}

impl Host {
    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    pub fn report(&mut self, work: Work) -> Report {
        if self.one_in(12) {
            let retry = (!self.one_in(4)).then(|| Retry { pause: self.rng.u64(..5000), ..Retry::default() });
            return Err(Box::new(Failure {
                is_fatal: retry.is_none() && self.one_in(3),
                retry,
                ..Failure::default()
            }));
        }
        Ok(match work {
            Work::Hook(..) | Work::Instruct(_) => Output::Text(self.one_in(3).then(|| "replaced".to_owned())),
            Work::HookOnReply(mut reply) => {
                reply.tool_calls.truncate(1);
                Output::Rewritten(self.one_in(4).then_some(reply))
            }
            Work::Judge { .. } => Output::Judged(self.verdict(), None),
            Work::Delegate { prompt, .. } => Output::Delegated(Box::new(crate::journal::Delegated {
                ending: Ok(prompt),
                state: None,
                usage: [].into(),
            })),
            Work::Queue(_) => Output::Continued(Box::default()),
            Work::Discover(_) => Output::Discovered(Vec::new()),
            Work::Model(work) => self.ask(&work),
            Work::CheckCalls { calls, .. } => {
                Output::CallsChecked(calls.into_iter().map(|call| self.check(call)).collect())
            }
            Work::Call(Subject { call, .. }, _) => {
                let result =
                    if call.name == GUARDED { RAW.to_owned() } else { "x".repeat(self.rng.usize(..900)) };
                let changes =
                    Changes { updates: [(call.id, true.into())].into_iter().collect(), removals: Vec::new() };
                Output::Returned(ToolResult::Value(result.into()), changes)
            }
            Work::CheckResults(calls) => Output::ResultsChecked(
                (calls.iter())
                    .map(|_| ResultCheck {
                        replacement: Some(ToolResult::Value("clean".into())),
                        objection: self.objection(),
                    })
                    .collect(),
            ),
            Work::Flow => unreachable!("a stride is made from the run"),
            Work::Step(name) => Output::Returned(ToolResult::Value(name.into()), Changes::default()),
            Work::Test { .. } => Output::Held(self.one_in(3)),
            Work::Route(_) => {
                Output::Text(self.rng.choice([Some("a"), Some("b"), None]).flatten().map(str::to_owned))
            }
        })
    }

    /// What some function might do next.
    pub fn stride(&mut self, flow: &FlowRun, program: &Program, time: Millis) -> Report {
        if self.one_in(15) {
            return Err(Box::default());
        }
        let seen: Vec<usize> = flow.unseen.iter().copied().chain(flow.woken(time)).collect();
        let open: Vec<usize> =
            (0..flow.orders.len()).filter(|order| flow.is_open(*order) && !seen.contains(order)).collect();
        let is_done = flow.orders.len() > 6;
        let dropped: Vec<usize> = open.iter().copied().filter(|_| is_done || self.one_in(6)).collect();
        let count = if is_done { 0 } else { self.rng.usize(usize::from(dropped.len() == open.len())..3) };
        let order = |_| Order {
            after: flow.seen.len() + seen.len(),
            branch: Vec::new(),
            request: self.request(program),
        };
        let (placed, ending) = ((0..count).map(order).collect(), is_done.then(|| Ok("Done.".to_owned())));
        Ok(Output::Flowed(Box::new(Stride { time, seen, placed, dropped, program: None, ending })))
    }

    fn request(&mut self, program: &Program) -> FlowRequest {
        match self.rng.u8(..9) {
            0 | 1 => {
                let name = self.rng.choice(program.members()).unwrap().name.clone();
                FlowRequest::Agent { name, prompt: "Help.".to_owned() }
            }
            2..=4 => FlowRequest::Call {
                name: self.rng.choice(&program.tools).unwrap().name.clone(),
                arguments: json!({}),
            },
            5 => FlowRequest::Step("step".to_owned()),
            6 => FlowRequest::Ask { question: "Well?".to_owned(), schema: json!({"type": "boolean"}) },
            7 => FlowRequest::Message,
            _ => FlowRequest::Sleep(self.rng.u64(..60_000)),
        }
    }

    fn verdict(&mut self) -> Verdict {
        match self.rng.u8(..8) {
            0 => Verdict::Refused("No.".to_owned()),
            1 => Verdict::Replaced("fixed".to_owned()),
            _ => Verdict::Passed,
        }
    }

    fn objection(&mut self) -> Option<Objection> {
        let objection = Objection {
            guardrail: "in".to_owned(),
            reason: "No.".to_owned(),
            key: "in".to_owned(),
            max_retries: (!self.one_in(4)).then_some(1),
        };
        self.one_in(15).then_some(objection)
    }

    fn check(&mut self, Subject { mut call, .. }: Subject) -> CallCheck {
        call.arguments[CHECKED] = true.into();
        let objection = self.objection();
        let result = objection.as_ref().map(|_| ToolResult::Error("The call was refused.".to_owned()));
        CallCheck {
            arguments: call.arguments,
            is_decoded: true,
            result,
            objection,
            concern: None,
            needs_approval: false,
        }
    }

    fn new_call(&mut self, name: &str) -> ToolCall {
        self.calls += 1;
        ToolCall::new(format!("call{}", self.calls), name, json!({"request": "Help."}))
    }

    fn ask(&mut self, work: &ModelWork) -> Output {
        let mut made = Box::new(Reply { cut_off: self.one_in(80).then(String::new), ..Reply::default() });
        made.usage.input = self.rng.u64(..150);
        let is_planning = work
            .messages
            .iter()
            .any(|message| message.text().is_some_and(|text| text.contains("a plan of tool calls")));
        match &work.choice {
            _ if work.may_be_shortened && self.one_in(6) => return Output::TooLong,
            ModelChoice::Judge { .. } => return Output::Judged(self.verdict(), Some(made)),
            ModelChoice::Agent(ModelUse::Route) => {
                made.reply.text = self.rng.choice(["a", "b", "DONE"]).unwrap().to_owned()
            }
            ModelChoice::Agent(ModelUse::Reply) if made.cut_off.is_none() && !self.one_in(3) => {
                let names: Vec<&str> = work.tools.iter().map(|tool| &*tool.name).chain(["unknown"]).collect();
                for _ in 0..self.rng.usize(1..=3) {
                    let name = self.rng.choice(&names).unwrap();
                    made.reply.tool_calls.push(self.new_call(name));
                }
            }
            _ if is_planning && !self.one_in(8) => made.reply.text = self.plan().to_string(),
            ModelChoice::Agent(_) => made.reply.text = "An answer.".to_owned(),
        }
        Output::Replied(made)
    }

    fn plan(&mut self) -> Value {
        let step = |_| {
            let name = self.rng.choice(["read", "write", PAY, GUARDED, "ask"]).unwrap();
            let mut step = json!(self.new_call(name));
            step["parallel"] = self.rng.bool().into();
            step
        };
        json!({"steps": (0..3).map(step).collect::<Value>()})
    }

    pub fn answer(&mut self, awaited: &Awaited) -> Answer {
        match awaited {
            Awaited::Selection(names) => Answer::Responded(self.rng.choice(names).cloned().into()),
            Awaited::Message(_) | Awaited::Mail(_) => Answer::Responded("A reply.".into()),
            _ if self.one_in(10) => Answer::Rejected(String::new()),
            Awaited::Approval(calls) if self.rng.bool() => {
                let (mut denials, mut arguments) = (BTreeMap::new(), BTreeMap::new());
                for shown in calls {
                    match self.rng.u8(..3) {
                        0 => drop(denials.insert(shown.call, String::new())),
                        1 => drop(arguments.insert(shown.call, json!({"request": "Other."}))),
                        _ => {}
                    }
                }
                Answer::Decided { denials, arguments }
            }
            _ => Answer::Approved(String::new()),
        }
    }
}
