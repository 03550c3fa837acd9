//! Every test here runs on a real Conductor server, which they share. Only the model is scripted.
//! Those that `needs_conductor.txt` does not name also run on the embedded engine.
//! A test named `pNN_..` proves that promise of `tests/PROMISES.md`.

mod agent_tools;
mod answers;
mod api;
mod approvals;
mod authentication;
mod callbacks;
mod chat;
mod cli;
mod control;
mod conversation;
mod credentials;
mod dependability;
mod deploying;
mod elsewhere;
mod embedded;
mod evals;
mod events;
mod external_agents;
mod files;
mod flows;
mod format_1;
mod gateway;
mod guardrails;
mod hosted;
mod http;
#[cfg(unix)]
mod inspector;
mod leaks;
mod leases;
mod literal_text;
mod long_runs;
mod mcp;
mod media;
mod members;
mod mended;
mod model_failures;
mod model_task;
mod monitoring;
mod namesakes;
mod on_demand;
mod operating;
mod outcomes;
mod people;
mod plans;
mod quirks;
mod released;
mod replay;
mod retries;
mod routes;
#[cfg(target_os = "linux")]
mod sandbox;
mod schedules;
mod settings;
mod soak;
mod state;
mod steering;
mod storage;
mod teams;
mod together;
mod tool_guardrails;
mod tools;
