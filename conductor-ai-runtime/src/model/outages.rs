//! The models that are down, which calls pass over while a fallback answers.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use conductor_ai::__runtime::ModelSpec;

use crate::lock;

/// It doubles with each try that fails.
const FIRST_REST: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(crate) struct Outages(Mutex<Vec<Outage>>);

struct Outage {
    /// With its key, since a rate limit is that of one account.
    model: ModelSpec,
    rest: Duration,
    until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Standing {
    Up,
    Resting,
    /// Its rest is over, and this call is to try it once.
    OnTrial,
}

impl Outages {
    pub fn is_resting(&self, model: &ModelSpec, now: Instant) -> bool {
        lock(&self.0).iter().any(|outage| outage.model == *model && now < outage.until)
    }

    /// For a call that will ask `model` unless it is resting. Only one is given the trial.
    pub fn approach(&self, model: &ModelSpec, now: Instant) -> Standing {
        match lock(&self.0).iter_mut().find(|outage| outage.model == *model) {
            None => Standing::Up,
            Some(outage) if now < outage.until => Standing::Resting,
            Some(outage) => {
                outage.rest = LONGEST_REST.min(outage.rest * 2);
                outage.until = now + outage.rest;
                Standing::OnTrial
            }
        }
    }

    /// Says that a call has left `model` for another. It may have asked for a pause of its own.
    pub fn begin(&self, model: &ModelSpec, wanted: Option<Duration>, now: Instant) {
        let mut outages = lock(&self.0);
        outages.retain(|outage| now < outage.until + LONGEST_REST);
        if outages.iter().all(|outage| outage.model != *model) {
            let until = now + wanted.unwrap_or_default().clamp(FIRST_REST, LONGEST_REST);
            outages.push(Outage { model: model.clone(), rest: FIRST_REST, until });
        }
    }

    pub fn end(&self, model: &ModelSpec) {
        lock(&self.0).retain(|outage| outage.model != *model);
    }
}

#[cfg(test)]
mod tests {
    use conductor_ai::__runtime::model_chain;
    use conductor_ai::Model;

    use super::*;

    #[test]
    fn a_model_that_is_down_is_tried_by_one_call_at_growing_intervals() {
        let (outages, start, model) = (Outages::default(), Instant::now(), Model::hosted("a/b"));
        let model = &model_chain(&model)[0];
        outages.begin(model, None, start);
        let is_tried =
            |second: &u64| outages.approach(model, start + Duration::from_secs(*second)) == Standing::OnTrial;
        assert_eq!(
            (0..1000).flat_map(|second| [second; 2]).filter(is_tried).collect::<Vec<_>>(),
            [30, 90, 210, 450, 750]
        );
        outages.end(model);
        assert_eq!(outages.approach(model, start), Standing::Up);
    }
}
