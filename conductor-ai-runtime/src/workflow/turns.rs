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

/// Adds the opening step, and gives the chain for a turn of the loop after it.
pub(super) fn open<'a>(run: &mut Chain<'a>, script: Script) -> Chain<'a> {
    // By the type of the step that ends a turn, which is "null" until that has run.
    let latest = json!({"null": run.name(Step::Open), "INLINE": run.name(Step::Settle)});
    run.script(run.name(Step::Open), script, json!({"record": run.record, "latest": latest}));
    Chain { context: latest_step(run).returned("context"), ..run.branch() }
}

/// The step that has ended the latest turn, or else the opening one.
pub(super) fn latest_step(chain: &Chain<'_>) -> StepRef {
    StepRef::named_by(&chain.name(Step::Open).input("latest").field(chain.name(Step::Settle).at("taskType")))
}

/// The whole `list` so far.
pub(super) fn accumulated(chain: &Chain<'_>, list: &str) -> Expr {
    latest_step(chain).at(&format!("['input','output'].result.{list}[*]"))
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
