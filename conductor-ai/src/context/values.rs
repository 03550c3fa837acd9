//! Typed values that the host supplies to tools.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

use crate::setup::SetupFault;

/// One value of each type.
#[derive(Clone, Debug, Default)]
pub struct Values(Arc<HashMap<ValueType, Arc<dyn Any + Send + Sync>>>);

/// What a value is found by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ValueType {
    id: TypeId,
    pub name: &'static str,
}

impl ValueType {
    pub fn of<T: ?Sized + 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}

impl Values {
    /// Adds `value`, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        Arc::make_mut(&mut self.0).insert(ValueType::of::<T>(), Arc::new(value));
    }

    pub(crate) fn get<T: 'static>(&self) -> Result<&T, SetupFault> {
        self.0.get(&ValueType::of::<T>()).and_then(|value| value.downcast_ref()).ok_or_else(missing::<T>)
    }

    pub(crate) fn shared<T: Send + Sync + 'static>(&self) -> Result<Arc<T>, SetupFault> {
        let value = self.0.get(&ValueType::of::<T>());
        value.and_then(|value| Arc::clone(value).downcast().ok()).ok_or_else(missing::<T>)
    }

    pub(crate) fn has(&self, wanted: ValueType) -> bool {
        self.0.contains_key(&wanted)
    }

    /// The name of a type that it has and that differs from `wanted` by a wrapper, as `Arc<Pool>` does from `Pool`.
    pub(crate) fn near_miss(&self, wanted: ValueType) -> Option<&'static str> {
        let wraps = |outer: &str, inner: &str| outer.ends_with(&format!("<{inner}>"));
        let names = self.0.keys().map(|given| given.name);
        names.filter(|given| wraps(given, wanted.name) || wraps(wanted.name, given)).min()
    }
}

fn missing<T>() -> SetupFault {
    SetupFault::new(format!(
        "no `{}` was provided; pass one to `Config::provide`, to `McpServer::provide`, or in a test to \
         `ToolContextBuilder::provide`",
        type_name::<T>()
    ))
}
