//! Runs that have no journal: those of formats 1 and 2, in which scripts on the server ran the loop, and those of
//! workflows that another SDK has deployed. They finish as they began. The rest of the runtime sees only their facts.

mod events;
mod following;
mod hosting;
mod legs;
mod live;
mod position;
mod progress;
mod protocol;
mod pulse;
mod reading;
mod record;
mod recovery;
mod start;
mod steering;
mod tasks;
mod teller;
mod waits;
mod watch;

use std::sync::Arc;

pub(super) use self::hosting::{Hosting, attach, handlers};
pub(super) use self::reading::read_usage;
pub(super) use self::start::start;
use crate::client::Api;
use crate::engine::conductor::Conductor;

#[derive(Clone)]
pub(super) struct EarlierRun {
    engine: Arc<Conductor>,
    api: Api,
    execution_id: String,
    hosting: Option<Arc<Hosting>>,
}

impl EarlierRun {
    pub fn new(engine: &Arc<Conductor>, id: &str, hosting: Option<Arc<Hosting>>) -> Self {
        Self { engine: Arc::clone(engine), api: engine.api.clone(), execution_id: id.to_owned(), hosting }
    }
}

pub(super) fn is_position(text: &str, run: &str) -> bool {
    position::Position::parse(text, run).is_ok()
}
