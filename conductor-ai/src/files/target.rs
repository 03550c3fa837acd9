//! The file that a call changes. It has one spelling and lies behind no link, so an approval's rule can trust its path.

use std::io::{self, ErrorKind, Write};
use std::path::{Component, Path};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use super::folder::{open_file, read_whole, require_file};
use super::journal;
use super::spelling::plainest;

/// The parts of a path that may be written to.
pub(super) struct PlainPath<'a> {
    folders: Vec<&'a str>,
    name: &'a str,
}

/// A file, which may not exist yet, in a folder that is held open.
pub(super) struct Target<'a> {
    parent: Dir,
    name: &'a str,
}

impl<'a> PlainPath<'a> {
    pub fn parse(path: &'a str) -> io::Result<Self> {
        let refused = |cause: &str| Err(io::Error::other(cause));
        let mut parts = Vec::new();
        for component in Path::new(path).components() {
            match component {
                Component::Normal(part) => parts.extend(part.to_str().map(str::trim)),
                Component::CurDir => {}
                _ => return refused("a path to write to must be relative, and have no `..`"),
            }
        }
        if path.contains(char::is_control) {
            return refused("it holds a control character");
        }
        if parts.iter().any(|part| matches!(&*plainest(part), ".git" | "git~1")) {
            return refused("`.git` cannot be written to, since git runs what its settings and hooks say");
        }
        if parts.iter().any(|part| plainest(part) == journal::FOLDER) {
            return refused("that folder is the file tools' own");
        }
        let plain = parts.join("/");
        match parts.pop() {
            Some(name) if plain == path => Ok(Self { folders: parts, name }),
            Some(_) if !path.ends_with('/') => refused(&format!("write this path as `{plain}`")),
            _ => refused("it names no file"),
        }
    }

    /// Opens one folder after the other, so that no link can take the place of one that was checked.
    pub fn open(&self, root: &Dir, makes_folders: bool) -> io::Result<Target<'a>> {
        let mut parent = root.try_clone()?;
        for folder in &self.folders {
            if metadata(&parent, folder)?.is_none() && makes_folders {
                parent.create_dir(folder)?;
            }
            parent = parent.open_dir_nofollow(folder)?;
        }
        Ok(Target { parent, name: self.name })
    }
}

impl Target<'_> {
    pub fn read(&self) -> io::Result<Vec<u8>> {
        self.existing()?;
        let mut options = OpenOptions::new();
        read_whole(open_file(
            &self.parent,
            Path::new(self.name),
            options.read(true).follow(FollowSymlinks::No),
        )?)
    }

    /// The file as it is now, if there is one. Fails if it may not be replaced.
    pub fn existing(&self) -> io::Result<Option<Metadata>> {
        let Some(metadata) = metadata(&self.parent, self.name)? else { return Ok(None) };
        require_file(&metadata)?;
        if metadata.permissions().readonly() {
            return Err(io::Error::other("it is read-only"));
        }
        Ok(Some(metadata))
    }

    /// Writes the next content beside the file, under the name `draft`.
    pub fn write_draft(&self, draft: &str, content: &[u8]) -> io::Result<()> {
        let existing = self.existing()?;
        let mut file = self.parent.open_with(draft, OpenOptions::new().write(true).create_new(true))?;
        if let Some(existing) = existing {
            inherit(&file, &existing)?;
        }
        file.write_all(content)?;
        file.sync_all()
    }

    pub fn has_draft(&self, draft: &str) -> io::Result<bool> {
        Ok(metadata(&self.parent, draft)?.is_some())
    }

    pub fn remove_draft(&self, draft: &str) -> io::Result<()> {
        if self.has_draft(draft)? { self.parent.remove_file(draft) } else { Ok(()) }
    }

    /// Puts the draft in the file's place, in one step.
    pub fn adopt_draft(&self, draft: &str) -> io::Result<()> {
        self.parent.rename(draft, &self.parent, self.name)?;
        // Not every system can sync a folder, and the change is made either way.
        self.parent.open(".").and_then(|folder| folder.sync_all()).ok();
        Ok(())
    }
}

/// Fails for a link.
fn metadata(parent: &Dir, name: &str) -> io::Result<Option<Metadata>> {
    match parent.symlink_metadata(name) {
        Ok(metadata) if metadata.is_symlink() => Err(io::Error::other(format!(
            "`{name}` is a link, which is not written through; give the file's own path"
        ))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(unix)]
fn inherit(file: &File, from: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::fchown;

    use cap_std::fs::{MetadataExt, Permissions, PermissionsExt};

    // Only root may give a file away, and only a member may give it to a group.
    fchown(file, Some(from.uid()), Some(from.gid())).or_else(|_| fchown(file, None, Some(from.gid()))).ok();
    // A model's text must not be set-user-id.
    file.set_permissions(Permissions::from_mode(from.mode() & 0o777))
}

#[cfg(not(unix))]
fn inherit(file: &File, from: &Metadata) -> io::Result<()> {
    file.set_permissions(from.permissions())
}
