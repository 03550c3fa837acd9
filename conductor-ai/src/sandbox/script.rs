//! The job that runs one of a skill's scripts.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use super::SandboxSpec;
use super::executor::{Job, Mount};
use crate::ToolError;

/// Skills are often stored without the right to execute, so a file's ending says what runs it.
const INTERPRETERS: [(&str, &str); 7] = [
    ("py", "python3"),
    ("sh", "bash"),
    ("bash", "bash"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("rb", "ruby"),
];

pub(crate) fn job(
    sandbox: &SandboxSpec,
    folders: &BTreeMap<String, PathBuf>,
    arguments: &Value,
) -> Result<Job, ToolError> {
    let [skill, script] = ["skill", "script"].map(|name| arguments[name].as_str().unwrap_or_default());
    let host =
        folders.get(skill).ok_or_else(|| ToolError::terminal(format!("There is no skill `{skill}`.")))?;
    let path = Path::new(script.trim());
    let is_inside = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    if !is_inside || !host.join(path).is_file() {
        return Err(ToolError::terminal(format!(
            "`{skill}` has no script `{script}`. Give its path within the skill."
        )));
    }
    let at = Path::new("/skills").join(skill);
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    let interpreter = if Path::new(&sandbox.file_name).extension() == Some(&ending) {
        sandbox.interpreter.clone()
    } else {
        INTERPRETERS
            .iter()
            .filter(|(known, _)| ending == *known)
            .map(|(_, program)| (*program).to_owned())
            .collect()
    };
    let words =
        arguments["arguments"].as_array().into_iter().flatten().filter_map(Value::as_str).map(str::to_owned);
    let command = interpreter.into_iter().chain([at.join(path).display().to_string()]).chain(words);
    let mut job = sandbox.job(command.collect());
    if sandbox.is_python() {
        // Its scripts import each other from the skill's own folder.
        let known = sandbox.env.get("PYTHONPATH").map_or("", String::as_str);
        job.env.insert("PYTHONPATH".to_owned(), crate::Secret::new(format!("{}:{known}", at.display())));
    }
    job.mounts.push(Mount { host: host.clone(), at, is_writable: false });
    Ok(job)
}
