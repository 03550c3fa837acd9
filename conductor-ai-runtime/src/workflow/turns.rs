//! A loop whose turns add to lists.
//!
//! A loop keeps the outputs of all its turns in one payload of limited size. So the step that ends
//! a turn has a list's earlier entries in its input, under `result`, and only the new ones in its
//! output. The opening step has the first entries.

use serde_json::{Value, json};

use super::chain::Chain;
use super::expr::{Expr, StepRef};
use super::script::Script;
use super::task::{Code, Kind, Task};
use crate::protocol::step::Step;

/// Adds the opening step, and gives the chain for a turn of the loop after it. `tables` are further
/// inputs, in which the turn's references can look things up.
pub(super) fn open<'a>(run: &mut Chain<'a>, script: Script, tables: Value) -> Chain<'a> {
    let latest: Value = latest_steps(run).into_iter().map(|(key, step)| (key, json!(step))).collect();
    let inputs = json!({"record": run.record, "latest": latest});
    run.push(Task::new(run.name(Step::Open), Kind::Script(Code::Own(script)), inputs).with(tables));
    Chain { context: latest_step(run).returned("context"), ..run.branch() }
}

/// The type of the step that ends a turn, which is "null" until that has run.
pub(super) fn latest_key(chain: &Chain<'_>) -> Expr {
    chain.name(Step::Settle).at("taskType")
}

/// For each [`latest_key`], the step that has ended the latest turn, or else the opening one.
pub(super) fn latest_steps(chain: &Chain<'_>) -> [(&'static str, StepRef); 2] {
    [("null", chain.name(Step::Open)), ("INLINE", chain.name(Step::Settle))]
}

fn latest_step(chain: &Chain<'_>) -> StepRef {
    StepRef::named_by(&chain.name(Step::Open).input("latest").field(latest_key(chain)))
}

/// The whole `list` so far.
pub(super) fn accumulated(chain: &Chain<'_>, list: &str) -> Expr {
    accumulated_at(&latest_step(chain), list)
}

/// The whole `list`, as one of the [`latest_steps`] has left it.
pub(super) fn accumulated_at(step: &StepRef, list: &str) -> Expr {
    step.at(&format!("['input','output'].result.{list}[*]"))
}

/// Adds the loop, and goes on with the record and the context that `turn` leaves.
pub(super) fn repeat(run: &mut Chain<'_>, turn: Chain<'_>, again: &Expr, is_wanted: Option<&Expr>) {
    let inputs = json!({"again": again, "isWanted": is_wanted});
    let mut repeated = Task::new(run.name(Step::Loop), Kind::Loop(turn.tasks), inputs);
    if let Some(start) = run.tasks.first_mut() {
        keep_scripts_once(&mut repeated, start);
    }
    run.push(repeated);
    run.record = turn.record;
    run.context = turn.context;
}

/// The server stores a step again with each loop or switch around it, and a run's time grows with
/// those bytes. So the INLINE scripts of a loop move to the input of an `earlier` step. A SWITCH
/// cannot take its script from elsewhere.
fn keep_scripts_once(repeated: &mut Task, earlier: &mut Task) {
    let mut scripts = Vec::new();
    repeated.visit(&mut |task| {
        if let Kind::Script(Code::Own(script)) = &task.kind {
            let place = earlier.name.input(&format!("scripts[{}]", scripts.len()));
            scripts.push(Value::from(script.source()));
            task.kind = Kind::Script(Code::At(place));
        }
    });
    earlier.inputs.insert("scripts".to_owned(), scripts.into());
}
