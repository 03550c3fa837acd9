//! A case in a file that has our own names for its fields.

use conductor_ai::Message;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use serde_saphyr::Spanned;

use super::evaluator::Rule;
use super::formats::{Fault, Format, Record, delimited, json, plain_name, yaml};

const OTHER_NAMES: &str = "for a file with names of its own, use `Case::load_with`";
/// The evaluators whose column holds plain text, and those whose column holds JSON.
const TEXT_RULES: [&str; 5] = ["equals", "contains", "matches", "never_calls", "rubric"];
const JSON_RULES: [&str; 6] =
    ["json", "calls", "calls_exactly", "calls_with", "max_total_tokens", "max_tool_calls"];

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    pub name: String,
    pub prompt: String,
    pub session_id: Option<String>,
    #[serde(default)]
    pub state: Map<String, Value>,
    #[serde(default)]
    pub history: Vec<Message>,
    #[serde(default)]
    pub expect: Vec<Rule>,
}

/// Each with its line.
pub(super) fn read(text: &str, format: Format) -> Result<Vec<(u64, Written)>, Fault> {
    let from_json =
        |items: Vec<json::Item<'_>>| items.into_iter().map(|item| Ok((item.0, json::parse(item)?))).collect();
    let cases = match format {
        Format::Yaml => yaml::parse(text).map(|cases: Vec<Spanned<Written>>| {
            cases.into_iter().map(|case| (case.referenced.line(), case.value)).collect()
        }),
        Format::Json => from_json(json::items(text)?),
        Format::JsonLines => from_json(json::lines(text)),
        Format::Delimited => delimited::records(text)?.iter().map(from_cells).collect(),
    };
    cases.map_err(|(line, problem)| {
        let is_foreign = problem.contains("unknown field") && problem.contains("session_id");
        (line, if is_foreign { format!("{problem}; {OTHER_NAMES}") } else { problem })
    })
}

fn from_cells(row: &Record) -> Result<(u64, Written), Fault> {
    let (line, mut case) = (row.line.unwrap_or(1), Written::default());
    for (column, cell) in row.values.as_object().into_iter().flatten() {
        if let Some(cell) = cell.as_str().filter(|cell| !cell.trim().is_empty()) {
            case.set(&plain_name(column), cell)
                .map_err(|problem| (line, format!("the column `{column}`: {problem}")))?;
        }
    }
    match [("prompt", case.prompt.is_empty()), ("name", case.name.is_empty())]
        .into_iter()
        .find(|(_, is_empty)| *is_empty)
    {
        Some((column, _)) => Err((line, format!("the column `{column}` is missing or empty; {OTHER_NAMES}"))),
        None => Ok((line, case)),
    }
}

impl Written {
    fn set(&mut self, column: &str, cell: &str) -> Result<(), String> {
        let unfit = |error| format!("it must hold JSON, as in a `.jsonl` file ({error})");
        match column {
            "name" => cell.trim().clone_into(&mut self.name),
            "prompt" => cell.clone_into(&mut self.prompt),
            "session_id" => self.session_id = Some(cell.trim().to_owned()),
            "state" => self.state = serde_json::from_str(cell).map_err(unfit)?,
            "history" => self.history = serde_json::from_str(cell).map_err(unfit)?,
            "expect" => self.expect.extend(serde_json::from_str::<Vec<Rule>>(cell).map_err(unfit)?),
            _ if TEXT_RULES.contains(&column) => {
                self.expect.push(serde_json::from_value(json!({column: cell.trim()})).map_err(unfit)?);
            }
            _ if JSON_RULES.contains(&column) => {
                let argument: Value = serde_json::from_str(cell).map_err(unfit)?;
                self.expect.push(serde_json::from_value(json!({column: argument})).map_err(unfit)?);
            }
            _ => return Err(format!("it is neither a field of a case nor an evaluator; {OTHER_NAMES}")),
        }
        Ok(())
    }
}
