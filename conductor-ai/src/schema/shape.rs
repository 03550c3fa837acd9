//! The values that a tool accepts, as a tree with every reference but recursion inlined.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use regex::Regex;
use serde_json::{Number, Value};

use super::matcher::Matcher;
use super::source::Source;
use super::values::{compare, is_multiple};

/// Where a schema comes from, which decides how strictly it is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// From a Rust type, which has the last word when decoding. An unknown keyword is passed over.
    RustType,
    /// From a document, whose service has the last word. What cannot be enforced is passed over.
    Derived,
    /// From the user, and the only check there is. What cannot be enforced is refused.
    HandWritten,
}

#[derive(Debug)]
pub(crate) struct Shape {
    pub root: Node,
    /// The targets of [`Kind::Recursive`], by `$ref`.
    pub recursive: BTreeMap<String, Node>,
    pub origin: Origin,
    /// For a hand-written schema, which may allow less than a shape can say.
    pub source: Option<Source>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub kind: Kind,
    pub nullable: bool,
    /// Whether its schema names no type, and so leaves the other types of an intersection alone.
    pub is_implied: bool,
    pub description: Option<String>,
    pub default: Option<Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Any,
    Never,
    Null,
    Boolean,
    Number(Numeric),
    Text(Text),
    Choice(Vec<Choice>),
    List(List),
    /// The leading items, and the list that they lead.
    Tuple(Vec<Node>, List),
    Object(Object),
    Union(Union),
    Recursive(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Numeric {
    pub integer: bool,
    pub min: Option<Bound>,
    pub max: Option<Bound>,
    pub multiple_of: Vec<Number>,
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
    pub patterns: Vec<Matcher>,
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
    /// Whether `rest` also holds for the fields that another part of an intersection lists.
    pub rest_binds_others: bool,
    /// What those keys are like, to tell the model.
    pub keys: Option<Box<Node>>,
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

impl Shape {
    /// The target of a recursive reference, or else the node itself.
    pub fn resolved<'a>(&'a self, node: &'a Node) -> &'a Node {
        match &node.kind {
            Kind::Recursive(reference) => self.recursive.get(reference).unwrap_or(node),
            _ => node,
        }
    }
}

impl Node {
    pub const fn new(kind: Kind) -> Self {
        Self { kind, nullable: false, is_implied: false, description: None, default: None }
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

impl Numeric {
    pub fn allows(&self, number: &Number) -> bool {
        self.min.as_ref().is_none_or(|min| min.allows(number, Ordering::Greater))
            && self.max.as_ref().is_none_or(|max| max.allows(number, Ordering::Less))
            && self.multiple_of.iter().all(|step| is_multiple(number, step))
    }
}

impl Text {
    pub fn allows(&self, text: &str) -> bool {
        self.length.allows(text.chars().count()) && self.patterns.iter().all(|pattern| pattern.is_match(text))
    }
}

impl List {
    /// As the list of a tuple with `members` of its own: what the items after them are, if it says.
    pub fn rest(&self, members: usize) -> Option<&Node> {
        let counts_on_more = self.length.min.max(self.length.max).is_some_and(|count| count > members as u64);
        (counts_on_more || (self.length.max.is_none() && self.item.kind != Kind::Any)).then_some(&self.item)
    }
}

impl Length {
    /// The lengths that it allows, up to `max`.
    pub fn at_most(self, max: usize) -> Self {
        Self { max: Some(self.max.unwrap_or(u64::MAX).min(max as u64)), ..self }
    }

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

/// The name of a recursive type, from its `$ref`.
pub(crate) fn type_name(reference: &str) -> &str {
    reference.rsplit_once('/').map_or("Arguments", |(_, name)| name)
}
