//! Hooks that watch a run and may override its values.

use std::sync::Arc;

use serde_json::Value;

use crate::work::{Callable, Work, address};
use crate::{CompletedCall, HookContext, Message, ModelReply, ToolCall, ToolError, ToolResult};

/// What a hook returns: `None` to pass the value on unchanged, or its replacement.
///
/// An error is retried as a tool's is by default, and then fails the run.
pub type HookResult<T> = Result<Option<T>, ToolError>;

/// What [`on_tool_start`](CallbackHandler::on_tool_start) does with a call.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum CallOverride {
    /// Run it with these arguments.
    Arguments(Value),
    /// Do not run it, and give the model this reason.
    Refuse(String),
}

/// Six hooks around an agent, its model calls and its tool calls.
///
/// Put [`#[callbacks]`](macro@crate::callbacks) on the impl block and write the hooks that you
/// need as `async fn`. Only those become steps of the run. Handlers run in the order in which they
/// were added to the agent, and the first that overrides a value ends the chain.
///
/// ```
/// use conductor_ai::{CallOverride, CallbackHandler, HookContext, HookResult, ToolCall, callbacks};
///
/// struct RefundLimit(f64);
///
/// #[callbacks]
/// impl CallbackHandler for RefundLimit {
///     async fn on_tool_start(&self, call: ToolCall, _: &HookContext) -> HookResult<CallOverride> {
///         let too_much = call.arguments["amount"].as_f64().is_some_and(|amount| amount > self.0);
///         Ok(too_much.then(|| CallOverride::Refuse(format!("The limit is {}.", self.0))))
///     }
/// }
/// ```
#[expect(unused_variables, reason = "the names document the hooks")]
pub trait CallbackHandler: Send + Sync + 'static {
    /// The hooks that are written. If the compiler asks for this, `#[callbacks]` is missing.
    #[doc(hidden)]
    const PUT_THE_CALLBACKS_ATTRIBUTE_ON_THIS_IMPL: &'static [Position];

    /// The address of the handler that this one only points to.
    #[doc(hidden)]
    fn __shared_address(&self) -> Option<usize> {
        None
    }

    /// Runs once, before the input guardrails. May replace the prompt.
    fn on_agent_start(
        &self,
        prompt: String,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<String>> + Send {
        async { Ok(None) }
    }

    /// Gets every message about to be sent. May replace them, for this model call only.
    fn on_model_start(
        &self,
        messages: Vec<Message>,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<Vec<Message>>> + Send {
        async { Ok(None) }
    }

    /// Gets the model's text and tool calls, before the output guardrails. May replace either.
    fn on_model_end(
        &self,
        reply: ModelReply,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<ModelReply>> + Send {
        async { Ok(None) }
    }

    /// Runs once per call, before the tool's input guardrails and its approval.
    fn on_tool_start(
        &self,
        call: ToolCall,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<CallOverride>> + Send {
        async { Ok(None) }
    }

    /// Runs once per call, before the tool's output guardrails. May replace the result.
    fn on_tool_end(
        &self,
        call: CompletedCall,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<ToolResult>> + Send {
        async { Ok(None) }
    }

    /// Runs once, if the run ends with an answer. May replace it.
    fn on_agent_end(
        &self,
        answer: String,
        ctx: &HookContext,
    ) -> impl Future<Output = HookResult<String>> + Send {
        async { Ok(None) }
    }
}

/// Where in a run a hook fires.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is described at its hook")]
pub enum Position {
    BeforeAgent,
    BeforeModel,
    AfterModel,
    BeforeTool,
    AfterTool,
    AfterAgent,
}

/// One handler's hook, or one closure.
pub type Hook<T, R = T> = Callable<(T, HookContext), HookResult<R>>;

impl Hooks {
    /// Takes out all but the hooks around the agent as a whole.
    pub(crate) fn take_those_of_turns(&mut self) -> Self {
        let (before_agent, after_agent) =
            (std::mem::take(&mut self.before_agent), std::mem::take(&mut self.after_agent));
        std::mem::replace(self, Self { before_agent, after_agent, ..Self::default() })
    }
}

/// Writes once what is the same for all six hooks.
macro_rules! hooks {
    ($($method:ident, $field:ident, $position:ident: $given:ty => $returned:ty;)*) => {
        /// The chain of each hook, in order.
        #[derive(Clone, Debug, Default, PartialEq)]
        #[expect(missing_docs, reason = "each is described at its hook")]
        pub struct Hooks {
            $(pub $field: Vec<Hook<$given, $returned>>,)*
        }

        impl Hooks {
            pub(crate) fn add<H: CallbackHandler>(&mut self, handler: H) {
                let handler = Arc::new(handler);
                let instance = handler.__shared_address().unwrap_or_else(|| address(&handler));
                $(if H::PUT_THE_CALLBACKS_ATTRIBUTE_ON_THIS_IMPL.contains(&Position::$position) {
                    let handler = Arc::clone(&handler);
                    self.$field.push(Callable::new(instance, move |(given, ctx): ($given, HookContext)| {
                        let handler = Arc::clone(&handler);
                        Work::Async(Box::pin(async move { handler.$method(given, &ctx).await }))
                    }));
                })*
            }

            /// Whether any handler is at `position`.
            pub fn has(&self, position: Position) -> bool {
                self.count(position) > 0
            }

            /// How many are.
            pub fn count(&self, position: Position) -> usize {
                match position {
                    $(Position::$position => self.$field.len(),)*
                }
            }

            /// These hooks, without the chains of other positions.
            pub(crate) fn only(&self, position: Position) -> Self {
                match position {
                    $(Position::$position => Self { $field: self.$field.clone(), ..Self::default() },)*
                }
            }
        }

        impl Position {
            pub(crate) const ALL: [Self; 6] = [$(Self::$position),*];

            /// Its name on the wire.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$position => stringify!($field),)*
                }
            }

            /// The name of its method.
            pub fn hook_name(self) -> &'static str {
                match self {
                    $(Self::$position => stringify!($method),)*
                }
            }
        }

        impl<H: CallbackHandler> CallbackHandler for Arc<H> {
            const PUT_THE_CALLBACKS_ATTRIBUTE_ON_THIS_IMPL: &'static [Position] = H::PUT_THE_CALLBACKS_ATTRIBUTE_ON_THIS_IMPL;

            fn __shared_address(&self) -> Option<usize> {
                Some(address(self))
            }

            $(fn $method(&self, given: $given, ctx: &HookContext) -> impl Future<Output = HookResult<$returned>> + Send {
                H::$method(self, given, ctx)
            })*
        }
    };
}

hooks! {
    on_agent_start, before_agent, BeforeAgent: String => String;
    on_model_start, before_model, BeforeModel: Vec<Message> => Vec<Message>;
    on_model_end, after_model, AfterModel: ModelReply => ModelReply;
    on_tool_start, before_tool, BeforeTool: ToolCall => CallOverride;
    on_tool_end, after_tool, AfterTool: CompletedCall => ToolResult;
    on_agent_end, after_agent, AfterAgent: String => String;
}
