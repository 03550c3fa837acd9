//! Writing and replacing.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::SystemTime;

use conductor_ai::ToolContext;
use serde_json::{Value, json};

use super::{Project, assert_refused};

#[test]
fn a_file_is_written_byte_for_byte() {
    let project = Project::with(&[]);
    for content in ["{ \"b\": 1.10,\n\t\"a\": [1e3] }", "\u{FEFF}a\r\nb\r\n", " ${x} ", "null", "\0", ""] {
        project.write("new/folder/ä b.json", content).unwrap();
        assert_eq!(project.text("new/folder/ä b.json"), content);
    }
    assert_eq!(fs::read_dir(project.path("new/folder")).unwrap().count(), 1);
}

#[test]
fn a_replacement_changes_nothing_else() {
    for (before, old, new, after) in [
        ("a\nb", "b", "$0", "a\n$0"),
        ("a b", " b", "", "a"),
        ("\u{FEFF}a\r\nb\r\n", "a\nb", "c\nd", "\u{FEFF}c\r\nd\r\n"),
        ("a\r\nb\r\n", "a", "c\nd", "c\r\nd\r\nb\r\n"),
        ("a\r\nb\r\n", "\nb", "", "a\r\n"),
        ("a\r\nb\r\n", "a\r\n", "a\n", "a\nb\r\n"),
        ("a\nb\r\nc\n", "a\nb", "d\ne", "d\ne\r\nc\n"),
        ("a\nb\r\nc\n", "b\nc", "d\ne", "a\nd\r\ne\n"),
    ] {
        let project = Project::with(&[("a", before)]);
        project.replace("a", old, new).unwrap();
        assert_eq!(project.text("a"), after, "{before:?}");
    }
    let project = Project::with(&[]);
    project.put("latin", b"caf\xE9\nold");
    assert_eq!(project.replace("latin", "old", "new").unwrap(), "Replaced it at line 2 of `latin`.");
    assert_eq!(fs::read(project.path("latin")).unwrap(), b"caf\xE9\nnew");
}

#[test]
fn a_change_that_a_files_encoding_defeats_names_that_cause() {
    let project = Project::with(&[("sound", "caf\u{FFFD}")]);
    project.put("latin", b"caf\xE9 = 1\n");
    let copied = project.call("read_file", json!({"path": "latin"})).unwrap()["text"].take();
    let copied = copied.as_str().unwrap();
    for change in [
        project.replace("latin", copied, "tea = 2\n"),
        project.replace("latin", "café", "tea"),
        project.replace("latin", "1", "thé"),
        project.write("latin", &copied.replace('1', "2")),
    ] {
        assert_refused(change, "its encoding is not UTF-8, but perhaps Latin-1");
    }
    assert_refused(project.replace("latin", "tea", ""), "copy the text exactly");
    assert_eq!(fs::read(project.path("latin")).unwrap(), b"caf\xE9 = 1\n");

    project.write("latin", "café = 1\n").unwrap();
    project.replace("sound", "\u{FFFD}", "é").unwrap();
    project.put("stray", b"\xC3\xA9 \xFF 1");
    project.replace("stray", "1", "é").unwrap();
}

#[test]
fn a_replacement_needs_one_place_unless_it_is_for_all() {
    let project = Project::with(&[("a", "x\naaa\nx")]);
    assert_refused(project.replace("a", "x", "y"), "at lines 1 and 3");
    assert_refused(project.replace("a", "aa", "y"), "more than once");
    assert_refused(project.replace("a", "z", "y"), "is not in it");
    assert_refused(project.replace("a", "", "y"), "is empty");
    assert_refused(project.replace("b/c", "x", "y"), "no such file");
    assert!(!project.path("b").exists());
    let all = |new: &str| {
        project.call(
            "replace_in_file",
            json!({"path": "a", "old_text": "x", "new_text": new, "replace_all": true}),
        )
    };
    all(&"x".repeat(5000)).unwrap();
    assert_refused(all(&"x".repeat(5000)), "over the limit");
    all("").unwrap();
    assert_eq!(project.text("a"), "\naaa\n");
}

#[test]
fn permissions_are_kept() {
    let project = Project::with(&[("a", "old")]);
    for (before, after) in [(0o755, 0o755), (0o600, 0o600), (0o4755, 0o755)] {
        fs::set_permissions(project.path("a"), Permissions::from_mode(before)).unwrap();
        project.write("a", "new").unwrap();
        assert_eq!(project.path("a").metadata().unwrap().permissions().mode() & 0o7777, after);
    }
    fs::set_permissions(project.path("a"), Permissions::from_mode(0o444)).unwrap();
    assert_refused(project.write("a", ""), "read-only");
}

#[test]
fn changes_at_the_same_time_are_all_kept_and_none_is_seen_in_part() {
    let project = Project::with(&[("a", "end")]);
    std::thread::scope(|scope| {
        let append = || (0..10).for_each(|_| drop(project.replace("a", "end", "x end").unwrap()));
        let writers = [(); 4].map(|()| scope.spawn(append));
        while !writers.iter().all(std::thread::ScopedJoinHandle::is_finished) {
            assert!(project.text("a").ends_with("end"));
        }
    });
    assert_eq!(project.text("a"), "x ".repeat(40) + "end");
}

fn deliver(project: &Project, key: &str) -> Value {
    let ctx = ToolContext::builder().idempotency_key(key).build().unwrap();
    project
        .call_in(
            ctx,
            "replace_in_file",
            json!({"path": "a", "old_text": "end", "new_text": format!("{key} end")}),
        )
        .unwrap()
}

fn receipts(project: &Project) -> Vec<PathBuf> {
    let paths = fs::read_dir(project.path(".conductor-ai")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "done")).collect()
}

#[test]
fn a_call_that_is_delivered_again_is_not_applied_again() {
    let project = Project::with(&[("a", "end")]);
    let first = deliver(&project, "one");
    deliver(&project, "two");
    assert_eq!(deliver(&project, "one"), first);
    assert_eq!(project.text("a"), "one two end");

    for receipt in receipts(&project) {
        File::open(receipt).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    deliver(&project, "three");
    assert_eq!(receipts(&project).len(), 1);
}

#[test]
fn a_call_that_died_just_before_its_last_step_is_applied_when_it_comes_again() {
    let project = Project::with(&[("a", "end")]);
    deliver(&project, "one");
    let draft = format!(".conductor-ai-{}", receipts(&project)[0].file_stem().unwrap().display());
    fs::rename(project.path("a"), project.path(&draft)).unwrap();
    project.put("a", "end");

    deliver(&project, "one");
    assert_eq!(project.text("a"), "one end");
    assert!(!project.path(&draft).exists());
}
