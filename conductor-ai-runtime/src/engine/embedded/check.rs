//! What `check_server` finds on the embedded engine.

use std::collections::BTreeSet;

use conductor_ai::__runtime::agent_spec;
use conductor_ai::Agent;

use super::Embedded;
use crate::machine::Program;
use crate::{Finding, Result, ServerCheck, Severity};

/// The error is for a database that cannot be written to.
pub(crate) async fn check_server(engine: &Embedded, agents: &[Agent]) -> Result<ServerCheck> {
    engine.database.write(|_| Ok(())).await?;
    let place = engine
        .database
        .path()
        .map_or_else(|| "it is in memory".to_owned(), |path| format!("it is `{}`", path.display()));
    let mut findings = vec![Finding::fine("database", &place)];
    for agent in agents {
        let refusal = engine.refusal(agent).map(|error| error.to_string());
        let finding = Finding::fine(&format!("agent {}", agent.name()), "it needs no server");
        findings.push(finding.or_else(
            refusal.is_none(),
            Severity::Problem,
            "it cannot run here",
            &refusal.unwrap_or_default(),
        ));
    }
    let programs: Vec<Program> = agents.iter().map(|agent| Program::of(agent_spec(agent))).collect();
    let declared: BTreeSet<&str> = programs.iter().flat_map(Program::credentials).collect();
    findings.extend(
        declared.into_iter().filter(|name| !engine.site.config.resolvers.contains_key(*name)).map(|name| {
            let remedy = format!("give it to `Config::secret`, or set `CONDUCTOR_SECRET_{name}`");
            let is_set = engine.site.config.secret_named(name).is_some();
            Finding::fine(&format!("secret {name}"), "it is set").or_else(
                is_set,
                Severity::Problem,
                "it is missing",
                &remedy,
            )
        }),
    );
    Ok(ServerCheck(findings))
}
