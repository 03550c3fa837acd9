//! Reading, listing and searching.

use conductor_ai::ToolContext;
use serde_json::{Value, json};

use super::{Project, assert_refused};

#[test]
fn a_range_comes_exactly_as_it_is_in_the_file() {
    let project = Project::with(&[("a", "\u{FEFF}one\r\ntwo\r\nthree"), ("empty", "")]);
    let read = |first: Value, last: Value| {
        project.call("read_file", json!({"path": "a", "start_line": first, "end_line": last}))
    };
    assert_eq!(read(json!(null), json!(null)), Ok(json!({"text": project.text("a")})));
    assert_eq!(read(json!(2), json!(2)), Ok(json!({"text": "two\r\n"})));
    assert_eq!(read(json!(3), json!(u64::MAX)), Ok(json!({"text": "three"})));
    assert_refused(read(json!(4), json!(null)), "ends with line 3");
    assert_refused(read(json!(3), json!(2)), "is before");
    assert_refused(read(json!(0), json!(2)), "start_line");
    assert_refused(project.call("read_file", json!({"path": "a", "skip_bytes": 9})), "is shorter");
    assert_eq!(project.call("read_file", json!({"path": "empty"})), Ok(json!({"text": ""})));
    assert_refused(project.call("read_file", json!({"path": "b"})), "`b`: there is no such file");
}

#[test]
fn the_pages_of_any_text_add_up_to_it() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..12 {
        let line = |_| {
            let length = random.choice([0, 5, 9000, 32_767, 32_768, 32_769, 50_000]).unwrap();
            random.choice(["a", "é", "😀", "\u{1}"]).unwrap().repeat(length)
                + random.choice(["\n", "\r\n", ""]).unwrap()
        };
        let text: String = (0..6).map(line).collect();
        let (project, mut pages, mut next) = (Project::with(&[("a", &text)]), String::new(), json!({}));
        while !next.is_null() {
            next["path"] = "a".into();
            let mut page = project.call("read_file", next).unwrap();
            pages += page["text"].as_str().unwrap();
            next = page["next"].take();
        }
        assert!(pages == text);
    }
}

#[test]
fn what_is_not_utf_8_is_named() {
    let project = Project::with(&[]);
    project.put("latin", b"caf\xE9\n");
    project.put("wide", b"\xFF\xFEc\0a\0f\0");
    project.put("binary", b"caf\0");
    let page = project.call("read_file", json!({"path": "latin"})).unwrap();
    assert!(page["text"] == "caf\u{FFFD}\n" && page["note"].is_string());
    assert_refused(project.call("read_file", json!({"path": "wide"})), "UTF-16");
    assert_refused(project.call("read_file", json!({"path": "binary"})), "binary file");
    assert_refused(project.replace("binary", "caf", "tea"), "binary file");
    assert_eq!(project.found("search_files", json!({"pattern": "caf"})), json!(["latin:1:caf\u{FFFD}"]));
}

#[test]
fn a_huge_file_can_be_read_and_a_search_says_that_it_left_it_out() {
    let project = Project::with(&[("log", &(format!("{}\n", "x".repeat(1023)).repeat(33 << 10) + "end"))]);
    let last = json!({"path": "log", "start_line": (33 << 10) + 1});
    assert_eq!(project.call("read_file", last.clone()).unwrap()["text"], "end");
    let cancelled = ToolContext::builder().cancelled().build().unwrap();
    assert_refused(project.call_in(cancelled, "read_file", last), "cancelled");
    let result = project.call("search_files", json!({"pattern": "end"})).unwrap();
    assert_eq!(result, json!({"found": [], "unread": ["log: it is over the limit of 32 MiB"]}));
    assert_refused(project.replace("log", "end", ""), "over the limit");
}

#[test]
fn a_walk_leaves_out_what_git_ignores_and_build_folders() {
    let project = Project::with(&[
        (".gitignore", "\u{FEFF}*.log\r\n/dist/\r\n"),
        ("src/.gitignore", "!kept.log\n"),
        ("target/CACHEDIR.TAG", ""),
    ]);
    let (seen, ignored) =
        (["src/dist/a.rs", "src/kept.log"], [".git/a", "dist/a", "node_modules/a", "src/a.log", "target/a"]);
    for path in seen.iter().chain(&ignored) {
        project.put(path, "word");
    }
    project.write("src/kept.log", "word").unwrap();

    let hits = json!(seen.map(|path| format!("{path}:1:word")));
    assert_eq!(project.found("search_files", json!({"pattern": "word"})), hits);
    assert_eq!(project.found("search_files", json!({"pattern": "word", "path": "./src/"})), hits);
    assert_eq!(
        project.found("search_files", json!({"pattern": "word", "path": "dist"})),
        json!(["dist/a:1:word"])
    );
    assert_eq!(
        project
            .found("search_files", json!({"pattern": "word", "include_ignored": true}))
            .as_array()
            .unwrap()
            .len(),
        7
    );
    assert_eq!(
        project.found("list_files", json!({})),
        json!([".git/", ".gitignore", "dist/", "node_modules/", "src/", "target/"])
    );
    for (path, glob) in [("", "*.rs"), (".", "src/**/*.{rs,py}"), ("src", "dist/*"), ("src", "./src/dist/*")]
    {
        assert_eq!(
            project.found("list_files", json!({"path": path, "glob": glob})),
            json!([seen[0]]),
            "{glob}"
        );
    }
    assert_refused(project.call("list_files", json!({"glob": "{a"})), "glob");
}

#[test]
fn a_search_ignores_line_ends_and_keeps_to_a_page() {
    let long = format!("{}needle{}", "é".repeat(50_000), "é".repeat(50_000));
    let project = Project::with(&[
        ("crlf", "\u{FEFF}Word\r\nword"),
        ("long", &long),
        ("many", &"\u{1}\u{1}\n".repeat(50_000)),
    ]);
    let search = |pattern: &str| project.call("search_files", json!({"pattern": pattern}));
    assert_eq!(search("(?i)^word$"), Ok(json!({"found": ["crlf:1:Word", "crlf:2:word"]})));
    let excerpt = format!("long:1:[99900 bytes]{}needle{}[99806 bytes]", "é".repeat(50), "é".repeat(97));
    assert_eq!(search("needle"), Ok(json!({"found": [excerpt]})));
    assert!(search("\u{1}").unwrap()["more"].is_string());
    assert_refused(search("main("), "put `\\` before");
}
