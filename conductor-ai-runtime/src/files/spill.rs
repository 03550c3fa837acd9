//! Tools may return faster than an engine stores, so what has to wait for its turn does that on the disk.

use std::io::{self, Seek, Write};
use std::sync::Arc;

use super::File;

pub(crate) struct Spilled {
    file: File,
    /// It has no name, so it goes with the process. Without one, the `file` has kept its text.
    disk: Option<std::fs::File>,
}

impl Spilled {
    /// It blocks, since another result would come into memory while this one waited for a thread.
    pub fn new(mut file: File) -> Self {
        let write = |text: &Arc<String>| {
            let mut disk = tempfile::tempfile()?;
            disk.write_all(text.as_bytes()).and_then(|()| disk.rewind()).map(|()| disk)
        };
        let disk = file.text.as_ref().map(write).transpose().unwrap_or_else(|error| {
            tracing::warn!(%error, "a large result waits in memory, since the temporary folder does not take it");
            None
        });
        file.text.take_if(|_| disk.is_some());
        Self { file, disk }
    }

    pub fn into_file(self) -> io::Result<File> {
        let text = self.disk.map(io::read_to_string).transpose()?.map(Arc::new);
        Ok(File { text: text.or(self.file.text), key: self.file.key })
    }
}
