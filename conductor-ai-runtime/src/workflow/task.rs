//! A workflow as a tree of typed tasks.

use std::time::Duration;

use serde_json::{Map, Value};

use super::expr::{Expr, StepRef};
use super::script::Script;
use crate::protocol::stamp::Stamp;

/// An agent's workflow, or that of its legs or their relay.
pub(crate) struct Definition {
    pub(super) name: String,
    pub(super) version: u32,
    pub(super) description: Option<String>,
    pub(super) tasks: Vec<Task>,
    pub(super) output: Value,
    pub(super) timeout: Option<Duration>,
    pub(super) variables: Option<Value>,
    /// What the server's agent API and UI know of the agent, if it is one.
    pub(super) agent: Option<Value>,
    pub(super) stamp: Stamp,
}

/// One step.
pub(super) struct Task {
    pub name: StepRef,
    pub kind: Kind,
    /// Any text in them that is not an [`Expr`] must be sealed or `literal`.
    pub inputs: Map<String, Value>,
}

pub(super) enum Kind {
    /// The server calls a model. An attempt fails if there is no reply within the timeout.
    Model {
        /// As `provider/model`.
        model: String,
        timeout: Duration,
        attempts: Attempts,
    },
    /// A worker serves it, from the queue `task`.
    Worker {
        task: String,
    },
    /// As `Worker`, for a call that has taken the shortcut. Its failure is a result for the model.
    LoneCall {
        tool: String,
    },
    /// As `Worker`, to list the tools of an MCP server that our worker keeps a session with.
    ToolListing {
        tool: String,
    },
    /// An INLINE script, which may be given sealed text only.
    Script(Code),
    /// Takes the case that the selector names, or else the default.
    Switch {
        selector: Selector,
        cases: Vec<(String, Vec<Task>)>,
        default: Vec<Task>,
    },
    /// Repeats its body for as long as its input `again` is true, and neither `isWanted` nor `hasRoom` is false.
    Loop(Vec<Task>),
    /// Repeats its body for as long as its input `count` is above 0.
    WhileAny(Vec<Task>),
    /// Starts these at once. A `Join` must follow.
    Fork(Vec<Task>),
    /// Starts the tasks in its input `dynamicTasks`. A `Join` must follow.
    DynamicFork,
    /// Waits for these steps, or for those of a dynamic fork.
    Join(Vec<StepRef>),
    /// Waits for a person. After the deadline it ends with no output, and the run goes on.
    Human {
        deadline: Option<Duration>,
    },
    Sub(Child),
    ListMcpTools,
    /// The server makes an HTTP request, whose failure ends nothing.
    OptionalRequest,
    /// Takes messages from this execution's queue.
    PullMessages,
    /// Fails the run.
    Terminate,
    /// Completes the execution.
    Finish,
}

/// Which attempts at a call one of the server's model tasks makes.
#[derive(Clone, Copy)]
pub(super) enum Attempts {
    /// One, whose failure is left to later steps.
    First,
    /// The second, and these further ones.
    Repeated { retries: u32, fails_run: bool },
}

impl Attempts {
    pub const LONGEST_PAUSE: Duration = Duration::from_secs(60);

    /// The pause before the second attempt is that before retry 0.
    pub fn pause_before(retry: u32) -> Duration {
        Duration::from_secs(2_u64.saturating_pow(retry + 1)).min(Self::LONGEST_PAUSE)
    }
}

pub(super) enum Code {
    Own(Script),
    /// In the input of an earlier step.
    At(Expr),
}

pub(super) enum Selector {
    /// The one place where a script sees text from outside as it is.
    Script(Script),
    /// The input `value`. This spares the server a JavaScript engine.
    Value,
}

/// The workflow of a member, or that in which a run goes on.
pub(super) enum Child {
    Inline(Box<Definition>),
    /// Without a version, the highest.
    Deployed {
        name: String,
        version: Option<u32>,
    },
    /// In a relay: a leg, or another relay.
    Named {
        name: Expr,
        version: u32,
    },
    /// The first relay of a run. The two are deployed before the workflow that names them.
    Relay {
        relay: Box<Definition>,
        leg: Box<Definition>,
    },
}

impl Definition {
    /// A workflow that is no agent.
    pub(super) fn companion(name: String, tasks: Vec<Task>, output: Value) -> Self {
        let (description, timeout, variables, agent) = (None, None, None, None);
        Self {
            name,
            version: 1,
            description,
            tasks,
            output,
            timeout,
            variables,
            agent,
            stamp: Stamp::default(),
        }
    }
}

impl Task {
    pub fn new(name: StepRef, kind: Kind, inputs: Value) -> Self {
        Self { name, kind, inputs: Map::new() }.with(inputs)
    }

    /// Adds the entries of an object to its inputs. Null stands for an input that it does not have.
    pub fn with(mut self, inputs: Value) -> Self {
        if let Value::Object(inputs) = inputs {
            self.inputs.extend(inputs.into_iter().filter(|(_, value)| !value.is_null()));
        }
        self
    }

    /// Calls `visit` on it and on all the steps inside it, but not on those of a member.
    pub fn visit(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        match &mut self.kind {
            Kind::Switch { cases, default, .. } => {
                let inside = cases.iter_mut().flat_map(|(_, tasks)| tasks).chain(default);
                inside.for_each(|task| task.visit(visit));
            }
            Kind::Loop(tasks) | Kind::WhileAny(tasks) | Kind::Fork(tasks) => {
                for task in tasks {
                    task.visit(visit);
                }
            }
            _ => {}
        }
    }
}
