//! The model's 60 turns, and those around an interruption.

use std::sync::atomic::{AtomicBool, Ordering};

use conductor_ai::Message;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use serde_json::{Value, json};

use crate::repository::RUN_TESTS;

pub const TURNS: usize = 60;
/// The first time, this turn's text stops after a few words.
pub const STALLED_TURN: usize = 30;
/// Any parser would write it differently.
pub const RATES: &str = "{ \"fr\":0.20,\r\n\t\"de\" : 1.9e-1, \"\\u00e9\": \"${workflow.input} é\" }";

pub const FAILING_TESTS: usize = 4;
pub const WRITE_BY_CODE: usize = 5;
pub const WRITE_BY_LINK: usize = 6;
pub const DENIED_WRITE: usize = 7;
pub const PASSING_TESTS: usize = 58;
pub const SKILL_SCRIPT: usize = 59;

/// The call of a turn, counted from 1.
fn call(turn: usize) -> (&'static str, Value) {
    let replace =
        |path, old, new: &str| ("replace_in_file", json!({"path": path, "old_text": old, "new_text": new}));
    let write = |path, content| ("write_file", json!({"path": path, "content": content}));
    match turn {
        1 => ("load_skill", json!({"skill": "fix-a-test"})),
        2 => ("list_files", json!({"glob": "*.py"})),
        3 => ("search_files", json!({"pattern": "def gross"})),
        FAILING_TESTS | PASSING_TESTS => ("shell", json!({"code": RUN_TESTS})),
        WRITE_BY_CODE => ("shell", json!({"code": "echo > tests/test_prices.py"})),
        WRITE_BY_LINK => write("src/tests/test_prices.py", ""),
        DENIED_WRITE => write("tests/test_prices.py", ""),
        // Enough to need a compaction.
        8..18 => ("read_file", json!({"path": "orders.csv", "start_line": turn * 1000})),
        40 => replace(
            "src/prices.py",
            "    return round(net * rate, 2)\n",
            "    tax = net * rate\n    return round(net + tax, 2)\n",
        ),
        41 => write("rates.json", RATES),
        SKILL_SCRIPT => ("run_skill_script", json!({"skill": "fix-a-test", "script": "scripts/changes.sh"})),
        _ if turn.is_multiple_of(2) => replace("src/notes.txt", "end", &format!("{turn} end")),
        _ => ("read_file", json!({"path": "src/prices.py"})),
    }
}

/// It goes by the conversation, so a turn that is asked for again gets the same call.
pub fn responder() -> impl Fn(&ModelRequest) -> Reply + Send + Sync {
    let has_stalled = AtomicBool::new(false);
    move |request| {
        let turn =
            request.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count() + 1;
        if turn == TURNS {
            return Reply::text("The test passes now.\u{1B}[2J");
        }
        let (tool, arguments) = call(turn);
        let reply = Reply::text(format!("Turn {turn}: I will now call {tool}.")).and_call(tool, arguments);
        if turn == STALLED_TURN && !has_stalled.swap(true, Ordering::SeqCst) {
            reply.stalled_after(4)
        } else {
            reply
        }
    }
}

pub const FIRST_TASK: &str = "Add a module.";
/// It prints 2 MB.
const LONG_LOG: &str =
    "seq -f 'ok %06g' 199999 | sed '/123456/s/.*/warning in test_123456/'; echo FAILED test_200000";

/// Its first turn has a call that never ends. All that it says at last is from what it has been sent.
pub fn interrupted(request: &ModelRequest) -> Reply {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let results: Vec<Value> = request.tool_results().into_iter().map(|result| json!(result)).collect();
    let log = results.get(2).map(|result| text(&result["value"]["stdout"])).unwrap_or_default();
    match &results[..] {
        [] if request.prompt() == FIRST_TASK => {
            Reply::call("write_file", json!({"path": "src/new.py", "content": "x = 1\n"}))
                .and_call("shell", json!({"code": "sleep 200"}))
        }
        [] => Reply::text("I know of nothing."),
        [_, _] => Reply::call("shell", json!({"code": LONG_LOG})),
        [_, _, _] => {
            let id = log.split("with the id ").nth(1).and_then(|rest| rest.split(' ').next());
            Reply::call("read_long_result", json!({"id": id, "pattern": "warning"}))
        }
        [written, slept, _, found, ..] => Reply::text(format!(
            "Changed: {}\nCut short: {}\nLast line: {}\n{}",
            if written["error"].is_null() { "src/new.py" } else { "nothing" },
            if text(&slept["error"]).contains("may or may not") { "shell" } else { "nothing" },
            log.lines().last().unwrap_or_default(),
            text(&found["value"]),
        )),
        [_] => Reply::text("A call has no result."),
    }
}
