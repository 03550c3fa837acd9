//! A tool that is a wait or one of the server's own tasks, with some inputs fixed.

use serde_json::Value;

use crate::ToolDef;
use crate::schema::{Input, Origin};
use crate::spec::{TaskSpec, ToolKind};

impl TaskSpec {
    pub(super) fn into_tool(
        self,
        name: impl Into<String>,
        description: impl Into<String>,
        properties: &Value,
    ) -> ToolDef {
        let schema = serde_json::json!({"type": "object", "properties": properties, "required": self.needed});
        ToolDef::new(name, description, Input::new(schema, Origin::HandWritten), ToolKind::Task(self))
    }
}
