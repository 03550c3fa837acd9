//! Finds the files below a folder, in the order of their names and without following a link.

use std::io;
use std::ops::ControlFlow;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use cap_std::fs::FileType;
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::{Override, OverrideBuilder};

use super::findings::Findings;
use super::folder::Folder;
use super::journal;

/// Folders that hold no work of the project's own, with or without a `.gitignore`.
const GENERATED: [&str; 3] = [".git", "__pycache__", "node_modules"];
/// The file by which cargo and other tools mark a folder as a cache.
const CACHE_TAG: &str = "CACHEDIR.TAG";

pub(super) struct Entry {
    /// From the root.
    pub path: PathBuf,
    pub kind: FileType,
}

/// Which files to visit.
pub(super) struct Walk<'a> {
    pub start: &'a str,
    pub glob: Option<&'a str>,
    pub includes_ignored: bool,
}

impl Walk<'_> {
    /// Calls `visit` for all that is not a folder, until it breaks.
    pub fn run(
        &self,
        folder: &Folder,
        mut visit: impl FnMut(&Entry, &mut Findings) -> ControlFlow<()>,
    ) -> io::Result<Findings> {
        let (start, glob) = (resolve(folder, self.start)?, self.matcher()?);
        let is_wanted = |path: &Path| {
            let from_start = path.strip_prefix(&start).unwrap_or(path);
            let fits = |path| !glob.matched(path, false).is_ignore();
            if glob.num_ignores() > 0 {
                fits(path) && fits(from_start)
            } else {
                fits(path) || fits(from_start)
            }
        };
        let above: Vec<_> = start.ancestors().skip(1).collect();
        let rules = above.iter().rev().fold(Rules::default(), |rules, path| rules.within(folder, path));
        let kind = folder.dir.metadata(or_root(&start))?.file_type();

        let mut findings = Findings::default();
        let mut pending = vec![(Entry { path: start.clone(), kind }, rules)];
        while let Some((entry, rules)) = pending.pop() {
            folder.check_cancelled()?;
            if !entry.kind.is_dir() {
                if is_wanted(&entry.path) && visit(&entry, &mut findings).is_break() {
                    break;
                }
                continue;
            }
            let rules = rules.within(folder, &entry.path);
            let is_kept = |entry: &Entry| self.includes_ignored || !rules.ignore(folder, entry);
            match entries(folder, &entry.path) {
                Ok(inside) => pending
                    .extend(inside.into_iter().rev().filter(is_kept).map(|entry| (entry, rules.clone()))),
                Err(error) => findings.add_unread(&entry.path, &error),
            }
        }
        Ok(findings)
    }

    fn matcher(&self) -> io::Result<Override> {
        let Some(glob) = self.glob else { return Ok(Override::empty()) };
        let glob = glob.trim().trim_start_matches("./");
        OverrideBuilder::new(".").add(glob).and_then(|globs| globs.build()).map_err(io::Error::other)
    }
}

/// The path from the root without links and dots, which is empty for the root itself.
pub(super) fn resolve(folder: &Folder, path: &str) -> io::Result<PathBuf> {
    let real = folder.dir.canonicalize(or_root(Path::new(path)))?;
    Ok(real.components().filter(|part| *part != Component::CurDir).collect())
}

/// What is directly in the folder at `path`, by name.
pub(super) fn entries(folder: &Folder, path: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in folder.dir.read_dir(or_root(path))? {
        let entry = entry?;
        if entry.file_name() != journal::FOLDER {
            // Some file systems give no type with the name.
            let kind =
                entry.metadata().map(|metadata| metadata.file_type()).or_else(|_| entry.file_type())?;
            entries.push(Entry { path: path.join(entry.file_name()), kind });
        }
    }
    entries.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(entries)
}

fn or_root(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// The `.gitignore` files that apply in a folder, each with its own folder, the outermost first.
#[derive(Clone, Default)]
struct Rules(Vec<Rc<(PathBuf, Gitignore)>>);

impl Rules {
    fn within(mut self, folder: &Folder, path: &Path) -> Self {
        let Ok(bytes) = folder.read_whole(&path.join(".gitignore")) else { return self };
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{FEFF}').lines() {
            // Git also passes over a line that is no pattern.
            builder.add_line(None, line).ok();
        }
        self.0.extend(builder.build().ok().map(|patterns| Rc::new((path.to_owned(), patterns))));
        self
    }

    fn ignore(&self, folder: &Folder, Entry { path, kind }: &Entry) -> bool {
        let verdict = self.0.iter().rev().find_map(|rule| {
            match rule.1.matched(path.strip_prefix(&rule.0).ok()?, kind.is_dir()) {
                Match::None => None,
                verdict => Some(verdict.is_ignore()),
            }
        });
        GENERATED.iter().any(|name| path.ends_with(name))
            || verdict.unwrap_or_else(|| kind.is_dir() && folder.dir.exists(path.join(CACHE_TAG)))
    }
}
