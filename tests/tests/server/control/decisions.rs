//! A decision for each call, and approval by argument.

use conductor_ai::{CallOverride, Guardrail, Http, OnFail, ToolDef};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{
    AgentRuntime, ApprovalReason, Decision, ErrorKind, Outcome, PendingCall, RunInput, Wait, WaitKind,
};
use conductor_ai_tests::web::endpoint;
use conductor_ai_tests::{Log, Scene, assert_error, assert_mentions, by_engine, done, in_time, model, value};
use serde_json::json;

use super::{answer, paying, pipeline, results, sorted, till};
use crate::agent_tools::member;
use crate::literal_text::{assert_no_secret, texts};
use crate::tools::echo;

fn pending(wait: &Wait) -> Vec<PendingCall> {
    let WaitKind::Approval { pending, .. } = wait.kind() else { panic!("{wait:?}") };
    pending.clone()
}

fn ids<const N: usize>(wait: &Wait) -> [String; N] {
    pending(wait).into_iter().map(|pending| pending.call.id).collect::<Vec<_>>().try_into().unwrap()
}

#[tokio::test]
async fn one_call_is_approved_one_denied_and_one_changed_and_the_run_goes_on() {
    let ((pay, paid), text) = (till(), texts().join(" "));
    let scene = Scene::new([]);
    let clerk = member(&scene, "clerk", [paying(&[5]), paying(&[200, 7, 300, 400]), paying(&[500]), done()]);
    let (handle, wait) = scene.run_to_wait(pipeline(&scene, [clerk.tool(pay)])).await;
    assert!(pending(&wait).iter().all(|pending| pending.reason == ApprovalReason::Arguments));
    assert_eq!(paid.entries(), [5]);
    let [first, second, third] = ids(&wait);
    let changed = Decision::approve_with(json!({"cents": "150", "memo": text}));
    wait.decide([(third, changed), (first, Decision::approve()), (second, Decision::deny(&text))])
        .await
        .unwrap();
    // What was decided for one turn does not reach the next.
    in_time(handle.next_wait()).await.unwrap().unwrap().approve("").await.unwrap();

    let result = answer(&handle).await;
    assert_eq!(sorted(&paid), [5, 7, 150, 200, 500]);
    let results = results(&result);
    assert_eq!(
        [&results[1], &results[2], &results[4]],
        [&value("paid 200"), &value("paid 7"), &value(format!("paid 150{text}"))]
    );
    assert_error(&results[3], &format!("The call was denied. {text}"));
    let request = model().requests(&format!("{}_clerk", scene.name)).remove(2);
    assert_mentions(&request.body, "to `pay` were changed to");
    assert_no_secret(&scene, handle.execution_id()).await;
}

#[tokio::test]
async fn changed_arguments_are_decoded_and_guarded_again_and_no_other_call_is() {
    let ((pay, paid), seen) = (till(), Log::<String>::default());
    let scene = Scene::new([paying(&[201, 202, 203, 204, 205]), done()]);
    let pay = pay
        .with_input_guardrail(Guardrail::deny_pattern("evil", "666"))
        .with_input_guardrail(Guardrail::deny_pattern("odd", "777").on_fail(OnFail::AskHuman));
    let log = seen.clone();
    let agent =
        scene.agent().tool(pay).on_tool_start(move |call, ctx| {
            log.push(ctx.idempotency_key());
            async move {
                Ok((call.arguments["cents"] == 999).then(|| CallOverride::Refuse("Too much.".to_owned())))
            }
        });
    let (handle, wait) = scene.run_to_wait(agent).await;
    let changes = [json!("many"), json!(666), json!(999), json!(777)];
    let decisions = changes.map(|cents| Decision::approve_with(json!({"cents": cents})));
    wait.decide(ids::<5>(&wait).into_iter().zip(decisions.into_iter().chain([Decision::approve()])))
        .await
        .unwrap();

    let results = results(&answer(&handle).await);
    for (result, error) in results.iter().zip(["Invalid arguments", "was refused", "Too much."]) {
        assert_error(result, error);
    }
    assert_eq!(sorted(&paid), [205, 777]);
    let mut keys = sorted(&seen);
    keys.dedup();
    assert_eq!((keys.len(), seen.entries().len()), (9, 9));
}

#[tokio::test]
async fn a_wait_says_why_and_a_faulty_set_of_decisions_changes_nothing() {
    let (pay, paid) = till();
    let calls = paying(&[1, 77, 2000]).and_call("echo", json!({"text": "a"}));
    let scene = Scene::new([calls, done()]);
    let asks = Guardrail::deny_pattern("odd", "77").message("It is odd.").on_fail(OnFail::AskHuman);
    let agent = scene.agent().tools([pay.with_input_guardrail(asks), echo::tool().with_approval_required()]);
    let handle =
        scene.runtime.start(&agent.build().unwrap(), RunInput::new("go").state("limit", 1000)).await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    assert_eq!(
        json!(pending(&wait).iter().map(|pending| &pending.reason).collect::<Vec<_>>()),
        json!([{"kind": "guardrail", "concern": "It is odd."}, {"kind": "arguments"}, {"kind": "always"}])
    );

    let all = || ids::<3>(&wait).map(|id| (id, Decision::approve())).to_vec();
    let with = |decision: Decision| [&all()[..2], &[(all()[2].0.clone(), decision)]].concat();
    for (decisions, problem) in [
        (all()[..2].to_vec(), "to `echo` needs a decision too"),
        ([all(), vec![("other".to_owned(), Decision::approve())]].concat(), "it has no call \"other\""),
        ([all(), all()].concat(), "has two decisions"),
        (with(Decision::approve_with("text")), "needs a JSON object"),
        (with(Decision::approve_with(json!({"text": "x".repeat(1_100_000)}))), "the turn has room for"),
    ] {
        let error = wait.decide(decisions).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error, problem);
    }
    assert_eq!((handle.waits().await.unwrap().len(), paid.entries().len()), (1, 0));

    let WaitKind::Approval { calls, .. } = wait.kind() else { unreachable!() };
    wait.decide([all(), vec![(calls[0].id.clone(), Decision::deny(""))]].concat()).await.unwrap();
    assert_error(&results(&answer(&handle).await)[0], "The call was denied.");
    assert_eq!(sorted(&paid), [77, 2000]);
    assert_eq!(wait.decide(all()).await.unwrap_err().kind(), ErrorKind::NothingWaiting);
}

#[tokio::test]
async fn an_agent_without_a_worker_takes_decisions_too() {
    let (url, received) = endpoint(json!("ok")).await;
    let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let post =
        ToolDef::http("post", "Post.", Http::post(url)).with_input_schema(schema).with_approval_required();
    let scene =
        Scene::on_server([Reply::call("post", json!({"n": 1})).and_call("post", json!({"n": 2})), done()]);
    let handle =
        scene.runtime.client().start(&scene.agent().tool(post).build().unwrap(), "go").await.unwrap();
    let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
    let decisions = [Decision::deny("No."), Decision::approve_with(json!({"n": i64::MAX}))];
    wait.decide(ids::<2>(&wait).into_iter().zip(decisions)).await.unwrap();
    answer(&handle).await;
    assert_eq!(
        received.entries().iter().map(|request| &request.body).collect::<Vec<_>>(),
        [&json!({"n": i64::MAX})]
    );
}

#[tokio::test]
async fn a_rule_that_fails_or_that_a_replica_lacks_lets_no_call_through() {
    let (pay, paid) = till();
    let scene = Scene::new([paying(&[13]), paying(&[500])]);
    let error = scene.try_run(scene.agent().tool(pay.clone()), "go").await.unwrap_err();
    assert_eq!(
        (error.outcome(), error.reason()),
        (Some(&Outcome::Failed), Some("`approval_when` of `pay` failed: unlucky"))
    );

    let old = ToolDef::from_blocking_fn("pay", "Pay.", |_: serde_json::Value, _| Ok(()))
        .with_input_schema(pay.input_schema().clone());
    let old = scene.agent().tool(old).on_tool_start(async |_, _| Ok(None)).build().unwrap();
    let replica = AgentRuntime::new(scene.config()).unwrap();
    let new = replica.deploy(&scene.agent().tool(pay).build().unwrap()).await.unwrap();
    let handle = replica.client().start_version(&scene.name, new.version(), "go").await.unwrap();
    let is_handed_back = async || {
        let error = handle.result_within(std::time::Duration::from_millis(500)).await.unwrap_err();
        error.to_string().contains(by_engine("`approval_when` of `pay`", "no worker has taken it"))
    };
    replica.serve([&old], conductor_ai_tests::eventually(is_handed_back)).await.unwrap();
    handle.cancel("").await.unwrap();
    assert!(paid.entries().is_empty());
}
