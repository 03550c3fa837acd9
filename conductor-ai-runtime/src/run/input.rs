//! What a run starts with.

use std::fmt;
use std::time::Duration;

use conductor_ai::__runtime::{IMAGE_TYPES, data_url, is_too_deep, text_of_input};
use conductor_ai::{Message, Plan, State};
use serde::Serialize;
use serde_json::json;

use crate::engine::Draft;
use crate::files::{File, referred_to, set_aside};
use crate::journal::{Label, Left, Opening};
use crate::json_length;
use crate::machine::millis;
use crate::protocol::limits::{MAX_INPUT_BYTES, MAX_PROMPT_BYTES, MAX_RESULT_BYTES};
use crate::protocol::payload::{ATTACHMENTS, EXTRAS, MEDIA_TYPE, PACKED, media_of, split_media_type};
use crate::protocol::reference::{Reference, describe};
use crate::protocol::shedding::make_room;
use crate::{Deployment, Error, Result, random_id};

const MAX_INPUT_DEPTH: usize = 120;

/// What a start does if another run of its [conversation](RunInput::conversation) has not ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Busy {
    /// It is an error of the kind [`ConversationBusy`](crate::ErrorKind::ConversationBusy), and nothing is stored.
    #[default]
    Refuse,
    /// It cancels that run and any that are queued, and goes on from what they have done.
    Interrupt,
    /// It is stored at once, and its run begins when those before it have ended.
    Queue,
}

/// A prompt, with what else a run starts with. A string converts to one.
///
/// ```
/// use conductor_ai_runtime::RunInput;
///
/// let input = RunInput::new("Where is my order?").session_id("chat-7").state("customer_id", 42);
/// ```
#[derive(Clone)]
#[must_use]
pub struct RunInput {
    prompt: String,
    session_id: Option<String>,
    state: State,
    media: Vec<String>,
    /// Those that the media and the history refer to.
    files: Vec<File>,
    has_attachment: bool,
    history: Vec<Message>,
    plan: Option<Plan>,
    pub(super) idempotency_key: Option<String>,
    pub(super) conversation: Option<String>,
    pub(super) busy: Busy,
    /// The id of a run of its conversation, whose place it takes with that of all later ones.
    pub(crate) replaces: Option<String>,
    pub(crate) label: Option<Label>,
    timeout: Option<Duration>,
    /// The first mistake, held until the start.
    problem: Option<String>,
}

impl RunInput {
    /// Starts from a prompt of up to 1 MiB.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self {
            prompt: prompt.into(),
            session_id: None,
            state: State::default(),
            media: Vec::new(),
            files: Vec::new(),
            has_attachment: false,
            history: Vec::new(),
            plan: None,
            idempotency_key: None,
            conversation: None,
            busy: Busy::default(),
            replaces: None,
            label: None,
            timeout: None,
            problem: None,
        }
    }

    /// Starts from a value as JSON, such as the input of a flow. A text stays as it is.
    pub fn json(input: impl Serialize) -> Self {
        match text_of_input(&input) {
            Ok(prompt) => Self::new(prompt),
            Err(problem) => Self { problem: Some(format!("the input {problem}")), ..Self::new("") },
        }
    }

    /// A label of your own, which tools and hooks find on their context.
    pub fn session_id(mut self, id: impl Into<String>) -> Self {
        self.session_id = Some(id.into());
        self
    }

    /// Adds an entry to the state that the tools share. The model does not see it.
    pub fn state(mut self, key: &str, value: impl Serialize) -> Self {
        let problem = if [EXTRAS, PACKED, ATTACHMENTS].contains(&key) {
            Some(format!("the state's key `{key}` is reserved; choose another"))
        } else {
            self.state.set(key, value).err().map(|error| error.to_string())
        };
        self.problem = self.problem.or(problem);
        self
    }

    /// Puts these messages before the prompt, such as those of an earlier result. They may take 1 MiB.
    ///
    /// Hooks and guardrails on the prompt do not see them.
    pub fn history(mut self, messages: impl Into<Vec<Message>>) -> Self {
        self.history = messages.into();
        let scope = random_id();
        for message in &mut self.history {
            self.files.extend(referred_to(message, None));
            self.files.extend(media_of(message).iter_mut().filter_map(|url| set_aside(url, &scope)));
        }
        self
    }

    /// Goes on from the last run of the [conversation](crate::Conversation) with this id, with its messages and its state.
    ///
    /// Entries that [`state`](Self::state) gives replace those. If another of its runs has not ended,
    /// [`if_busy`](Self::if_busy) decides.
    pub fn conversation(mut self, id: impl Into<String>) -> Self {
        let id = Some(id.into());
        self.replaces.take_if(|_| self.conversation != id);
        self.conversation = id;
        self
    }

    /// What to do if another run of the conversation has not ended. By default the start is refused.
    pub fn if_busy(mut self, busy: Busy) -> Self {
        self.busy = busy;
        self
    }

    /// Has a plan-execute team run this plan, and not ask its planner. It may take 1 MiB.
    pub fn plan(mut self, plan: Plan) -> Self {
        self.plan = Some(plan);
        self
    }

    /// Attaches a file to the prompt, by a URL that the model's provider can read, or for a `Model::server` the server.
    pub fn media(mut self, url: impl Into<String>) -> Self {
        let mut url = url.into();
        self.files.extend(Reference::parse(&url).map(|file| File { key: file.key.to_owned(), text: None }));
        self.files.extend(set_aside(&mut url, &random_id()));
        self.media.push(url);
        self
    }

    /// The same with its type, such as `application/pdf`, for a hosted model. Otherwise that goes by the URL's
    /// extension, and one with none is taken for an image.
    pub fn media_of_type(mut self, url: impl AsRef<str>, media_type: &str) -> Self {
        let tidy = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        if !tidy.split_once('/').is_some_and(|(kind, format)| is_word(kind) && is_word(format)) {
            self.problem = self
                .problem
                .or(Some(format!("{media_type:?} is not a media type; write one such as `application/pdf`")));
        }
        // A file from memory has its type in its URL.
        let url = url.as_ref();
        self.media(if describe(url).is_some() { url.to_owned() } else { format!("{url}{MEDIA_TYPE}{tidy}") })
    }

    /// Attaches a PNG, JPEG, GIF, WebP or PDF file from memory, which only a hosted model can be shown.
    ///
    /// It may take 32 MiB. One that the model's provider would refuse is an error from the start.
    ///
    /// ```no_run
    /// let input = conductor_ai_runtime::RunInput::new("What is this?").attach(std::fs::read("cat.png")?, "image/png");
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn attach(mut self, bytes: impl AsRef<[u8]>, media_type: &str) -> Self {
        let url = if bytes.as_ref().len() <= MAX_RESULT_BYTES {
            data_url(bytes.as_ref(), media_type, &[&IMAGE_TYPES[..], &["application/pdf"]].concat())
        } else {
            Err(format!(
                "an attached file is over {MAX_RESULT_BYTES} bytes; shrink it, or give a URL to `media`"
            ))
        };
        self.has_attachment = true;
        match url {
            Ok(url) => self.media(url),
            Err(problem) => Self { problem: self.problem.or(Some(problem)), ..self },
        }
    }

    /// Makes every start of this agent with the same key, in the same domain, one run, whatever its prompt.
    ///
    /// Once that run is deleted, the key starts a new one. On Conductor that has the same execution id, and nothing else of it.
    pub fn idempotency_key(mut self, key: impl Into<String>) -> Self {
        self.idempotency_key = Some(key.into());
        self
    }

    /// Ends the run after this long.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Puts this in place of its prompt.
    pub fn prompt(self, prompt: impl Into<String>) -> Self {
        Self { prompt: prompt.into(), ..self }
    }

    /// Whether it has settings that belong to one start, and not to each run of a schedule.
    pub(super) fn is_for_one_start(&self) -> bool {
        self.idempotency_key.is_some() || self.timeout.is_some() || self.conversation.is_some()
    }

    /// Puts it after what the run before it has `left`.
    pub(super) fn after(mut self, Left { mut messages, mut state }: Left) -> Result<Self> {
        if !messages.is_empty() {
            self.check_has_no_history()?;
        }
        state.extend(self.state.to_map());
        self.state = State::default();
        self = state.iter().fold(self, |input, (key, value)| input.state(key, value));
        // Those of a run of an earlier format, or of a schedule, are still in their messages.
        let scope = random_id();
        self.files.extend(messages.iter_mut().flat_map(media_of).filter_map(|url| set_aside(url, &scope)));
        let own = json_length(&(&self.prompt, &self.plan, &state));
        make_room(&mut messages, MAX_INPUT_BYTES.saturating_sub(own)).map_err(Error::invalid)?;
        self.history.extend(messages);
        Ok(self)
    }

    pub(super) fn check_has_no_history(&self) -> Result<()> {
        if self.history.is_empty() {
            return Ok(());
        }
        Err(Error::invalid("the conversation has messages already; give a `history` only with its first"))
    }

    pub(super) fn session(&self) -> Option<&str> {
        self.session_id.as_deref()
    }

    pub(super) fn to_draft(&self, deployment: &Deployment) -> Result<Draft> {
        let history_bytes = json_length(&self.history);
        self.check(deployment, history_bytes)?;
        let Self {
            prompt,
            session_id,
            state,
            media,
            files,
            history,
            plan,
            idempotency_key: key,
            conversation,
            label,
            timeout,
            ..
        } = self.clone();
        let opening = Opening {
            name: deployment.name.clone(),
            prompt,
            media,
            history,
            state: state.to_map(),
            plan,
            session: session_id.filter(|id| !id.is_empty()),
            timeout: timeout.map(millis),
            label,
            ..Opening::default()
        };
        let bytes = json_length(&(&opening.prompt, &opening.plan, &opening.state)) + history_bytes;
        if bytes > MAX_INPUT_BYTES {
            return Err(Error::invalid(format!(
                "the prompt, history, plan and state take {bytes} bytes, and a run has room for {MAX_INPUT_BYTES}; shorten them"
            )));
        }
        // What cannot be read back must not be acknowledged.
        if is_too_deep(&json!(opening), MAX_INPUT_DEPTH) {
            return Err(Error::invalid(format!(
                "the history or the plan is over {MAX_INPUT_DEPTH} levels deep; flatten it"
            )));
        }
        Ok(Draft { opening, files, key, conversation: conversation.unwrap_or_default(), ..Draft::default() })
    }

    fn check(&self, deployment: &Deployment, history_bytes: usize) -> Result<()> {
        let problem = if let Some(problem) = &self.problem {
            problem.clone()
        } else if self.has_attachment && !deployment.takes_attachments {
            format!(
                "agent `{}` cannot be shown a file from memory; give it, or each of its members, a `Model::hosted`",
                deployment.name
            )
        } else if !deployment.takes_attachments
            && self.media.iter().any(|url| split_media_type(url).1.is_some())
        {
            "the server's model cannot be told a file's type; use `media`, or `Model::hosted`".to_owned()
        } else if let Some(id) = unpaired(&self.history).filter(|_| !deployment.takes_attachments) {
            format!(
                "the history has only the call `{id}` or only its result, which the server's model would refuse; keep both or neither"
            )
        } else if self.prompt.trim().is_empty() && self.media.is_empty() {
            "the prompt is empty; say what the agent should do".to_owned()
        } else if self.prompt.len() > MAX_PROMPT_BYTES {
            format!("the prompt is over {MAX_PROMPT_BYTES} bytes; let a tool fetch the text in parts")
        } else if history_bytes > MAX_PROMPT_BYTES {
            format!("the history is over {MAX_PROMPT_BYTES} bytes; leave out its oldest messages")
        } else if json_length(&self.plan) > MAX_PROMPT_BYTES {
            format!("the plan is over {MAX_PROMPT_BYTES} bytes; let a tool fetch its data")
        } else if self.plan.is_some() && !deployment.runs_plans {
            format!("agent `{}` runs no plans; give it `Strategy::plan_execute`", deployment.name)
        } else if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            "the timeout is 0; leave it out to have none".to_owned()
        } else if self.idempotency_key.as_ref().is_some_and(String::is_empty) {
            "the idempotency key is empty; leave it out to have none".to_owned()
        } else if self.conversation.as_ref().is_some_and(|id| id.trim().is_empty()) {
            "the conversation's id is empty; leave it out to have none".to_owned()
        } else if self.conversation.is_none() && self.busy != Busy::Refuse {
            "`if_busy` has no effect without a `conversation`; give one, or leave it out".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::invalid(problem))
    }
}

/// The id of a call without its result, or of a result without its call.
fn unpaired(history: &[Message]) -> Option<&str> {
    let mut open: Vec<&str> = Vec::new();
    for message in history {
        match message {
            Message::Assistant(reply) => open.extend(reply.tool_calls.iter().map(|call| call.id.as_str())),
            Message::Tool { call_id, .. } => match open.iter().position(|id| id == call_id) {
                Some(index) => _ = open.remove(index),
                None => return Some(call_id),
            },
            _ => {}
        }
    }
    open.pop()
}

impl<T: Into<String>> From<T> for RunInput {
    fn from(prompt: T) -> Self {
        Self::new(prompt)
    }
}

impl fmt::Debug for RunInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("RunInput")
            .field("session_id", &self.session_id)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}
