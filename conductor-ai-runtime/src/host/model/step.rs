//! One attempt at a step of the machine that calls a model.

use std::time::{Instant, SystemTime};

use conductor_ai::__runtime::{
    AgentSpec, Check, ModelSpec, Position, Retries, Route, model_chain, model_task,
};
use conductor_ai::{Model, ModelErrorKind, ToolError};
use serde::Deserialize;
use serde_json::Value;

use super::asking;
use super::broadcast::{Audience, Broadcast};
use super::call::Call;
#[cfg(feature = "replay")]
use super::stand_in::{self, Asked, Said};
use super::trail::Trail;
use crate::host::perform::{Doer, Errand, Scene, Setting, find_guardrail, lacks, lasting};
use crate::journal::{self, Bulletin, ModelUse, Output, Reply, Retry, Verdict};
use crate::json_length;
use crate::machine::{ModelChoice, ModelWork, Report, Screen, millis};
use crate::model::failure::Failure;
use crate::model::outages::Standing;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large};
use crate::protocol::model_call::{Answered, Settings};
use crate::protocol::prompts::{JUDGE_MAX_TOKENS, ROUTER_MAX_TOKENS};
use crate::protocol::record::Record;

/// In a memo: how often `on_model_start` has failed.
const HOOK_FAILURES: &str = "hook_failures";

pub(in crate::host) async fn perform(setting: Setting<'_>, mut work: ModelWork) -> Report {
    let Setting { place, venue, command, agent } = setting;
    let (task, outages) = (model_task(&agent.name), &place.kit.outages);
    let chain = model_chain(model_of(agent, &work.choice).map_err(|error| lasting(&error, &task))?);
    let mut trail = Trail::of(&command.memo.as_object().cloned().unwrap_or_default(), chain, outages);
    let model = &chain[trail.position()];
    while let Some(delay) = trail.wait_for(model) {
        venue.announce(Bulletin::Queued(journal::now() + millis(delay)));
        tokio::time::sleep(delay).await;
    }
    let is_hooked = matches!(work.choice, ModelChoice::Agent(ModelUse::Reply | ModelUse::Summary { .. }))
        && agent.hooks.has(Position::BeforeModel);
    let (judge, may_be_shortened, live) = (judge_of(&work.choice), work.may_be_shortened, work.live.take());
    #[cfg(feature = "replay")]
    let step_name = work.choice.step_name();
    let mut call = call_for(agent, work);
    if is_hooked {
        hook(setting, &trail, &mut call).await?;
    }
    let doer = if model.is_hosted { Doer::Runtime } else { Doer::Server };
    let errand = Errand::new(task, doer, model.credential().map(str::to_owned).into_iter().collect());
    let scene = Scene::enter(setting, errand).await?;
    let is_doubted = outages.approach(model, Instant::now()) != Standing::Up;

    let finish = |reply| match &judge {
        Some(guardrail) => judged(guardrail, reply),
        None => Ok(Output::Replied(reply)),
    };
    #[cfg(feature = "replay")]
    if let Some(stand_in) = &place.kit.stand_in {
        let asked = Asked::of(&call, chain, command.step, (agent.name.clone(), step_name));
        return match stand_in::ask(stand_in, asked).await {
            Ok(Said::Reply(record, answered)) => finish(Box::new(reply_of(*record, answered, &call))),
            Ok(Said::TooLong) => Ok(Output::TooLong),
            Err(error) => scene.report(Err(error), Retries::default()),
        };
    }

    let (call, began) = (call.with_loaded(&agent.tools), SystemTime::now());
    scene.counted(match ask(&scene, &call, model, trail.position(), live).await {
        Ok(reply) => {
            outages.end(model);
            finish(reply)
        }
        Err(failure) if failure.error.kind() == ModelErrorKind::ContextTooLong && may_be_shortened => {
            Ok(Output::TooLong)
        }
        Err(failure) => {
            let spent = Some((model.name.clone(), failure.usage));
            let (error, retry) =
                match trail.after(asking::named(failure, model), chain, began, is_doubted, outages) {
                    Ok(next) => (
                        next.error,
                        Some(Retry {
                            pause: millis(next.pause),
                            model: Some(next.next_model),
                            memo: trail.memo().into(),
                        }),
                    ),
                    Err(error) => (error, None),
                };
            let message = error.to_string();
            Err(Box::new(journal::Failure {
                for_model: message.clone(),
                message,
                is_fatal: false,
                model_error: Some(error),
                spent,
                retry,
            }))
        }
    })
}

fn judge_of(choice: &ModelChoice) -> Option<String> {
    if let ModelChoice::Judge { guardrail, .. } = choice { Some(guardrail.clone()) } else { None }
}

fn model_of<'a>(agent: &'a AgentSpec, choice: &ModelChoice) -> Result<&'a Model, ToolError> {
    let found = match (choice, agent.team.as_ref().and_then(|team| team.route())) {
        (ModelChoice::Judge { guardrail, is_prompt, .. }, _) => {
            match &find_guardrail(agent, guardrail, *is_prompt)?.check {
                Check::Model { model, .. } => Some(model),
                _ => None,
            }
        }
        (ModelChoice::Agent(ModelUse::Route), Some(Route::Model { model, .. })) => Some(model),
        _ => agent.model.as_ref(),
    };
    found.ok_or_else(|| lacks("one of its models"))
}

fn call_for(agent: &AgentSpec, ModelWork { choice, messages, tools, loaded, turn, .. }: ModelWork) -> Call {
    let is_question = !matches!(choice, ModelChoice::Agent(ModelUse::Reply | ModelUse::Summary { .. }));
    let own = Settings {
        instructions: messages
            .first()
            .and_then(|first| first.text())
            .filter(|_| is_question)
            .map(str::to_owned),
        max_tokens: agent.max_tokens(),
        has_default_limit: !agent.has_own_max_tokens(),
        timeout: agent.model_timeout(),
        ..Settings::default()
    };
    let (tuning, has_default_limit) = (agent.tuning.clone(), true);
    let settings = match choice {
        ModelChoice::Agent(ModelUse::Reply) => {
            Settings { tuning, answer_schema: agent.answer_schema.clone(), ..own }
        }
        ModelChoice::Agent(ModelUse::SumUp) => Settings { tuning, ..own },
        ModelChoice::Agent(ModelUse::Summary { .. }) => own,
        ModelChoice::Agent(ModelUse::Route) => {
            Settings { max_tokens: ROUTER_MAX_TOKENS, has_default_limit, ..own }
        }
        ModelChoice::Judge { .. } => Settings { max_tokens: JUDGE_MAX_TOKENS, has_default_limit, ..own },
    };
    let is_summary = matches!(choice, ModelChoice::Agent(ModelUse::Summary { .. }));
    Call { settings, turn: turn as usize, loaded, messages, replaced: None, tools, is_summary }
}

/// Runs `on_model_start`, whose failures are counted apart from the model's.
async fn hook(setting: Setting<'_>, trail: &Trail, call: &mut Call) -> Result<(), Box<journal::Failure>> {
    let agent = setting.agent;
    let errand = Errand::new(agent.hook_task(Position::BeforeModel), Doer::User, agent.credentials.clone());
    let scene = Scene::enter(setting, errand).await?;
    let asking = async {
        scene
            .chain(Position::BeforeModel)
            .await?
            .first_override(&agent.hooks.before_model, &call.messages)
            .await
    };
    let replacement = scene.counted(asking.await.map_err(|error| {
        let earlier = u32::deserialize(&setting.command.memo[HOOK_FAILURES]).unwrap_or(0);
        let mut failure = scene.failure(&error, Retries::default(), earlier);
        if let Some(retry) = &mut failure.retry {
            retry.memo = trail.memo().into();
            retry.memo[HOOK_FAILURES] = (earlier + 1).into();
        }
        failure
    }))?;
    call.replaced = replacement.map(|replacement| std::mem::replace(&mut call.messages, replacement));
    Ok(())
}

async fn ask(
    scene: &Scene<'_>,
    call: &Call,
    model: &ModelSpec,
    position: usize,
    live: Option<Screen>,
) -> Result<Box<Reply>, Failure> {
    let audience: &Audience<'_> = &|attempt, pieces| {
        let pieces = pieces.map(|piece| (piece.offset, piece.content));
        if pieces.iter().any(|(_, content)| !content.is_empty()) {
            scene.venue.announce(Bulletin::Wrote { attempt: attempt.to_owned(), pieces });
        }
        Box::pin(std::future::ready(true))
    };
    let begin_span =
        |messages: &_| scene.span(|tracer, scope| tracer.model_call(scope, &model.name, messages));
    let (mut request, is_live) = (call.request(model), live.is_some());
    let _room = scene.attach_files(&mut request.messages, model).await?;
    let response = if let Some(server) = scene.venue.server().filter(|_| !model.is_hosted) {
        asking::of_server(server, call, request, model, begin_span).await?
    } else {
        let live = live.map(|screen| Broadcast { audience, sieves: [screen.sieve(), screen.sieve()] });
        asking::attempt(&scene.harness, call, request, model, live, begin_span).await?
    };
    let (usage, estimate) =
        (response.usage, (response.usage.total() == 0).then(|| call.estimate(&response.reply)));
    let record = super::reply::record(response, &model.name, &call.messages, call.turn);
    let reply =
        reply_of(record, Answered { model: model.name.clone(), position, usage, estimate, is_live }, call);
    if json_length(&reply.reply) > MAX_REPLY_BYTES {
        return Err(Failure { usage: reply.usage, ..reply_too_large().into() });
    }
    Ok(Box::new(reply))
}

fn reply_of(
    record: Record,
    Answered { model, position, usage, estimate, .. }: Answered,
    call: &Call,
) -> Reply {
    let (cut_off, hooked) = (record.end.map(|end| end.reason), call.hash_of_change());
    let mut made = Reply { model, fallback: position, usage, estimate, cut_off, hooked, ..Reply::default() };
    (made.reply.text, made.reply.reasoning) = (record.text, record.reasoning);
    for (index, call) in record.calls.into_iter().enumerate() {
        made.garbled.extend(call.result.map(|error| (index, error)));
        made.reply.tool_calls.push(call.call);
    }
    made
}

/// Anything but a clear verdict fails the run.
fn judged(guardrail: &str, reply: Box<Reply>) -> Report {
    let text = Some(&*reply.reply.text).filter(|_| reply.cut_off.is_none()).unwrap_or_default();
    let json = text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
    let said: Value = json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    let in_words = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let verdict = match &*in_words(&said["passed"]).to_lowercase() {
        "true" => Verdict::Passed,
        "false" => {
            Verdict::Refused(said.get("reason").map_or_else(|| "It gave no reason.".to_owned(), in_words))
        }
        _ => {
            let (message, spent) =
                (format!("the guardrail `{guardrail}` gave no verdict"), Some((reply.model, reply.usage)));
            return Err(Box::new(journal::Failure {
                for_model: message.clone(),
                message,
                spent,
                ..journal::Failure::default()
            }));
        }
    };
    Ok(Output::Judged(verdict, Some(reply)))
}
