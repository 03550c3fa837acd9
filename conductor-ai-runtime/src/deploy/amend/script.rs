//! Assembles the JavaScript that the server runs, from the files in `js/`.

use serde_json::Value;

use crate::sealed::seal;

/// The files in `js/lib`, which a script names in its `// uses:` line.
const LIBRARIES: [(&str, &str); 8] = [
    ("sealed", include_str!("js/lib/sealed.js")),
    ("admit", include_str!("js/lib/admit.js")),
    ("expose", include_str!("js/lib/expose.js")),
    ("inert", include_str!("js/lib/inert.js")),
    ("member", include_str!("js/lib/member.js")),
    ("reply", include_str!("js/lib/reply.js")),
    ("render", include_str!("js/lib/render.js")),
    ("request", include_str!("js/lib/request.js")),
];

/// The body of a function that gets its step's inputs as `$`, and its settings as `config`.
pub(super) struct Script {
    body: &'static str,
    prelude: String,
}

impl Script {
    pub fn new(body: &'static str) -> Self {
        Self { body, prelude: String::new() }
    }

    /// Sealed JSON is also a JavaScript value, in which no text can become code or an expression.
    pub fn config(self, config: &Value) -> Self {
        self.define("config", &seal(config))
    }

    pub fn define(mut self, name: &str, code: &str) -> Self {
        self.prelude.extend(["const ", name, " = ", code, ";\n"]);
        self
    }

    /// Every task stores its script twice, so comments and indentation are left out.
    pub fn source(self) -> String {
        let uses: Vec<&str> = self
            .body
            .lines()
            .filter_map(|line| line.strip_prefix("// uses:"))
            .flat_map(str::split_whitespace)
            .collect();
        let libraries = LIBRARIES.iter().filter(|(name, _)| uses.contains(name)).map(|(_, source)| *source);
        let lines = libraries.chain([self.body]).flat_map(str::lines).map(str::trim);
        let code: Vec<&str> = lines.filter(|line| !line.is_empty() && !line.starts_with("//")).collect();
        format!("(function () {{\n{}{}\n}})()", self.prelude, code.join("\n"))
    }
}
