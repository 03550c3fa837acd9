//! The commands that a CLI tool allows.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// The parts of a [`Cli`](crate::Cli).
#[derive(Clone, Default, PartialEq)]
#[expect(missing_docs, reason = "each is described at its setter")]
pub struct CliSpec {
    pub(crate) allowed: Option<Vec<String>>,
    pub working_dir: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl CliSpec {
    /// The words of `command` if it is allowed, or else what to tell the model.
    pub fn permit(&self, command: &str) -> Result<Vec<String>, String> {
        let words = split(command).ok_or("The command is empty, or a quote in it is not closed.")?;
        match &self.allowed {
            Some(allowed)
                if !allowed
                    .iter()
                    .filter_map(|start| split(start))
                    .any(|start| words.starts_with(&start)) =>
            {
                Err(format!("That command is not allowed. {}", self.rule()))
            }
            _ => Ok(words),
        }
    }

    pub(crate) fn problems(&self) -> Vec<String> {
        match self.allowed.as_deref() {
            Some([]) => vec!["no command is allowed; name some, or use `Cli::allow_everything`".to_owned()],
            allowed => {
                let invalid = allowed.into_iter().flatten().filter(|command| split(command).is_none());
                invalid
                    .map(|command| format!("the allowed command `{command}` is empty or has an open quote"))
                    .collect()
            }
        }
    }

    pub(crate) fn rule(&self) -> String {
        let allowed = self
            .allowed
            .as_ref()
            .map(|allowed| format!(" It must begin with one of: `{}`.", allowed.join("`, `")));
        format!("Give one program and its arguments; there is no shell.{}", allowed.unwrap_or_default())
    }
}

fn split(command: &str) -> Option<Vec<String>> {
    // A shell would drop the rest of the line at a `#`. No argument can hold what stands in for it.
    let words = shlex::split(&command.trim().replace('#', "\0"))
        .filter(|words| !words.is_empty() && !command.contains('\0'))?;
    Some(words.iter().map(|word| word.replace('\0', "#")).collect())
}

/// Shows the names of the variables alone.
impl fmt::Debug for CliSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Cli")
            .field("allowed", &self.allowed)
            .field("env", &self.env.keys())
            .finish_non_exhaustive()
    }
}
