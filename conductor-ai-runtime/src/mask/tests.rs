use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::*;

const ODD: &str = "a\"b\\c/d e+é😀%41&\n\\z";

fn mask(secrets: &[&str]) -> Mask {
    let names = ["KEY", "OTHER"].map(str::to_owned);
    Mask::new(names.iter().zip(secrets.iter().copied()))
}

#[test]
fn a_secret_is_found_however_it_is_escaped() {
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let json = |text: &str| inside(json!(text).to_string());
    let url = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let ascii = json(ODD).replace('é', r"\u00E9").replace('😀', r"\ud83d\ude00").replace('/', r"\/");
    for spelling in [
        ODD.to_owned(),
        json(ODD),
        json(&json(&json(ODD))),
        json(&ascii),
        ascii,
        ODD.escape_default().to_string(),
        url(ODD),
        url(ODD).to_lowercase().replace("%20", "+"),
        url(&url(ODD)),
        ODD.replace('&', "&amp;").replace('"', "&#34;").replace('/', "&#x2F;"),
        BASE64_STANDARD.encode(ODD),
    ] {
        assert_eq!(mask(&[ODD]).text(&format!("é={spelling}\\\"")), "é=[KEY]\\\"", "{spelling}");
    }
}

#[test]
fn basic_authentication_is_masked_on_both_sides_of_its_base64() {
    for user in ["a", "an", "ann"] {
        let token = BASE64_STANDARD.encode(format!("{user}:open-sesame"));
        let masked = mask(&["open-sesame"]).text(&token);
        assert!(masked.ends_with("[KEY]") && masked.len() <= 11, "{masked}");
        let echoed = format!("{token} open-sesame");
        assert_eq!(mask(&[&format!("Basic {token}")]).text(&echoed), "[KEY] [KEY]");
    }
}

#[test]
fn secrets_may_overlap_and_a_mark_is_left_alone() {
    assert_eq!(mask(&["abcdef", "defghi"]).text("abcdefghi abcdef"), "[KEY][OTHER] [KEY]");
    assert_eq!(mask(&["abcd", "abcdef"]).text("abcdef"), "[OTHER]");
    assert_eq!(mask(&["abc", "THER"]).text("abc [OTHER] THER"), "abc [OTHER] [OTHER]");
}

#[test]
fn the_start_of_a_secret_is_masked_only_where_a_text_was_cut() {
    let mask = mask(&["sesamé-street"]);
    for text in ["a sesamé-st", "a sesam\u{fffd}", "a sesam%C"] {
        assert_eq!([mask.output(text, true), mask.output(text, false)], ["a [KEY]", text]);
    }
}

#[test]
fn keys_and_numbers_are_masked_and_images_and_other_data_are_not() {
    let ours = json!({IMAGE_KEY: "data:image/png;base64,AAA123456AAA"});
    let of_mcp = json!({"type": "image", "mimeType": "image/png", "data": "AAA123456AAA"});
    let kept = json!([ours, of_mcp, 91_234_567, 1.5, null, true, "12345 %zz \\u12 &#;"]);
    let given = json!({"123456": [[123_456, 123_456.0]], "[KEY]": {"a": 1}, "kept": kept});
    assert_eq!(
        mask(&["123456", r#"{ "a": 1 }"#]).value(given),
        json!({"[KEY]": [["[KEY]", "[KEY]"]], "[KEY] (2)": "[OTHER]", "kept": kept})
    );
}

#[test]
fn no_text_makes_it_panic_or_keeps_the_secret() {
    let pieces =
        ["\\", "%", "25", "u", "{", "}", "&#", "x", ";", "+", "é", "😀", "00e9", "\"", "\\\\é%", "[KEY]"];
    let (mask, mut random) = (mask(&["\\\\é%"]), fastrand::Rng::with_seed(1));
    for _ in 0..5000 {
        let text: String = (0..12).filter_map(|_| random.choice(pieces)).collect();
        assert!(!mask.output(&text, random.bool()).contains("\\\\é%"), "{text}");
    }
}
