//! The kinds of schema that zod and pydantic write.

use serde_json::{Value, json};

use crate::properties::{as_offered, assert_passes_every_rule};
use crate::{call, described, taking};

/// Builds for every provider, hands on each of `fitting` as it is, and refuses each of `others`.
#[track_caller]
fn check(schema: &Value, fitting: &Value, others: &Value) {
    let (tool, _) = described(schema.clone());
    assert_passes_every_rule(tool.clone());
    let decode = |value| call(&tool, as_offered(&json!({"x": value}), tool.input_schema()));
    for value in fitting.as_array().unwrap() {
        assert_eq!(decode(value).as_ref(), Ok(value), "{schema}");
    }
    for value in others.as_array().unwrap() {
        let decoded = decode(value);
        assert!(
            decoded.as_ref().is_err_and(|error| error.contains("`x")),
            "{schema}: {value} gave {decoded:?}"
        );
    }
}

/// Each case is a schema, the values that fit it, and some that do not.
#[track_caller]
fn check_each(cases: &Value) {
    for case in cases.as_array().unwrap() {
        check(&case[0], &case[1], &case[2]);
    }
}

fn offered(schema: Value) -> Value {
    described(schema).0.input_schema()["properties"]["x"].clone()
}

#[test]
fn records_keep_the_rule_for_their_keys() {
    let count = json!({"type": "integer"});
    check_each(&json!([
        [{"type": "object", "propertyNames": {"type": "string"}, "additionalProperties": count}, [{"k": 1}], [{"k": "v"}]],
        [{"type": "object", "propertyNames": {"enum": ["s", "m"]}, "additionalProperties": count}, [{"s": 1}], [{"l": 1}]],
        [
            {"type": "object", "propertyNames": {"enum": ["s", "m"]}, "additionalProperties": count, "required": ["s", "m"]},
            [{"s": 1, "m": 2}], [{"s": 1}, {"s": 1, "m": "v"}],
        ],
        [
            {"type": "object", "patternProperties": {"^n_": count}, "propertyNames": {"maxLength": 4}},
            [{"n_a": 1, "b": "v"}], [{"n_a": "v"}, {"n_abc": 1}],
        ],
    ]));
    let sizes = offered(
        json!({"type": "object", "propertyNames": {"enum": ["s", "m"]}, "additionalProperties": count}),
    );
    assert_eq!(sizes["description"], r#"JSON text of the form: {<key: "s" | "m">: integer, ...}"#);
}

#[test]
fn tuples_of_either_draft_may_have_optional_and_further_items() {
    let (name, flag) = (json!({"type": "string"}), json!({"type": "boolean"}));
    check_each(&json!([
        [{"type": "array", "items": [name, flag], "minItems": 2, "maxItems": 2}, [["a", true]], [["a"], ["a", 2], ["a", true, 1]]],
        [{"type": "array", "items": [name], "additionalItems": flag, "minItems": 1}, [["a"], ["a", true, false]], [[], ["a", 2]]],
        [{"type": "array", "prefixItems": [name], "items": flag, "minItems": 1}, [["a"], ["a", true, false]], [[], ["a", 2]]],
        [{"type": "array", "prefixItems": [name, flag], "items": false, "minItems": 1}, [["a"], ["a", true]], [["a", true, 1]]],
        [{"type": "array", "prefixItems": [], "items": false}, [[]], [[1]]],
    ]));
    assert_eq!(
        offered(json!({"type": "array", "prefixItems": [name], "items": name, "minItems": 1})),
        json!({"type": "array", "items": name, "minItems": 1})
    );
    let mixed = offered(json!({"type": "array", "prefixItems": [name, flag], "items": false, "minItems": 1}));
    assert_eq!(mixed["description"], "JSON text of the form: [string, boolean?]");
}

#[test]
fn unions_lose_no_field() {
    let with =
        |name: &str| json!({"type": "object", "properties": {name: {"type": "integer"}}, "required": [name]});
    let within = |inner| json!({"type": "object", "properties": {"p": inner}});
    check_each(&json!([
        [{"anyOf": [with("a"), with("b")]}, [{"a": 1}, {"a": 1, "b": 2}], [{}]],
        [{"anyOf": [within(with("a")), within(with("b"))]}, [{"p": {"a": 1, "b": 2}}], [{"p": {}}]],
        [{"oneOf": [with("a"), with("b")]}, [{"b": 2}], [{"a": 1, "b": 2}]],
        [
            {
                "discriminator": {"propertyName": "pet", "mapping": {"cat": "#/$defs/Cat", "dog": "#/$defs/Dog"}},
                "oneOf": [{"$ref": "#/$defs/Cat"}, {"$ref": "#/$defs/Dog"}],
                "$defs": {
                    "Cat": {"type": "object", "properties": {"pet": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["pet"]},
                    "Dog": {"type": "object", "properties": {"pet": {"const": "dog", "default": "dog"}}},
                },
            },
            [{"pet": "cat", "lives": 9}, {"pet": "dog"}], [{"pet": "cat", "lives": "many"}, {"pet": "eel"}],
        ],
        [{"type": "array", "items": {"anyOf": [{"not": {}}, {"type": "boolean"}]}}, [[true]], [[2]]],
        [{"anyOf": [{"type": "string"}, {"type": "array"}, {"type": "null"}], "minLength": 1}, ["a", [], null], [""]],
    ]));
}

#[test]
fn every_part_of_an_intersection_is_enforced() {
    let closed = |name: &str| json!({"type": "object", "properties": {name: {"type": "integer"}}, "required": [name], "additionalProperties": false});
    check_each(&json!([
        [{"type": "string", "allOf": [{"pattern": "^a"}, {"pattern": "z$"}]}, ["az"], ["a", "z"]],
        [{"type": "integer", "allOf": [{"multipleOf": 2}, {"multipleOf": 3}]}, [6], [2, 3]],
        [{"allOf": [closed("a"), closed("b")]}, [{"a": 1, "b": 2}], [{"a": 1}, {"a": 1, "b": "v"}]],
    ]));
}

#[test]
fn bounds_are_read_in_every_spelling() {
    check_each(&json!([
        [{"type": "number", "minimum": 0, "exclusiveMinimum": true}, [0.5], [0]],
        [{"anyOf": [{"type": "integer"}, {"type": "null"}], "gt": 0, "le": 2}, [1, 2, null], [0, 3]],
        [{"type": "number", "multipleOf": 0.01}, [0.07, 19.99, 1_234_567_890.12], [0.001, 1e-12]],
    ]));
}

#[test]
fn patterns_are_those_of_javascript() {
    let text = |pattern: &str| json!({"type": "string", "pattern": pattern});
    let address = r"^(?!\.)(?!.*\.\.)[\w.+\-]+@[a-z]+\.[a-z]{2,}$";
    check_each(&json!([
        [text(address), ["a.b@c.de"], [".a@c.de", "a..b@c.de", "é@c.de"]],
        [text(r"^(?=.*\d)[\w()[\]{}-]+$"), ["a[1]"], ["a[]", "1 "]],
        [text(r"^(.)\1[^](?<!x)$"), ["aa\n"], ["ab\n", "aax"]],
        [text(r"^(?=[\s\S]*[\p{Extended_Pictographic}\u20E3])\p{Emoji}+$"), ["🦀"], ["1"]],
        [text(r"^(?=a)(a+)+\1$"), ["aa"], [format!("{}b", "a".repeat(60))]],
    ]));
    assert_eq!(
        offered(text(address)),
        json!({"type": "string", "description": format!("Must match {address}")})
    );
}

#[test]
fn an_item_that_a_set_is_given_twice_is_refused() {
    check(
        &json!({"type": "array", "items": {"type": "number"}, "uniqueItems": true}),
        &json!([[1, 2]]),
        &json!([[1, 1], [1, 1.0]]),
    );
    assert_eq!(
        call(&taking::<std::collections::BTreeSet<u8>>(), json!({"x": [1, 1]})).unwrap_err(),
        "Invalid arguments: `x`: 1 is given twice; give each item once"
    );
}

#[test]
fn null_is_kept_where_the_schema_names_it_and_is_absence_elsewhere() {
    let fields =
        json!({"due": {"type": ["string", "null"]}, "note": {"type": "string"}, "gone": {"not": {}}});
    let (tool, _) = described(json!({"type": "object", "properties": fields}));
    assert_eq!(call(&tool, json!({"x": {"due": null, "note": null}})), Ok(json!({"due": null})));
}

#[test]
fn a_deep_value_of_a_recursive_union_is_decoded() {
    let variant = |op: &str| json!({"type": "object", "properties": {"arg": {"$ref": "#/$defs/E"}, "op": {"const": op}}, "required": ["op"]});
    let deep = (0..50).fold(json!({"op": "abs"}), |inner, _| json!({"op": "neg", "arg": inner}));
    for keyword in ["oneOf", "anyOf"] {
        let (tool, _) = described(
            json!({"$ref": "#/$defs/E", "$defs": {"E": {keyword: [variant("abs"), variant("neg")]}}}),
        );
        assert_eq!(call(&tool, json!({"x": deep})).as_ref(), Ok(&deep));
    }
}
