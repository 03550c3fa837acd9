//! The tasks that a team hands to our worker: its conditions, and a router that is a function.

use crate::agent::Duty;
use crate::spec::Team;
use crate::team::{Purpose, Route, StrategyKind};
use crate::{Condition, Gates, Handoffs};

/// Where a team asks the user's code.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Whether the pipeline ends after this member.
    Gate(String),
    /// Who speaks next.
    Router,
    /// Whether this member takes over.
    Handoff(String),
    /// Whether the turns are over.
    Termination,
}

/// One of those places, and what answers there.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct TeamTask {
    pub name: String,
    pub question: Question,
    pub duty: Duty,
}

impl Team {
    /// The tasks of the team with this name. Handoffs are in the order of their rules.
    pub fn tasks(&self, team: &str) -> Vec<TeamTask> {
        let task = |part: String, question, duty| TeamTask { name: format!("{team}_{part}"), question, duty };
        let deciding = |condition: Condition, purpose| Duty::Condition { test: condition.0, purpose };
        let names = || self.members.iter().map(|member| member.name().to_owned());
        let mut tasks = Vec::new();
        match &self.strategy {
            StrategyKind::Sequential(Gates(rules)) => tasks.extend(names().filter_map(|stage| {
                let own = rules.iter().filter(|rule| rule.agent == stage).map(|rule| rule.condition.clone());
                let duty = deciding(own.reduce(Condition::or)?, Purpose::Gate);
                Some(task(format!("gate_{stage}"), Question::Gate(stage), duty))
            })),
            StrategyKind::Swarm(_, Handoffs(rules)) => {
                tasks.extend(rules.iter().enumerate().map(|(index, rule)| {
                    let from = names()
                        .filter(|from| *from != rule.agent && self.permits(from, &rule.agent))
                        .collect();
                    let duty = deciding(rule.condition.clone(), Purpose::Handoff { from });
                    task(format!("handoff_{index}"), Question::Handoff(rule.agent.clone()), duty)
                }))
            }
            _ => {}
        }
        if let Some(Route::Function(route)) = self.route() {
            let duty = Duty::Router { route: route.clone(), members: names().collect() };
            tasks.push(task("router_fn".to_owned(), Question::Router, duty));
        }
        if let Some(until) = self.strategy.turns().and_then(|turns| turns.until.clone()) {
            tasks.push(task(
                "termination".to_owned(),
                Question::Termination,
                deciding(until, Purpose::Termination),
            ));
        }
        tasks
    }
}
