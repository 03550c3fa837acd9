//! The tools with which a model reads and changes a workspace.

mod change;
mod encoding;
mod findings;
mod folder;
mod journal;
pub(crate) mod list;
pub(crate) mod read;
mod search;
mod secrets;
mod spelling;
mod target;
mod walk;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::folder::Folder;
use crate::decode::deserialize;
use crate::schema::Input;
use crate::spec::ToolKind;
use crate::tool::encode;
use crate::work::{Callable, Work};
use crate::{ToolContext, ToolDef, ToolError, Tools, Workspace};

/// The text in one result. JSON makes six bytes of a control character, and a model gets 256 KiB whole.
const PAGE_BYTES: usize = 32 << 10;
/// The largest file that is held in memory, to search or change it.
const MAX_FILE_BYTES: usize = 32 << 20;

impl Workspace {
    /// Lets the file tools read and change `.env` and `.env.*`, and read `.git/config`.
    ///
    /// Otherwise they list those files and can create a `.env`, but neither show nor change one. Templates such as
    /// `.env.example` are ordinary files either way.
    pub fn allow_secret_files(mut self) -> Self {
        self.allows_secret_files = true;
        self
    }

    /// `read_file`, `list_files` and `search_files`, which reach nothing outside the folder.
    pub fn reading_tools(&self) -> Vec<ToolDef> {
        vec![
            self.tool("read_file", read::DESCRIPTION, read::run),
            self.tool("list_files", list::DESCRIPTION, list::run),
            self.tool("search_files", search::DESCRIPTION, search::run),
        ]
    }

    /// `write_file` and `replace_in_file`, which are atomic and [sequential](ToolDef::with_sequential).
    ///
    /// Both refuse a `path` that has a link, `.` or `..` in it. So a rule can go by its text:
    ///
    /// ```
    /// use conductor_ai::{ToolDef, Workspace};
    ///
    /// #[derive(serde::Deserialize)]
    /// struct Change {
    ///     path: String,
    /// }
    ///
    /// let careful = |tool: ToolDef| {
    ///     tool.with_approval_when(async |change: Change, _ctx| Ok(!change.path.starts_with("src/")))
    /// };
    /// let tools: Vec<_> = Workspace::at("project").writing_tools().into_iter().map(careful).collect();
    /// ```
    pub fn writing_tools(&self) -> Vec<ToolDef> {
        vec![
            self.tool("write_file", change::WRITE_DESCRIPTION, change::write).with_sequential(),
            self.tool("replace_in_file", change::REPLACE_DESCRIPTION, change::replace).with_sequential(),
        ]
    }

    fn tool<Args: DeserializeOwned + JsonSchema + 'static, Output: Serialize + 'static>(
        &self,
        name: &str,
        description: &str,
        body: fn(&Folder, &Args) -> Result<Output, ToolError>,
    ) -> ToolDef {
        tool_on(self.clone(), name, description, move |workspace, arguments, ctx| {
            let opened = workspace.open(&ctx)?;
            let mut folder = Folder::open(&opened.path, ctx)?;
            folder.is_new = opened.is_new;
            folder.allows_secret_files = workspace.allows_secret_files;
            body(&folder, &arguments)
        })
    }
}

/// The [reading](Workspace::reading_tools) and the [writing](Workspace::writing_tools) tools.
#[diagnostic::do_not_recommend]
impl Tools for Workspace {
    fn into_tools(self) -> Vec<ToolDef> {
        [self.reading_tools(), self.writing_tools()].concat()
    }
}

/// A blocking tool that equals any other with this body and an equal `owner`, so that agents can share it.
pub(crate) fn tool_on<Owner, Args, Output>(
    owner: Owner,
    name: &str,
    description: &str,
    body: impl Fn(&Owner, Args, ToolContext) -> Result<Output, ToolError> + Copy + Send + Sync + 'static,
) -> ToolDef
where
    Owner: Hash + Send + Sync + 'static,
    Args: DeserializeOwned + JsonSchema,
    Output: Serialize,
{
    let mut identity = DefaultHasher::new();
    owner.hash(&mut identity);
    let owner = Arc::new(owner);
    #[expect(clippy::cast_possible_truncation, reason = "part of a hash is a hash")]
    let handler = Callable::new(identity.finish() as usize, move |(arguments, ctx): (Value, ToolContext)| {
        let owner = Arc::clone(&owner);
        Work::Blocking(Box::new(move || encode(body(&owner, deserialize(&arguments, None)?, ctx)?)))
    });
    ToolDef::new(name, description, Input::of::<Args>(), ToolKind::Local(handler))
}
