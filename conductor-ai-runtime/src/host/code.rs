//! A call that runs in a sandbox, and what the model is told of it.

use conductor_ai::__runtime::{CodeSpec, open_workspace};
use conductor_ai::executor::{File, Limit, Limits, Output};
use conductor_ai::{Image, ToolContext, ToolError};
use serde_json::{Value, json};

use super::{Harness, Secrets};
use crate::files::long::without_middle;
use crate::json_length;
use crate::mask::Mask;
use crate::protocol::limits::MAX_RESULT_BYTES;
use crate::sandbox;

const MAX_LISTED_FILES: usize = 50;
const MAX_PATH_CHARS: usize = 300;
/// Of one text file, and of them all.
const MAX_TEXT_BYTES: usize = 8 * 1024;
const MAX_TEXTS_BYTES: usize = 24 * 1024;
/// Of each output, and of the files that are shown, so that all fit in one result.
const MAX_OUTPUT_BYTES: usize = MAX_RESULT_BYTES * 3 / 8;
const MAX_FILES_BYTES: usize = MAX_RESULT_BYTES / 4;
const IMAGE_SIGNATURES: [(&[u8], usize, &str); 4] = [
    (b"\x89PNG\r\n", 0, "image/png"),
    (b"\xff\xd8\xff", 0, "image/jpeg"),
    (b"GIF8", 0, "image/gif"),
    (b"WEBPVP8", 8, "image/webp"),
];

/// `secrets` are those that the code is given.
pub(super) async fn run(
    harness: &Harness,
    code: &CodeSpec,
    arguments: &Value,
    ctx: ToolContext,
    secrets: Secrets,
) -> Result<Value, ToolError> {
    let workspace = code.sandbox.workspace.clone();
    let open = move || workspace.map(|workspace| open_workspace(&workspace, &ctx)).transpose();
    let opened = tokio::task::spawn_blocking(open).await??;
    let is_new = opened.as_ref().is_some_and(|opened| opened.is_new);
    let mut job = code.job(arguments, opened.map(|opened| opened.path))?;
    job.env.extend(secrets);

    let output = harness.run(sandbox::run(&code.sandbox, job)).await?;
    let mask = harness.mask();
    let mut result = printed(&output, &mask);
    if let Some(limit) = output.exceeded {
        result["limit"] = advice(limit, &code.sandbox.limits).into();
    }
    if is_new {
        // On a replica that does not share the folder, that is news.
        result["note"] = "The workspace was new and empty.".into();
    }
    add_files(&mut result, &output.files, &mask);
    Ok(result)
}

fn printed(output: &Output, mask: &Mask) -> Value {
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| {
        // Before it is cut, so that no part of a secret is left.
        without_middle(
            mask.output(&String::from_utf8_lossy(bytes), output.exceeded.is_some()),
            MAX_OUTPUT_BYTES,
        )
    });
    let mut result = json!({"exit_code": output.exit_code});
    (result["stdout"], result["stderr"]) = (stdout.into(), stderr.into());
    result
}

fn advice(limit: Limit, limits: &Limits) -> String {
    match limit {
        Limit::Time => format!("It was stopped at the time limit of {:?}. Do less in one call.", limits.time),
        Limit::Memory => format!(
            "It was stopped at the memory limit of {} bytes, which temporary files count towards. Hold less at once.",
            limits.memory
        ),
        Limit::Processes => {
            format!("It was stopped at the limit of {} processes and threads. Start fewer.", limits.processes)
        }
        Limit::FileSize => {
            format!("A file has reached the size limit of {} bytes. Write less to it.", limits.file_size)
        }
        Limit::Output => format!("It was stopped after printing {} bytes. Print less.", limits.output),
        _ => "It was stopped at a limit.".to_owned(),
    }
}

/// Lists them, and shows as many as the result has room for.
fn add_files(result: &mut Value, files: &[File], mask: &Mask) {
    if files.is_empty() {
        return;
    }
    let (listed, more) = files.split_at(files.len().min(MAX_LISTED_FILES));
    let entry = |file: &File| json!({"path": mask.text(&file.path).chars().take(MAX_PATH_CHARS).collect::<String>(), "bytes": file.size});
    result["files"] = listed.iter().map(entry).collect();
    if !more.is_empty() {
        result["more_files"] = more.len().into();
    }
    let (mut room, mut text_room) = (MAX_FILES_BYTES, MAX_TEXTS_BYTES);
    for (index, file) in listed.iter().enumerate() {
        let (entry, content) = (&mut result["files"][index], file.content.as_deref().unwrap_or_default());
        let (key, shown) = match (image_type(content), str::from_utf8(content)) {
            (Some(media_type), _) => ("image", json!(Image::new(content, media_type))),
            (_, Ok(text))
                if (1..=MAX_TEXT_BYTES.min(text_room)).contains(&text.len()) && !text.contains('\0') =>
            {
                text_room -= text.len();
                ("text", mask.text(text).into())
            }
            _ if file.content.is_none() && is_named_as_image(&file.path) => ("image", Value::Null),
            _ => continue,
        };
        match room.checked_sub(json_length(&shown)).filter(|_| !shown.is_null()) {
            Some(left) => (entry[key], room) = (shown, left),
            None if key == "image" => {
                entry["note"] = "Too large to show. Save images of under 3 MB, and 6 MB in all.".into()
            }
            None => {}
        }
    }
}

fn image_type(content: &[u8]) -> Option<&'static str> {
    let has = |signature, at| content.get(at..).is_some_and(|rest: &[u8]| rest.starts_with(signature));
    IMAGE_SIGNATURES
        .into_iter()
        .find(|(signature, at, _)| has(signature, *at))
        .map(|(.., media_type)| media_type)
}

fn is_named_as_image(path: &str) -> bool {
    [".png", ".jpg", ".jpeg", ".gif", ".webp"]
        .iter()
        .any(|ending| path.to_ascii_lowercase().ends_with(ending))
}
