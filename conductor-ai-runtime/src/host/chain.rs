//! Asking a task's hooks, one after another.

use conductor_ai::__runtime::{Hook, Position, narrowed};
use conductor_ai::{HookContext, ToolError};

use super::harness::{Harness, blame};

/// Runs the user code of one task.
pub(crate) struct Chain<'a> {
    pub harness: &'a Harness,
    pub ctx: HookContext,
    pub position: Position,
}

impl Chain<'_> {
    /// The same for the call at `index`, whose hooks have idempotency keys of their own.
    pub fn for_call(&self, index: usize) -> Self {
        Self { ctx: narrowed(&self.ctx, &index), ..*self }
    }

    /// Asks each hook in turn, until one overrides `value`.
    pub async fn first_override<T, R>(&self, hooks: &[Hook<T, R>], value: &T) -> Result<Option<R>, ToolError>
    where
        T: Clone + Send + Sync + 'static,
        R: Send + 'static,
    {
        for (index, hook) in hooks.iter().enumerate() {
            let result = self.harness.run(hook.call((value.clone(), narrowed(&self.ctx, &index)))).await;
            if let Some(replacement) =
                result.map_err(|error| blame(&format!("the hook `{}`", self.position.hook_name()), &error))?
            {
                return Ok(Some(replacement));
            }
        }
        Ok(None)
    }
}
