//! Puts the progress of calls, and the retries of a model, between their beginning and their end. The stream may repeat it, and bring it early or late.

use std::collections::{BTreeMap, HashMap};

use crate::Event;
use crate::run::earlier::protocol::live::Progress;
use crate::run::earlier::protocol::model_call::Retry;

/// By the id of each call's step.
#[derive(Default)]
pub(super) struct Progresses(HashMap<String, Call>);

#[derive(Default)]
struct Call {
    stage: Stage,
    /// The number of the latest note that has been told.
    told: u64,
    untold: BTreeMap<u64, Event>,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Unseen,
    Running,
    Ended,
}

impl Progresses {
    /// For a stream that goes on from one that has told so much of each call's.
    pub fn after(told: &BTreeMap<String, u64>) -> Self {
        Self(told.iter().map(|(call, &told)| (call.clone(), Call { told, ..Call::default() })).collect())
    }

    /// Says whether the record has yet to show the call.
    pub fn hear(&mut self, Progress { call, agent, id, notes }: Progress) -> bool {
        let event = |text| Event::Progress { agent: agent.clone(), call_id: id.clone(), text };
        self.add(call, notes.into_iter().map(|(number, text)| (number, event(text))))
    }

    /// The same for the retries of a model's call.
    pub fn hear_retries(&mut self, call: &str, agent: &str, retries: Vec<Retry>) -> bool {
        let event = |Retry { number, model, error, next_model, pause }| {
            (number, Event::Retrying { agent: agent.to_owned(), model, error, next_model, pause })
        };
        self.add(call.to_owned(), retries.into_iter().map(event))
    }

    fn add(&mut self, call: String, events: impl Iterator<Item = (u64, Event)>) -> bool {
        let Call { stage, told, untold } = self.0.entry(call).or_default();
        untold.extend(events.filter(|(number, _)| *number > *told && *stage != Stage::Ended));
        *stage == Stage::Unseen
    }

    pub fn begin(&mut self, call: &str) {
        let call = self.0.entry(call.to_owned()).or_default();
        if call.stage == Stage::Unseen {
            call.stage = Stage::Running;
        }
    }

    /// The next note that is due, with its number.
    pub fn next(&mut self, call: &str) -> Option<(u64, Event)> {
        let call = self.0.get_mut(call).filter(|call| call.stage == Stage::Running)?;
        call.untold.pop_first().inspect(|(number, _)| call.told = *number)
    }

    pub fn end(&mut self, call: &str) {
        self.0.insert(call.to_owned(), Call { stage: Stage::Ended, ..Call::default() });
    }
}
