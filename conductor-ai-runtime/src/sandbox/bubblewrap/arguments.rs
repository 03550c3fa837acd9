//! Bubblewrap's command line, which is all that a sandbox holds.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use conductor_ai::executor::{Job, WORKING_DIR};

use super::interpreter::Interpreter;

/// Programs and their libraries. `/usr` as a whole is not among them, since applications are kept in `/usr/src`.
const SYSTEM: [&str; 17] = [
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/usr/bin",
    "/usr/include",
    "/usr/lib",
    "/usr/lib32",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/share",
    "/usr/local/bin",
    "/usr/local/lib",
    "/etc/alternatives",
    "/etc/fonts",
    "/etc/ld.so.cache",
    "/etc/matplotlibrc",
];
/// For names and certificates.
const NETWORK: [&str; 7] = [
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
];
const CONFINEMENT: [&str; 12] = [
    "--unshare-all",
    "--unshare-user",
    "--die-with-parent",
    // So that it cannot type into the worker's terminal.
    "--new-session",
    "--cap-drop",
    "ALL",
    "--uid",
    "1000",
    "--gid",
    "1000",
    "--hostname",
    "sandbox",
];
/// Says that the sandbox is made, and starts the command once it is told to. If the worker dies first, it never does.
const GATE: &str = r#"echo; read -r _ && exec "$@" </dev/null"#;

#[derive(Clone)]
pub(super) struct Setup {
    pub program: PathBuf,
    pub interpreter: Interpreter,
    /// Whether the code is kept from making user namespaces, which would open more of the kernel to it.
    pub bars_namespaces: bool,
}

/// The writable folders that are in memory.
pub(super) fn temporary_folders(job: &Job) -> impl Iterator<Item = &'static str> {
    let is_mounted = |folder: &str| job.mounts.iter().any(|mount| mount.at == Path::new(folder));
    ["/tmp", "/dev/shm", WORKING_DIR].into_iter().filter(move |folder| !is_mounted(folder))
}

pub(super) fn command(setup: &Setup, job: &Job) -> Command {
    let Interpreter { name, program, files } = &setup.interpreter;
    let mut command = Command::new(&setup.program);
    command.args(CONFINEMENT).args(job.has_network.then_some("--share-net"));
    command.args(setup.bars_namespaces.then_some("--disable-userns"));
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    for folder in temporary_folders(job) {
        command.args(["--tmpfs", folder]);
    }
    let mut shown: Vec<&Path> = Vec::new();
    let network = NETWORK.iter().filter(|_| job.has_network);
    for path in SYSTEM.iter().chain(network).map(Path::new).chain(files.iter().map(PathBuf::as_path)) {
        if shown.iter().any(|outer| path.starts_with(outer)) {
            continue;
        }
        // Such as `/bin`, whose own links are relative to `/usr/bin`.
        match path.read_link().ok().filter(|_| path.parent() == Some(Path::new("/"))) {
            Some(target) => command.arg("--symlink").arg(target).arg(path),
            None => command.arg("--ro-bind-try").arg(path).arg(path),
        };
        shown.push(path);
    }
    for mount in &job.mounts {
        command.arg(if mount.is_writable { "--bind" } else { "--ro-bind" }).arg(&mount.host).arg(&mount.at);
    }
    command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORKING_DIR]);
    command.args(["--", "/bin/sh", "-c", GATE, "sandbox"]);
    command.args(job.command.iter().enumerate().map(|(index, word)| match (index, word == name) {
        (0, true) => program.as_os_str(),
        _ => word.as_ref(),
    }));

    // Not as arguments, which every user of the machine can read.
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", program.parent().unwrap_or(program).display());
    command.env_clear().envs([("PATH", &*path), ("HOME", "/tmp"), ("USER", "sandbox"), ("LANG", "C.UTF-8")]);
    command.envs(job.env.iter().map(|(name, value)| (name, value.expose())));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}
