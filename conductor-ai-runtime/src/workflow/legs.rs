//! A long run goes on in legs: fresh executions, which run the same loop.
//!
//! Each ends with a step that returns a `Carry`. A relay passes that from one leg to the next. It has no
//! loop, whose output would hold them all, but a few stages, each of which runs a leg or a lower relay.
//! So every record stays small, and the open executions grow with the logarithm of the legs.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::chain::Chain;
use super::expr::{Expr, StepRef};
use super::task::{Child, Definition, Kind, Selector, Task};
use crate::hex;
use crate::protocol::leg::{leg_name, relay_name};
use crate::protocol::step::{Part, Step};

/// The level of each stage of a run's first relay. Level 0 is a leg, and any other a relay whose stages
/// have the level below. The last has room for more turns than `max_turns` can allow.
const FIRST_LEVELS: [usize; 8] = [0, 0, 0, 0, 1, 2, 3, 11];

/// The step in which `run` goes on. `leg` must end with the step that hands over.
pub(super) fn relay(run: &Chain<'_>, leg: Chain<'_>) -> Task {
    let carry = run.name(Step::HandOver).output().field("result");
    let mut leg = Definition::companion(leg_name(&run.agent.name), leg.tasks, json!({"result": carry}));
    let digest = Sha256::digest(json!([leg.to_json(), define_relay(run, 1).to_json()]).to_string());
    // So the versions are known before anything is deployed, and the same in every process.
    leg.version = (u32::from_be_bytes([digest[0], digest[1], digest[2], digest[3]]) >> 1).max(1);
    let mut relay = define_relay(run, leg.version);
    for companion in [&mut leg, &mut relay] {
        companion.stamp.fingerprint = Some(hex(&digest));
    }
    let child = Child::Relay { relay: Box::new(relay), leg: Box::new(leg) };
    Task::new(run.name(Step::Relay), Kind::Sub(child), json!({"carry": carry, "levels": FIRST_LEVELS}))
}

/// Adds the step in which `run` goes on unless its own turns were the last. Gives the step that has the last `Carry`.
pub(super) fn go_on(run: &mut Chain<'_>, leg: Chain<'_>) -> StepRef {
    let (handed, relay) = (run.name(Step::HandOver), relay(run, leg));
    run.when_equal(relay.name.part(Part::Gate), &handed.returned("isOver"), &false, vec![relay]);
    StepRef::named_by(&handed.returned("last"))
}

/// What the step that hands over is told of those two.
pub(super) fn steps(chain: &Chain<'_>) -> Map<String, Value> {
    let steps = [("own", Step::HandOver), ("relay", Step::Relay)];
    steps.into_iter().map(|(key, step)| (key.to_owned(), json!(chain.name(step)))).collect()
}

fn define_relay(run: &Chain<'_>, version: u32) -> Definition {
    let agent = &run.agent.name;
    let (mut tasks, mut carry) = (Vec::new(), Expr::of_run("input.carry"));
    for index in 0..FIRST_LEVELS.len() {
        let level = Expr::of_run(&format!("variables.levels[{}]", Expr::of_run("input.levels").index(index)));
        let (name, child) =
            (run.name(Step::Leg(index)), Child::Named { name: level.field("workflow"), version });
        tasks.push(Task::new(
            name.clone(),
            Kind::Sub(child),
            json!({"carry": carry, "levels": level.field("below")}),
        ));
        carry = name.output().field("result");

        let finish =
            Task::new(name.part(Part::Terminate), Kind::Finish, json!({"workflowOutput": {"result": carry}}));
        let cases = vec![(true.to_string(), vec![finish])];
        let exit = Kind::Switch { selector: Selector::Value, cases, default: Vec::new() };
        tasks.push(Task::new(name.part(Part::Exit), exit, json!({"value": carry.field("isOver")})));
    }
    let relays = (0..FIRST_LEVELS[FIRST_LEVELS.len() - 1])
        .map(|below| json!({"workflow": relay_name(agent), "below": FIRST_LEVELS.map(|_| below)}));
    let levels: Value = [json!({"workflow": leg_name(agent)})].into_iter().chain(relays).collect();
    let relay = Definition::companion(relay_name(agent), tasks, json!({"result": carry}));
    Definition { version, variables: Some(json!({"levels": levels})), ..relay }
}
