//! A loop whose turns add to lists.
//!
//! A loop keeps the outputs of all its passes in one payload of limited size. So the step that ends a
//! turn has only a list's new entries, and a path into that payload puts them together. The opening
//! step has the first entries, at the same depth: in its output, or in a leg in its input.

use serde_json::{Value, json};

use super::chain::Chain;
use super::expr::{Expr, StepRef};
use super::script::Script;
use super::task::{Code, Kind, Task};
use crate::protocol::step::Step;

#[derive(Clone, Copy)]
pub(super) enum List {
    /// In the server's form.
    Messages,
    /// The conversation as we wrote it, in sealed parts.
    Log,
    Transcript,
}

impl List {
    fn path(self) -> &'static str {
        match self {
            Self::Messages => "messages[*]",
            Self::Log => "news",
            Self::Transcript => "transcript[*]",
        }
    }
}

/// The input with which the opening step of a leg has the `first` entries of its lists.
pub(super) fn holding(first: &Value) -> Value {
    json!({"first": {"result": first}})
}

/// Adds the opening step, and gives the chain for a turn of the loop after it.
pub(super) fn open<'a>(run: &mut Chain<'a>, script: Script, inputs: Value) -> Chain<'a> {
    let [open, repeat, settle] = [Step::Open, Step::Loop, Step::Settle].map(|step| run.name(step));
    // By the type of the step that ends a turn, which is "null" until that has run.
    let latest = json!({"null": open, "INLINE": settle});
    // A wildcard would not keep their order.
    let passes: Vec<String> = (1..=run.resolved.turns_per_execution).map(|pass| pass.to_string()).collect();
    let parts = format!(
        "['{open}','{repeat}'].['input','output'].['result','{}'].['first','{settle}'].result",
        passes.join("','")
    );
    let task = Task::new(open, Kind::Script(Code::Own(script)), json!({"latest": latest, "parts": parts}));
    run.push(task.with(inputs));
    Chain { context: latest_step(run).returned("context"), ..run.branch() }
}

/// The step that has ended the latest turn, or else the opening one.
pub(super) fn latest_step(chain: &Chain<'_>) -> StepRef {
    StepRef::named_by(&chain.name(Step::Open).input("latest").field(chain.name(Step::Settle).at("taskType")))
}

/// The whole `list` so far.
pub(super) fn accumulated(chain: &Chain<'_>, list: List) -> Expr {
    accumulated_at(chain, &"parts", list)
}

/// The same if the value of `key` is "parts", and otherwise null.
pub(super) fn accumulated_at(chain: &Chain<'_>, key: &impl ToString, list: List) -> Expr {
    chain.name(Step::Open).input(&key.to_string()).followed().field(list.path())
}

/// Adds the loop, and goes on with the record and the context that `turn` leaves. `conditions` are
/// the inputs of a [`Kind::Loop`].
pub(super) fn repeat(run: &mut Chain<'_>, turn: Chain<'_>, conditions: Value) {
    let mut repeated = Task::new(run.name(Step::Loop), Kind::Loop(turn.tasks), conditions);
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
