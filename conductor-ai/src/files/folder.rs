//! A folder that no path leads out of, and what a model is told when one fails.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::Path;

use cap_fs_ext::OpenOptionsSyncExt;
use cap_std::ambient_authority;
use cap_std::fs::{Dir, File, OpenOptions};

use super::{MAX_FILE_BYTES, secrets};
use crate::setup::SetupFault;
use crate::{ToolContext, ToolError};

/// As much of a file's start as git looks at, to tell whether it is text.
const SNIFFED_BYTES: usize = 8000;

/// A folder, for the time of one call.
pub(crate) struct Folder {
    pub(super) dir: Dir,
    pub(super) ctx: ToolContext,
    /// Whether it was made for this call.
    pub(super) is_new: bool,
    pub(super) allows_secret_files: bool,
}

impl Folder {
    pub(crate) fn open(path: &Path, ctx: ToolContext) -> Result<Self, ToolError> {
        let dir = Dir::open_ambient_dir(path, ambient_authority()).map_err(|error| {
            SetupFault::new(format!("the folder `{}` cannot be opened: {error}", path.display()))
        })?;
        Ok(Self { dir, ctx, is_new: false, allows_secret_files: false })
    }

    pub(crate) fn read_whole(&self, path: &Path) -> io::Result<Vec<u8>> {
        read_whole(open_file(&self.dir, path, OpenOptions::new().read(true))?)
    }

    /// Fails for a file that is kept from the model. `path` has no link in it.
    pub(super) fn check_name(&self, path: &Path) -> io::Result<()> {
        if self.allows_secret_files { Ok(()) } else { secrets::check_name(path) }
    }

    /// The same for any `path`, and for the file that it leads to. A folder may have any name.
    pub(super) fn check_path(&self, path: &Path) -> io::Result<()> {
        if !self.dir.is_file(path) {
            return Ok(());
        }
        self.check_name(path)?;
        self.check_name(&self.dir.canonicalize(path)?)
    }

    /// All of a file that lies behind no link, unless its start shows that it is no text.
    pub(super) fn read_text(&self, path: &Path) -> io::Result<Option<Vec<u8>>> {
        self.check_name(path)?;
        let mut reader = BufReader::new(open_file(&self.dir, path, OpenOptions::new().read(true))?);
        require_text(reader.fill_buf()?).is_ok().then(|| read_whole(reader)).transpose()
    }

    pub(super) fn check_cancelled(&self) -> io::Result<()> {
        if self.ctx.is_cancelled() { Err(io::Error::other("the call was cancelled")) } else { Ok(()) }
    }

    /// What the model is told of an `error` at `path`. Only a fault of the machine is retried.
    pub(super) fn explain(&self, path: &str, error: &io::Error) -> ToolError {
        let is_from_system = error.raw_os_error().is_some();
        let cause = match error.kind() {
            ErrorKind::NotFound if self.is_new => {
                "there is no such file, since this run's folder has only just been made on this machine"
                    .to_owned()
            }
            ErrorKind::NotFound => "there is no such file or folder".to_owned(),
            ErrorKind::PermissionDenied if !is_from_system => {
                "it is absolute, or leads out of the folder by `..` or a link; give a relative path inside it"
                    .to_owned()
            }
            _ => error.to_string(),
        };
        let message = format!("`{path}`: {cause}");
        match error.kind() {
            ErrorKind::Interrupted
            | ErrorKind::ResourceBusy
            | ErrorKind::StaleNetworkFileHandle
            | ErrorKind::StorageFull
            | ErrorKind::TimedOut => message.into(),
            _ => ToolError::terminal(message),
        }
    }
}

/// Opens only a regular file. Opening a FIFO in the usual way would wait for its other end.
pub(super) fn open_file(dir: &Dir, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let file = dir.open_with(path, options.nonblock(true))?;
    require_file(&file.metadata()?)?;
    Ok(file)
}

pub(super) fn require_file(metadata: &cap_std::fs::Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is a pipe, a socket or a device, and no file")),
    }
}

pub(super) fn read_whole(file: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    require_size(bytes.len())?;
    Ok(bytes)
}

pub(super) fn require_size(bytes: usize) -> io::Result<()> {
    if bytes > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}

/// Fails unless a file that begins with these bytes is text.
pub(super) fn require_text(start: &[u8]) -> io::Result<()> {
    match start {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => Err(io::Error::other("it is in UTF-16; convert it to UTF-8")),
        _ if start[..start.len().min(SNIFFED_BYTES)].contains(&0) => {
            Err(io::Error::other("it is a binary file, and no text"))
        }
        _ => Ok(()),
    }
}
