//! A long run and a full store. By default they are small, and this only checks what is shown of them.

use std::time::{Duration, Instant};

use anyhow::Result;
use conductor_ai_runtime::dev::Reply;
use conductor_ai_tests::browser::Browser;
use conductor_ai_tests::{Scene, done, engine_url, model, plain_tool, tests_embedded};
use serde_json::json;

use super::{Page, json_of, text_of};

fn size(variable: &str, default: u32) -> u32 {
    std::env::var(variable).map_or(default, |text| text.trim().parse().unwrap())
}

/// Copies the row and the opening of the run with this `id`.
fn fill_file(id: &str, copies: u32) -> Result<()> {
    let file = rusqlite::Connection::open(engine_url().trim_start_matches("sqlite:"))?;
    file.busy_timeout(Duration::from_secs(150))?;
    let columns = "agent, version, domain, conversation, is_stateful, started, status, ended";
    Ok(file.execute_batch(&format!(
        "BEGIN IMMEDIATE;
         WITH RECURSIVE counter(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM counter WHERE n < {copies})
         INSERT INTO runs (id, session, length, {columns})
         SELECT lower(hex(randomblob(16))), 'copy', 1, {columns} FROM counter, runs WHERE id = '{id}';
         INSERT INTO facts (run, position, entry)
         SELECT number, 0, (SELECT entry FROM facts JOIN runs ON run = number WHERE runs.id = '{id}' AND position = 0)
         FROM runs WHERE session = 'copy';
         COMMIT"
    ))?)
}

#[tokio::test]
async fn a_long_run_is_shown_whole_and_a_long_list_a_page_at_a_time() -> Result<()> {
    let (turns, scene) = (size("INSPECTOR_TURNS", 25), Scene::hosted("openai/gpt-6-luna", []));
    let calls = (0..turns).map(|_| Reply::call("read", json!({})));
    model().script(scene.script(), calls.chain([done()]));
    let read = plain_tool("read", async |_| Ok("Two kilobytes. ".repeat(136).into()));
    // The scripted model keeps each request.
    let brief = scene.agent().on_model_start(async |messages, _| Ok(Some(messages[..1].to_vec())));
    let run = scene.runtime.run(&brief.tool(read).max_turns(turns + 1).build()?, "go").await?;
    let (id, agent) = (run.execution_id(), &*scene.name);
    if tests_embedded() {
        fill_file(id, size("INSPECTOR_RUNS", 120))?;
    }
    for arguments in
        [&["show", &id[..12]][..], &["runs", "--agent", agent], &["runs", "--agent", agent, "--before", "1d"]]
    {
        let began = Instant::now();
        text_of(arguments).await;
        println!("{:?} for {arguments:?}", began.elapsed());
    }

    let (page, browser) = (Page::serve(&["--domain", agent]).await, Browser::start().await?);
    let rows = if tests_embedded() { 50 } else { 1 };
    for (view, selector, count) in
        [(format!("runs/{id}"), ".step", 2 * turns + 2), (format!("runs?agent={agent}"), "tbody tr", rows)]
    {
        browser.open("about:blank").await?;
        browser.open(&format!("{}#/{view}", page.link)).await?;
        // By the page's own clock, from the click on the link to the frame after the one that shows them.
        let script = "const frame = () => new Promise(requestAnimationFrame);
                      while (!document.querySelector(arguments[0])) await frame();
                      await frame(); await frame();
                      return [document.querySelectorAll(arguments[0]).length, performance.now()]";
        let drawn = browser.execute(script, json!([selector])).await?;
        assert_eq!(drawn[0], count);
        println!("{:.0} ms for {view}", drawn[1].as_f64().unwrap());
    }
    if tests_embedded() {
        browser.click(".more").await?;
        assert_eq!(browser.wait_for(51, "tbody tr").await?.len(), 100);
    }

    let shown = json_of(&["show", id]).await.remove(0);
    let last = &shown["steps"].as_array().unwrap().last().unwrap()["id"];
    browser.open(&format!("{}#/runs/{id}/{last}", page.link)).await?;
    browser.wait_for(1, ".step[aria-current]").await?;
    let script = "const { x, y } = document.querySelector('.step[aria-current]').getBoundingClientRect();
                  return document.elementFromPoint(x + 5, y + 5)?.closest('a')?.hash";
    assert_eq!(browser.execute(script, json!([])).await?, format!("#/runs/{id}/{last}"));
    Ok(())
}
