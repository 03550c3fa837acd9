//! Calls a hosted model's provider. It knows nothing of tasks or runs.

#[cfg(feature = "models")]
mod api;
#[cfg(feature = "models")]
mod aws;
#[cfg(feature = "models")]
mod catalog;
#[cfg(feature = "models")]
mod concession;
#[cfg(feature = "models")]
mod draft;
#[cfg(feature = "models")]
mod earlier;
#[cfg(feature = "models")]
mod endpoint;
#[cfg(feature = "models")]
mod events;
#[cfg(feature = "models")]
mod exchange;
pub(crate) mod failure;
mod json;
#[cfg(feature = "models")]
mod keys;
mod original;
pub(crate) mod outages;
mod part;
#[cfg(feature = "models")]
mod providers;
pub(crate) mod rate;
pub(crate) mod retry;
#[cfg(feature = "models")]
mod think;
#[cfg(feature = "models")]
mod turns;

#[cfg(feature = "models")]
pub(crate) use self::keys::key_of;
pub(crate) use self::original::without_changed_arguments;
#[cfg(feature = "models")]
pub(crate) use self::providers::{Providers, check};
