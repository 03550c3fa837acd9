//! The snapshot file. Its format is stored by users, so every version must keep opening.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ToolDef;
use crate::schema::{Input, Origin};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    format: u32,
    pub tools: BTreeMap<String, Entry>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub description: String,
    pub credentials: BTreeSet<String>,
    /// The portable schema, which the model sees.
    pub offered: Value,
    /// The full schema without its documentation, which says what decodes.
    pub accepts: Value,
}

pub(super) struct Unreadable {
    pub problem: String,
    pub is_newer: bool,
}

impl Snapshot {
    pub fn of(tools: &[ToolDef], problems: &mut Vec<String>) -> Self {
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
        Self { format: FORMAT, tools: entries }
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

impl Entry {
    pub fn input(&self) -> Input {
        Input::new(self.accepts.clone(), Origin::Derived)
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
