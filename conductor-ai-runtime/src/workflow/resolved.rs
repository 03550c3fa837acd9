//! What the generator cannot know from an agent alone.

use std::collections::BTreeSet;

use conductor_ai::Agent;

use crate::config::DEFAULT_TURNS_PER_EXECUTION;
use crate::protocol::FORMAT;

pub(crate) struct Resolved {
    /// What the server has of the agents below one that are deployed by themselves: those that are
    /// tools, and external members.
    below: Vec<(Agent, Deployed)>,
    pub(super) turns_per_execution: u32,
}

pub(crate) struct Deployed {
    /// `None` for the highest.
    pub version: Option<u32>,
    /// `None` for a workflow that we did not generate.
    pub format: Option<u32>,
    /// The tasks of its runs that are left to other processes.
    pub external_tasks: BTreeSet<String>,
}

/// What is assumed of an agent that has not been looked up.
static UNKNOWN: Deployed = Deployed { version: None, format: Some(FORMAT), external_tasks: BTreeSet::new() };

impl Default for Resolved {
    fn default() -> Self {
        Self::new(DEFAULT_TURNS_PER_EXECUTION)
    }
}

impl Resolved {
    pub fn new(turns_per_execution: u32) -> Self {
        Self { below: Vec::new(), turns_per_execution }
    }

    pub fn insert(&mut self, agent: Agent, deployed: Deployed) {
        self.below.push((agent, deployed));
    }

    pub(super) fn find(&self, agent: &Agent) -> &Deployed {
        self.below.iter().find(|(known, _)| known == agent).map_or(&UNKNOWN, |(_, deployed)| deployed)
    }

    pub fn external_tasks(&self) -> impl Iterator<Item = &String> {
        self.below.iter().flat_map(|(_, deployed)| &deployed.external_tasks)
    }
}
