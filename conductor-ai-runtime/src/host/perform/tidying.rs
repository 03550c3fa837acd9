//! Mends the arguments of an MCP tool whose schema is offered as its server gives it.

use std::collections::HashSet;

use conductor_ai::__runtime::reference_target;
use serde_json::Value;

/// Models write null for an optional field that they mean to leave out. The server's has also parsed JSON text.
pub(super) fn tidy(arguments: &mut Value, schema: &Value) {
    Place::of(vec![schema], schema).tidy(arguments);
}

/// The schemas of which a value must match one, with references and unions opened.
struct Place<'a> {
    choices: Vec<&'a Value>,
    root: &'a Value,
}

impl<'a> Place<'a> {
    fn of(mut pending: Vec<&'a Value>, root: &'a Value) -> Self {
        let (mut choices, mut seen) = (Vec::new(), HashSet::new());
        while let Some(schema) = pending.pop() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            let target = schema["$ref"].as_str().and_then(|reference| reference_target(root, reference));
            let members = ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array());
            let below: Vec<_> = members.flatten().chain(target).collect();
            if below.is_empty() || !schema["type"].is_null() || schema["nullable"] == true {
                choices.push(schema);
            } else {
                pending.extend(below);
            }
        }
        Self { choices, root }
    }

    fn inner(&self, part: impl Fn(&'a Value) -> Option<&'a Value>) -> Self {
        Self::of(self.choices.iter().copied().filter_map(part).collect(), self.root)
    }

    fn allows(&self, kind: &str) -> bool {
        let takes = |schema: &&Value| match &schema["type"] {
            _ if kind == "null" && schema["nullable"] == true => true,
            Value::String(own) => own == kind,
            Value::Array(kinds) => kinds.iter().any(|own| own == kind),
            _ => true,
        };
        self.choices.is_empty() || self.choices.iter().any(takes)
    }

    fn tidy(&self, value: &mut Value) {
        let wants_text = |found| self.allows("string") && !self.allows(found);
        match value {
            Value::Array(_) if wants_text("array") => *value = value.to_string().into(),
            Value::Object(_) if wants_text("object") => *value = value.to_string().into(),
            Value::Array(items) => {
                let place = self.inner(|schema| schema.get("items"));
                for item in items {
                    place.tidy(item);
                }
            }
            Value::Object(fields) => fields.retain(|name, field| {
                let place = self.inner(|schema| schema["properties"].get(name));
                place.tidy(field);
                !field.is_null() || place.allows("null")
            }),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn references_and_unions_are_followed_and_what_the_schema_allows_stays() {
        let (text, edit) = (json!({"type": "string"}), json!({"$ref": "#/$defs/Edit"}));
        let schema = json!({
            "type": "object",
            "$defs": {
                "Edit": {"type": "object", "properties": {"old": text, "new": text, "next": edit}},
                "Circle": {"anyOf": [{"$ref": "#/$defs/Circle"}]},
            },
            "properties": {
                "edit": {"anyOf": [edit, {"type": "null"}]},
                "note": {"type": ["string", "null"]},
                "either": {"oneOf": [text, {"type": "array"}]},
                "circle": {"$ref": "#/$defs/Circle"},
                "lost": {"$ref": "#/$defs/Absent"},
            },
        });
        let with = |edit: Value, note: Value| json!({"edit": edit, "note": note, "either": [1], "circle": null, "lost": [null], "unlisted": null});
        let mut arguments =
            with(json!({"old": [1], "new": null, "next": {"old": {}, "next": null}}), json!([2]));
        tidy(&mut arguments, &schema);
        assert_eq!(arguments, with(json!({"old": "[1]", "next": {"old": "{}"}}), json!("[2]")));
    }
}
