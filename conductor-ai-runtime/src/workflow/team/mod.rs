//! Teams. Each member runs as a sub-workflow, between a step that briefs it and one that hears it.

mod member;
mod picking;
mod plan;
mod stages;
mod talk;

use conductor_ai::__runtime::Team;
use conductor_ai::Strategy;

use super::chain::Chain;

/// Adds the strategy's steps, which leave the team's answer as the record.
pub(super) fn add(run: &mut Chain<'_>, team: &Team) {
    match (&team.strategy, team.planners()) {
        (_, Some((planner, fallback))) => plan::add(run, team, planner, fallback),
        (Strategy::Sequential(_), _) => stages::add_sequential(run, team),
        (Strategy::Parallel, _) => stages::add_parallel(run, team),
        _ => talk::add(run, team),
    }
}
