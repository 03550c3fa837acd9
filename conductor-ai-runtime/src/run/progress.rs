//! Puts the progress of calls between their beginning and their end. The stream may repeat it, and bring it early or late.

use std::collections::{BTreeMap, HashMap};

use super::Event;
use crate::protocol::live::Progress;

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
        let call = self.0.entry(call).or_default();
        let event = |text| Event::Progress { agent: agent.clone(), call_id: id.clone(), text };
        let is_news = |(number, _): &(u64, String)| *number > call.told && call.stage != Stage::Ended;
        let new: Vec<_> =
            notes.into_iter().filter(is_news).map(|(number, text)| (number, event(text))).collect();
        call.untold.extend(new);
        call.stage == Stage::Unseen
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
