//! The parameters that the program fills in, and the model does not see.

use std::any::type_name;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::params::{Absent, Params};
use crate::context::ValueType;
use crate::setup::SetupFault;
use crate::{ToolContext, ToolError};

/// The type behind a `#[provided]` reference.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be provided",
    label = "needs `Send + Sync + Sized + 'static`",
    note = "name the very type that `Config::provide` is given, such as `String` for `str`, or `Arc<dyn Store>` for `dyn Store`"
)]
pub trait ProvidedParam: 'static {
    /// The one that `ctx` has.
    fn shared(ctx: &ToolContext) -> Result<Arc<Self>, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> ProvidedParam for T {
    fn shared(ctx: &ToolContext) -> Result<Arc<Self>, ToolError> {
        Ok(ctx.values().shared()?)
    }
}

/// The type of a `#[provided]` parameter that is no reference.
#[diagnostic::on_unimplemented(
    message = "a provided `{Self}` cannot be cloned for each call",
    label = "needs `Clone + Send + Sync + 'static`",
    note = "take it by reference, with `&`"
)]
pub trait ClonedParam: Sized + 'static {
    /// A clone of the one that `ctx` has.
    fn cloned(ctx: &ToolContext) -> Result<Self, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + 'static> ClonedParam for T {
    fn cloned(ctx: &ToolContext) -> Result<Self, ToolError> {
        T::shared(ctx).map(Arc::unwrap_or_clone)
    }
}

/// The type of a `#[state]` parameter.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from the state",
    label = "needs `Deserialize`",
    note = "add `#[derive(serde::Deserialize)]` to the type; for a value from `Config::provide`, write `#[provided]`"
)]
pub trait StateParam: Sized {
    /// Its value when the state lacks the key, if it may.
    fn absent() -> Option<Self>;
    /// The entry under `key`.
    fn read(ctx: &ToolContext, key: &str) -> Result<Self, ToolError>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned> StateParam for T {
    fn absent() -> Option<Self> {
        T::deserialize(Absent).ok()
    }

    fn read(ctx: &ToolContext, key: &str) -> Result<Self, ToolError> {
        let problem = match ctx.state().get(key).map(|value| value.or_else(Self::absent)) {
            Ok(Some(value)) => return Ok(value),
            Ok(None) => "is missing; give one to `RunInput::state`, or take an `Option`",
            Err(_) => "holds something else; mend what sets it, or the parameter's type",
        };
        let wanted = type_name::<T>();
        Err(SetupFault::new(format!("the tool takes the state's `{key}` as a `{wanted}`, but it {problem}"))
            .into())
    }
}

/// Only these calls have the bounds, so a type that lacks one is reported once.
impl Params {
    /// Adds a `#[provided]` reference.
    pub fn add_provided<T: ProvidedParam + ?Sized>(&mut self) -> Injected<Arc<T>> {
        self.needs.values.push(ValueType::of::<T>());
        Injected { key: "", get: |ctx, _| T::shared(ctx) }
    }

    /// Adds a `#[provided]` value.
    pub fn add_cloned<T: ClonedParam>(&mut self) -> Injected<T> {
        self.needs.values.push(ValueType::of::<T>());
        Injected { key: "", get: |ctx, _| T::cloned(ctx) }
    }

    /// Adds a `#[state]` parameter.
    pub fn add_state<T: StateParam>(&mut self, key: &'static str) -> Injected<T> {
        self.needs.state_keys.extend(T::absent().is_none().then_some(key));
        Injected { key, get: T::read }
    }
}

/// Reads one parameter from the context.
pub struct Injected<T> {
    key: &'static str,
    get: fn(&ToolContext, &str) -> Result<T, ToolError>,
}

impl<T> Injected<T> {
    /// The parameter's value.
    pub fn take(self, ctx: &ToolContext) -> Result<T, ToolError> {
        (self.get)(ctx, self.key)
    }
}

impl<T> Clone for Injected<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Injected<T> {}

impl<T> fmt::Debug for Injected<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Injected").field(&self.key).finish()
    }
}
