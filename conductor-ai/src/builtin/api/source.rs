//! Reads a document, and the files that it refers to, into one value.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

const MAX_BYTES: usize = 32 * 1024 * 1024;
const MAX_FILES: usize = 10_000;
const MAX_REFERENCE_CHAIN: usize = 16;
/// The key of the document under which the other files are put.
const FILES: &str = "x-conductor-ai-files";
/// Beside a `$ref` to another file: why that was not read.
const UNREAD: &str = "x-conductor-ai-unread";

pub(super) fn from_text(text: &str) -> Result<Value, String> {
    let mut document = parse(text)?;
    redirect(&mut document, "", &mut |_| {
        Err("use `Api::from_file` for a document in several files".to_owned())
    });
    Ok(document)
}

pub(super) fn from_file(path: &Path) -> Result<Value, String> {
    let mut files = Files { paths: Vec::new(), values: Vec::new(), bytes: 0 };
    files.load(path)?;
    let mut next = 0;
    while let Some(path) = files.paths.get(next).cloned() {
        let mut value = files.values[next].take();
        let folder = path.parent().unwrap_or(&path);
        redirect(&mut value, &prefix(next), &mut |name| files.load(&folder.join(name)).map(prefix));
        files.values[next] = value;
        next += 1;
    }
    let mut document = files.values[0].take();
    if let Some(document) = document.as_object_mut() {
        document.insert(FILES.to_owned(), files.values.into());
    }
    Ok(document)
}

/// What `value` refers to, or else itself.
pub(super) fn resolve<'a>(value: &'a Value, document: &'a Value) -> &'a Value {
    let next = |value: &&'a Value| target(value["$ref"].as_str()?, document);
    std::iter::successors(Some(value), next).take(MAX_REFERENCE_CHAIN).last().unwrap_or(value)
}

pub(super) fn target<'a>(reference: &str, document: &'a Value) -> Option<&'a Value> {
    document.pointer(reference.strip_prefix('#')?)
}

/// Why `value`, which is what `resolve` gave, is still a reference.
pub(super) fn unresolved(value: &Value) -> Option<String> {
    let reason = value[UNREAD].as_str().unwrap_or("the document does not define it");
    // A URL's query may hold a key.
    let reference = value["$ref"].as_str()?.split('?').next().unwrap_or_default();
    Some(format!("`{reference}`, which cannot be read ({reason})"))
}

struct Files {
    paths: Vec<PathBuf>,
    values: Vec<Value>,
    bytes: usize,
}

impl Files {
    /// Gives the file's number.
    fn load(&mut self, path: &Path) -> Result<usize, String> {
        let about = |problem: &dyn std::fmt::Display| format!("`{}`: {problem}", path.display());
        let real = path.canonicalize().map_err(|error| about(&error))?;
        if let Some(known) = self.paths.iter().position(|known| *known == real) {
            return Ok(known);
        }
        let size =
            real.metadata().ok().filter(Metadata::is_file).ok_or_else(|| about(&"it is not a file"))?.len();
        if self.paths.len() >= MAX_FILES || size > MAX_BYTES.saturating_sub(self.bytes) as u64 {
            return Err(about(&format!(
                "the document is over {MAX_BYTES} bytes or {MAX_FILES} files; cut it down"
            )));
        }
        let text = fs::read_to_string(&real).map_err(|error| about(&error))?;
        self.bytes += text.len();
        self.values.push(parse(&text).map_err(|problem| about(&problem))?);
        self.paths.push(real);
        Ok(self.paths.len() - 1)
    }
}

/// The pointer to the file with this number.
fn prefix(number: usize) -> String {
    if number == 0 { String::new() } else { format!("/{FILES}/{number}") }
}

/// Makes each `$ref` a plain pointer into the whole. `own` leads to this file, and `load` gives the same for another.
fn redirect(value: &mut Value, own: &str, load: &mut dyn FnMut(&str) -> Result<String, String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| redirect(item, own, load)),
        Value::Object(entries) => {
            redirect_reference(entries, own, load);
            entries.values_mut().for_each(|entry| redirect(entry, own, load));
        }
        _ => {}
    }
}

fn redirect_reference(
    entries: &mut Map<String, Value>,
    own: &str,
    load: &mut dyn FnMut(&str) -> Result<String, String>,
) {
    let Some(reference) = entries.get("$ref").and_then(Value::as_str) else { return };
    let (file, pointer) = reference.trim().split_once('#').unwrap_or((reference.trim(), ""));
    let [file, pointer] = [file, pointer].map(|part| percent_decode_str(part).decode_utf8_lossy());
    let prefix = match &*file {
        "" => Ok(own.to_owned()),
        _ if file.contains(':') || file.starts_with(['/', '\\']) => {
            Err("only a relative path is followed; save that file beside the document".to_owned())
        }
        _ => load(&file),
    };
    match prefix {
        Ok(prefix) => entries.insert("$ref".to_owned(), format!("#{prefix}{pointer}").into()),
        Err(reason) => entries.insert(UNREAD.to_owned(), reason.into()),
    };
}

fn parse(text: &str) -> Result<Value, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is over {MAX_BYTES} bytes; cut it down to the operations that you need"));
    }
    let text = text.trim_start_matches('\u{feff}');
    if text.trim_start().starts_with(['{', '[']) {
        // YAML may begin that way too.
        return serde_json::from_str(text)
            .or_else(|error| yaml(text).map_err(|_| format!("it is not JSON ({error})")));
    }
    yaml(text)
}

#[cfg(feature = "yaml")]
fn yaml(text: &str) -> Result<Value, String> {
    super::spelling::read(text, yaml_by_its_own_rules)
}

#[cfg(feature = "yaml")]
fn yaml_by_its_own_rules(text: &str) -> Result<Value, String> {
    const MAX_FROM_ALIASES: usize = 1_000_000;
    let options = serde_saphyr::options! {
        // `on` and `no` are everyday names and values.
        strict_booleans: true,
        reject_non_finite_typeless_float: false,
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_FROM_ALIASES },
        budget: serde_saphyr::budget! {
            max_events: MAX_BYTES,
            max_nodes: MAX_BYTES,
            max_aliases: MAX_FROM_ALIASES,
            max_merge_keys: MAX_FROM_ALIASES,
            max_total_scalar_bytes: 2 * MAX_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| format!("it cannot be read as YAML ({error})"))
}

#[cfg(not(feature = "yaml"))]
fn yaml(_: &str) -> Result<Value, String> {
    Err("it is not JSON; for YAML, turn on the `yaml` feature of conductor-ai".to_owned())
}
