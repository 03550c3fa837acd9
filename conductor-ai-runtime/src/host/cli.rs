//! A command that our worker runs.

use conductor_ai::__runtime::{CliSpec, SetupFault};
use conductor_ai::ToolError;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::Secrets;
use crate::mask::Mask;
use crate::process;
use crate::protocol::limits::MAX_RESULT_BYTES;

/// Of each output. Text takes up to three times the bytes that are none, and both must fit in one result.
const MAX_OUTPUT_BYTES: usize = MAX_RESULT_BYTES / 6;

/// Dropping the future, as a timeout or a cancellation does, kills the command and all that it started.
pub(super) async fn run(
    cli: &CliSpec,
    arguments: &Value,
    secrets: &Secrets,
    mask: &Mask,
) -> Result<Value, ToolError> {
    let words = cli.permit(arguments["command"].as_str().unwrap_or_default()).map_err(ToolError::terminal)?;
    let mut command = process::command(&words[0], &words[1..]);
    command.envs(&cli.env).envs(secrets.iter().map(|(name, secret)| (name, secret.expose())));
    if let Some(directory) = &cli.working_dir {
        if !directory.is_dir() {
            return Err(SetupFault::new(format!(
                "the working directory `{}` does not exist",
                directory.display()
            ))
            .into());
        }
        command.current_dir(directory);
    }
    let (stdout, stderr, exit) = process::spawn(&mut command)
        .map_err(|error| ToolError::terminal(format!("`{}` cannot be run: {error}", words[0])))?;

    let (status, stdout, stderr) = tokio::try_join!(exit, read_start(stdout), read_start(stderr))?;
    let shown = |bytes: Vec<u8>| {
        let is_cut = bytes.len() == MAX_OUTPUT_BYTES;
        let text = mask.output(&String::from_utf8_lossy(&bytes), is_cut);
        if is_cut { text + "\n[The rest is cut off.]" } else { text }
    };
    Ok(json!({"exit_code": status.code(), "stdout": shown(stdout), "stderr": shown(stderr)}))
}

/// Reads to the end, so that the command never blocks, and keeps the start.
async fn read_start(pipe: Option<impl AsyncRead + Unpin>) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if let Some(mut pipe) = pipe {
        (&mut pipe).take(MAX_OUTPUT_BYTES as u64).read_to_end(&mut start).await?;
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    }
    Ok(start)
}
