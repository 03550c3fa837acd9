//! The program `conductor-ai`: a command and a page that show and steer runs, with none of the user's code.
//!
//! This is public only for the program's `main`, and is no part of the API.

mod action;
mod command;
mod filter;
mod inbox;
mod listed;
mod snapshot;
mod timeline;
mod web;

pub use self::command::main;
