//! A server that outlives the process that has started it, and that others find by its settings.
//!
//! Each has a directory. A shell script beside the server ends it when `users` has been empty for long enough, or is gone.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use fs4::fs_std::FileExt;

use super::cache::{Cache, unusable};
use super::failure;
use crate::client::whole_seconds;
use crate::{Result, random_id};

/// A file for each user of the server, whose name begins with its process id.
const USERS: &str = "users";
/// Locked for as long as the keeper lives, since it is the keeper's input.
const ALIVE: &str = "alive";
/// Written once the server answers.
const PORT: &str = "port";

/// Runs its further arguments in the directory `$0`, until that has had no user for `$1` seconds. `rmdir` fails if one
/// has just come. The log of a server that has ended by itself is left for its starter to read.
const KEEPER: &str = r#"
exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
limit=$1 idle=0
shift
"$@" </dev/null & child=$!
while [ -d "$0/users" ]; do
  sleep 1
  kill -0 "$child" 2>/dev/null || exit
  idle=$((idle + 1))
  for user in "$0"/users/*; do
    [ -e "$user" ] && idle=0 name=${user##*/} || continue
    kill -0 "${name%%-*}" 2>/dev/null || rm -f "$user"
  done
  [ "$idle" -lt "$limit" ] || rmdir "$0/users" 2>/dev/null
done
kill -9 "$child"
wait
rm -rf "$0"
"#;

/// The right to find or start the server with one fingerprint, which other processes wait for.
pub(super) struct Turn {
    root: PathBuf,
    fingerprint: String,
    _lock: File,
}

/// Keeps a server from being idle.
pub(super) struct Seat {
    pub directory: PathBuf,
    file: PathBuf,
}

impl Turn {
    /// It blocks.
    pub fn take(cache: &Cache, fingerprint: String) -> Result<Self> {
        let user = tempfile::tempfile()
            .and_then(|own| own.metadata())
            .map_err(|error| unusable(&cache.0, &error))?
            .uid();
        let root = cache.0.join(format!("servers-{user}"));
        let made = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&root)
            .and_then(|()| root.symlink_metadata());
        let made = made.map_err(|error| unusable(&root, &error))?;
        if made.uid() != user || made.mode() % 0o100 != 0 {
            return Err(failure(format!("`{}` is not this user's alone; remove it", root.display())));
        }
        let lock = File::create(root.join(format!("{fingerprint}.lock")))
            .and_then(|lock| FileExt::lock_exclusive(&lock).map(|()| lock));
        Ok(Self { _lock: lock.map_err(|error| unusable(&root, &error))?, root, fingerprint })
    }

    /// Joins the server and gives its port, if it is up. What a dead one has left is removed.
    pub fn join(&self) -> Option<(Seat, u16)> {
        let entries = fs::read_dir(&self.root).into_iter().flatten().flatten();
        let mut ours = entries.filter(|entry| {
            entry.file_name().to_string_lossy().starts_with(&format!("{}-", self.fingerprint))
        });
        ours.find_map(|entry| {
            join(&entry.path()).inspect_err(|_| drop(fs::remove_dir_all(entry.path()))).ok()
        })
    }

    /// The directory for a new server.
    pub fn found(&self) -> Result<Seat> {
        let directory = self.root.join(format!("{}-{}", self.fingerprint, &random_id()[..8]));
        fs::create_dir_all(directory.join(USERS))
            .and_then(|()| Seat::take(&directory))
            .map_err(|error| unusable(&directory, &error))
    }

    /// Lets others join.
    #[expect(clippy::unused_self, reason = "its lock must last until the port is written")]
    pub fn announce(self, directory: &Path, port: u16) -> Result<()> {
        eprintln!(
            "conductor-ai: the server stays up for later runs. To stop it: rm -r '{}'",
            directory.display()
        );
        fs::write(directory.join(PORT), port.to_string()).map_err(|error| unusable(directory, &error))
    }
}

/// Asks nothing of the server itself, which may be busy.
fn join(directory: &Path) -> io::Result<(Seat, u16)> {
    let seat = Seat::take(directory)?;
    let port = fs::read_to_string(directory.join(PORT))?.parse().map_err(io::Error::other)?;
    if FileExt::try_lock_exclusive(&File::open(directory.join(ALIVE))?)? {
        return Err(io::Error::other("its keeper has ended"));
    }
    TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(|_| (seat, port))
}

impl Seat {
    fn take(directory: &Path) -> io::Result<Self> {
        let file = directory.join(USERS).join(format!("{}-{}", std::process::id(), random_id()));
        File::create(&file).map(|_| Self { directory: directory.to_owned(), file })
    }

    /// A command that keeps `program` up until it has been `idle` for that long.
    pub fn keeper(&self, program: impl AsRef<OsStr>, idle: Duration) -> Result<Command> {
        let alive = File::create(self.directory.join(ALIVE))
            .and_then(|alive| FileExt::lock_exclusive(&alive).map(|()| alive));
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", KEEPER])
            .arg(&self.directory)
            .arg(whole_seconds(idle).min(i32::MAX as u64).to_string())
            .arg(program);
        // In a group of its own, which Ctrl-C does not reach.
        command.process_group(0).stdin(alive.map_err(|error| unusable(&self.directory, &error))?);
        Ok(command)
    }
}

impl Drop for Seat {
    /// The keeper must still see that someone was here.
    fn drop(&mut self) {
        drop(fs::rename(&self.file, self.file.with_file_name("left")));
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn the_keeper_ends_a_server_that_is_idle_or_removed_and_no_other() {
        let (cache, listener) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let turn = || Turn::take(&Cache(cache.path().to_owned()), "a".to_owned()).unwrap();
        for is_removed in [false, true] {
            let first = turn();
            assert!(first.join().is_none());
            let seat = first.found().unwrap();
            let mut keeper =
                seat.keeper("sleep", Duration::from_secs(1)).unwrap().arg("600").spawn().unwrap();
            first.announce(&seat.directory, listener.local_addr().unwrap().port()).unwrap();

            let (second, _) = turn().join().unwrap();
            drop(seat);
            std::thread::sleep(Duration::from_millis(2500));
            assert_eq!(keeper.try_wait().unwrap(), None);
            let directory = second.directory.clone();
            if is_removed {
                fs::remove_dir_all(directory.parent().unwrap()).unwrap()
            } else {
                drop(second)
            }
            keeper.wait().unwrap();
            assert!(!directory.exists());
        }
    }

    #[test]
    fn a_directory_that_others_can_reach_is_refused() {
        let cache = tempfile::tempdir().unwrap();
        let cache = Cache(cache.path().to_owned());
        let root = Turn::take(&cache, "a".to_owned()).unwrap().root;
        fs::set_permissions(root, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        assert!(
            Turn::take(&cache, "a".to_owned()).err().unwrap().to_string().contains("not this user's alone")
        );
    }
}
