//! Skills in the Agent Skills format: instructions and files that a model loads when it needs them.

mod discovery;
mod lenient;
mod manifest;
mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use self::manifest::Manifest;
use crate::Sandbox;
use crate::error::bullets;

/// Folders with a `SKILL.md`, in the [Agent Skills](https://agentskills.io/specification) format.
///
/// The model is offered their names and descriptions, and loads the rest through tools.
///
/// ```no_run
/// use conductor_ai::{Agent, Skills};
///
/// let agent = Agent::builder("writer")
///     .model("provider/model")
///     .tools(Skills::from_dir("skills")?)
///     .build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Skills {
    by_name: BTreeMap<String, Skill>,
    skipped: Vec<String>,
    sandbox: Option<Sandbox>,
}

#[derive(Clone, Debug, Hash)]
struct Skill {
    /// Absolute.
    folder: PathBuf,
    manifest: Manifest,
}

/// Why a folder gives no [`Skills`]: each faulty skill, with its file and line.
#[derive(Clone, thiserror::Error)]
#[error("the skills cannot be loaded:{}", bullets(.0))]
pub struct SkillsError(Vec<String>);

/// Reads as the message does, since that is what `unwrap` and `main` print.
impl std::fmt::Debug for SkillsError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, formatter)
    }
}

impl Skills {
    /// Reads the skill in this folder, or else all that are up to four levels below it.
    ///
    /// A faulty skill is [skipped](Self::skipped). The error is for a folder of which none can be loaded.
    pub fn from_dir(folder: impl AsRef<Path>) -> Result<Self, SkillsError> {
        let folder = folder.as_ref();
        let (mut by_name, mut problems) = (BTreeMap::<String, Skill>::new(), Vec::new());
        let found = discovery::find(folder, &mut problems).map_err(|problem| SkillsError(vec![problem]))?;
        for (real_folder, file) in found {
            match Manifest::read(&file) {
                Err(problem) => problems.push(problem),
                Ok(manifest) if manifest.is_hidden => {}
                Ok(manifest) => match by_name.get(&manifest.name) {
                    Some(other) => problems.push(format!(
                        "{}: the name `{}` is also at {}; rename one",
                        manifest.place_of_name, manifest.name, other.manifest.place_of_name
                    )),
                    None => {
                        drop(by_name.insert(manifest.name.clone(), Skill { folder: real_folder, manifest }))
                    }
                },
            }
        }
        if by_name.is_empty() && problems.is_empty() {
            problems.push(format!(
                "`{}` holds no folder with a SKILL.md that a model may load",
                folder.display()
            ));
        }
        if by_name.is_empty() {
            return Err(SkillsError(problems));
        }
        Ok(Self { by_name, skipped: problems, sandbox: None })
    }

    /// Why each faulty skill was left out, with its file and line. A deploy logs these as warnings.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    /// Lets the model run their scripts, in this sandbox. Without one, it is told that it cannot.
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        self.sandbox = Some(sandbox);
        self
    }
}
