//! Evals: cases, evaluators and reports.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use conductor_ai::{Model, ToolDef, Verdict};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::dev::evals::{Case, Eval, Evaluator, Report};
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
        ("a.txt", good.to_owned(), "must end in `.yaml` or `.jsonl`"),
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
