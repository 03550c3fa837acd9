//! Typed values that the host supplies to tools.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

use crate::setup::SetupFault;

/// One value of each type.
#[derive(Clone, Debug, Default)]
pub struct Values(Arc<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>);

impl Values {
    /// Adds `value`, in place of any other of its type.
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        Arc::make_mut(&mut self.0).insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(crate) fn get<T: 'static>(&self) -> Result<&T, SetupFault> {
        self.0.get(&TypeId::of::<T>()).and_then(|value| value.downcast_ref()).ok_or_else(|| {
            SetupFault::new(format!(
                "no `{}` was provided; pass one to `Config::provide`, or to `McpServer::provide`",
                type_name::<T>()
            ))
        })
    }
}
