//! Assembles the JavaScript that the server runs, from the files in `js/`.
//!
//! The server stores a script again with each task, and with each loop or switch around it, and a
//! run's time grows with those bytes. So a script gets only the parts of `js/lib` that it needs,
//! and stands outside the loop where it can.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::deploy::workflow::Step;
use crate::sealed::seal;

/// The files in `js/lib`. Each is a list of `const` definitions, which use only earlier ones.
const LIBRARIES: [&str; 13] = [
    include_str!("js/lib/sealed.js"),
    include_str!("js/lib/admit.js"),
    include_str!("js/lib/expose.js"),
    include_str!("js/lib/inert.js"),
    include_str!("js/lib/member.js"),
    include_str!("js/lib/reply.js"),
    include_str!("js/lib/render.js"),
    include_str!("js/lib/log.js"),
    include_str!("js/lib/output.js"),
    include_str!("js/lib/request.js"),
    include_str!("js/lib/restore.js"),
    include_str!("js/lib/fill.js"),
    include_str!("js/lib/read.js"),
];

/// The body of a function that gets its step's inputs as `$`, and its settings as `config`.
pub(super) struct Script {
    body: &'static str,
    config: String,
    definitions: String,
}

impl Script {
    pub fn new(body: &'static str) -> Self {
        Self { body, config: String::new(), definitions: String::new() }
    }

    /// Sealed JSON is also a JavaScript value, in which no text can become code or an expression.
    pub fn config(self, config: &Value) -> Self {
        Self { config: format!("const config = {};\n", seal(config)), ..self }
    }

    pub fn define(mut self, name: &str, code: &str) -> Self {
        self.definitions.extend(["const ", name, " = ", code, ";\n"]);
        self
    }

    pub fn source(self) -> String {
        let own = self.definitions + &compact(self.body);
        let library: Vec<String> =
            LIBRARIES.iter().flat_map(|file| file.split("\nconst ").skip(1)).map(compact).collect();
        let mut used: BTreeSet<&str> = words(&own).collect();
        let mut needed = Vec::new();
        for definition in library.iter().rev() {
            if words(definition).next().is_some_and(|name| used.contains(name)) {
                used.extend(words(definition));
                needed.push(format!("const {definition}\n"));
            }
        }
        needed.reverse();
        format!("(function () {{\n{}{}{own}\n}})()", self.config, needed.concat())
    }
}

/// Moves the scripts of the INLINE steps in `repeated` to the input of an `earlier` step, from where
/// they are read. A SWITCH cannot take its script from elsewhere.
pub(super) fn keep_once(repeated: &mut Step, earlier: &mut Step) {
    let mut scripts = Vec::new();
    repeated.visit(&mut |step| {
        if let Some(script) = step.inputs.get_mut("expression").filter(|_| step.kind == "INLINE") {
            let place = earlier.at(&format!("input.scripts[{}]", scripts.len()));
            scripts.push(std::mem::replace(script, place.into()));
        }
    });
    earlier.inputs.insert("scripts".to_owned(), scripts.into());
}

/// Without comments, and without the spaces that mean nothing.
fn compact(code: &str) -> String {
    let lines = code.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.map(squeeze).collect::<Vec<_>>().join("\n")
}

fn squeeze(line: &str) -> String {
    // Only a parser can tell where a regular expression or an escaped quote ends.
    let (plain, rest) = line.split_at(line.find(['/', '"', '\\']).unwrap_or(line.len()));
    let is_punctuation = |c: char| "()[]{},;:?=<>&|!".contains(c);
    let mut squeezed = String::new();
    let mut is_quoted = false;
    let mut chars = plain.chars().peekable();
    while let Some(c) = chars.next() {
        is_quoted ^= c == '\'';
        let borders_punctuation =
            squeezed.ends_with(is_punctuation) || chars.peek().copied().is_some_and(is_punctuation);
        if c != ' ' || is_quoted || !borders_punctuation {
            squeezed.push(c);
        }
    }
    squeezed + rest
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_script_gets_what_it_names_and_what_that_needs_and_no_more() {
        let script = Script::new("// expose\nreturn isRecord($.x);").config(&json!("seal"));
        let source = script.source();
        let defined: Vec<_> =
            source.lines().filter_map(|line| words(line.strip_prefix("const ")?).next()).collect();
        assert_eq!(defined, ["config", "NUMBER_TAG", "isObject", "isTagged", "isRecord"]);
    }

    #[test]
    fn spaces_stay_in_text_in_patterns_and_between_words() {
        for (line, squeezed) in [
            ("const a = f(b, ', and: ') ? c : d - -1;", "const a=f(b,', and: ')?c:d - -1;"),
            ("f(a, 'it\\'s: b', c);", "f(a,'it\\'s: b', c);"),
            (r#"f(a, "it's: b", /[ ,]/);"#, r#"f(a,"it's: b", /[ ,]/);"#),
            ("f(a, /(b| )'/, ' ; ');", "f(a,/(b| )'/, ' ; ');"),
        ] {
            assert_eq!(squeeze(line), squeezed);
        }
    }

    #[test]
    fn every_library_begins_with_a_comment_so_its_first_definition_is_found() {
        assert_eq!(LIBRARIES.into_iter().find(|file| !file.starts_with("//")), None);
    }
}
