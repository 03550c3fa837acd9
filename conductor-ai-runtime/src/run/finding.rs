//! Finds a deployed agent by its name.

use std::sync::Arc;

use crate::deploy::{self, Wanted};
use crate::engine::Engine;
use crate::machine::Program;
use crate::{Deployment, Result};

pub(super) async fn find(
    engine: &Engine,
    name: &str,
    version: Option<u32>,
) -> Result<(Deployment, Option<Arc<Program>>)> {
    let (deployment, program) = match engine {
        Engine::Conductor(conductor) => {
            let wanted =
                version.map_or(Wanted::Current(conductor.site.config.domain.as_deref()), Wanted::Version);
            conductor.find(name, wanted).await?
        }
        #[cfg(feature = "embedded")]
        Engine::Embedded(embedded) => {
            embedded.version(name, version).await.map(|found| (found.deployment, Some(found.program)))?
        }
    };
    if program.as_ref().is_some_and(|program| program.is_stateful) {
        return Err(deploy::stateful_elsewhere(name));
    }
    Ok((deployment, program))
}
