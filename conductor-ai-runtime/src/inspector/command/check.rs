//! `check`: whether the engine is fit for use.

use serde_json::json;

use super::session::{Exit, Session};
use super::terminal::{self, BAD, GOOD, PLAIN, WARY};
use crate::engine::Engine;
use crate::{Finding, Result, Severity};

pub(super) async fn check(session: &Session, secrets: &[String]) -> Result<Exit> {
    let mut check = session.client.check_server([]).await?;
    for name in secrets {
        check.0.push(of_secret(session.client.engine(), name.trim()).await?);
    }
    for Finding { subject, severity, detail, remedy } in check.findings() {
        let (style, word) = match severity {
            Severity::Fine => (GOOD, "Fine"),
            Severity::Warning => (WARY, "Warning"),
            Severity::Problem => (BAD, "Problem"),
        };
        if session.is_json {
            let severity = word.to_lowercase();
            terminal::json(
                &json!({"subject": subject, "severity": severity, "detail": detail, "remedy": remedy}),
            );
        } else {
            let remedy = remedy.as_ref().map(|remedy| format!("; {remedy}")).unwrap_or_default();
            terminal::line(&[
                (style, &format!("{word:<8}")),
                (PLAIN, &format!(" {subject}: {detail}{remedy}")),
            ]);
        }
    }
    Ok(if check.is_ready() { Exit::Done } else { Exit::Negative })
}

async fn of_secret(engine: &Engine, name: &str) -> Result<Finding> {
    let (is_set, owner) = match engine.conductor() {
        Some(conductor) => (conductor.api.has_credential(name).await?, "the server"),
        None => (engine.site().config.secret_named(name).is_some(), "each worker, and of this command"),
    };
    let remedy = format!("set `CONDUCTOR_SECRET_{name}` in the environment of {owner}");
    let finding = Finding::fine(&format!("secret {name}"), "it is set");
    Ok(finding.or_else(is_set, Severity::Problem, "it is missing", &remedy))
}
