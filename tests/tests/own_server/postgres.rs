//! PostgreSQL with pgvector, from conda-forge, on loopback.

use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    pub port: u16,
    data: TempDir,
    programs: PathBuf,
    user: Option<u32>,
}

impl Postgres {
    pub fn start() -> Self {
        let data = tempfile::tempdir().unwrap();
        let user = (data.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        chown(data.path(), user, None).unwrap();
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let postgres = Self { port, data, programs: install(), user };
        let options = format!("-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=");
        run(postgres.command("initdb").args(["-D", "db", "-U", "postgres", "-A", "trust"]));
        run(postgres.command("pg_ctl").args(["-D", "db", "-w", "-l", "log", "-o", &options, "start"]));
        run(postgres.command("psql").args([
            "-h",
            "127.0.0.1",
            "-p",
            &port.to_string(),
            "-U",
            "postgres",
            "-c",
            "create extension vector",
        ]));
        postgres
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(self.data.path()).env("HOME", self.data.path());
        if let Some(user) = self.user {
            command.uid(user);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        drop(self.command("pg_ctl").args(["-D", "db", "-m", "immediate", "stop"]).output());
    }
}

/// It goes where the user `nobody` can read it, which a home directory is not.
fn install() -> PathBuf {
    let prefix = std::env::temp_dir().join("conductor-ai-postgres");
    if !prefix.join("complete").exists() {
        let is_there = |manager: &&str| Command::new(manager).arg("--version").output().is_ok();
        let manager = ["micromamba", "mamba", "conda"].into_iter().find(is_there);
        let manager = manager.expect(
            "the RAG test gets PostgreSQL and pgvector from conda-forge; install micromamba or conda",
        );
        drop(std::fs::remove_dir_all(&prefix));
        let options = ["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"];
        run(Command::new(manager).args(options).arg(&prefix).args(["postgresql", "pgvector"]));
        std::fs::write(prefix.join("complete"), "").unwrap();
    }
    Path::join(&prefix, "bin")
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}
