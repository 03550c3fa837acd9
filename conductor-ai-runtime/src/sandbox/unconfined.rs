//! A job as a plain process.

use std::path::{self, Path};

use conductor_ai::ToolError;
use conductor_ai::executor::{Job, Limit, Output};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::task::spawn_blocking;

use super::files::Snapshot;
use crate::process;

pub(super) async fn run(mut job: Job) -> Result<Output, ToolError> {
    let (own, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    if let (Some(code), Some(word)) = (&job.code, job.command.last_mut()) {
        let path = own.path().join(Path::new(&code.path).file_name().unwrap_or_default());
        std::fs::write(&path, code.content.as_deref().unwrap_or_default())?;
        *word = path.display().to_string();
    }
    // `build()` allows no mount but the workspace.
    let folder = job.mounts.first().map_or(scratch.path(), |workspace| &workspace.host).to_owned();
    let (program, arguments) = job.command.split_first().ok_or("the command is empty")?;
    // The interpreter's path is from the worker's directory, as it is in a sandbox.
    let is_relative = job.code.is_some() && program.contains('/');
    let program = if is_relative { path::absolute(program)?.display().to_string() } else { program.clone() };
    let mut command = process::command(&program, arguments);
    command.current_dir(&folder).envs(job.env.iter().map(|(name, value)| (name, value.expose())));

    let snapshot = spawn_blocking(move || Snapshot::of(&folder)).await??;
    let (stdout, stderr, exit) = process::spawn(&mut command)
        .map_err(|error| ToolError::terminal(format!("`{program}` cannot be run: {error}")))?;
    let mut output = Output::new(None, [], []);
    let exit = async { Ok(exit.await.ok().and_then(|status| status.code())) };
    let most = job.limits.output;
    let ended = async {
        tokio::try_join!(exit, read(stdout, &mut output.stdout, most), read(stderr, &mut output.stderr, most))
    };
    match tokio::time::timeout(job.limits.time, ended).await.unwrap_or(Err(Limit::Time)) {
        Ok((exit_code, (), ())) => output.exit_code = exit_code,
        Err(limit) => output.exceeded = Some(limit),
    }
    output.files = spawn_blocking(move || snapshot.changed()).await?;
    Ok(output)
}

async fn read(pipe: Option<impl AsyncRead + Unpin>, printed: &mut Vec<u8>, most: usize) -> Result<(), Limit> {
    let Some(mut pipe) = pipe else { return Ok(()) };
    while pipe.read_buf(printed).await.is_ok_and(|count| count > 0) {
        if printed.len() > most {
            return Err(Limit::Output);
        }
    }
    Ok(())
}
