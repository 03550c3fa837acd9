//! Decoding by a hand-written schema agrees with the `jsonschema` crate.

mod random;

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::properties::as_offered;
use crate::{call, described};

const SCHEMAS: u64 = 1000;
const VALUES: usize = 24;
const KEYWORDS: [&str; 28] = [
    "type",
    "enum",
    "const",
    "$ref",
    "allOf",
    "anyOf",
    "oneOf",
    "minLength",
    "maxLength",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "items",
    "prefixItems",
    "minItems",
    "maxItems",
    "uniqueItems",
    "properties",
    "required",
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "propertyNames",
    "minProperties",
    "maxProperties",
];

/// With `1.0` as `1`, which JSON Schema does not tell apart.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64()),
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), canonical(item))).collect(),
        _ => value.clone(),
    }
}

/// For each keyword, how many values kept a schema that has it, and how many broke it and no other.
#[derive(Default)]
struct Reach(BTreeMap<&'static str, (usize, usize)>);

impl Reach {
    fn count(&mut self, schema: &Value, oracle: &jsonschema::Validator, arguments: &Value) {
        let broken: Vec<String> =
            oracle.iter_errors(arguments).map(|error| error.evaluation_path().to_string()).collect();
        for keyword in KEYWORDS.into_iter().filter(|keyword| schema.get(keyword).is_some()) {
            let (kept, broke) = self.0.entry(keyword).or_default();
            let is_its_own = |path: &String| path.split('/').nth(3) == Some(keyword);
            *kept += usize::from(broken.is_empty());
            *broke += usize::from(!broken.is_empty() && broken.iter().all(is_its_own));
        }
    }
}

#[test]
fn what_fits_arrives_whole_and_what_arrives_fits() {
    let mut reach = Reach::default();
    for seed in 0..SCHEMAS {
        let rng = &mut Rng::with_seed(seed);
        let (tool, root) = described(random::document(rng));
        let schema = &root["properties"]["x"];
        let oracle = jsonschema::draft202012::new(&root).unwrap();
        // A schema that contradicts itself is refused.
        if let Err(error) = crate::building::agent().tool(tool.clone()).build() {
            assert!(error.to_string().contains("no value fits"), "seed {seed}: {error}");
            continue;
        }
        // In a map's entry a value has its own type at every depth, with no JSON text.
        let (in_map, _) =
            described(json!({"type": "object", "additionalProperties": schema, "$defs": root["$defs"]}));
        let offer = tool.input_schema().to_string();
        for index in 0..VALUES {
            // A key that nothing describes is refused, so such a value need not arrive.
            let with_strays = index % 2 == 0;
            let value = random::value(rng, &[schema], &root, 4, with_strays);
            let arguments = json!({"x": value});
            reach.count(schema, &oracle, &arguments);
            let fits = oracle.is_valid(&arguments) && !with_strays;
            // Where variants are offered as one object, only a tag tells the text `1` from the number,
            // and null declines another variant's field.
            let is_ambiguous = offer.contains("Plain text for a string")
                || (offer.contains("exactly one of") && value.to_string().contains("null"));
            for (decoded, must_be_whole) in [
                (call(&in_map, json!({"x": {"k": value}})).map(|map| map["k"].clone()), fits),
                (call(&tool, as_offered(&arguments, tool.input_schema())), fits && !is_ambiguous),
                (call(&tool, arguments), false),
            ] {
                let is_whole = decoded.as_ref().map(canonical) == Ok(canonical(&value));
                assert!(
                    is_whole || !must_be_whole,
                    "seed {seed}: {value} fits {root}, and became {decoded:?}"
                );
                let is_broken =
                    decoded.as_ref().is_ok_and(|decoded| !oracle.is_valid(&json!({"x": decoded})));
                assert!(!is_broken, "seed {seed}: {value} became {decoded:?}, which breaks {root}");
            }
        }
    }
    for keyword in KEYWORDS {
        let (kept, broke) = reach.0[keyword];
        assert!(kept >= 5 && broke >= 5, "`{keyword}` was kept {kept} times and broken {broke} times");
    }
}
