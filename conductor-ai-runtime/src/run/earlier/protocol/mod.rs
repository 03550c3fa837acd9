//! What the scripts of formats 1 and 2, our workers and handles say to each other.

pub(super) mod held;
pub(super) mod history;
pub(super) mod leg;
pub(super) mod limits;
pub(super) mod live;
pub(super) mod meter;
pub(super) mod model_call;
pub(super) mod note;
pub(super) mod on_demand;
pub(super) mod outputs;
pub(super) mod payload;
pub(super) mod record;
pub(super) mod step;
pub(super) mod waits;
