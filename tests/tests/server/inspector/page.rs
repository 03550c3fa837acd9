//! The page, in headless Chromium. `INSPECTOR_SCREENSHOTS=folder` keeps a picture of each view.

use std::time::Duration;

use anyhow::Result;
use conductor_ai::{Agent, Guardrail, Image, OnFail, Strategy, ToolContext, ToolDef, ToolError, Turns};
use conductor_ai_runtime::dev::Reply;
use conductor_ai_runtime::{Outcome, RunInput};
use conductor_ai_tests::browser::Browser;
use conductor_ai_tests::{Log, Scene, Stage, assert_error, assert_mentions, done, in_time, model, value};
use serde_json::{Value, json};

use super::{Page, refund, refunding, settled};

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\"> & <b>not bold</b>";
const PHOTO: &[u8] = include_bytes!("../../../../examples/support/tests/chat/toaster.png");
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";
const DOWN: &str = "\u{e015}";

/// Waits until some element that matches has this `text` in it.
async fn sees(browser: &Browser, selector: &str, text: &str) -> Result<()> {
    browser.wait_until(selector, |texts| texts.iter().any(|own| own.contains(text))).await.map(drop)
}

async fn click(browser: &Browser, selector: &str) -> Result<()> {
    browser.wait_for(1, selector).await?;
    browser.click(selector).await
}

async fn ask(browser: &Browser, expression: &str) -> Result<Value> {
    browser.execute(&format!("return {expression}"), json!([])).await
}

async fn picture(browser: &Browser, name: &str) -> Result<()> {
    if let Some(folder) = std::env::var_os("INSPECTOR_SCREENSHOTS") {
        std::fs::write(std::path::Path::new(&folder).join(name), browser.screenshot().await?)?;
    }
    Ok(())
}

/// It asks another agent, looks at a photo, and wants two refunds.
fn shop(paid: &Log<u64>) -> Agent {
    let pace = Duration::from_millis(25);
    let model_of = |name: &str, replies: Vec<Reply>| {
        model().script(
            name,
            replies.into_iter().zip(1..).map(|(reply, turn)| reply.paced(pace).usage(640 * turn, 48)),
        );
        Agent::builder(name).model(model().hosted(format!("ollama/{name}")))
    };
    let lookup = |name, pause, found: Value| {
        let body = move |_: Value, _: ToolContext| {
            let found = found.clone();
            async move {
                tokio::time::sleep(pace * pause).await;
                Ok::<_, ToolError>(found)
            }
        };
        let schema = json!({"type": "object", "properties": {"order": {"type": "integer"}}});
        ToolDef::from_fn(name, "Look it up.", body).with_input_schema(schema)
    };
    let order = json!({"order": 1003});
    let policy = vec![
        Reply::call("search_terms", order.clone()),
        Reply::text("Damage in transit is refunded, with postage."),
    ];
    let policy = model_of("policy", policy).tool(lookup("search_terms", 8, json!("4.2: Damage in transit")));
    let looking = Reply::call("find_order", order.clone()).and_call("packing_photo", order);
    let replies = vec![
        looking.and_call("policy", json!({"request": "Is a cracked toaster refunded?"})),
        Reply::text("It left us whole, so it broke in transit. I will refund the price and the postage.")
            .and_call("refund", json!({"cents": 8900}))
            .and_call("refund", json!({"cents": 490})),
        Reply::text(MARKUP),
    ];
    let support = model_of("support", replies)
        .input_guardrail(Guardrail::deny_pattern("card_numbers", r"\d{16}").replace_with("[card]"))
        .tool(lookup("find_order", 6, json!({"item": "toaster", "cents": 8900, "postage": 490})))
        .tool(lookup("packing_photo", 12, json!(Image::new(PHOTO, "image/png"))))
        .tool(ToolDef::agent(&policy.build().unwrap()))
        .tool(refund(paid));
    support.on_agent_start(async |_, _| Ok(None)).build().unwrap()
}

#[tokio::test]
async fn a_run_is_found_read_by_keyboard_and_decided_call_by_call() -> Result<()> {
    let (scene, paid, browser) = (Scene::new([]), Log::default(), Browser::start().await?);
    let mut page = Page::serve(&["--domain", &scene.name]).await;
    browser.resize(1280, 860).await?;
    browser.open(&format!("{}#/runs?agent=support", page.link)).await?;
    sees(&browser, ".empty", "No run matches").await?;

    let input =
        RunInput::new("My toaster, order 1003, came cracked.").attach(PHOTO, "image/png").session_id("ann");
    let run = settled(&scene, &shop(&paid), input.state("note", MARKUP)).await;
    sees(&browser, "tbody tr", "waitingsupportMy toaster").await?;
    picture(&browser, "runs.png").await?;
    browser.type_into("[name=session]", &format!("bob{ENTER}")).await?;
    browser.wait_until("tbody tr", <[String]>::is_empty).await?;
    browser.type_into("[name=since]", &format!("lately{ENTER}")).await?;
    sees(&browser, "#problem", "is no time").await?;
    browser.open(&format!("{}#/runs?agent=support&status=waiting", page.link)).await?;
    click(&browser, "tbody a").await?;

    sees(&browser, ".request", "support needs approval").await?;
    sees(&browser, "#count", "1").await?;
    let own =
        ["on_agent_start", "card_numbers", "model", "check calls", "find_order", "packing_photo", "policy"];
    let names =
        [&["support"], &own[..], &["model", "search_terms", "model", "model", "check calls", "approval"]]
            .concat();
    assert_eq!(browser.texts(".step b").await?, names);
    assert_eq!(browser.texts(".timeline li li li b").await?, ["model", "search_terms", "model"]);
    picture(&browser, "run.png").await?;
    let bars = "[...document.querySelectorAll('.step.model .track')].map((bar) => parseFloat(getComputedStyle(bar, '::before').left))";
    let lefts: Vec<f64> = serde_json::from_value(ask(&browser, bars).await?)?;
    assert!(lefts.is_sorted() && lefts[0] < lefts[3], "{lefts:?}");
    let pictures =
        "Promise.all([...document.images].map((image) => (image.loading = 'eager', image.decode())))";
    assert_eq!(ask(&browser, &format!("{pictures}.then((all) => all.length)")).await?, 2);

    // Three actions, two calls, a comment and two answers come before the timeline.
    browser.press(&TAB.repeat(9)).await?;
    browser.press(&DOWN.repeat(2)).await?;
    sees(&browser, ".details", "card_numbers passes it").await?;
    browser.press(&DOWN.repeat(3)).await?;
    sees(&browser, ".details h2", "find_order").await?;
    browser.reload().await?;
    sees(&browser, ".details:not([hidden])", r#"{"order":1003}find_order returns"#).await?;
    picture(&browser, "step.png").await?;

    browser.resize(380, 760).await?;
    assert_eq!(ask(&browser, "document.querySelector('main').scrollWidth <= 380").await?, true);
    browser.click(".call:nth-of-type(1) [value=change]").await?;
    browser.click(".call:nth-of-type(2) [value=deny]").await?;
    browser.type_into(".call:nth-of-type(2) .reason", "No postage.").await?;
    browser.type_into(".call .arguments", "{").await?;
    browser.click(".approve").await?;
    sees(&browser, ".request .problem", "is not JSON").await?;
    picture(&browser, "narrow.png").await?;
    browser.type_into(".call .arguments", &format!("{{\"cents\": {}}}", u64::MAX)).await?;
    browser.click(".approve").await?;
    sees(&browser, "h1 .badge", "answered").await?;
    assert_eq!(paid.entries(), [u64::MAX]);
    assert_error(&in_time(run.result()).await?.tool_calls()[4].result, "No postage.");

    assert_eq!(browser.texts(".messages .assistant .text").await?.last().unwrap(), MARKUP);
    assert_mentions(&browser.texts(".state").await?[0], &format!("\"refunded\": {}", u64::MAX));
    assert_eq!(ask(&browser, "document.querySelectorAll('.text *, .state *, .request').length").await?, 0);
    browser.open(&format!("{}#/runs/{}", page.link, "0".repeat(32))).await?;
    sees(&browser, "#problem", &"0".repeat(32)).await?;
    page.process.kill().await?;
    sees(&browser, "#problem", "does not answer").await
}

#[tokio::test]
async fn text_arrives_live_and_a_run_is_signalled_cancelled_and_retried() -> Result<()> {
    let stalled = Reply::text("So far and no further").stalled_after(2);
    let scene = Scene::hosted(
        "openai/gpt-6-luna",
        [stalled, Reply::error(400, "the key has expired"), done(), done()],
    );
    let agent = scene.agent().build()?;
    let (page, browser) = (Page::serve(&["--domain", &scene.name]).await, Browser::start().await?);
    let run = scene.runtime.start(&agent, MARKUP).await?;
    browser.open(&page.of_run(&run)).await?;
    sees(&browser, ".messages .live", "So far").await?;

    click(&browser, "button.signal").await?;
    browser.press(ENTER).await?;
    sees(&browser, "dialog .problem", "must have text").await?;
    browser.type_into("dialog input", &format!("In French.{ENTER}")).await?;
    sees(&browser, ".messages .user", "In French.").await?;
    browser.wait_until("dialog", <[String]>::is_empty).await?;
    click(&browser, "button.pause").await?;
    click(&browser, "button.resume").await?;
    browser.wait_for(1, "button.pause").await?;
    click(&browser, "button.cancel").await?;
    browser.press(&format!("Too slow.{ENTER}")).await?;
    sees(&browser, ".failure", "Too slow.").await?;
    sees(&browser, ".step.model", "interrupted").await?;
    assert_eq!(in_time(run.result()).await.unwrap_err().outcome(), Some(&Outcome::Cancelled));

    let retrying = async {
        click(&browser, "button.retry").await?;
        sees(&browser, ".failure", "the key has expired").await?;
        sees(&browser, ".step.failed", "model").await?;
        picture(&browser, "failed.png").await?;
        click(&browser, "button.retry").await?;
        sees(&browser, "h1 .badge", "answered").await
    };
    scene.serving(&agent, Box::pin(retrying)).await?;
    assert_eq!(scene.last_request().messages.last().unwrap().text(), Some("In French."));
    assert_eq!(browser.texts(".step:not(.done), .live, .actions button").await?, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_inbox_takes_each_kind_of_answer_unless_it_is_read_only() -> Result<()> {
    let (stage, browser) = (Stage::default(), Browser::start().await?);
    let replies = [Reply::call("ask", json!({"question": MARKUP})), Reply::text("rude"), refunding(&[1])];
    let clerk =
        stage.agent("clerk", replies).tool(ToolDef::human("ask", "Ask.")).tool(refund(&Log::default()));
    let clerk = clerk.output_guardrail(Guardrail::deny_pattern("manners", "rude").on_fail(OnFail::AskHuman));
    let members = [clerk.build()?, stage.agent("idler", []).build()?];
    let team = stage.team("desk").agents(members, Strategy::manual(Turns::up_to(2))).build()?;
    let domain = team.name().trim_start_matches("desk_");
    let (page, viewer) =
        (Page::serve(&["--domain", domain]).await, Page::serve(&["--domain", domain, "--read-only"]).await);
    browser.open(&format!("{}#/waits", page.link)).await?;
    sees(&browser, ".empty", "Nothing is waiting.").await?;
    let run = stage.runtime().start(&team, "go").await?;
    sees(&browser, ".request", "needs its next speaker").await?;

    for link in [format!("{}#/waits", viewer.link), viewer.of_run(&run)] {
        browser.open(&link).await?;
        sees(&browser, ".request", "needs its next speaker").await?;
        assert_eq!(browser.texts(".request button, .actions button").await?, [""; 0]);
    }
    browser.open(&format!("{}#/waits", page.link)).await?;
    click(&browser, ".request button").await?;
    sees(&browser, ".request .text", MARKUP).await?;
    browser.type_into(".request textarea", "The blue one.").await?;
    picture(&browser, "inbox.png").await?;
    browser.click(".request .respond").await?;
    sees(&browser, ".request", "needs a review for manners").await?;
    browser.click(".request a").await?;
    browser.wait_for(1, ".one .request").await?;
    browser.type_into(".request textarea", "kind").await?;
    browser.click(".request .respond").await?;
    sees(&browser, ".request .text", "kind").await?;
    browser.click(".request button").await?;
    browser.wait_for(1, ".request .call").await?;
    browser.type_into(".request .controls textarea", "Not today.").await?;
    browser.click(".request .reject").await?;

    let error = in_time(run.result()).await.unwrap_err();
    assert_eq!((error.outcome(), error.reason()), (Some(&Outcome::Rejected), Some("Not today.")));
    assert_eq!(stage.requests("clerk")[1].tool_results(), [&value("The blue one.")]);
    Ok(())
}
