//! Reads a `SKILL.md`: YAML between two lines of `---`, and then the instructions.

use std::path::Path;

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::lenient;
use crate::ToolContext;
use crate::files::Folder;
use crate::length::json_length;

const FENCE: &str = "---";
const MAX_NAME: usize = 64;
/// The specification's limit, which some published skills pass.
const ADVISED_DESCRIPTION: usize = 1024;
const MAX_DESCRIPTION: usize = 4096;
/// As JSON. They share one result with the list of the skill's files.
const MAX_INSTRUCTIONS: usize = 192 << 10;

#[derive(Clone, Debug, Hash)]
pub(super) struct Manifest {
    pub name: String,
    /// The file and the line.
    pub place_of_name: String,
    /// On one line.
    pub description: String,
    pub compatibility: Option<String>,
    pub instructions: String,
    /// Whether it is only for people to invoke.
    pub is_hidden: bool,
    /// Where it departs from the specification, with no harm.
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case", expecting = "fields such as `name: pdf`")]
struct Fields {
    name: Option<Spanned<String>>,
    description: Option<Spanned<String>>,
    compatibility: Option<String>,
    disable_model_invocation: Option<bool>,
}

/// A line's number, and what is wrong there.
type Fault = (u64, String);

impl Manifest {
    /// The error names the file and the line.
    pub fn read(file: &Path) -> Result<Self, String> {
        let (folder, name) = (file.parent().unwrap_or(file), file.file_name().unwrap_or_default());
        let opened = Folder::open(folder, ToolContext::default()).map_err(|error| error.to_string())?;
        let bytes =
            opened.read_whole(name.as_ref()).map_err(|error| format!("{}: {error}", file.display()))?;
        Self::parse(&bytes, file).map_err(|(line, problem)| format!("{}: {problem}", place(file, line)))
    }

    fn parse(bytes: &[u8], file: &Path) -> Result<Self, Fault> {
        let text = decode(bytes)?;
        let (header, body) = split(&text)?;
        let (fields, taken_as_text) =
            read_fields(header).map(|fields| (fields, Vec::new())).or_else(|fault| {
                let (mended, fields) = lenient::quote_faulty_fields(header);
                if fields.is_empty() { Err(fault) } else { Ok((read_fields(&mended)?, fields)) }
            })?;
        let (name_line, name) = required(fields.name, "name")?;
        check_name(&name).map_err(|problem| (name_line, problem))?;
        let (description_line, description) = required(fields.description, "description")?;
        let length = description.chars().count();
        let too_long = |limit| format!("the description has {length} characters; shorten it to {limit}");
        if length > MAX_DESCRIPTION {
            return Err((description_line, too_long(ADVISED_DESCRIPTION)));
        }
        if json_length(&(&body, &fields.compatibility)) > MAX_INSTRUCTIONS {
            let problem = format!(
                "the instructions take over {} KiB; move parts to other files",
                MAX_INSTRUCTIONS >> 10
            );
            return Err((next_line(header.as_bytes()) + 1, problem));
        }

        let unquoted = |(line, key)| {
            format!(
                "{}: `{key}` is not valid YAML, and is taken as text; put it in quotes",
                place(file, line)
            )
        };
        let mut warnings: Vec<String> = taken_as_text.into_iter().map(unquoted).collect();
        if file.parent().and_then(Path::file_name).is_some_and(|folder| *folder != *name) {
            warnings.push(format!(
                "{}: the skill `{name}` should be in a folder of that name",
                place(file, name_line)
            ));
        }
        if length > ADVISED_DESCRIPTION {
            warnings.push(format!("{}: {}", place(file, description_line), too_long(ADVISED_DESCRIPTION)));
        }
        Ok(Self {
            name,
            place_of_name: place(file, name_line),
            description,
            compatibility: fields.compatibility,
            instructions: body.trim().to_owned(),
            is_hidden: fields.disable_model_invocation.unwrap_or(false),
            warnings,
        })
    }
}

fn place(file: &Path, line: u64) -> String {
    format!("{}:{line}", file.display())
}

/// The number of the line in which the text after `before` begins.
fn next_line(before: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', before).count() as u64 + 1
}

fn decode(bytes: &[u8]) -> Result<String, Fault> {
    let text = str::from_utf8(bytes).map_err(|error| {
        (next_line(&bytes[..error.valid_up_to()]), "this is not UTF-8; save the file as that".to_owned())
    })?;
    Ok(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n"))
}

/// The header keeps its first fence, which YAML allows, so that its lines have the file's numbers.
fn split(text: &str) -> Result<(&str, &str), Fault> {
    let opening = text.len() - text.trim_start_matches('\n').len();
    let mut lines = text[opening..].split_inclusive('\n');
    let is_fence = |line: &&str| line.trim_end() == FENCE;
    let Some(first) = lines.next().filter(is_fence) else {
        return Err((1, format!("it must begin with a line `{FENCE}`, and then `name` and `description`")));
    };
    let mut end = opening + first.len();
    for line in lines {
        if is_fence(&line) {
            return Ok((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    Err((
        next_line(&text.as_bytes()[..opening]),
        format!("no second line `{FENCE}` ends the fields that begin here"),
    ))
}

fn read_fields(header: &str) -> Result<Fields, Fault> {
    let options = serde_saphyr::options! { with_snippet: false };
    let fields: Option<Fields> = serde_saphyr::from_str_with_options(header, options).map_err(|error| {
        let problem = format!("the fields cannot be read as YAML ({error}); write each as `name: text`");
        (error.location().map_or(1, |location| location.line()), problem)
    })?;
    Ok(fields.unwrap_or_default())
}

/// A field's line, and its text on one line.
fn required(field: Option<Spanned<String>>, name: &str) -> Result<(u64, String), Fault> {
    let field = field.ok_or_else(|| (1, format!("the field `{name}` is missing or empty")))?;
    let (line, text) =
        (field.referenced.line(), field.value.split_whitespace().collect::<Vec<_>>().join(" "));
    if text.is_empty() { Err((line, format!("the field `{name}` is empty"))) } else { Ok((line, text)) }
}

fn check_name(name: &str) -> Result<(), String> {
    let is_word = |word: &str| {
        !word.is_empty() && word.chars().all(|sign| sign.is_alphanumeric() && !sign.is_uppercase())
    };
    if name.chars().count() > MAX_NAME || !name.split('-').all(is_word) {
        return Err(format!(
            "a name is up to {MAX_NAME} lower-case letters and digits, with single hyphens between them"
        ));
    }
    Ok(())
}
