//! Gives a caller what a run has stored apart from its journal.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use conductor_ai::__runtime::split_data_url;
use conductor_ai::ToolResult;

use super::{AgentClient, RunHandle};
use crate::{Error, ErrorKind, Result, files};

impl AgentClient {
    /// The bytes of an attachment or a picture, by its URL in a message: a `data:` URL, or the reference that stands for
    /// a large one.
    pub async fn file(&self, url: &str) -> Result<Vec<u8>> {
        let mut url = url.to_owned();
        if !files::fill_in(&mut url, &self.engine).await? {
            return Err(Error::new(
                ErrorKind::NotFound,
                "that file is no longer stored; its run has been deleted",
            ));
        }
        let bytes = split_data_url(&url).and_then(|(_, data)| BASE64_STANDARD.decode(data).ok());
        bytes.ok_or_else(|| {
            Error::invalid("that is not the URL of a file from memory; give one from a run's messages")
        })
    }
}

impl RunHandle {
    /// All of a result of this run, with its large pictures and with what its model was not shown.
    pub async fn whole_result(&self, result: &ToolResult) -> Result<ToolResult> {
        let mut whole = result.clone();
        if let ToolResult::Value(value) = &mut whole
            && self.earlier().await?.is_none()
        {
            let scope = self.engine.load(&self.execution_id).await?.scope();
            files::make_whole(value, &scope, &self.engine).await?;
        }
        Ok(whole)
    }
}
