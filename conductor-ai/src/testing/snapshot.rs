//! The snapshot file. Its format is stored by users, so every version must keep opening.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ToolDef;

const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    format: u32,
    pub tools: BTreeMap<String, Entry>,
    /// By the name of each agent that has one, the schema that decodes its answer. Format 1 does not say.
    pub answers: Option<BTreeMap<String, Value>>,
}

/// Which of a tool's calls need approval.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Approval {
    Never,
    Sometimes,
    Always,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub description: String,
    pub credentials: BTreeSet<String>,
    /// Format 1 does not say.
    pub approval: Option<Approval>,
    /// The portable schema, which the model sees.
    pub offered: Value,
    /// The full schema without its documentation, which says what decodes.
    pub accepts: Value,
}

/// What a snapshot is taken of.
#[derive(Debug, Default)]
pub struct Checked {
    pub(super) tools: Vec<ToolDef>,
    pub(super) answers: BTreeMap<String, Value>,
}

pub(super) struct Unreadable {
    pub problem: String,
    pub is_newer: bool,
}

impl Snapshot {
    pub fn of(Checked { tools, answers }: &Checked, problems: &mut Vec<String>) -> Self {
        let mut entries = BTreeMap::new();
        for (index, tool) in tools.iter().enumerate() {
            // The agents of one tree may each add credentials to a tool that they share.
            let bare = |tool: &ToolDef| tool.clone().edit(|tool| tool.credentials.clear());
            if tools[..index]
                .iter()
                .any(|earlier| earlier.name() == tool.name() && bare(earlier) != bare(tool))
            {
                problems.push(format!(
                    "two different tools are named `{}`; rename one with `with_name`",
                    tool.name()
                ));
            }
            let mut entry = Entry {
                description: tool.description().to_owned(),
                credentials: tool.0.credentials.clone(),
                approval: Some(match tool.0.may_need_approval() {
                    _ if tool.0.approval_required => Approval::Always,
                    true => Approval::Sometimes,
                    false => Approval::Never,
                }),
                offered: tool.input_schema().clone(),
                accepts: tool.0.input.source().clone(),
            };
            strip_documentation(&mut entry.accepts);
            entry.offered.sort_all_objects();
            entry.accepts.sort_all_objects();
            entry.credentials.extend(
                entries.remove(tool.name()).into_iter().flat_map(|earlier: Entry| earlier.credentials),
            );
            entries.insert(tool.name().to_owned(), entry);
        }
        let mut answers = answers.clone();
        for schema in answers.values_mut() {
            strip_documentation(schema);
            schema.sort_all_objects();
        }
        Self { format: FORMAT, tools: entries, answers: Some(answers) }
    }

    pub fn is_of_older_format(&self) -> bool {
        self.format < FORMAT
    }

    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let corrupt = |error| Unreadable {
            problem: format!("is corrupt: {error}; restore it, or rewrite it with {}=1", super::UPDATE),
            is_newer: false,
        };
        match serde_json::from_str::<Header>(text).map_err(corrupt)?.format {
            ..=FORMAT => serde_json::from_str(text).map_err(corrupt),
            newer => Err(Unreadable {
                problem: format!(
                    "has format {newer}, and this version reads up to {FORMAT}; update conductor-ai"
                ),
                is_newer: true,
            }),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }
}

fn strip_documentation(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return schema.as_array_mut().into_iter().flatten().for_each(strip_documentation);
    };
    keywords.retain(|keyword, _| {
        !["description", "title", "examples", "$schema", "$comment"].contains(&keyword.as_str())
    });
    for (keyword, value) in keywords {
        match keyword.as_str() {
            "properties" | "patternProperties" | "$defs" | "definitions" => {
                value
                    .as_object_mut()
                    .into_iter()
                    .flatten()
                    .for_each(|(_, schema)| strip_documentation(schema));
            }
            "items" | "prefixItems" | "additionalProperties" | "allOf" | "anyOf" | "oneOf" => {
                strip_documentation(value)
            }
            _ => {}
        }
    }
}
