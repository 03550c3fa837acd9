//! Evals: cases, evaluators and reports.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use conductor_ai::{Model, ToolDef, Verdict};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::dev::evals::{Case, Eval, Evaluator, Report, Row};
use conductor_ai_runtime::{RunInput, Status};
use conductor_ai_tests::{Scene, assert_mentions, in_time, model};
use serde_json::{Value, json};

use crate::tools::echo;

const ANSWER: &str = r#"{"total":5,"items":[{"id":1,"name":"Kettle"}]}"#;

/// Its model calls `echo` and `other`, and answers. The prompts "fail", "ask" and "hang" go otherwise.
fn shop() -> (Scene, conductor_ai::Agent) {
    let scene = Scene::hosted("openai/gpt-4o-mini", []);
    model().respond_with(scene.script(), |request| match (request.prompt(), request.tool_results().len()) {
        (_, 0) => {
            Reply::call("echo", json!({"text": "a"})).and_call("other", json!({"text": "b"})).usage(10, 0)
        }
        ("fail", _) => Reply::error(400, "Out of order."),
        ("ask", 2) => Reply::call("ask", json!({"question": "Sure?"})),
        ("hang", _) => Reply::text("Well then").stalled_after(1),
        _ => Reply::text(ANSWER).usage(10, 0),
    });
    let agent =
        scene.agent().tools([echo::tool(), echo::tool().with_name("other"), ToolDef::human("ask", "Ask.")]);
    let agent = agent.build().unwrap();
    (scene, agent)
}

fn load(name: &str, text: &str) -> conductor_ai_runtime::Result<Vec<Case>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), text).unwrap();
    Case::load(folder.path().join(name))
}

/// What `read` makes of each row.
fn read_rows<T>(
    name: &str,
    bytes: impl AsRef<[u8]>,
    read: impl Fn(&Row) -> conductor_ai_runtime::Result<T>,
) -> conductor_ai_runtime::Result<Vec<T>> {
    let (folder, mut rows) = (tempfile::tempdir().unwrap(), Vec::new());
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Case::load_with(folder.path().join(name), |row| read(row).map(|made| rows.push(made)).map(|()| None))?;
    Ok(rows)
}

fn failed(report: &Report, case: usize) -> Vec<&str> {
    report.cases[case]
        .trials
        .iter()
        .flat_map(|trial| &trial.failures)
        .map(|failure| &*failure.evaluator)
        .collect()
}

fn panic_of(assert: impl FnOnce()) -> String {
    let panic = catch_unwind(AssertUnwindSafe(assert)).unwrap_err();
    panic.downcast_ref::<String>().cloned().or(panic.downcast_ref::<&str>().map(ToString::to_string)).unwrap()
}

#[tokio::test]
async fn each_evaluator_passes_and_fails_from_either_kind_of_file() {
    let rules = [
        ("equals", json!(format!(" {ANSWER}\n")), json!("5")),
        ("contains", json!("KETTLE"), json!("toaster")),
        ("matches", json!(r#""total":\d"#), json!("^5")),
        ("json", json!({"total": 5.0, "items": [{"id": 1}]}), json!({"items": []})),
        ("calls", json!(["other"]), json!(["other", "echo"])),
        ("calls_exactly", json!(["echo", "other"]), json!(["echo"])),
        (
            "calls_with",
            json!({"tool": "echo", "arguments": {"text": "a"}}),
            json!({"tool": "echo", "arguments": {"text": "b"}}),
        ),
        ("never_calls", json!("ask"), json!("echo")),
        ("max_total_tokens", json!(20), json!(19)),
        ("max_tool_calls", json!(2), json!(1)),
    ];
    let passing: String = rules
        .iter()
        .map(|(name, argument, _)| format!("    - {name}: {argument}\r\n"))
        .collect::<Vec<_>>()
        .concat();
    let yaml = format!(
        "\u{feff}# Cases.\r\n- name: good\r\n  prompt: no\r\n  state: {{a: 1}}\r\n  expect:\r\n{passing}"
    );
    let failing: Vec<Value> = rules.iter().map(|(name, _, argument)| json!({*name: argument})).collect();
    let lines = format!("\u{feff}{}\r\n\r\n", json!({"name": "bad", "prompt": "go", "expect": failing}));
    let cases = [load("a.YAML", &yaml).unwrap(), load("a.jsonl", &lines).unwrap()].concat();

    let (scene, agent) = shop();
    let report = in_time(Eval::new(cases).run(&scene.runtime, &agent)).await.unwrap();
    assert_eq!(failed(&report, 0), [""; 0]);
    assert_eq!(failed(&report, 1), rules.map(|(name, _, argument)| format!("{name}: {argument}")));
    assert_eq!(report.cases[0].trials[0].transcript, None);
    assert_mentions(&report, "  - max_total_tokens: 19: it used 20\n");
    assert_mentions(&report, "  | assistant calls echo: {\"text\":\"a\"}\n");
}

#[tokio::test]
async fn closures_and_a_judge_decide_and_their_failures_fail_only_their_trial() {
    #[derive(serde::Deserialize)]
    struct Bill {
        total: u32,
    }
    let ((scene, agent), judging) = (shop(), Scene::new([]));
    model().respond_with(judging.script(), |request| {
        let given: Value = serde_json::from_str(request.prompt()).unwrap();
        let [statement, transcript] = ["statement", "transcript"].map(|key| given[key].as_str().unwrap());
        match statement {
            "crash" => Reply::error(400, "No."),
            _ => Reply::text(
                json!({"reason": "I looked.", "is_true": transcript.contains(statement)}).to_string(),
            ),
        }
    });
    let evaluators = [
        Evaluator::answer("five", |bill: Bill| bill.total == 5),
        Evaluator::answer("six", |bill: Bill| bill.total == 6),
        Evaluator::from_fn("fine", async |_| Verdict::Pass),
        Evaluator::from_fn("asserting", async |result| panic!("{} calls", result.tool_calls().len())),
        Evaluator::rubric("Kettle"),
        Evaluator::rubric("Toaster"),
        Evaluator::rubric("crash"),
    ];
    let eval =
        evaluators.into_iter().fold(Eval::new([Case::new("a", "go")]), Eval::expect).judge(&judging.model);
    let report = in_time(eval.run(&scene.runtime, &agent)).await.unwrap();
    assert_eq!(failed(&report, 0), ["six", "asserting", r#"rubric: "Toaster""#, r#"rubric: "crash""#]);
    for part in ["2 calls", r#""Toaster": I looked."#, "the judge has failed"] {
        assert_mentions(&report, part);
    }
}

#[tokio::test]
async fn a_run_that_fails_waits_or_hangs_is_a_failed_case_and_is_not_left_open() {
    let (scene, agent) = shop();
    let eval = |prompts: &[&str]| {
        Eval::new(prompts.iter().map(|prompt| Case::new(*prompt, *prompt)))
            .expect(Evaluator::contains("kettle"))
    };
    let report = in_time(eval(&["fail", "ask", "", "go"]).run(&scene.runtime, &agent)).await.unwrap();
    let hung =
        in_time(eval(&["hang"]).timeout(Duration::from_secs(2)).run(&scene.runtime, &agent)).await.unwrap();
    assert_eq!([0, 1, 2, 3].map(|case| failed(&report, case).len()), [1, 1, 1, 0]);
    for (case, reason) in [
        (&report.cases[0], "Out of order."),
        (&report.cases[1], "`Eval::on_wait`"),
        (&hung.cases[0], "after 2s"),
    ] {
        let trial = &case.trials[0];
        assert_mentions(&trial.failures[0].reason, reason);
        assert_eq!(
            scene.runtime.handle(trial.execution_id.as_ref().unwrap()).status().await.unwrap(),
            Status::Ended
        );
    }
    report.cases[..2]
        .iter()
        .for_each(|case| assert_mentions(case.trials[0].transcript.as_ref().unwrap(), "echo returns: a"));

    let answered = eval(&["ask"]).on_wait(async |wait| wait.respond("Yes.").await);
    in_time(answered.run(&scene.runtime, &agent)).await.unwrap().assert_pass_rate(1.0);
}

#[tokio::test]
async fn repeats_run_together_and_a_report_is_held_to_a_threshold_and_a_baseline() {
    let scene = Scene::hosted("openai/gpt-4o-mini", []);
    // None is answered until four are under way. Of the first four all are right, and then every other.
    let (together, seen) = (std::sync::Barrier::new(4), AtomicUsize::new(1));
    model().respond_with(scene.script(), move |_| {
        together.wait();
        let count = seen.fetch_add(1, Ordering::SeqCst);
        Reply::text(if count <= 4 || count % 2 == 0 { "yes" } else { "no" }).usage(7, 0)
    });
    let agent = scene.agent().build().unwrap();
    let eval = || {
        Eval::new([Case::new("agree", RunInput::new("Well?")).expect(Evaluator::equals("yes"))]).repeats(4)
    };
    let (folder, first) =
        (tempfile::tempdir().unwrap(), in_time(eval().run(&scene.runtime, &agent)).await.unwrap());
    let path = folder.path().join("evals/baseline.json");
    first.save(&path).unwrap();
    let baseline = Report::load(&path).unwrap();
    assert_eq!(baseline, first);

    let second = in_time(eval().run(&scene.runtime, &agent)).await.unwrap();
    assert_mentions(&panic_of(|| second.assert_no_regression(0.0)), "no case has a baseline");
    let second = second.compared_with(&baseline);
    assert_mentions(
        &second,
        "case   passed  rate  baseline  tokens  seconds\nagree     2/4   50%      100%       7",
    );
    second.assert_pass_rate(0.5);
    second.assert_no_regression(0.5);
    assert_mentions(&panic_of(|| second.assert_pass_rate(0.6)), "the pass rate is 0.500, which is below 0.6");
    assert_mentions(
        &panic_of(|| second.assert_no_regression(0.25)),
        r#"worse than their baseline: ["agree"]"#,
    );

    std::fs::write(&path, json!({"version": 2, "agent": "a", "cases": []}).to_string()).unwrap();
    assert_mentions(&Report::load(&path).unwrap_err(), "update conductor-ai");
}

#[tokio::test]
async fn cases_in_csv_are_run_by_our_names_or_by_their_own() {
    let ours = "\u{feff}Name; Prompt ;Contains;Calls Exactly;state\r\n\
                good;go;kettle;\"[\"\"echo\"\", \"\"other\"\"]\";\r\n\
                bad;\"go; now\";toaster;;{\"a\": 1}\r\n;;;;\r\n";
    let folder = tempfile::tempdir().unwrap();
    let theirs = folder.path().join("theirs.csv");
    std::fs::write(&theirs, "Question,Answer,Split\nwhat,kettle,test\nwho,x,train\nwhy,toaster,test\n")
        .unwrap();
    let theirs = Case::load_with(theirs, |row| {
        let case = Case::new(row.number().to_string(), row.text("question")?);
        Ok((row.text("split")? == "test").then_some(case.expect(Evaluator::contains(row.text("answer")?))))
    });
    let (scene, agent) = shop();
    let eval = Eval::new([load("a.csv", ours).unwrap(), theirs.unwrap()].concat());
    let report = in_time(eval.run(&scene.runtime, &agent)).await.unwrap();
    assert_eq!(report.cases.iter().map(|case| &*case.name).collect::<Vec<_>>(), ["good", "bad", "1", "3"]);
    assert_eq!([0, 1, 2, 3].map(|case| failed(&report, case).len()), [0, 1, 0, 1]);
    assert!(scene.requests().iter().any(|request| request.prompt() == "go; now"));
}

#[test]
fn rows_are_the_same_however_their_file_is_saved() {
    let first = r#"{"Question": "a, \"b\";\nc", "best-answer": 1.10, "tags": ["x"], "hard": true}"#;
    let second = r#"{"Question": "é", "best-answer": "007"}"#;
    let delimited =
        "Question| Best Answer |TAGS|hard\n\"a, \"\"b\"\";\nc\"|1.10|\"[\"\"x\"\"]\"|TRUE\n\né|007||\n";
    let yaml = "- question: \"a, \\\"b\\\";\\nc\"\n  best_answer: 1.10\n  tags: [x]\n  hard: true\n- {question: é, best_answer: 007}\n";
    let files = [
        ("a.csv", delimited.replace('|', ",")),
        ("a.CSV", delimited.replace('|', ";")),
        ("a.csv", delimited.replace('|', "\t")),
        ("a.tsv", delimited.replace('|', "\t")),
        ("a.csv", format!("sep=|\n{delimited}")),
        ("a.jsonl", format!("{first}\n\n{second}\n")),
        ("a.json", format!("{first}\n{second}\n")),
        ("a.json", format!("[\n{first},\n{second}]")),
        ("a.json", format!("{{\"tags\": [\"t\"], \"examples\": [{first}, {second}]}}")),
        ("a.yaml", yaml.to_owned()),
        ("a.yml", format!("version: 1\ntests:\n{yaml}")),
    ];
    let read = |row: &Row| {
        let (tags, hard): (Option<Vec<String>>, Option<bool>) = (row.value("tags")?, row.value("hard")?);
        let answers = [row.text("best_answer")?, row.value("Best Answer")?];
        Ok(json!([row.number(), row.text("question")?, answers, tags, hard]))
    };
    let expected = [
        json!([1, "a, \"b\";\nc", ["1.10", "1.10"], ["x"], true]),
        json!([2, "é", ["007", "007"], null, null]),
    ];
    for (name, text) in files {
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            assert_eq!(read_rows(name, &text, read).unwrap(), expected, "{text}");
        }
    }
    let text = |name, text: &str, column| read_rows(name, text, |row| row.text(column)).unwrap();
    assert_eq!(text("a.jsonl", r#"{"answers": [{"text": 1e3}]}"#, "answers.0.text"), ["1e3"]);
    assert_eq!(text("a.tsv", "id\tq\n1\t\"Hi\" he said\n2\t\"no\n", "q"), ["\"Hi\" he said", "\"no"]);
    assert_eq!(text("a.csv", ",q,\r0,a\r1,b,", "q"), ["a", "b"]);
}

#[test]
fn a_row_that_cannot_be_read_names_its_place_and_the_cause() {
    let text = |name, bytes: &[u8]| read_rows(name, bytes, |row| row.text("q")).unwrap_err();
    let count = |bytes: &[u8]| read_rows("a.csv", bytes, |row| row.value::<Option<u8>>("n")).unwrap_err();
    for (error, problem) in [
        (
            text("a.csv", b"id,question\n1,a"),
            r#"a.csv:2: there is no `q`; the columns are ["id", "question"]"#,
        ),
        (text("a.json", b"[{\"q\": 1},\n{\"q\": [1]}]"), "a.json:2: `q` is a list or an object"),
        (text("a.yaml", b"- q: a\n- q:\n"), "a.yaml, row 2: `q` is null"),
        (text("a.json", br#"{"test": [{}], "train": [{}]}"#), "several lists, `test`, `train`"),
        (text("a.csv", b"q\ncaf\xE9"), "line 2 is in another encoding"),
        (text("a.csv", b"\xFF\xFEq\0"), "it is in UTF-16; save it as UTF-8"),
        (count(b"n\nmany"), "a.csv:2: `n` is not a `"),
        (count(b"m\n1"), "there is no `n`"),
    ] {
        assert_mentions(&error, problem);
    }
}

#[tokio::test]
async fn digits_that_a_number_would_change_stay_as_written_in_yaml() {
    let state =
        "{é: 01234, phone: +4930123, id: 123456789012345678901234, list: [-007, 0, 0.5, 1.0, 1_000, -7]}";
    let cases = load(
        "a.yaml",
        &format!("- name: 007\n  prompt: 01\n  state: {state}\n  expect: [max_tool_calls: +1]\n"),
    );
    let scene = Scene::calling("show_state", json!({}));
    let agent = scene.agent().tool(crate::state::show_state::tool()).build().unwrap();
    let report = in_time(Eval::new(cases.unwrap()).run(&scene.runtime, &agent)).await.unwrap();
    let shown = json!({"id": "123456789012345678901234", "list": ["-007", 0, 0.5, 1.0, 1000, -7], "phone": "+4930123", "é": "01234"});
    assert_eq!(scene.results(), [conductor_ai_tests::value(shown.to_string())]);
    assert_eq!((&*report.cases[0].name, scene.last_request().prompt()), ("007", "01"));
}

#[test]
fn a_faulty_case_file_names_its_line() {
    let good = r#"{"name": "a", "prompt": "go"}"#;
    for (name, text, problem) in [
        ("a.jsonl", format!("{good}\n\n{{\"name\": \"b\"}}"), "a.jsonl:3: missing field `prompt` at column"),
        ("a.jsonl", format!("{good}\n{good}"), "a.jsonl:2: an earlier case is named `a` too"),
        ("a.yaml", format!("- {good}\n- name: b\n  promt: go\n"), "a.yaml:3: "),
        ("a.yaml", format!("- {good}\n- name: b\n  prompt: go\n  expect:\n    - contain: x\n"), "a.yaml:5: "),
        (
            "a.yaml",
            format!("- {good}\n- name: b\n  prompt: go\n  expect:\n    - matches: (\n"),
            "a.yaml:2: in `matches",
        ),
        ("a.txt", good.to_owned(), "must end in `.yaml`, "),
        ("a.jsonl", r#"{"question": "go"}"#.to_owned(), "use `Case::load_with`"),
        ("a.json", format!("[\n{good},\n{{\"name\": \"b\",\n\"prompt\": 1}}]"), "a.json:4: invalid type"),
        (
            "a.csv",
            "name,prompt\r\n\r\na,\"g\r\no\"\r\n\r\na,go".to_owned(),
            "a.csv:6: an earlier case is named `a`",
        ),
        (
            "a.csv",
            "name,prompt\na,go, now".to_owned(),
            "a.csv:2: the first row names 2 columns, and this one has 3",
        ),
        ("a.csv", "name,prompt\na".to_owned(), "a.csv:2: the first row names 2 columns, and this one has 1"),
        ("a.csv", "name,prompt\na,\"go\nb,go".to_owned(), "a.csv:2: a cell begins with a quote"),
        ("a.csv", "name,prompt\na,\"go\" now".to_owned(), "a.csv:2: a cell begins with a quote"),
        ("a.csv", "name,prompt,Name\na,go,b".to_owned(), "a.csv:1: two columns are named `name`"),
        ("a.csv", "name,question\na,go".to_owned(), "a.csv:2: the column `question`: it is neither"),
        ("a.csv", "name,prompt\na,".to_owned(), "a.csv:2: the column `prompt` is missing or empty"),
        (
            "a.csv",
            "name,prompt,calls\na,go,echo".to_owned(),
            "a.csv:2: the column `calls`: it must hold JSON",
        ),
    ] {
        assert_mentions(&load(name, &text).unwrap_err(), problem);
    }
}

#[tokio::test]
async fn a_mistake_in_an_eval_is_an_error_before_any_run() {
    let (scene, agent) = shop();
    let case = || Case::new("a", "go").expect(Evaluator::contains("x"));
    for (eval, problem) in [
        (Eval::new([]), "it has no case"),
        (Eval::new([case(), case()]), "two cases are named `a`"),
        (Eval::new([Case::new("a", "go")]), "nothing is expected of the case `a`"),
        (Eval::new([case()]).repeats(0), "1 or more"),
        (Eval::new([case()]).expect(Evaluator::contains("")), "it cannot fail"),
        (Eval::new([case()]).expect(Evaluator::rubric("Kind.")), "name one with `judge`"),
        (
            Eval::new([case()]).expect(Evaluator::rubric("Kind.")).judge(Model::hosted("nobody/a")),
            "`nobody/a` cannot be called",
        ),
    ] {
        assert_mentions(&eval.run(&scene.runtime, &agent).await.unwrap_err(), problem);
    }
    assert_eq!(scene.requests().len(), 0);
}
