//! Hooks that are closures.

use super::AgentBuilder;
use crate::work::Callable;
use crate::{
    CallOverride, CompletedCall, HookContext, HookResult, Message, ModelReply, ToolCall, ToolResult,
};

macro_rules! setters {
    ($($method:ident, $field:ident: $given:ty => $returned:ty;)*) => {
        impl AgentBuilder {
            $(
                #[doc = concat!("Adds a closure to the chain of [`CallbackHandler::", stringify!($method), "`](crate::CallbackHandler::", stringify!($method), ").")]
                pub fn $method<F, Fut>(mut self, hook: F) -> Self
                where
                    F: Fn($given, HookContext) -> Fut + Send + Sync + 'static,
                    Fut: Future<Output = HookResult<$returned>> + Send + 'static,
                {
                    self.spec.hooks.$field.push(Callable::from_async(move |(given, ctx)| hook(given, ctx)));
                    self
                }
            )*
        }
    };
}

setters! {
    on_agent_start, before_agent: String => String;
    on_model_start, before_model: Vec<Message> => Vec<Message>;
    on_model_end, after_model: ModelReply => ModelReply;
    on_tool_start, before_tool: ToolCall => CallOverride;
    on_tool_end, after_tool: CompletedCall => ToolResult;
    on_agent_end, after_agent: String => String;
}
