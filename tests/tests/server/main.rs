//! Every test here runs on a real Conductor server, which they share. Only the model is scripted.
//! A test named `pNN_..` proves that promise of `docs/promises.md`.

mod approvals;
mod callbacks;
mod conversation;
mod credentials;
mod deploying;
mod guardrails;
mod http;
mod literal_text;
mod outcomes;
mod retries;
mod state;
mod together;
mod tool_guardrails;
mod tools;
