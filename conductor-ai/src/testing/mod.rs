//! A check of tool schemas for your test suite. It needs no server.

mod compare;
mod snapshot;

use std::path::Path;
use std::{fmt, fs, io};

use self::compare::{Change, compare};
use self::sealed::Sealed;
use self::snapshot::{Checked, Snapshot};
use crate::error::bullets;
use crate::schema::rules::Provider;
use crate::spec::{ToolKind, ToolSpec};
use crate::{Agent, ToolDef, Tools};

const UPDATE: &str = "CONDUCTOR_UPDATE_SCHEMAS";

/// Checks tools against the JSON Schema meta-schema, each provider's rules and a snapshot file.
///
/// Any difference from the snapshot fails, and says whether it would break a run that is in flight.
/// Setting `CONDUCTOR_UPDATE_SCHEMAS=1` rewrites the file. A missing file is created, unless `CI`
/// is set.
///
/// ```no_run
/// # use conductor_ai::{Agent, testing::{SchemaError, check_schemas}};
/// # fn support_agent() -> Agent { Agent::builder("a").model("openai/m").build().unwrap() }
/// fn tool_schemas_are_unchanged() -> Result<(), SchemaError> {
///     check_schemas(&support_agent(), "tests/tool-schemas.json")
/// }
/// ```
pub fn check_schemas(tools: impl Checkable, snapshot: impl AsRef<Path>) -> Result<(), SchemaError> {
    let is_set = |name| {
        let value = std::env::var(name).unwrap_or_default().trim().to_ascii_lowercase();
        !["", "0", "false", "no", "off"].contains(&value.as_str())
    };
    check(&tools.into_checked(), snapshot.as_ref(), is_set(UPDATE), is_set("CI"))
}

/// What [`check_schemas`] takes: a `&Agent`, a [`ToolDef`], or anything that is [`Tools`].
pub trait Checkable: Sealed {}

impl<T: Sealed> Checkable for T {}

mod sealed {
    pub trait Sealed {
        fn into_checked(self) -> super::Checked;
    }
}

impl<T: Tools> Sealed for T {
    fn into_checked(self) -> Checked {
        Checked { tools: self.into_tools(), ..Checked::default() }
    }
}

impl Sealed for ToolDef {
    fn into_checked(self) -> Checked {
        [self].into_checked()
    }
}

impl Sealed for &Agent {
    fn into_checked(self) -> Checked {
        let takes_credentials =
            |tool: &ToolDef| !matches!(tool.0.kind, ToolKind::Task(_) | ToolKind::Agent(_));
        let own = self.tools().iter().map(|tool| {
            tool.clone().with_credentials(self.0.credentials.iter().filter(|_| takes_credentials(tool)))
        });
        let answer = self.0.answer_input.iter().map(|input| (self.name().to_owned(), input.source().clone()));
        let mut checked = Checked { tools: own.collect(), answers: answer.collect() };
        for below in self.0.below().map(Sealed::into_checked) {
            checked.tools.extend(below.tools);
            checked.answers.extend(below.answers);
        }
        checked
    }
}

/// Why [`check_schemas`] failed.
#[derive(Default)]
pub struct SchemaError {
    file: String,
    problems: Vec<String>,
    breaking: Vec<String>,
    safe: Vec<String>,
}

impl SchemaError {
    /// What is wrong with a tool, or with the snapshot file itself.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Differences that can fail a call or an answer from before the change, and approvals that are lost.
    pub fn breaking_changes(&self) -> &[String] {
        &self.breaking
    }

    /// Differences that cannot.
    pub fn safe_changes(&self) -> &[String] {
        &self.safe
    }
}

impl fmt::Display for SchemaError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.problems.is_empty() {
            return write!(formatter, "the schema check failed:{}", bullets(&self.problems));
        }
        write!(formatter, "the tools differ from `{}`", self.file)?;
        for (heading, changes) in [("Breaking for runs in flight", &self.breaking), ("Safe", &self.safe)] {
            if !changes.is_empty() {
                write!(formatter, "\n{heading}:{}", bullets(changes))?;
            }
        }
        write!(formatter, "\nTo accept this, run the test with {UPDATE}=1 and commit the file.")
    }
}

/// Reads as the message does, since that is what a failed test prints.
impl fmt::Debug for SchemaError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for SchemaError {}

fn check(checked: &Checked, path: &Path, update: bool, in_ci: bool) -> Result<(), SchemaError> {
    let file = path.display().to_string();
    let failed = |problems| SchemaError { problems, ..SchemaError::default() };
    let mut problems: Vec<String> = checked.tools.iter().flat_map(|tool| problems(&tool.0)).collect();
    let current = Snapshot::of(checked, &mut problems);
    if !problems.is_empty() {
        return Err(failed(problems));
    }
    let save = || {
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, current.to_text()));
        written.map_err(|error| failed(vec![format!("cannot write `{file}`: {error}")]))
    };
    let text = match fs::read_to_string(path) {
        Ok(text) => text,
        Err(error) if error.kind() == io::ErrorKind::NotFound && (update || !in_ci) => return save(),
        Err(error) if error.kind() == io::ErrorKind::InvalidData && update => return save(),
        Err(error) => {
            return Err(failed(vec![format!(
                "cannot read `{file}`: {error}; create it with {UPDATE}=1 and commit it"
            )]));
        }
    };
    let changes = match Snapshot::parse(&text) {
        Ok(saved) if update && saved.is_of_older_format() => return save(),
        Ok(saved) => compare(&saved, &current),
        Err(unreadable) if update && !unreadable.is_newer => return save(),
        Err(unreadable) => return Err(failed(vec![format!("`{file}` {}", unreadable.problem)])),
    };
    if changes.is_empty() {
        return Ok(());
    }
    if update {
        return save();
    }
    let mut error = SchemaError { file, ..SchemaError::default() };
    for Change { breaking, what } in changes {
        if breaking { &mut error.breaking } else { &mut error.safe }.push(what);
    }
    Err(error)
}

fn problems(tool: &ToolSpec) -> Vec<String> {
    let mut problems = tool.problems(&tool.credentials);
    let providers = [Provider::OpenAi, Provider::Anthropic, Provider::Gemini];
    let offered = providers.map(|provider| tool.input.for_provider(provider));
    for (provider, schema) in providers.iter().zip(&offered) {
        problems.extend(
            provider.check_tool(&tool.description, schema).iter().map(|breach| breach.about(&tool.name)),
        );
    }
    // zod writes tuples as draft 7 does, and bounds for OpenAPI as draft 4 does.
    let source = Some(tool.input.source()).filter(|source| {
        !jsonschema::draft7::meta::is_valid(source) && !jsonschema::draft4::meta::is_valid(source)
    });
    let invalid =
        offered.iter().chain(source).find_map(|schema| jsonschema::draft202012::meta::validate(schema).err());
    problems.extend(invalid.map(|error| {
        format!("tool `{}` at `#{}`: not valid JSON Schema: {error}", tool.name, error.instance_path())
    }));
    problems
}

#[cfg(test)]
mod tests;
