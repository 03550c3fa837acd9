//! Every test here runs on a real Conductor server, which they share. Only the model is scripted.
//! A test named `pNN_..` proves that promise of `docs/promises.md`.

mod agent_tools;
mod answers;
mod api;
mod approvals;
mod authentication;
mod callbacks;
mod cli;
mod conversation;
mod credentials;
mod dependability;
mod deploying;
mod elsewhere;
mod events;
mod external_agents;
mod format_1;
mod guardrails;
mod http;
mod literal_text;
mod mcp;
mod media;
mod monitoring;
mod outcomes;
mod people;
mod plans;
mod retries;
mod schedules;
mod settings;
mod shortcuts;
mod soak;
mod state;
mod steering;
mod teams;
mod together;
mod tool_guardrails;
mod tools;
