//! Plan and execute. The plan stands in place of a model, so approvals, hooks and guardrails reach its calls as they do any.

use conductor_ai::__runtime::{MAX_ARGUMENT_DEPTH, MAX_PLAN_STEPS, is_too_deep};
use conductor_ai::{Message, ToolCall, ToolResult};
use serde_json::{Map, Value, json};

use crate::journal::Fact;
use crate::json_length;
use crate::machine::{Facts, View, text};
use crate::protocol::limits::MAX_REPLY_BYTES;
use crate::protocol::prompts::PLANNER_INSTRUCTIONS;
use crate::{Outcome, files};

const MAX_ID_LENGTH: usize = 64;

impl<'a> View<'a> {
    pub(super) fn next_in_plan(self, planner: &str, fallback: Option<&str>) -> Facts {
        let (team, given) = (&self.agent.team, self.agent.opening.plan.as_ref());
        let decided = match (&team.plan_failure, &team.plan) {
            (Some(reason), _) => return self.fall_back(reason, fallback),
            (None, Some(turns)) => self.next_steps(turns),
            (None, None) if given.is_none() && team.heard == 0 => {
                let described = |tool: crate::protocol::model_call::OfferedTool| json!({"name": tool.name, "description": tool.description, "inputSchema": tool.input_schema});
                let tools: Value = self.offered().into_iter().map(described).collect();
                return self.ask(planner, Some(format!("{PLANNER_INSTRUCTIONS}\n{tools}")));
            }
            (None, None) => {
                let tools: Vec<String> = self.offered().into_iter().map(|tool| tool.name).collect();
                let plan = given.map_or_else(|| parse(self.last_answer()), |plan| Ok(json!(plan)));
                let turns = plan.and_then(|plan| turns_of(&plan, &tools));
                turns.map(Fact::Planned).map_err(|problem| format!("the plan is invalid: {problem}"))
            }
        };
        match decided.unwrap_or_else(Fact::PlanFailed) {
            calls @ Fact::Proposed(_) => self.unless_stopping(self.says([calls])),
            other => self.says([other]),
        }
    }

    /// The id, the tool and the result of each step that has run.
    fn results(self) -> impl Iterator<Item = (&'a String, &'a String, &'a ToolResult)> {
        self.agent.said.iter().filter(|said| !said.seeded).filter_map(|said| match &said.message {
            Message::Tool { call_id, name, result, .. } => Some((call_id, name, result)),
            _ => None,
        })
    }

    fn next_steps(self, turns: &[Vec<ToolCall>]) -> Result<Fact, String> {
        let mut results = Map::new();
        for (id, _, result) in self.results() {
            match result {
                ToolResult::Value(value) => results.insert(id.clone(), value.clone()),
                ToolResult::Error(error) => return Err(format!("step `{id}` failed: {error}")),
            };
        }
        let Some(steps) = turns.get(self.agent.turns as usize) else {
            let last = turns.last().map_or(&[][..], Vec::as_slice);
            results.retain(|id, _| last.iter().any(|step| step.id == *id));
            let only = results.values().next().filter(|_| last.len() == 1).map(text::of_value);
            return Ok(Fact::Answered(only.unwrap_or_else(|| Value::from(results).to_string())));
        };
        let (results, mut room) = (Value::from(results), MAX_REPLY_BYTES);
        let filled = |step: &ToolCall| {
            let mut call = step.clone();
            fill_in(&mut call.arguments, &results, &mut room).map_err(|problem| {
                problem.unwrap_or_else(|| {
                    format!(
                        "the arguments of step `{}` and those beside it are over {MAX_REPLY_BYTES} bytes",
                        step.id
                    )
                })
            })?;
            if is_too_deep(&call.arguments, MAX_ARGUMENT_DEPTH) {
                return Err(format!(
                    "the arguments of step `{}` are over {MAX_ARGUMENT_DEPTH} levels deep",
                    step.id
                ));
            }
            Ok(call)
        };
        steps.iter().map(filled).collect::<Result<_, _>>().map(Fact::Proposed)
    }

    fn fall_back(self, reason: &str, fallback: Option<&str>) -> Facts {
        let Some(fallback) = fallback else { return self.end_as(Outcome::Failed, reason) };
        if self.agent.team.heard > usize::from(self.agent.opening.plan.is_none()) {
            return self.says([Fact::Answered(self.last_answer().to_owned())]);
        }
        let mut lines = vec![format!("A plan for this did not work: {reason}")];
        lines.extend(self.results().next().map(|_| "These steps have run:".to_owned()));
        lines.extend(self.results().map(|(id, tool, result)| format!("{id} ({tool}): {}", json!(result))));
        self.ask(fallback, Some(lines.join("\n")))
    }
}

/// The object in a planner's answer, which may have words or a fence around it.
fn parse(answer: &str) -> Result<Value, String> {
    let json = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    json.and_then(|json| serde_json::from_str(json).ok()).ok_or_else(|| "it is not JSON".to_owned())
}

/// All of it is checked first, so that an invalid plan runs nothing.
fn turns_of(plan: &Value, tools: &[String]) -> Result<Vec<Vec<ToolCall>>, String> {
    let steps = plan["steps"].as_array().filter(|steps| (1..=MAX_PLAN_STEPS as usize).contains(&steps.len()));
    let mut turns: Vec<Vec<ToolCall>> = Vec::new();
    for step in steps.ok_or_else(|| format!("it must have 1 to {MAX_PLAN_STEPS} `steps`"))? {
        let call = call_of(step, &turns, tools)?;
        // Models also write a yes as text.
        let is_parallel = text::of_value(&step["parallel"]).trim().eq_ignore_ascii_case("true");
        let mut turn = if is_parallel { turns.pop().unwrap_or_default() } else { Vec::new() };
        let has_run = |id: &&str| turns.iter().flatten().any(|earlier| earlier.id == *id);
        if let Some(early) = steps_used_by(&call.arguments).into_iter().find(|id| !has_run(id)) {
            return Err(format!(
                "step `{}` uses the result of `{early}`, which has not run by then",
                call.id
            ));
        }
        turn.push(call);
        turns.push(turn);
    }
    Ok(turns)
}

fn call_of(step: &Value, earlier: &[Vec<ToolCall>], tools: &[String]) -> Result<ToolCall, String> {
    let is_usable = |id: &&str| {
        (1..=MAX_ID_LENGTH).contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
            && earlier.iter().flatten().all(|call| call.id != *id)
    };
    let id = step["id"].as_str().filter(is_usable);
    let id = id.ok_or("each step needs an `id` of its own, of letters, digits, `_` or `-`")?;
    let Some(name) = tools.iter().find(|tool| step["name"] == **tool) else {
        return Err(format!(
            "step `{id}` calls {}, and the tools are {}",
            text::of_value(&step["name"]),
            tools.join(", ")
        ));
    };
    match &step["arguments"] {
        Value::Null => Ok(ToolCall::new(id, name, json!({}))),
        given if given.is_object() && !is_too_deep(given, MAX_ARGUMENT_DEPTH) => {
            Ok(ToolCall::new(id, name, given.clone()))
        }
        _ => Err(format!(
            "the `arguments` of step `{id}` must be an object, at most {MAX_ARGUMENT_DEPTH} levels deep"
        )),
    }
}

fn steps_used_by(value: &Value) -> Vec<&str> {
    match (value["$ref"].as_str(), value) {
        (Some(path), _) => path.split('/').take(1).collect(),
        (_, Value::Array(items)) => items.iter().flat_map(steps_used_by).collect(),
        (_, Value::Object(fields)) => fields.values().flat_map(steps_used_by).collect(),
        _ => Vec::new(),
    }
}

/// Puts results in place of the references to them. The error says why one cannot be, or is `None` once `room` runs out.
fn fill_in(value: &mut Value, results: &Value, room: &mut usize) -> Result<(), Option<String>> {
    if let Some(path) = value["$ref"].as_str() {
        let found = results.pointer(&format!("/{path}")).ok_or_else(|| format!("no result has `{path}`"))?;
        if files::bytes_left_out(&mut found.clone()) > 0 {
            return Err(Some(format!("the result at `{path}` is too long to be passed on")));
        }
        *room = room.checked_sub(json_length(&found)).ok_or(None)?;
        *value = found.clone();
        return Ok(());
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill_in(item, results, room)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| fill_in(field, results, room)),
        _ => Ok(()),
    }
}
