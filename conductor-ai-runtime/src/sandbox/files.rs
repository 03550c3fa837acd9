//! Finds the files that a command has made. What it has left behind may be a link to anywhere, or a pipe.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::{Dir, OpenOptions};
use conductor_ai::executor::File;

/// In a larger folder, what lies deepest is not looked at.
const MAX_ENTRIES: usize = 20_000;
/// Of one file, which any provider takes as an image, and of them all.
const MAX_CONTENT_BYTES: u64 = 3 * 1024 * 1024;
const MAX_READ_BYTES: u64 = 8 * MAX_CONTENT_BYTES;
const MAX_READ_FILES: usize = 100;

/// A folder, and the size and time of each file in it.
pub(super) struct Snapshot {
    folder: Dir,
    taken_at: SystemTime,
    listing: Listing,
}

#[derive(Default)]
struct Listing {
    files: BTreeMap<PathBuf, (u64, SystemTime)>,
    is_partial: bool,
}

impl Snapshot {
    pub fn of(path: &Path) -> io::Result<Self> {
        let folder = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        Ok(Self { taken_at: SystemTime::now(), listing: list(&folder), folder })
    }

    /// Those that are new or different now.
    pub fn changed(&self) -> Vec<File> {
        let is_changed = |(path, state): &(PathBuf, (u64, SystemTime))| match self.listing.files.get(path) {
            Some(earlier) => earlier != state,
            None => !self.listing.is_partial || state.1 >= self.taken_at,
        };
        let changed = list(&self.folder).files.into_iter().filter(is_changed).enumerate();
        let mut room = MAX_READ_BYTES;
        let file = |(index, (path, (size, _))): (usize, (PathBuf, _))| {
            let name = path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
            let content = (index < MAX_READ_FILES && size <= MAX_CONTENT_BYTES.min(room))
                .then(|| self.read(&path).ok())
                .flatten();
            room -= content.as_ref().map_or(0, |_| size);
            content.map_or_else(|| File::of_size(&name, size), |content| File::new(&name, content))
        };
        changed.map(file).collect()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(
            &mut options,
            rustix::fs::OFlags::NONBLOCK.bits().cast_signed(),
        );
        let mut content = Vec::new();
        self.folder.open_with(path, options.read(true))?.take(MAX_CONTENT_BYTES).read_to_end(&mut content)?;
        Ok(content)
    }
}

fn list(root: &Dir) -> Listing {
    let (mut listing, mut folders, mut seen) = (Listing::default(), VecDeque::from([PathBuf::new()]), 0);
    while let Some(folder) = folders.pop_front() {
        for entry in root.read_dir(Path::new(".").join(&folder)).into_iter().flatten().flatten() {
            seen += 1;
            if seen > MAX_ENTRIES {
                return Listing { is_partial: true, ..listing };
            }
            let (path, Ok(metadata)) = (folder.join(entry.file_name()), entry.metadata()) else { continue };
            if metadata.is_dir() && entry.file_name() != ".git" {
                folders.push_back(path);
            } else if let (true, Ok(modified)) = (metadata.is_file(), metadata.modified()) {
                listing.files.insert(path, (metadata.len(), modified.into_std()));
            }
        }
    }
    listing
}
