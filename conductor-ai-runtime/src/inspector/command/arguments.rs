//! What can be typed. The comments are the command's help.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::inspector::filter::Filter;

const EXIT_CODES: &str = "Exit codes:
  0  Done
  1  A followed run has no answer, a check has found a problem, or you have declined
  2  A bad argument or setting
  3  No such run, agent or database
  4  The run is not in a state to take that
  5  The server or the file cannot be used";

/// Shows and steers the runs of durable agents, in a file or on a Conductor server
#[derive(Parser)]
#[command(name = "conductor-ai", version, after_help = EXIT_CODES)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// A server's URL, or a file as sqlite:PATH. The default is the variable `CONDUCTOR_SERVER_URL`
    #[arg(long, global = true, display_order = 100)]
    pub url: Option<String>,
    /// The domain to start runs in, and the only one to list
    #[arg(long, global = true, display_order = 100)]
    pub domain: Option<String>,
    /// Print one JSON value a line
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// List runs, newest first
    Runs {
        #[command(flatten)]
        filter: Filter,
        /// How many at most, or 0 for all. The default is 50, or all with --json
        #[arg(long)]
        limit: Option<usize>,
    },
    /// Print a run as a transcript, with times and tokens
    Show(Target),
    /// Print a run's events as they come, up to its end
    Follow(Target),
    /// List what runs are waiting for
    Waits {
        /// Only this run's
        #[arg(conflicts_with = "agent")]
        id: Option<String>,
        /// Only those in the runs of this agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Say yes to a wait, but for the calls that you deny or change
    Approve {
        #[command(flatten)]
        wait: WaitTarget,
        /// For the model
        #[arg(long, default_value = "", hide_default_value = true, conflicts_with_all = ["deny", "change"])]
        comment: String,
        /// Keep this call from running, and tell the model why
        #[arg(long, value_name = "CALL[=REASON]")]
        deny: Vec<String>,
        /// Run this call with other arguments
        #[arg(long, value_name = "CALL=JSON", value_parser = pair)]
        change: Vec<(String, String)>,
    },
    /// Say no to a wait. After an approval or a review, that ends the run
    Reject {
        #[command(flatten)]
        wait: WaitTarget,
        /// Why
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Answer a question, send a message, pick a speaker, or replace a text under review
    Respond {
        #[command(flatten)]
        wait: WaitTarget,
        /// The answer
        text: String,
        /// Read the answer as JSON
        #[arg(long)]
        as_json: bool,
    },
    /// Tell a run's model something, once its turn is over
    Signal {
        #[command(flatten)]
        run: Target,
        /// What it is told
        text: String,
    },
    /// Hold runs before their next step
    Pause(Targets),
    /// Let paused runs go on
    Resume(Targets),
    /// End runs once their turn is over
    Stop(Targets),
    /// End runs at once
    Cancel {
        #[command(flatten)]
        runs: Targets,
        /// Why
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
    },
    /// Take runs on from the step at which they failed, timed out or were cancelled
    Retry(Targets),
    /// Start a run of an agent that a worker serves, and print its id
    Start(Start),
    /// Save a run as a file that a test can replay. It waits for the run's end
    Record {
        #[command(flatten)]
        run: Target,
        /// Where to save it
        file: PathBuf,
        /// Leave out what matches this regular expression
        #[arg(long, value_name = "PATTERN")]
        redact: Vec<String>,
    },
    /// Delete runs that have ended. It asks first
    Delete {
        #[command(flatten)]
        runs: Targets,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete all runs that ended long enough ago. It asks first
    Prune {
        /// Such as 30d or 12h
        #[arg(long, value_name = "AGE", value_parser = duration)]
        older_than: Duration,
        /// Only the runs of this agent
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// List an agent's versions, with their open runs
    Versions {
        /// Its name
        agent: String,
    },
    /// Check the server's version and settings, or that the file can be used
    Check {
        /// Also check that this secret is set
        #[arg(long, value_name = "NAME")]
        secret: Vec<String>,
    },
    /// Serve a page on loopback that shows and steers runs, and print its link
    Ui {
        /// The default is any that is free
        #[arg(long, default_value_t = 0, hide_default_value = true)]
        port: u16,
        /// Let the page change nothing
        #[arg(long)]
        read_only: bool,
    },
}

#[derive(Args)]
pub(super) struct Target {
    /// The run's id, or a beginning of it that no other has
    pub id: String,
}

#[derive(Args)]
pub(super) struct Targets {
    /// Each run's id, or a beginning of it that no other has
    #[arg(required = true, value_name = "ID")]
    pub ids: Vec<String>,
}

#[derive(Args)]
pub(super) struct WaitTarget {
    #[command(flatten)]
    pub run: Target,
    /// As `waits` lists it. Without it, the answer goes to the one wait that is open now
    #[arg(long)]
    pub wait: Option<String>,
}

#[derive(Args)]
pub(super) struct Start {
    /// Its name
    pub agent: String,
    /// What it is asked
    pub prompt: String,
    /// Then follow the run to its end
    #[arg(long, short)]
    pub follow: bool,
    /// The default is the current one
    #[arg(long, value_name = "NUMBER")]
    pub agent_version: Option<u32>,
    /// The session id
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// Go on with this conversation
    #[arg(long, value_name = "ID")]
    pub conversation: Option<String>,
    /// An entry of the state. A value that is not JSON is a text
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    pub state: Vec<(String, String)>,
    /// An idempotency key: a second start with it gives the first run
    #[arg(long)]
    pub key: Option<String>,
    /// Such as 10m
    #[arg(long, value_parser = duration)]
    pub timeout: Option<Duration>,
}

fn pair(typed: &str) -> Result<(String, String), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("write a name, `=` and a value")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

fn duration(typed: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(typed.trim()).map_err(|_| "write a number and a unit, such as 90s, 12h or 30d")
}
