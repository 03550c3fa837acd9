//! What a host needs to do a step. It is made from the state each time, so none of it is stored twice.

use conductor_ai::__runtime::{Position, SEARCH_TOOL};
use conductor_ai::{CompletedCall, Message, ModelReply, ToolCall, ToolResult};
use serde_json::{Map, Value};

use super::program::{Judge, Kind};
use super::state::Stage;
use super::{Env, Link, Phase, Run, Screen, View};
use crate::journal::{Discovered, Id, ModelUse, Question, Task};
use crate::protocol::compacting::summary_request;
use crate::protocol::model_call::OfferedTool;
use crate::protocol::prompts::{JUDGE_HEADING, JUDGE_INSTRUCTIONS};

/// How many of the tools that searches have found stay loaded.
const MAX_LOADED: usize = 25;

pub(crate) struct Command {
    pub step: Id,
    /// What tells it from the run's other work. A flow's order keeps it when a retry begins that again.
    pub key: String,
    /// To the agent whose code it needs.
    pub path: Vec<Link>,
    pub session: Option<String>,
    pub state: Map<String, Value>,
    pub failures: u32,
    /// From the attempt before.
    pub memo: Value,
    pub work: Work,
}

pub(crate) enum Work {
    /// `on_agent_start` or `on_agent_end`.
    Hook(Position, String),
    HookOnReply(ModelReply),
    Judge {
        guardrail: String,
        is_prompt: bool,
        text: String,
    },
    /// From this prompt.
    Instruct(String),
    /// With the names that are taken.
    Discover(Vec<String>),
    /// Behind the run with this id.
    Queue(String),
    Model(ModelWork),
    /// Nobody is asked again about calls that `are_decided`.
    CheckCalls {
        calls: Vec<Subject>,
        are_decided: bool,
    },
    /// With the tools of MCP servers that a search may find.
    Call(Subject, Vec<OfferedTool>),
    /// Each with its result, and whether that comes from its tool.
    CheckResults(Vec<(Subject, ToolResult, bool)>),
    Test {
        question: Question,
        answer: String,
        calls: Vec<CompletedCall>,
        turns: u32,
        tokens: u64,
    },
    Flow,
    /// With its name.
    Step(String),
    /// From this transcript.
    Route(String),
    Delegate {
        prompt: String,
        media: Vec<String>,
    },
}

/// A call, and what is known of it.
pub(crate) struct Subject {
    /// In its turn.
    pub index: usize,
    pub call: ToolCall,
    pub is_decoded: bool,
    /// The agent's entry for it, if the run knows one.
    pub tool: Option<String>,
    pub discovered: Option<Discovered>,
}

pub(crate) struct ModelWork {
    pub choice: ModelChoice,
    pub messages: Vec<Message>,
    pub tools: Vec<OfferedTool>,
    /// The tools on demand that have been found, the latest last.
    pub loaded: Vec<String>,
    /// From 1.
    pub turn: u32,
    /// What its text passes through on its way to readers, if they are shown any as it is written.
    pub live: Option<Screen>,
    /// Whether a refusal for its length is worth reporting, since a compaction would help.
    pub may_be_shortened: bool,
}

#[derive(PartialEq)]
pub(crate) enum ModelChoice {
    Agent(ModelUse),
    /// With its index among the guardrails on the prompt, or on the answer.
    Judge {
        guardrail: String,
        is_prompt: bool,
        index: usize,
    },
}

#[cfg(feature = "replay")]
impl ModelChoice {
    /// As a recording names the step.
    pub fn step_name(&self) -> String {
        match self {
            Self::Agent(ModelUse::Reply) => "llm".to_owned(),
            Self::Agent(ModelUse::Summary { .. }) => "summarise".to_owned(),
            Self::Agent(ModelUse::Route) => "router_llm".to_owned(),
            Self::Agent(ModelUse::SumUp) => "final".to_owned(),
            Self::Judge { is_prompt: true, index, .. } => format!("input_guardrail_{index}_judge"),
            Self::Judge { index, .. } => format!("output_guardrail_{index}_judge"),
        }
    }
}

impl Run {
    /// `None` for a wait.
    pub fn command(&self, id: Id, env: Env<'_>) -> Option<Command> {
        let step = self.steps.get(&id)?;
        let view = self.view(step.agent, env)?;
        Some(Command {
            step: id,
            key: view.key_of(&step.task).unwrap_or_else(|| id.to_string()),
            path: view.agent.path.clone(),
            session: view.agent.opening.session.clone(),
            state: view.state_for(&step.task),
            failures: step.failures,
            memo: step.retry().map(|retry| retry.memo.clone()).unwrap_or_default(),
            work: view.work(&step.task)?,
        })
    }
}

impl View<'_> {
    fn key_of(self, task: &Task) -> Option<String> {
        let (flow, order) = match task {
            Task::Step(order) => (self.id, *order),
            Task::Call(_) if self.agent.is_call => self.agent.parent.zip(self.agent.opening.order)?,
            _ => return None,
        };
        Some(format!("{flow}.{order}"))
    }

    /// A call sees the state as its turn began, or as the sequential calls before it have left it.
    pub(super) fn state_for(self, task: &Task) -> Map<String, Value> {
        let calls = self.agent.turn().map_or(&[][..], |turn| &turn.calls);
        match task {
            Task::Call(index) if calls.get(*index).is_some_and(|call| self.is_sequential(call)) => {
                self.agent.state_after(calls[..*index].iter().filter(|call| self.is_sequential(call)))
            }
            Task::Test(_) => self.agent.latest_state(),
            _ => self.agent.state.clone(),
        }
    }

    fn work(self, task: &Task) -> Option<Work> {
        let (text, is_prompt) =
            (|| self.agent.text().to_owned(), matches!(self.agent.phase, Phase::Prompt(_)));
        Some(match task {
            Task::Hook => match &self.agent.phase {
                Phase::Turn(turn) => Work::HookOnReply(turn.reply.clone()),
                _ => Work::Hook(if is_prompt { Position::BeforeAgent } else { Position::AfterAgent }, text()),
            },
            Task::Judge(name) => match &self.guardrail(name)?.judge {
                Judge::Model(policy) => {
                    let messages = question(
                        format!("{JUDGE_INSTRUCTIONS}{policy}"),
                        format!("{JUDGE_HEADING}{}", text()),
                    );
                    Work::Model(ModelWork::new(
                        ModelChoice::Judge {
                            guardrail: name.clone(),
                            is_prompt,
                            index: self.agent.checks.passed,
                        },
                        messages,
                    ))
                }
                _ => Work::Judge { guardrail: name.clone(), is_prompt, text: text() },
            },
            Task::Instruct => Work::Instruct(self.agent.prompt().to_owned()),
            Task::Queue => Work::Queue(self.agent.opening.behind.clone()?),
            Task::Discover => {
                let own = self.program.tools.iter().filter(|tool| !matches!(tool.kind, Kind::Mcp));
                Work::Discover(own.map(|tool| tool.name.clone()).collect())
            }
            Task::Model(purpose) => Work::Model(self.model_work(purpose)?),
            Task::CheckCalls(calls) => Work::CheckCalls {
                calls: calls.iter().map(|index| self.subject(*index)).collect::<Option<_>>()?,
                are_decided: self.agent.turn()?.is_decided,
            },
            Task::Call(index) => {
                let subject = self.subject(*index)?;
                let is_search = subject.call.name == SEARCH_TOOL;
                Work::Call(
                    subject,
                    self.offered_by_servers().filter(|tool| is_search && tool.is_on_demand).collect(),
                )
            }
            Task::CheckResults(calls) => {
                let returned = |index: &usize| {
                    let call = self.agent.call(*index)?;
                    Some((
                        self.subject(*index)?,
                        call.result()?.clone(),
                        matches!(call.stage, Stage::Returned(_)),
                    ))
                };
                Work::CheckResults(calls.iter().map(returned).collect::<Option<_>>()?)
            }
            Task::Test(question) => self.test(question)?,
            Task::Route => Work::Route(self.transcript()),
            Task::Delegate => Work::Delegate {
                prompt: self.agent.prompt().to_owned(),
                media: self.agent.opening.media.clone(),
            },
            Task::Flow => Work::Flow,
            Task::Step(order) => Work::Step(self.agent.step_name(*order)?.to_owned()),
            Task::Wait(_) => return None,
        })
    }

    fn subject(self, index: usize) -> Option<Subject> {
        let call = self.agent.call(index)?;
        Some(Subject {
            index,
            call: call.call.clone(),
            is_decoded: call.is_decoded,
            tool: self.tool_of(call).map(|tool| tool.name.clone()),
            discovered: self.discovered(call).cloned(),
        })
    }

    fn test(self, question: &Question) -> Option<Work> {
        let (answer, calls, turns) = if let Some(turn) = self.agent.turn() {
            (self.result_as_answer(turn)?, turn.successes(), self.agent.turns + 1)
        } else {
            let (id, member) = self.last_member()?;
            let turns = u32::try_from(self.agent.team.heard).ok()?;
            (member.ending()?.ok()?.to_owned(), self.run.completed_calls(id, self.env), turns)
        };
        Some(Work::Test {
            question: question.clone(),
            answer,
            calls,
            turns,
            tokens: self.agent.used.total().total(),
        })
    }

    fn model_work(self, purpose: &ModelUse) -> Option<ModelWork> {
        let asking = |messages| ModelWork::new(ModelChoice::Agent(purpose.clone()), messages);
        let (conversation, live) =
            (self.agent.conversation(), self.run.is_live(self.id, self.env).then(|| self.screen()));
        let may_be_shortened = !self.agent.pressure.is_too_long && self.compaction_due(true).is_some();
        Some(match purpose {
            ModelUse::Reply => ModelWork {
                tools: self.offered(),
                loaded: self.loaded(),
                turn: self.agent.turns + 1,
                live,
                may_be_shortened,
                ..asking(conversation.iter().map(|said| said.message.clone()).collect())
            },
            ModelUse::Summary { from, limit } => {
                ModelWork { may_be_shortened, ..asking(summary_request(conversation.get(..*from)?, *limit)) }
            }
            ModelUse::Route => asking(question(self.router_instructions()?, self.transcript())),
            ModelUse::SumUp => {
                ModelWork { live, ..asking(question(self.summary_instructions(), self.transcript())) }
            }
        })
    }

    pub(super) fn offered(self) -> Vec<OfferedTool> {
        let own = self.program.tools.iter().chain(self.read_tool()).filter_map(|tool| {
            let (description, input_schema) = tool.offer.clone()?;
            Some(OfferedTool {
                name: tool.name.clone(),
                description,
                input_schema,
                is_portable: true,
                is_on_demand: false,
            })
        });
        own.chain(self.offered_by_servers()).collect()
    }

    fn offered_by_servers(self) -> impl Iterator<Item = OfferedTool> {
        self.agent.discovered.iter().flatten().map(move |found| OfferedTool {
            name: found.name.clone(),
            description: found.description.clone(),
            input_schema: found.offered.clone(),
            is_portable: found.is_portable,
            is_on_demand: self.program.tool(&found.source).is_some_and(|tool| tool.is_on_demand),
        })
    }

    /// They are read from what has been said, so that a fork or a later run of the conversation has them too.
    fn loaded(self) -> Vec<String> {
        let searches = self.agent.said.iter().rev().filter_map(|said| match &said.message {
            Message::Tool { name, result: ToolResult::Value(found), .. } if name == SEARCH_TOOL => {
                found["tools"].as_array()
            }
            _ => None,
        });
        let mut latest: Vec<String> = Vec::new();
        for name in searches.flatten().filter_map(|tool| tool["name"].as_str()) {
            if latest.len() < MAX_LOADED && !latest.iter().any(|known| known == name) {
                latest.insert(0, name.to_owned());
            }
        }
        latest
    }
}

impl ModelWork {
    fn new(choice: ModelChoice, messages: Vec<Message>) -> Self {
        Self {
            choice,
            messages,
            tools: Vec::new(),
            loaded: Vec::new(),
            turn: 1,
            live: None,
            may_be_shortened: false,
        }
    }
}

fn question(instructions: String, text: String) -> Vec<Message> {
    vec![Message::system(instructions), Message::user(text)]
}
