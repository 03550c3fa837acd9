//! Where an interpreter is, and which of the machine's files are its own.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use conductor_ai::__runtime::SandboxSpec;

const MAX_LINKS: usize = 16;
/// Beside the `bin` that holds a program.
const LIBRARIES: [&str; 3] = ["lib", "lib64", "libexec"];
/// What else a Python's installation or environment has. Its top folder may be a project's, or a home.
const PYTHON_PARTS: [&str; 3] = ["bin", "pyvenv.cfg", "ssl"];
const ASK_PYTHON: &str = "import sys; print(sys.executable, sys.prefix, sys.base_prefix, sep='\\n')";

#[derive(Clone)]
pub(super) struct Interpreter {
    /// As the user has written it.
    pub name: String,
    pub program: PathBuf,
    /// Not all of them exist.
    pub files: BTreeSet<PathBuf>,
}

impl Interpreter {
    pub fn find(sandbox: &SandboxSpec) -> Result<Self, String> {
        let name = sandbox.interpreter.first().cloned().unwrap_or_default();
        let mut program = locate(Path::new(&name)).ok_or_else(|| {
            format!(
                "the interpreter `{name}` is not found; install it, or name it with `Sandbox::interpreter`"
            )
        })?;
        check_out_of_reach(&program, sandbox)?;
        let mut files = BTreeSet::new();
        if sandbox.is_python() {
            let [real, prefixes @ ..] = ask_python(&program).ok_or_else(|| {
                format!("`{}` does not run; name a Python 3 with `Sandbox::interpreter`", program.display())
            })?;
            program = real;
            files.extend(
                prefixes
                    .iter()
                    .flat_map(|prefix| LIBRARIES.iter().chain(&PYTHON_PARTS).map(|part| prefix.join(part))),
            );
        }
        let target = |link: &PathBuf| Some(link.parent()?.canonicalize().ok()?.join(link.read_link().ok()?));
        for path in std::iter::successors(Some(program.clone()), target).take(MAX_LINKS) {
            let prefix = path.parent().filter(|folder| folder.ends_with("bin")).and_then(Path::parent);
            files.extend(prefix.into_iter().flat_map(|prefix| LIBRARIES.map(|part| prefix.join(part))));
            files.insert(path);
        }
        Ok(Self { name, program, files })
    }
}

/// As a shell would find it.
pub(super) fn locate(program: &Path) -> Option<PathBuf> {
    let on_path = std::env::var_os("PATH").unwrap_or_default();
    let folders = if program.components().count() > 1 {
        vec![PathBuf::new()]
    } else {
        std::env::split_paths(&on_path).collect()
    };
    folders
        .into_iter()
        .filter_map(|folder| path::absolute(folder.join(program)).ok())
        .find(|path| path.is_file())
}

/// The worker starts `program` outside the sandbox, or mounts what lies beside it. So code must not be able to replace it.
pub(super) fn check_out_of_reach(program: &Path, sandbox: &SandboxSpec) -> Result<(), String> {
    let places: Vec<PathBuf> = program.ancestors().filter_map(|place| place.canonicalize().ok()).collect();
    match writable(sandbox)
        .filter_map(|folder| folder.canonicalize().ok())
        .find(|folder| places.iter().any(|place| place.starts_with(folder)))
    {
        Some(folder) => Err(format!(
            "`{}` is inside `{}`, where the code could replace it; keep it elsewhere",
            program.display(),
            folder.display()
        )),
        None => Ok(()),
    }
}

/// What code may change, that is there before a run.
pub(super) fn writable(sandbox: &SandboxSpec) -> impl Iterator<Item = PathBuf> {
    let mounts = sandbox.mounts.iter().filter(|mount| mount.is_writable).map(|mount| mount.host.clone());
    mounts.chain(sandbox.workspace.iter().map(|workspace| workspace.path("")))
}

/// What is on the `PATH` is often a launcher, such as pyenv's.
fn ask_python(program: &Path) -> Option<[PathBuf; 3]> {
    let output = Command::new(program).args(["-I", "-c", ASK_PYTHON]).stdin(Stdio::null()).output().ok()?;
    String::from_utf8(output.stdout).ok()?.lines().map(PathBuf::from).collect::<Vec<_>>().try_into().ok()
}
