//! What `build()` refuses of a flow.

use conductor_ai::{Agent, AgentBuilder, Flow, Strategy};

fn flow() -> AgentBuilder {
    Agent::builder("flow").flow(async |_: Flow, text: String| Ok(text))
}

#[test]
fn a_setting_that_a_flow_would_ignore_is_refused() {
    let helper =
        |instructions| Agent::builder("helper").model("openai/m").instructions(instructions).build().unwrap();
    for (agent, problem) in [
        (flow().model("openai/m"), "no use for a model"),
        (flow().instructions("Be brief."), "no use for instructions"),
        (flow().max_turns(3), "no use for `max_turns`"),
        (flow().temperature(0.5), "no use for the settings of a model"),
        (flow().answer_type::<u8>(), "no use for `answer_type`"),
        (flow().on_model_end(async |_, _| Ok(None)), "no use for hooks on model calls"),
        (flow().agents([helper("a")], Strategy::parallel()), "no use for members"),
        (flow().flow(async |_: Flow, (): ()| Ok(())), "`flow` is given twice"),
        (flow().uses([&helper("a"), &helper("b")]), "two agents named `helper`"),
        (flow().uses([&flow().build().unwrap()]), "has the same name"),
        (Agent::builder("lone").model("openai/m").uses([&helper("a")]), "only a `flow`"),
    ] {
        let error = agent.build().unwrap_err().to_string();
        assert!(error.contains(problem), "{error}");
    }
}
