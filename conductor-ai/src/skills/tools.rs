//! The tools through which a model uses skills.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Skill, Skills};
use crate::builtin::text;
use crate::files::{Folder, list, read, tool_on};
use crate::{ToolContext, ToolDef, ToolError, Tools};

const LOAD: &str = "Load a skill's instructions. Do so before a task that fits one of the skills that the parameter lists, \
    and again if they are no longer in the conversation.";
const READ: &str = "Read a text file of a skill, by its path in the skill's folder. \
    A long one comes in parts: to go on, call again with the arguments in `next`.";
const RUN: &str = "Run one of a skill's scripts, as its instructions say. Load the skill first.";
const SCRIPTS: &str = "Run this skill's scripts with the tool that runs a skill's scripts.";
const NO_SCRIPTS: &str = "You cannot run this skill's scripts. You can read them.";

type ByName = BTreeMap<String, Skill>;

#[derive(Deserialize, JsonSchema)]
struct Load {
    skill: String,
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// The skill's name.
    skill: String,
    #[serde(flatten)]
    range: read::Arguments,
}

/// `load_skill`, `read_skill_file` and, with a [sandbox](Skills::sandbox), `run_skill_script`.
#[diagnostic::do_not_recommend]
impl Tools for Skills {
    fn into_tools(self) -> Vec<ToolDef> {
        [self.load_tool(), self.read_tool()].into_iter().chain(self.script_tool()).collect()
    }
}

impl Skills {
    fn load_tool(&self) -> ToolDef {
        let manifests = || self.by_name.values().map(|skill| &skill.manifest);
        let catalogue: String =
            manifests().flat_map(|skill| ["\n- ", &skill.name, ": ", &skill.description]).collect();
        // OpenAI limits a tool's own description to less than a few skills take.
        let skill = text(&format!("The name of one of these skills:{catalogue}"));
        let skipped = self.skipped.iter().map(|problem| format!("a skill is left out: {problem}"));
        let owner = (self.by_name.clone(), if self.sandbox.is_some() { SCRIPTS } else { NO_SCRIPTS });
        tool_on(owner, "load_skill", LOAD, |(skills, scripts), Load { skill }, ctx| {
            find(skills, &skill)?.load(scripts, ctx)
        })
        .with_input_schema(json!({"type": "object", "properties": {"skill": skill}, "required": ["skill"]}))
        .edit(|spec| {
            spec.warnings = skipped.chain(manifests().flat_map(|skill| skill.warnings.clone())).collect()
        })
    }

    fn read_tool(&self) -> ToolDef {
        tool_on(self.by_name.clone(), "read_skill_file", READ, |skills, Read { skill, range }, ctx| {
            read::run(&Folder::open(&find(skills, &skill)?.folder, ctx)?, &range)
        })
    }

    fn script_tool(&self) -> Option<ToolDef> {
        let folders = self.by_name.iter().map(|(name, skill)| (name.clone(), skill.folder.clone())).collect();
        Some(ToolDef::script("run_skill_script", RUN, self.sandbox.clone()?, folders))
    }
}

fn find<'a>(skills: &'a ByName, name: &str) -> Result<&'a Skill, ToolError> {
    skills.get(&name.trim().to_lowercase()).ok_or_else(|| {
        let names: Vec<&str> = skills.keys().map(String::as_str).collect();
        ToolError::terminal(format!("there is no skill `{name}`; there are {}", names.join(", ")))
    })
}

impl Skill {
    fn load(&self, scripts: &str, ctx: ToolContext) -> Result<Value, ToolError> {
        let files = list::run(&Folder::open(&self.folder, ctx)?, &list::Arguments::all_files())?;
        let mut loaded =
            json!({"instructions": self.manifest.instructions, "files": files, "scripts": scripts});
        if let Some(compatibility) = &self.manifest.compatibility {
            loaded["compatibility"] = compatibility.as_str().into();
        }
        Ok(loaded)
    }
}
