//! Finds the `SKILL.md` files below a folder.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::{fs, io};

const MANIFEST: &str = "SKILL.md";
const MAX_DEPTH: usize = 4;
const MAX_FOLDERS: usize = 10_000;
const SKIPPED: [&str; 2] = [".git", "node_modules"];

/// Each skill's absolute folder, and its file as the user would name it.
///
/// Links are followed, since that is how skills are often installed. A folder that two of them lead to counts once.
/// One that cannot be read is added to `problems`.
pub(super) fn find(root: &Path, problems: &mut Vec<String>) -> Result<Vec<(PathBuf, PathBuf)>, String> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending = VecDeque::from([(root.to_owned(), 0)]);
    while let Some((folder, depth)) = pending.pop_front() {
        let (real_folder, entries) =
            match folder.canonicalize().and_then(|real| Ok((real, entries(&folder)?))) {
                Ok(read) => read,
                Err(error) => {
                    problems.push(format!("`{}` cannot be read as a folder: {error}", folder.display()));
                    continue;
                }
            };
        if !seen.insert(real_folder.clone()) {
            continue;
        }
        if seen.len() > MAX_FOLDERS {
            return Err(format!(
                "`{}` has over {MAX_FOLDERS} folders; name the one with the skills",
                root.display()
            ));
        }
        let is_manifest =
            |path: &&PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MANIFEST));
        if let Some(file) = entries.iter().find(is_manifest) {
            found.push((real_folder, file.clone()));
        } else if depth < MAX_DEPTH {
            let is_searched =
                |path: &PathBuf| path.is_dir() && !SKIPPED.iter().any(|name| path.ends_with(name));
            pending.extend(entries.into_iter().filter(is_searched).map(|path| (path, depth + 1)));
        }
    }
    Ok(found)
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
