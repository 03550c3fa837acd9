//! The values that a tool accepts, as a tree with every reference but recursion inlined.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Number, Value};

#[derive(Debug)]
pub(crate) struct Shape {
    pub root: Node,
    /// The targets of [`Kind::Recursive`], by `$ref`.
    pub recursive: BTreeMap<String, Node>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub kind: Kind,
    pub nullable: bool,
    pub description: Option<String>,
    pub default: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Any,
    Null,
    Boolean,
    Number(Numeric),
    Text(Text),
    Choice(Vec<Choice>),
    List(List),
    Tuple(Vec<Node>),
    Object(Object),
    Union(Union),
    Recursive(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Numeric {
    pub integer: bool,
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    pub multiple_of: Option<Number>,
    /// The range of the Rust type: enforced, but not worth a model's attention.
    pub capacity: Option<(Number, Number)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Bound {
    pub value: Number,
    pub exclusive: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Text {
    pub length: Length,
    pub pattern: Option<Pattern>,
    pub format: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Length {
    pub min: Option<u64>,
    pub max: Option<u64>,
}

/// A regular expression that can be compared.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// As it was written.
    pub source: String,
    /// Compiled.
    pub regex: Regex,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choice {
    pub value: Value,
    pub description: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct List {
    pub item: Box<Node>,
    pub length: Length,
    pub unique: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Object {
    pub fields: Vec<Field>,
    /// What the keys beyond `fields` hold, for a map.
    pub rest: Option<Box<Node>>,
    pub closed: bool,
    pub size: Length,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    /// The name that the model is given, where `name` would not reach us or suit a provider.
    pub offered_name: String,
    pub required: bool,
    /// Whether it is offered as JSON text because other variants give it other types.
    pub is_shared_text: bool,
    pub node: Node,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Union {
    pub variants: Vec<Node>,
    /// Whether a value says which variant it is, as with any enum but an untagged one.
    pub tagged: bool,
}

impl Node {
    pub fn new(kind: Kind) -> Self {
        Self { kind, nullable: false, description: None, default: None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        match &self.kind {
            Kind::Object(object) => Some(object),
            _ => None,
        }
    }

    /// The node itself, or its variants if it is a union.
    pub fn variants(&self) -> &[Node] {
        match &self.kind {
            Kind::Union(union) => &union.variants,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn accepts_null(&self) -> bool {
        self.nullable || matches!(self.kind, Kind::Any | Kind::Null)
    }
}

impl Field {
    /// Whether the model must give it: leaving a nullable field out says null.
    pub fn is_needed(&self) -> bool {
        self.required && !self.node.nullable && self.node.kind != Kind::Null
    }

    /// The one value that it can hold, which makes it the tag of an enum's variant.
    pub fn tag(&self) -> Option<&Value> {
        match &self.node.kind {
            Kind::Choice(choices) if self.required && choices.len() == 1 => Some(&choices[0].value),
            _ => None,
        }
    }
}

impl Object {
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

impl Length {
    pub fn allows(self, length: usize) -> bool {
        let length = length as u64;
        self.min.is_none_or(|min| length >= min) && self.max.is_none_or(|max| length <= max)
    }
}

impl Bound {
    /// Whether `number` is on the `inside` of this bound.
    pub fn allows(&self, number: &Number, inside: Ordering) -> bool {
        let side = compare(number, &self.value);
        side == inside || (side.is_eq() && !self.exclusive)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// Orders integers exactly, where `f64` would round them.
pub(crate) fn compare(left: &Number, right: &Number) -> Ordering {
    match (left.as_i128(), right.as_i128()) {
        (Some(left), Some(right)) => left.cmp(&right),
        _ => left.as_f64().partial_cmp(&right.as_f64()).unwrap_or(Ordering::Equal),
    }
}

/// The name of a recursive type, from its `$ref`.
pub(crate) fn type_name(reference: &str) -> &str {
    reference.rsplit_once('/').map_or("Arguments", |(_, name)| name)
}
