//! Teams, by each strategy.

use conductor_ai::{
    Agent, AgentBuilder, Condition, Gates, Guardrail, Handoffs, OnFail, Router, Strategy, ToolContext,
    ToolError, Turns, tool,
};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{ErrorKind, Outcome, RunInput, WaitKind};
use conductor_ai_tests::{
    Log, Scene, TOKEN, as_it_arrives, assert_mentions, done, in_time, model, scripted, stored, value,
};
use serde_json::{Value, json};

use crate::agent_tools::member;
use crate::guardrails::assert_refused;
use crate::tools::echo;

pub const TEXT: &str = "${workflow.secrets.TOKEN} $${HOME} $\u{2060}{";

/// Append to a list in the state.
#[tool]
pub async fn note(key: &str, ctx: &ToolContext) -> Result<Value, ToolError> {
    let mut list: Vec<Value> = ctx.state().get(key)?.unwrap_or_default();
    list.push(json!([1.0, u64::MAX, ctx.session_id()]));
    ctx.state().set(key, &list)?;
    Ok(json!(list.len()))
}

pub fn noting(scene: &Scene, role: &str, key: &str, answer: &str) -> Agent {
    member(scene, role, [Reply::call("note", json!({"key": key})).usage(1, 0), Reply::text(answer)])
        .tool(note::tool())
        .build()
        .unwrap()
}

/// A member that always says the same.
pub fn saying(scene: &Scene, role: &str, answer: &'static str) -> Agent {
    let agent = member(scene, role, []).build().unwrap();
    model().respond_with(agent.name(), move |_| Reply::text(answer).usage(10, 0));
    agent
}

/// A team without a model of its own.
pub fn team(scene: &Scene, members: &[Agent], strategy: Strategy) -> AgentBuilder {
    Agent::builder(&scene.name).agents(members.to_vec(), strategy)
}

pub fn prompts(agent: &Agent) -> Vec<String> {
    model().requests(agent.name()).iter().map(|request| request.prompt().to_owned()).collect()
}

/// The roles that speak in a transcript, in order.
fn speakers(transcript: &str) -> String {
    transcript.split("]: ").filter_map(|before| before.rsplit_once("\n[")?.1.chars().last()).collect()
}

#[tokio::test]
async fn p23_sequential_passes_json_state_and_text_on_intact() {
    let scene = Scene::new([]);
    let members = [
        noting(&scene, "a", "k", r#"{"n": 9007199254740993}"#),
        noting(&scene, "b", "k", TEXT),
        noting(&scene, "c", "k", TEXT),
    ];
    let never = Gates::new().stop_after(members[0].name(), Condition::text("never"));
    let input = RunInput::new(TEXT).session_id(TEXT).state("private", "private-seed");
    let result =
        scene.try_run(team(&scene, &members, Strategy::sequential_with(never)), input).await.unwrap();

    assert_eq!(
        prompts(&members[1])[0],
        format!("{TEXT}\n\nPrevious agent output:\n{}", as_it_arrives(r#"{"n": 9007199254740993}"#))
    );
    assert_eq!(prompts(&members[2])[0], format!("{TEXT}\n\nPrevious agent output:\n{TEXT}"));
    assert_eq!((result.text(), result.member_answer(members[1].name())), (TEXT, Some(TEXT)));
    assert_eq!(
        result.state().to_map()["k"].to_string(),
        json!(vec![json!([1.0, u64::MAX, TEXT]); 3]).to_string()
    );
    assert_eq!(
        result.tool_calls().iter().map(|call| call.result.clone()).collect::<Vec<_>>(),
        [1, 2, 3].map(value)
    );
    assert_eq!((result.usage().input, result.messages().len()), (3, 2));
    let sent: String = members
        .iter()
        .flat_map(|member| model().requests(member.name()))
        .map(|request| request.body.to_string())
        .collect();
    assert!(!sent.contains("private") && !stored(result.execution_id()).await.contains(TOKEN));
}

#[tokio::test]
async fn p23_a_gate_ends_a_pipeline() {
    let scene = Scene::new([]);
    let members =
        [saying(&scene, "a", "fine"), saying(&scene, "b", "It is SPAM."), saying(&scene, "c", "unreached")];
    let gates = members[..2]
        .iter()
        .fold(Gates::new(), |gates, stage| gates.stop_after(stage.name(), Condition::text("spam")));
    let result = scene
        .try_run(team(&scene, &members, Strategy::sequential_with(gates)), "Is this spam?")
        .await
        .unwrap();
    assert_eq!(
        (result.text(), result.member_answer(members[2].name()), prompts(&members[2]).len()),
        ("It is SPAM.", None, 0)
    );
}

#[tokio::test]
async fn p23_parallel_gives_each_answer_by_name_and_merges_the_state() {
    let scene = Scene::new([]);
    let members = [noting(&scene, "a", "x", r#"{"a": [1]}"#), noting(&scene, "b", "y", TEXT)];
    let input = RunInput::new("go").state("x", [0]).state("y", [0]);
    let result = scene.try_run(team(&scene, &members, Strategy::parallel()), input).await.unwrap();

    assert_eq!(
        members.each_ref().map(|member| result.member_answer(member.name())),
        [Some(&*as_it_arrives(r#"{"a": [1]}"#)), Some(TEXT)]
    );
    assert_mentions(&result.text(), &format!("[{}]: {TEXT}", members[1].name()));
    assert_eq!(["x", "y"].map(|key| result.state().get::<Vec<Value>>(key).unwrap().unwrap().len()), [2, 2]);
}

#[tokio::test]
async fn p23_handoff_and_both_kinds_of_router_name_the_members() {
    for kind in ["handoff", "model", "function"] {
        let scene = Scene::new([]);
        let members = [saying(&scene, "a", "unasked"), noting(&scene, "b", "k", TEXT)];
        let (name, router) = (members[1].name().to_owned(), format!("{}_router", scene.name));
        let (choices, summary) = ([Reply::text(&name), Reply::text("DONE")], "${workflow.secrets.TOKEN}");
        model().script(&router, choices.clone());
        model().script(
            &scene.name,
            choices.into_iter().filter(|_| kind == "handoff").chain([Reply::text(summary)]),
        );
        let strategy = match kind {
            "handoff" => Strategy::handoff(),
            "model" => {
                Strategy::router(Router::model(scripted(format!("anthropic/{router}")), "Route with care."))
            }
            _ => Strategy::router(Router::from_fn(move |transcript, _| {
                std::future::ready(Ok((transcript == TEXT).then(|| name.clone())))
            })),
        };
        let result = scene
            .try_run(scene.agent().instructions("Sum it up.").agents(members.clone(), strategy), TEXT)
            .await
            .unwrap();

        assert_eq!(
            (result.text(), result.tool_calls().len(), prompts(&members[0]).len()),
            (summary, 1, 0),
            "{kind}"
        );
        assert!(prompts(&members[1])[0].starts_with(TEXT) && !scene.everything_sent().contains(TOKEN));
        assert_mentions(&scene.everything_sent(), "Sum it up.");
        assert_eq!(
            model().requests(&router).iter().any(|request| request.body.to_string().contains("with care")),
            kind == "model"
        );
    }
}

#[tokio::test]
async fn a_router_that_never_ends_or_names_a_stranger_gives_no_answer() {
    let scene = Scene::new([done()]);
    let members = [saying(&scene, "a", "again")];
    let always = |name: String| {
        Strategy::router(Router::from_fn(move |_, _| std::future::ready(Ok(Some(name.clone())))))
    };
    let endless = scene.agent().max_turns(2).agents(members.clone(), always(members[0].name().to_owned()));
    assert_eq!(scene.try_run(endless, "go").await.unwrap_err().outcome(), Some(&Outcome::TurnLimit));
    let error =
        scene.try_run(scene.agent().agents(members, always("stranger".to_owned())), "go").await.unwrap_err();
    assert_mentions(&error, "the router named `stranger`");
}

#[tokio::test]
async fn p23_round_robin_and_random_take_turns_until_a_condition_holds() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "a", "Hm."), saying(&scene, "b", "Agreed."), saying(&scene, "c", "No.")];
    let [a, b, c] = members.each_ref().map(Agent::name);
    let says_no = Condition::from_fn(async |answer, _| Ok(answer == "No."));
    for (strategy, expected) in [
        (Strategy::round_robin(Turns::up_to(4)), "abca"),
        (Strategy::round_robin(Turns::up_to(4).allow(b, [a])), "abab"),
        (
            Strategy::round_robin(Turns::up_to(9).until(Condition::text("agreed").and(Condition::turns(3)))),
            "abcab",
        ),
        (Strategy::round_robin(Turns::up_to(9).until(Condition::tokens(99).or(says_no))), "abc"),
        (Strategy::round_robin(Turns::up_to(9).until(Condition::tokens(20))), "ab"),
    ] {
        assert_eq!(
            speakers(scene.try_run(team(&scene, &members, strategy), "Agreed?").await.unwrap().text()),
            expected
        );
    }
    let random = Strategy::random(Turns::up_to(3).allow(a, [c]).allow(b, [a]).allow(c, [b]));
    let order = speakers(scene.run(team(&scene, &members, random)).await.text());
    assert!(["acb", "bac", "cba"].contains(&&*order), "{order}");

    // Two free orders are the same once in 3^12 times.
    let free = || scene.run(team(&scene, &members, Strategy::random(Turns::up_to(12))));
    let (first, second) = tokio::join!(free(), free());
    assert_ne!(speakers(first.text()), speakers(second.text()));
}

#[tokio::test]
async fn p23_manual_lets_a_person_pick() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "with-a", "One."), saying(&scene, "with-b", "Two.")];
    let agent = team(&scene, &members, Strategy::manual(Turns::up_to(2))).build().unwrap();
    let handle = scene.runtime.start(&agent, TEXT).await.unwrap();
    for pick in [1, 0] {
        let wait = in_time(handle.next_wait()).await.unwrap().unwrap();
        assert!(
            matches!(wait.kind(), WaitKind::Selection { agents, transcript, .. } if agents.len() == 2 && transcript.starts_with(TEXT)),
            "{wait:?}"
        );
        for refused in [wait.respond("nobody").await, wait.approve("").await] {
            assert_eq!(refused.unwrap_err().kind(), ErrorKind::Invalid);
        }
        wait.respond(members[pick].name()).await.unwrap();
    }
    assert_eq!(speakers(in_time(handle.result()).await.unwrap().text()), "ba");
}

#[tokio::test]
async fn p23_a_swarm_follows_transfers_and_rules_and_its_members_keep_their_features() {
    let scene = Scene::new([]);
    let a = member(&scene, "a", [Reply::call("echo", json!({"text": "Escalate this"})), Reply::text("bad")]);
    let a = a.tool(echo::tool()).on_agent_end(async |_, _| Ok(Some("hooked".to_owned()))).build().unwrap();
    let b = member(&scene, "b", [Reply::text("bad"), Reply::text("Escalate? No: solved.")]);
    let b = b.output_guardrail(Guardrail::deny_pattern("tone", "bad")).build().unwrap();
    let transfer = format!("transfer_to_{}", a.name());
    model().script(
        &scene.name,
        [
            Reply::call("note", json!({"key": "k"})).and_call(&transfer, json!({"message": TEXT})),
            Reply::text("All done."),
        ],
    );
    let rules = Handoffs::new()
        .pass_to(b.name(), Condition::tool_result("echo", "escalate").or(Condition::text("solved")));
    let turns = Turns::up_to(5).allow(&scene.name, [a.name()]);
    let result = scene
        .run(
            scene
                .agent()
                .tool(note::tool())
                .agents([a.clone(), b.clone()], Strategy::swarm_with(turns, rules)),
        )
        .await;

    assert_eq!(
        scene.requests()[0].tools.iter().map(|tool| &tool.name).collect::<Vec<_>>(),
        ["note", &transfer]
    );
    assert!(prompts(&a)[0].ends_with(&format!("]: {TEXT}")), "{:?}", prompts(&a));
    assert!(prompts(&b)[0].ends_with("]: hooked"), "{:?}", prompts(&b));
    assert!(scene.last_request().prompt().ends_with("]: Escalate? No: solved."));
    assert_eq!((result.text(), result.state().to_map().len()), ("All done.", 1));
}

#[tokio::test]
async fn three_levels_with_an_approval_at_the_bottom_and_hooks_and_guardrails_on_the_team() {
    for approves in [true, false] {
        let scene = Scene::new([]);
        let clerk =
            member(&scene, "clerk", [Reply::call("note", json!({"key": "k"})), Reply::text("Filed 4111.")]);
        let clerk = clerk.tool(note::tool().with_approval_required()).build().unwrap();
        let office = Agent::builder(format!("{}-office", scene.name))
            .agents([clerk.clone()], Strategy::parallel())
            .build()
            .unwrap();
        let top = team(&scene, &[saying(&scene, "a", "Hello."), office], Strategy::sequential())
            .on_agent_start(async |prompt, _| Ok(Some(prompt + " now")))
            .output_guardrail(Guardrail::deny_pattern("cards", "4111").replace_with("[card]"))
            .on_agent_end(async |answer, ctx| {
                Ok(Some(format!("{answer} {}", ctx.state().get::<Value>("k")?.is_some())))
            });
        let (handle, wait) = scene.run_to_wait(top).await;
        assert!(prompts(&clerk)[0].starts_with("go now"));
        let elsewhere = scene.runtime.handle(handle.execution_id()).waits().await.unwrap();
        assert_eq!((wait.agent(), wait.id()), (clerk.name(), elsewhere[0].id()));
        if approves {
            wait.approve("").await.unwrap();
            assert_mentions(&in_time(handle.result()).await.unwrap().text(), "]: Filed [card]. true");
        } else {
            wait.reject("No.").await.unwrap();
            let error = in_time(handle.result()).await.unwrap_err();
            assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Rejected), Some("No.")));
        }
    }
}

#[tokio::test]
async fn a_teams_guardrail_refuses_and_what_cannot_take_effect_is_not_built() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "a", "bad")];
    let parallel = || team(&scene, &members, Strategy::parallel());
    let tone = || Guardrail::deny_pattern("tone", "bad");
    assert_refused(&scene.try_run(parallel().output_guardrail(tone()), "go").await.unwrap_err(), "tone");

    let rule = |name: &str, condition| Strategy::sequential_with(Gates::new().stop_after(name, condition));
    let swarm = |member| scene.agent().agents([member], Strategy::swarm(Turns::up_to(2)));
    for (agent, problem) in vec![
        (parallel().tool(echo::tool()), "no use for tools"),
        (parallel().model("openai/m"), "no use for a model"),
        (parallel().on_model_end(async |_, _| Ok(None)), "no use for hooks on model"),
        (parallel().answer_type::<u8>(), "no use for `answer_type`"),
        (parallel().output_guardrail(tone().on_fail(OnFail::Retry)), "a team cannot retry"),
        (team(&scene, &members, Strategy::handoff()), "it has no model"),
        (scene.agent().max_turns(1).agents(members.clone(), Strategy::handoff()), "allow at least 2"),
        (swarm(members[0].clone()).on_model_start(async |_, _| Ok(None)), "no use for hooks on model"),
        (swarm(saying(&scene, &"a".repeat(50), "")), "52 characters"),
        (parallel().agents(members.clone(), Strategy::parallel()), "called twice"),
        (team(&scene, &[], Strategy::parallel()), "no members"),
        (team(&scene, &[members[0].clone(), members[0].clone()], Strategy::parallel()), "a name of its own"),
        (team(&scene, &members, rule("stranger", Condition::turns(1))), "names `stranger`"),
        (
            team(&scene, &members, rule(members[0].name(), Condition::tool_result("absent", ""))),
            "which no member that it tests has",
        ),
    ] {
        assert_mentions(&agent.build().unwrap_err(), problem);
    }
}

#[tokio::test]
async fn names_with_hyphens_work_in_every_strategy_without_a_person_or_a_plan() {
    let until = || Turns::up_to(3).until(Condition::text("said"));
    for index in 0..7 {
        let scene = Scene::new([]);
        let members = [saying(&scene, "a-1", "Said."), saying(&scene, "b-2", "Said.")];
        let first = members[0].name().to_owned();
        let chosen = first.clone();
        let router = Router::from_fn(move |transcript, _| {
            std::future::ready(Ok((transcript == "go").then(|| chosen.clone())))
        });
        let (strategy, replies) = [
            (Strategy::sequential_with(Gates::new().stop_after(&first, Condition::turns(1))), vec![]),
            (Strategy::parallel(), vec![]),
            (Strategy::round_robin(until()), vec![]),
            (Strategy::random(until()), vec![]),
            (Strategy::handoff(), vec![&first, "DONE", "Said."]),
            (Strategy::router(router), vec!["Said."]),
            (
                Strategy::swarm_with(until(), Handoffs::new().pass_to(&first, Condition::text("help"))),
                vec!["Help.", "Said."],
            ),
        ][index]
            .clone();
        let mut agent = Agent::builder(format!("{}-team", scene.name)).agents(members.clone(), strategy);
        if !replies.is_empty() {
            model().script(&scene.name, replies.into_iter().map(Reply::text));
            agent = agent.model(scripted(format!("openai/{}", scene.name)));
        }
        assert_mentions(&scene.run(agent).await.text(), "Said.");
        assert!(members.iter().any(|member| !prompts(member).is_empty()), "{index}");
    }
}

#[tokio::test]
async fn a_member_that_transfers_is_not_ended_by_its_hook_and_may_be_in_another_team_too() {
    let (scene, answers) = (Scene::new([]), Log::<String>::default());
    let seen = answers.clone();
    let b = saying(&scene, "b", "Solved.");
    let a = member(
        &scene,
        "a",
        [Reply::call(format!("transfer_to_{}", b.name()), json!({})), Reply::text("Alone.")],
    )
    .tool(echo::tool())
    .on_tool_start(async |_, _| Ok(None))
    .on_agent_end(move |answer, _| {
        seen.push(answer);
        std::future::ready(Ok(None))
    })
    .build()
    .unwrap();
    let swarm =
        member(&scene, "swarm", [Reply::call(format!("transfer_to_{}", a.name()), json!({})), done()]);
    let swarm = swarm.agents([a.clone(), b], Strategy::swarm(Turns::up_to(5))).build().unwrap();
    // The gate looks at a tool of a member's member.
    let gate = Gates::new().stop_after(swarm.name(), Condition::tool_result("echo", "never"));
    let result = scene.run(team(&scene, &[swarm, a], Strategy::sequential_with(gate))).await;
    assert_eq!((result.text(), answers.entries()), ("Alone.", vec!["Alone.".to_owned()]));
}

#[tokio::test]
async fn a_router_that_names_several_members_does_not_end_the_work() {
    let scene = Scene::new([]);
    let members = [saying(&scene, "a", "From a."), saying(&scene, "a-b", "From b.")];
    let [a, b] = members.each_ref().map(Agent::name);
    let replies = [
        format!("{b}, and then {a}"),
        format!("{a} is next"),
        format!("{a} has answered. DONE."),
        "Both.".into(),
    ];
    model().script(&scene.name, replies.map(Reply::text));
    let result =
        scene.try_run(scene.agent().agents(members.clone(), Strategy::handoff()), "go").await.unwrap();
    assert_eq!((result.text(), prompts(&members[0]).len(), prompts(&members[1]).len()), ("Both.", 1, 1));
    assert_mentions(&prompts(&members[0])[0], "From b.");
}
