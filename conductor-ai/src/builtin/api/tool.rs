//! Makes an HTTP tool of an operation.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::loosen::loosen;
use super::operation::{Body, Key, Operation, Parameter, Place, field_names, parts_mut, text};
use super::schema::Adopter;
use crate::ToolDef;
use crate::builtin::Http;
use crate::headers::Headers;
use crate::schema::read::is_reserved;
use crate::schema::{Input, Origin};
use crate::spec::HttpSpec;
use crate::spec::layout::BodyFormat;

/// The parameter that holds a request's body.
const BODY: &str = "body";
/// The most that all providers take.
const MAX_DESCRIPTION_CHARS: usize = 1024;
/// By the server's HTTP task.
const MISREAD_IN_QUERY: [char; 5] = ['&', '#', '+', '{', '}'];

/// What the user has said of every request.
#[derive(Clone, Default)]
pub(super) struct Settings {
    pub base_url: Option<String>,
    pub headers: Headers,
    pub parameters: Headers,
    /// In lower case.
    pub offered_headers: BTreeSet<String>,
    pub credentials: Vec<String>,
    pub hosted: bool,
}

pub(super) struct Made {
    pub tool: ToolDef,
    /// What it leaves out.
    pub notes: Vec<String>,
    /// What `build()` will refuse it for.
    pub problem: Option<String>,
}

/// The error is what keeps it from being a tool, with the remedy.
pub(super) fn make(
    name: &str,
    operation: &Operation,
    document: &Value,
    settings: &Settings,
) -> Result<Made, String> {
    if let Some(obstacle) = &operation.obstacle {
        return Err(obstacle.clone());
    }
    let base_url = settings.base_url.as_ref().unwrap_or(&operation.base_url).trim_end_matches('/');
    let has_files =
        operation.body.as_ref().is_some_and(|body| matches!(body.format, BodyFormat::Multipart(_)));
    let (path, parameters) = complete(operation);
    let mut maker = Maker {
        settings,
        http: Http::new(&operation.method, format!("{base_url}{path}")).0,
        adopter: Adopter::new(document, has_files),
        properties: Map::new(),
        required: Vec::new(),
        notes: operation.notes.clone(),
    };
    maker.add_headers(operation);
    if let Some(body) = &operation.body {
        maker.add_body(body);
    }
    for parameter in &parameters {
        maker.add_parameter(parameter, operation)?;
    }
    maker.add_keys(&operation.security);
    if !base_url.contains("://") {
        return Err("has no server with a full URL; set `base_url`".to_owned());
    }
    Ok(maker.finish(name, operation))
}

/// Both of what the document says of an operation.
pub(super) fn describe(operation: &Operation) -> String {
    let (summary, details) = (operation.summary.trim(), operation.description.trim());
    let mut description = match (summary, details) {
        ("", "") => format!("{} {}", operation.method, operation.path),
        (_, "") => summary.to_owned(),
        _ if details.starts_with(summary.trim_end_matches('.')) => details.to_owned(),
        _ => format!("{summary}\n\n{details}"),
    };
    if description.chars().count() > MAX_DESCRIPTION_CHARS {
        description = description.chars().take(MAX_DESCRIPTION_CHARS - 1).chain(['…']).collect();
    }
    description
}

/// The path and the parameters, made to agree where the document's do not. Those of the path come first.
fn complete(operation: &Operation) -> (String, Vec<Parameter>) {
    let (path, query) = operation.path.split_once('?').unwrap_or((&operation.path, ""));
    let mut parameters = operation.parameters.clone();
    let has_slot = |text: &str, name: &str| text.contains(&format!("{{{name}}}"));
    let (open, fixed): (Vec<&str>, Vec<&str>) = query.split('&').partition(|pair| pair.contains('{'));
    for parameter in
        parameters.iter_mut().filter(|one| one.place == Place::Path && !has_slot(path, &one.name))
    {
        let pair = open.iter().find(|pair| has_slot(pair, &parameter.name));
        parameter.place = Place::Query;
        parameter.is_required = pair.is_some();
        if let Some((key, _)) = pair.and_then(|pair| pair.split_once('=')) {
            key.clone_into(&mut parameter.name);
        }
    }
    let slots = path.split('{').skip(1).filter_map(|rest| Some((rest.split_once('}')?.0, Place::Path)));
    let keys = open.iter().filter_map(|pair| Some((pair.split_once('=')?.0, Place::Query)));
    for (name, place) in slots.chain(keys) {
        parameters.push(Parameter::new(name, place, json!({"type": "string"}), true));
    }
    let mut seen = BTreeSet::new();
    parameters.retain(|parameter| seen.insert((parameter.place, parameter.name.clone())));
    parameters.sort_by_key(|parameter| parameter.place);
    let slash = if path.is_empty() || path.starts_with('/') { "" } else { "/" };
    match fixed.join("&").as_str() {
        "" => (format!("{slash}{path}"), parameters),
        fixed => (format!("{slash}{path}?{fixed}"), parameters),
    }
}

struct Maker<'a> {
    settings: &'a Settings,
    http: HttpSpec,
    adopter: Adopter<'a>,
    properties: Map<String, Value>,
    required: Vec<String>,
    notes: Vec<String>,
}

impl Maker<'_> {
    fn add_headers(&mut self, operation: &Operation) {
        self.http.headers = self.settings.headers.clone();
        for (name, value) in
            operation.headers.iter().filter(|(name, _)| self.settings.headers.get(name).is_none())
        {
            self.http.headers.insert(name, value);
        }
    }

    fn add_body(&mut self, body: &Body) {
        // One that the user has set for all operations can only mean the JSON ones.
        let is_set = body.format == BodyFormat::Json && self.http.headers.get("Content-Type").is_some();
        if !is_set && body.media_type != "application/json" {
            self.http.headers.insert("Content-Type", &body.media_type);
        }
        self.http.hosted |= body.format != BodyFormat::Json || !self.http.has_body();
        self.http.layout.body = Some(body.format.clone());
        let mut schema = body.schema.clone();
        if body.format.is_form() {
            self.fix_fields(&mut schema);
            let takes_others = !matches!(schema["additionalProperties"], Value::Null | Value::Bool(false));
            if schema["properties"] == json!({}) && !takes_others && parts_mut(&mut schema).next().is_none() {
                return;
            }
        }
        self.offer(BODY, schema, body.is_required);
    }

    fn fix_fields(&mut self, form: &mut Value) {
        let fixed = &mut self.http.layout.fixed_fields;
        for name in field_names(form) {
            if let Some(value) = self.settings.parameters.get(name) {
                fixed.insert(name, value);
            }
        }
        remove_fields(form, fixed);
    }

    fn add_parameter(&mut self, parameter: &Parameter, operation: &Operation) -> Result<(), String> {
        let Parameter { name, place, is_required, .. } = parameter;
        let header = if *place == Place::Cookie { "Cookie" } else { name };
        let is_offered =
            *place == Place::Header && self.settings.offered_headers.contains(&name.to_ascii_lowercase());
        if *place >= Place::Header && !is_offered {
            let offer =
                if *place == Place::Header { ", or let the model give it with `offer_headers`" } else { "" };
            match (self.http.headers.get(header), is_required) {
                (Some(_), _) => {}
                (None, true) => {
                    return Err(format!("needs the header `{header}`; set it with `header`{offer}"));
                }
                (None, false) => self.notes.push(format!("the {} `{name}` is not sent", place.name())),
            }
            return Ok(());
        }
        let argument = self.free_name(parameter, operation.body.is_some());
        let mut schema = not_nullable(parameter.schema.clone());
        if let Some(default) = self.sendable_default(parameter) {
            schema["default"] = default.into();
            self.http.layout.defaults.insert(argument.clone(), default.to_owned());
        }
        let layout = &mut self.http.layout;
        layout.styles.extend(parameter.style.map(|style| (argument.clone(), style)));
        match place {
            Place::Path => {
                self.http.url = self.http.url.replace(&format!("{{{name}}}"), &format!("{{{argument}}}"))
            }
            Place::Query => {
                layout.names.extend((argument != *name).then(|| (argument.clone(), name.clone())));
                self.http.query.insert(argument.clone());
            }
            Place::Header | Place::Cookie => drop(layout.headers.insert(argument.clone(), name.clone())),
        }
        match self.settings.parameters.get(name).filter(|_| !is_offered) {
            Some(value) => layout.fixed.insert(&argument, value),
            None => self.offer(&argument, schema, *is_required),
        }
        Ok(())
    }

    /// One that the server would misread would fail every call.
    fn sendable_default<'a>(&mut self, parameter: &'a Parameter) -> Option<&'a str> {
        let (name, default) = (&parameter.name, parameter.default.as_deref()?);
        let is_misread = default.contains(MISREAD_IN_QUERY) || name.contains(MISREAD_IN_QUERY);
        if is_misread && !self.http.hosted && !self.settings.hosted {
            self.notes
                .push(format!("the value of `{name}` is not sent, since the server cannot; add `hosted`"));
            return None;
        }
        Some(default)
    }

    /// Its own, unless another parameter has that.
    fn free_name(&self, parameter: &Parameter, has_body: bool) -> String {
        let is_taken = |name: &str| {
            self.properties.contains_key(name)
                || self.http.layout.fixed.get(name).is_some()
                || (has_body && name == BODY)
        };
        let mut name = parameter.name.clone();
        while is_taken(&name) || is_reserved(&name) {
            name = format!("{}_{name}", parameter.place.name());
        }
        name
    }

    fn offer(&mut self, argument: &str, mut schema: Value, is_required: bool) {
        self.adopter.adopt(&mut schema);
        self.properties.insert(argument.to_owned(), schema);
        self.required.extend(is_required.then(|| argument.to_owned()));
    }

    /// Sends those keys in the query that the user has given.
    fn add_keys(&mut self, security: &[Vec<Key>]) {
        for key in security.iter().flatten() {
            if let Key::Query(name) = key
                && let Some(value) = self.settings.parameters.get(name)
                && self.http.query.insert(name.clone())
            {
                self.http.layout.fixed.insert(name, value);
            }
        }
    }

    fn finish(mut self, name: &str, operation: &Operation) -> Made {
        let mut schema = json!({"type": "object", "required": self.required});
        schema["properties"] = self.properties.into();
        let definitions = self.adopter.definitions();
        if !definitions.is_empty() {
            schema["$defs"] = definitions.into();
        }
        self.notes.extend(self.adopter.notes);
        let mut input = Input::new(schema, Origin::Derived);
        if input.shape().is_err() {
            input = Input::new(loosen(input.source(), &mut self.notes), Origin::Derived);
        }

        let layout = &mut self.http.layout;
        layout.sends_null = self.adopter.has_nullable_field && layout.body == Some(BodyFormat::Json);
        let needs_worker =
            !(layout.fixed.is_empty() && layout.fixed_fields.is_empty() && layout.headers.is_empty());
        self.http.hosted |= needs_worker || self.settings.hosted;
        self.http.body = Some(BODY.to_owned());
        let (input, description) = (Arc::new(input), describe(operation));
        let made = |hosted| {
            let tool = ToolDef::http(name, &description, Http(HttpSpec { hosted, ..self.http.clone() }));
            let tool = tool
                .with_credentials(&self.settings.credentials)
                .edit(|tool| tool.input = Arc::clone(&input));
            // The agent may yet declare the credentials.
            let problem = tool.0.own_problems(&self.http.credentials()).into_iter().next();
            Made { tool, problem, notes: self.notes.clone() }
        };
        let wanted = made(self.http.hosted);
        let cured = wanted.problem.as_ref().map(|_| made(true)).filter(|hosted| hosted.problem.is_none());
        cured.unwrap_or(wanted)
    }
}

fn remove_fields(form: &mut Value, unwanted: &Headers) {
    if let Some(Value::Object(fields)) = form.get_mut("properties") {
        fields.retain(|name, _| unwanted.get(name).is_none());
    }
    if let Some(Value::Array(required)) = form.get_mut("required") {
        required.retain(|name| unwanted.get(text(name)).is_none());
    }
    parts_mut(form).for_each(|part| remove_fields(part, unwanted));
}

/// Outside a body null is never sent, and a required value must be given.
fn not_nullable(mut schema: Value) -> Value {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| keyword != "nullable" && keyword != "x-nullable");
        if let Some(Value::Array(types)) = keywords.get_mut("type") {
            types.retain(|name| name != "null");
        }
    }
    schema
}
