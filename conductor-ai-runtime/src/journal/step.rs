//! The steps of a run: what each is to do, and what has come of it.

use std::collections::BTreeMap;

use conductor_ai::{Message, ModelError, ModelReply, TokenUsage, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{End, Millis, Stride};

/// It names what it works on, which the facts before it hold. A call is named by its index in its turn.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    /// `on_agent_start`, `on_model_end` or `on_agent_end`, as the agent's phase has it.
    Hook,
    /// The guardrail with this name, on the prompt or the answer.
    Judge(String),
    Instruct,
    /// Waits for the end of the run that this one is queued behind.
    Queue,
    /// Lists the tools of the MCP servers.
    Discover,
    Model(ModelUse),
    /// Decoding, `on_tool_start`, guardrails and `approval_when`.
    CheckCalls(Vec<usize>),
    Call(usize),
    /// `on_tool_end` and guardrails.
    CheckResults(Vec<usize>),
    Test(Question),
    /// A router that is a function.
    Route,
    /// All the work of an agent that is deployed by itself.
    Delegate,
    /// A flow's function goes on.
    Flow,
    /// The closure of its order with this number.
    Step(usize),
    Wait(Awaited),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ModelUse {
    Reply,
    /// Of the messages before `from`, in a text of up to `limit` characters.
    Summary {
        from: usize,
        limit: usize,
    },
    Route,
    /// A team's answer, from its transcript.
    SumUp,
}

/// Which condition is tested.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Question {
    Until,
    /// After the member with this name.
    Gate(String),
    /// By its index among the swarm's rules.
    Handoff(usize),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Awaited {
    Approval(Vec<ShownCall>),
    Review {
        guardrail: String,
        reason: String,
    },
    Question(usize),
    Message(usize),
    /// The names to pick from.
    Selection(Vec<String>),
    /// The answer, or the message, for a flow's order with this number.
    Input(usize),
    Mail(usize),
}

/// A call that is shown for approval. It needs a decision for any of three reasons.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShownCall {
    pub call: usize,
    pub always: bool,
    pub for_arguments: bool,
    pub concern: Option<String>,
}

impl ShownCall {
    pub fn is_pending(&self) -> bool {
        self.always || self.for_arguments || self.concern.is_some()
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Output {
    /// What hooks put in place of a prompt or an answer, computed instructions, or whom a router names.
    Text(Option<String>),
    /// What `on_model_end` puts in place of the reply.
    Rewritten(Option<ModelReply>),
    /// With the model that has judged, if one has.
    Judged(Verdict, Option<Box<Reply>>),
    Discovered(Vec<Discovered>),
    Replied(Box<Reply>),
    /// The provider has refused the request for its length.
    TooLong,
    CallsChecked(Vec<CallCheck>),
    Returned(ToolResult, Changes),
    ResultsChecked(Vec<ResultCheck>),
    Held(bool),
    Answered(Answer),
    Delegated(Box<Delegated>),
    Continued(Box<Left>),
    Flowed(Box<Stride>),
}

/// What a run leaves to the next of its conversation.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Left {
    pub messages: Vec<Message>,
    pub state: Map<String, Value>,
}

/// What an external agent has made of its prompt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Delegated {
    pub ending: Result<String, End>,
    /// Another SDK's gives none back.
    pub state: Option<Map<String, Value>>,
    /// By the name of each model.
    pub usage: BTreeMap<String, TokenUsage>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passed,
    Replaced(String),
    Refused(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[expect(clippy::struct_field_names, reason = "it is a reply with what is known of it")]
pub(crate) struct Reply {
    /// As `provider/model`.
    pub model: String,
    /// Its place in the chain of fallbacks, from 0.
    pub fallback: usize,
    pub reply: ModelReply,
    pub usage: TokenUsage,
    /// What a budget counts, if the provider has reported nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<TokenUsage>,
    /// Why it is not whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<String>,
    /// By their index, the calls whose arguments are garbled, each with its error.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub garbled: BTreeMap<usize, ToolResult>,
    /// A hash of what `on_model_start` has changed in the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooked: Option<String>,
}

/// A tool of an MCP server.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Discovered {
    /// As the model knows it.
    pub name: String,
    /// The agent's entry for that server, and the server's name for the tool.
    pub source: String,
    pub original: String,
    pub description: String,
    /// As the server has listed it, and as the model is offered it.
    pub schema: Value,
    pub offered: Value,
    /// Whether that is in the portable form, whose arguments must be decoded.
    pub is_portable: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CallCheck {
    /// As the call will run with them.
    pub arguments: Value,
    pub is_decoded: bool,
    /// A call that has one does not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<ToolResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<Objection>,
    /// Why a guardrail wants a person to approve it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub concern: Option<String>,
    /// Its tool's `approval_when` wants that.
    pub needs_approval: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ResultCheck {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replacement: Option<ToolResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub objection: Option<Objection>,
}

/// A guardrail's, to a call or a result.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Objection {
    pub guardrail: String,
    pub reason: String,
    /// What its turns are counted under.
    pub key: String,
    /// In how many turns the model may hear it before the run ends. With none, it ends before any other call runs.
    pub max_retries: Option<u32>,
}

/// What a call has done to the state.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Changes {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub updates: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removals: Vec<String>,
}

impl Changes {
    pub fn between(before: &Map<String, Value>, after: &Map<String, Value>) -> Self {
        let is_new = |(key, value): &(&String, &Value)| before.get(*key) != Some(value);
        Self {
            updates: after.iter().filter(is_new).map(|(key, value)| (key.clone(), value.clone())).collect(),
            removals: before.keys().filter(|key| !after.contains_key(*key)).cloned().collect(),
        }
    }

    pub fn apply(&self, state: &mut Map<String, Value>) {
        state.retain(|key, _| !self.removals.contains(key));
        state.extend(self.updates.clone());
    }
}

/// How a wait has ended.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Answer {
    /// With a comment.
    Approved(String),
    Rejected(String),
    /// By their index, the calls that are denied, and those that get other arguments. The rest are approved.
    Decided {
        denials: BTreeMap<usize, String>,
        arguments: BTreeMap<usize, Value>,
    },
    Responded(Value),
    /// A message that was sent to the run has ended it.
    Delivered,
    Expired,
}

/// Of one attempt at a step.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Failure {
    /// For the caller.
    pub message: String,
    /// For a model, which is not told of the setup.
    pub for_model: String,
    /// It ends the topmost run.
    pub is_fatal: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_error: Option<ModelError>,
    /// The model that was asked, and the tokens that it has spent in vain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spent: Option<(String, TokenUsage)>,
    /// Without one, the step has failed for good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<Retry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Retry {
    pub pause: Millis,
    /// The model that is asked next, if a model has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// What the next attempt is given. One that cannot read it begins afresh.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub memo: Value,
}
