//! PostgreSQL with pgvector, from conda-forge, on loopback.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use conductor_ai_runtime::dev::DevServerBuilder;
use tempfile::TempDir;

use crate::{conda, run};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
/// Its input closes however the tests end, also when the database is in a `static`.
const WATCHDOG: &str = r#"read -r _; "$0" -D db -m immediate stop; rm -rf "$PWD""#;

/// A database of its own, which ends when this is dropped or the process ends.
#[derive(Debug)]
pub struct Postgres {
    port: u16,
    watchdog: Child,
    _data: TempDir,
}

impl Postgres {
    /// Installs it first, if that has not been done.
    pub fn start() -> Self {
        let (data, programs) =
            (tempfile::tempdir().unwrap(), conda::install("postgres", &["postgresql", "pgvector"]));
        let user = (data.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(data.path(), user, None).unwrap();
        let command = |program: &str| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(data.path()).env("HOME", data.path()).process_group(0);
            if let Some(user) = user {
                command.uid(user);
            }
            command
        };
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        // No test crashes the machine, so nothing need reach the disk.
        let options =
            format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off");
        run(command("initdb").args(["-D", "db", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]));
        let mut watchdog = command("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).arg(programs.join("pg_ctl"));
        let watchdog =
            watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        run(command("pg_ctl").args(["-D", "db", "-w", "-l", "log", "-o", &options, "start"]));
        run(command("psql").args([
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-U",
            "postgres",
            "-c",
            "create extension vector",
        ]));
        Self { port, watchdog, _data: data }
    }

    /// As the server is told it.
    pub fn url(&self) -> String {
        format!("jdbc:postgresql://127.0.0.1:{}/postgres", self.port)
    }

    /// Has `server` keep everything here, as `docs/operating.md` says.
    pub fn under(&self, server: DevServerBuilder) -> DevServerBuilder {
        let settings = [
            ("conductor.db.type", "postgres"),
            ("conductor.queue.type", "postgres"),
            ("conductor.indexing.type", "postgres"),
            ("conductor.workflow-execution-lock.type", "postgres"),
            ("conductor.app.lockLeaseTime", "10s"),
            ("spring.datasource.url", &self.url()),
            ("spring.datasource.username", "postgres"),
            ("spring.datasource.hikari.maximum-pool-size", "20"),
        ];
        settings.into_iter().fold(server, |server, (name, value)| server.setting(name, value))
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.watchdog.wait());
    }
}
