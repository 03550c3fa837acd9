//! Which errors stop retries, and what the model is told.

use anyhow::Context;
use conductor_ai::__runtime::SetupFault;
use conductor_ai::{TerminalError, ToolContext, ToolError};

#[derive(Debug, thiserror::Error)]
enum Own {
    #[error(transparent)]
    Transparent(TerminalError),
    #[error("lookup failed: {0}")]
    Printed(#[source] std::io::Error),
}

#[test]
fn a_terminal_or_fatal_error_is_found_however_it_is_wrapped() {
    is_found(|| TerminalError::new("stop"), false);
    is_found(|| TerminalError::fatal("stop"), true);
}

fn is_found(stop: fn() -> TerminalError, is_fatal: bool) {
    let errors: [(ToolError, &str); 6] = [
        (stop().into(), "stop"),
        (anyhow::Error::new(stop()).into(), "stop"),
        (anyhow::Error::new(stop()).context("outer").into(), "outer: stop"),
        (None::<()>.context(stop()).unwrap_err().into(), "stop"),
        (Own::Transparent(stop()).into(), "stop"),
        (anyhow::Error::new(ToolError::from(stop()).into_error()).into(), "stop"),
    ];
    for (error, message) in errors {
        assert_eq!((error.is_terminal(), error.is_fatal(), &*error.to_string()), (true, is_fatal, message));
    }
}

#[test]
fn a_fault_of_the_setup_is_found_however_it_is_wrapped_and_is_printed_once() {
    let lack = || ToolContext::default().value::<u8>().unwrap_err();
    let errors: [ToolError; 7] = [
        lack().into(),
        anyhow::Error::new(lack()).context("outer").into(),
        None::<()>.context(lack()).unwrap_err().into(),
        Own::Transparent(lack()).into(),
        anyhow::Error::new(ToolError::from(lack()).into_error()).into(),
        ToolContext::default().credential("u8").unwrap_err().into(),
        ToolContext::builder().state("a", "text").build().unwrap().state().get::<u8>("a").unwrap_err().into(),
    ];
    for error in errors {
        assert_eq!(SetupFault::behind(&error).unwrap().for_model(), "The tool is unavailable.");
        assert_eq!((error.is_terminal(), error.to_string().matches("`u8`").count()), (true, 1), "{error}");
    }
}

#[test]
fn any_other_error_is_retried_and_no_cause_is_printed_twice() {
    let error = ToolError::from(Own::Printed(std::io::Error::other("disk")));
    assert_eq!((error.is_terminal(), &*error.to_string()), (false, "lookup failed: disk"));
}

#[test]
fn the_state_refuses_what_it_cannot_hold_and_keeps_what_it_had() {
    let ctx = ToolContext::builder().state("a", "private").build().unwrap();
    let error = ctx.state().set("a", "x".repeat(300_000)).unwrap_err();
    assert!(error.to_string().contains("would take the state over 262144 bytes"), "{error}");
    assert!(ToolError::from(error).is_terminal());
    assert_eq!(ctx.state().get::<u8>("a").unwrap_err().to_string(), "the state's `a` does not hold a `u8`");
    assert_eq!(ctx.state().get::<String>("a").unwrap().unwrap(), "private");
}
