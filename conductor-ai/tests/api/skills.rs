//! Skills, from real folders.

use std::fs;

use conductor_ai::{Agent, Sandbox, Skills, Tools};
use serde_json::json;
use tempfile::TempDir;

use crate::call;

const PDF: &str = "---\nname: pdf\ndescription: >\n  Fill in\n  forms.\ncompatibility: Needs qpdf\nmetadata:\n  version: 1.0\n---\n\n# Forms\n\n---\nSee forms.md.\n";

fn folder(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for (path, bytes) in files {
        let path = root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    root
}

#[test]
fn only_names_and_descriptions_are_offered_and_the_rest_is_loaded() {
    for manifest in
        [PDF.to_owned(), format!("\u{FEFF}{}", PDF.replacen("---", "--- ", 2).replace('\n', "\r\n"))]
    {
        let root = folder(&[
            ("office/pdf/SKILL.md", manifest.as_str()),
            ("office/pdf/references/forms.md", "One.\nTwo.\n"),
            ("2048/skill.md", "---\nname: 2048\ndescription: 'Play: well.'\n---"),
            ("manual/SKILL.md", "---\nname: manual\ndescription: No.\ndisable-model-invocation: true\n---"),
            ("README.md", "Our skills."),
        ]);
        let [load, read] = &Skills::from_dir(root.path()).unwrap().into_tools()[..] else { panic!() };
        let catalogue = load.input_schema()["properties"]["skill"]["description"].as_str().unwrap();
        assert!(catalogue.ends_with("skills:\n- 2048: Play: well.\n- pdf: Fill in forms."));
        assert_eq!(
            call(load, json!({"skill": " PDF"})).unwrap(),
            json!({
                "instructions": "# Forms\n\n---\nSee forms.md.",
                "compatibility": "Needs qpdf",
                "files": {"found": ["SKILL.md", "references/forms.md"]},
                "scripts": "You cannot run this skill's scripts. You can read them.",
            })
        );
        assert_eq!(
            call(load, json!({"skill": "manual"})).unwrap_err(),
            "there is no skill `manual`; there are 2048, pdf"
        );
        let read = |path| call(read, json!({"skill": "pdf", "path": path, "start_line": 2}));
        assert_eq!(read("references/forms.md"), Ok(json!({"text": "Two.\n"})));
        assert!(read("../../README.md").unwrap_err().contains("leads out"));
    }
}

#[test]
fn every_faulty_skill_is_named_with_its_file_and_line() {
    let long = |length| "a".repeat(length);
    let cases: [(Vec<u8>, u32, &str); 14] = [
        ("".into(), 1, "must begin with"),
        ("# Title\n---\n".into(), 1, "must begin with"),
        ("---\nname: a\n".into(), 1, "no second line"),
        ("---\n---\n".into(), 1, "`name` is missing"),
        ("---\nname: a\n---\n".into(), 1, "`description` is missing"),
        ("---\nname: a\ndescription: ' '\n---\n".into(), 3, "`description` is empty"),
        ("\u{FEFF}---\r\ndescription: b\r\nname: My Skill\r\n---\r\n".into(), 3, "lower-case"),
        ("---\nname: a--b\ndescription: b\n---\n".into(), 2, "single hyphens"),
        ("---\nhint: [a] [b]\n  [c]\nname: A\ndescription: b\n---\n".into(), 4, "lower-case"),
        ("---\nname: a\ndescription: [b]\n---\n".into(), 3, "YAML"),
        ("---\nname: a\ndescription: b\nname: c\n---\n".into(), 4, "duplicate"),
        (b"---\nname: a\ndescription: b\n---\ncaf\xE9".into(), 5, "not UTF-8"),
        (format!("---\nname: a\ndescription: {}\n---\n", long(5000)).into(), 3, "shorten it"),
        (format!("---\nname: a\ndescription: b\n---\n{}", long(200_000)).into(), 5, "move parts"),
    ];
    let paths: Vec<_> = (0..cases.len()).map(|index| format!("s{index}/SKILL.md")).collect();
    let root =
        folder(&paths.iter().zip(&cases).map(|(path, case)| (path.as_str(), &case.0)).collect::<Vec<_>>());
    let error = Skills::from_dir(root.path()).unwrap_err().to_string();
    for (path, (_, line, cause)) in paths.iter().zip(cases) {
        let is_named = |said: &str| said.contains(&format!("/{path}:{line}: ")) && said.contains(cause);
        assert!(error.lines().any(is_named), "{path}: {error}");
    }
}

#[test]
fn a_faulty_skill_is_reported_and_the_rest_are_loaded() {
    let skill = |name: &str, body: &str| {
        format!("---\nname: {name}\ndescription: {}\n---\n{body}", "Do. ".repeat(80))
    };
    let mut files: Vec<_> =
        (0..418).map(|n| (format!("s{n}/SKILL.md"), skill(&format!("s{n}"), "Sound."))).collect();
    files.push(("huge/SKILL.md".to_owned(), skill("huge", &"a".repeat(200_000))));
    files.push(("vendor/s7/SKILL.md".to_owned(), skill("s7", "A copy.")));
    let root = folder(&files.iter().map(|(path, text)| (path.as_str(), text)).collect::<Vec<_>>());
    let skills = Skills::from_dir(root.path()).unwrap();
    let [huge, copy] = skills.skipped() else { panic!("{:?}", skills.skipped()) };
    assert!(huge.contains("huge/SKILL.md:5: the instructions take over"), "{huge}");
    assert!(copy.contains("vendor/s7/SKILL.md:2: the name `s7` is also at"), "{copy}");

    let agent = Agent::builder("writer").model("openai/gpt-5").tools(skills.clone()).build().unwrap();
    let warnings = conductor_ai::__runtime::agent_spec(&agent).warnings().join("\n");
    assert!(
        [huge, copy].iter().all(|problem| warnings.contains(&format!("left out: {problem}"))),
        "{warnings}"
    );
    let load = |skill| call(&agent.tools()[0], json!({"skill": skill}));
    assert_eq!(load("s7").unwrap()["instructions"], "Sound.");
    assert!(load("huge").unwrap_err().contains("there is no skill `huge`"));
}

#[test]
fn a_field_that_is_not_yaml_is_taken_as_text_with_a_warning() {
    for (fields, key, description) in [
        ("argument-hint: [a] [b]\ndescription: Do.", "argument-hint", "Do."),
        (
            "description: Use when: asked,\n  or \"told\".\ntools:\n- Read",
            "description",
            "Use when: asked, or \"told\".",
        ),
        ("description: `git` help", "description", "`git` help"),
        ("description: \"Quoted\" at first", "description", "\"Quoted\" at first"),
        ("globs: *.rs\ndescription: >\n  Do\n  it.", "globs", "Do it."),
        ("metadata:\n  a: b: c\ndescription: Do.", "metadata", "Do."),
    ] {
        let root = folder(&[
            ("a/SKILL.md", format!("---\nname: a\n{fields}\n---\n")),
            ("b/SKILL.md", format!("---\nname: b\n{fields}\ndisable-model-invocation: true\n---\n")),
        ]);
        let skills = Skills::from_dir(root.path()).unwrap();
        let agent = Agent::builder("writer").model("openai/gpt-5").tools(skills).build().unwrap();
        let catalogue = &agent.tools()[0].input_schema()["properties"]["skill"]["description"];
        assert!(
            catalogue.as_str().unwrap().ends_with(&format!("skills:\n- a: {description}")),
            "{catalogue}"
        );
        let [warning] = &conductor_ai::__runtime::agent_spec(&agent).warnings()[..] else {
            panic!("{fields}")
        };
        assert!(warning.contains(&format!("a/SKILL.md:3: `{key}` is not valid YAML")), "{warning}");
    }
}

#[test]
fn a_folder_without_skills_is_refused() {
    let root = folder(&[("c/notes.md", "")]);
    let error = |path| Skills::from_dir(root.path().join(path)).unwrap_err().to_string();
    assert!(error("c").contains("holds no folder with a SKILL.md"));
    assert!(error("d").contains("cannot be read as a folder"));
}

#[test]
fn a_harmless_departure_is_a_warning() {
    let root =
        folder(&[("other/SKILL.md", format!("---\nname: pdf\ndescription: {}\n---\n", "a".repeat(1025)))]);
    let skills = Skills::from_dir(root.path().join("other")).unwrap();
    let agent = Agent::builder("writer").model("openai/gpt-5").tools(skills).build().unwrap();
    let [folder, description] = &conductor_ai::__runtime::agent_spec(&agent).warnings()[..] else { panic!() };
    assert!(folder.contains("SKILL.md:2: the skill `pdf` should be in a folder of that name"), "{folder}");
    assert!(description.contains("SKILL.md:3: the description has 1025 characters"), "{description}");
}

#[cfg(unix)]
#[test]
fn a_skill_can_be_installed_by_a_link() {
    let root = folder(&[("store/pdf/SKILL.md", PDF), ("skills/README.md", "")]);
    for (name, target) in [("pdf", "../store/pdf"), ("again", "pdf"), ("circle", ".")] {
        std::os::unix::fs::symlink(target, root.path().join("skills").join(name)).unwrap();
    }
    let tools = Skills::from_dir(root.path().join("skills")).unwrap().into_tools();
    assert_eq!(call(&tools[1], json!({"skill": "pdf", "path": "SKILL.md"})).unwrap()["text"], PDF);
}

#[test]
fn scripts_have_a_tool_only_in_a_real_sandbox() {
    let root = folder(&[("pdf/SKILL.md", PDF)]);
    let tools = |sandbox| Skills::from_dir(root.path()).unwrap().sandbox(sandbox).into_tools();
    let confined = tools(Sandbox::python());
    assert_eq!(confined[2].name(), "run_skill_script");
    assert!(
        call(&confined[0], json!({"skill": "pdf"})).unwrap()["scripts"].as_str().unwrap().starts_with("Run")
    );
    let agent = Agent::builder("writer")
        .model("openai/gpt-5")
        .tools(tools(Sandbox::python().dangerously_unconfined()));
    assert!(agent.build().unwrap_err().to_string().contains("only in a sandbox"));
}

#[test]
fn a_skills_env_file_is_not_shown() {
    let root = folder(&[("pdf/SKILL.md", PDF), ("pdf/.env", "KEY=hidden")]);
    let read = &Skills::from_dir(root.path()).unwrap().into_tools()[1];
    let error = call(read, json!({"skill": "pdf", "path": ".env"})).unwrap_err();
    assert!(error.contains("may hold secrets"), "{error}");
}
