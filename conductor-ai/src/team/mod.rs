//! How the members of a team take over.

mod condition;
mod plan;
mod strategy;

pub use self::condition::{Condition, Purpose, Test};
pub use self::plan::{MAX_PLAN_STEPS, Plan};
pub(crate) use self::strategy::Rule;
pub use self::strategy::{Gates, Handoffs, Planner, Route, RouteFn, Router, Strategy, StrategyKind, Turns};
