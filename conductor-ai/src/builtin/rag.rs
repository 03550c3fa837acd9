//! Tools that index and search text in a vector store.

use serde_json::json;

use super::text;
use crate::ToolDef;
use crate::model::ServerModel;
use crate::names::{check_name, split_model, tidy_model};
use crate::spec::{TaskKind, TaskSpec};

/// An index in one of the vector stores that the Conductor server is set up with. No call can leave it.
///
/// The embedded engine refuses its tools.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct VectorStore {
    store: String,
    index: String,
    embedding_model: String,
    namespace: String,
    dimensions: Option<u32>,
}

impl VectorStore {
    /// `store` is the name in the server's settings, and `embedding_model` is `provider/model`.
    pub fn new(store: impl Into<String>, index: impl Into<String>, embedding_model: impl AsRef<str>) -> Self {
        let embedding_model = tidy_model(embedding_model.as_ref());
        Self {
            store: store.into(),
            index: index.into(),
            embedding_model,
            namespace: "default_ns".to_owned(),
            dimensions: None,
        }
    }

    /// Keeps documents apart from those of other namespaces. The default is `default_ns`.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = namespace.into();
        self
    }

    /// The length of the vectors to ask the model for, which must be the store's.
    pub fn dimensions(mut self, dimensions: u32) -> Self {
        self.dimensions = Some(dimensions);
        self
    }

    fn task(&self, kind: TaskKind, needed: &'static [&str], optional: &'static [&str]) -> TaskSpec {
        let model = ServerModel::new(&self.embedding_model);
        let names = [("store", &self.store), ("index", &self.index), ("namespace", &self.namespace)];
        let misnamed = names
            .into_iter()
            .filter_map(|(what, name)| Some(format!("its {what}: {}", check_name(name).err()?)));
        let settings = json!({
            "vectorDB": self.store,
            "index": self.index,
            "namespace": self.namespace,
            "dimensions": self.dimensions,
            "embeddingModelProvider": model.provider,
            "embeddingModel": model.name,
        });
        TaskSpec {
            kind,
            settings,
            needed,
            optional: Some(optional),
            problems: misnamed.chain(split_model(&self.embedding_model).err()).collect(),
        }
    }
}

impl ToolDef {
    /// A tool that stores a `text` under a `docId`, as one vector. Its schema may add `metadata`.
    pub fn rag_index(name: impl Into<String>, description: impl Into<String>, store: &VectorStore) -> Self {
        let properties = json!({"text": text("The document."), "docId": text("Its id. A document with this id is replaced.")});
        store.task(TaskKind::Index, &["text", "docId"], &["metadata"]).into_tool(
            name,
            description,
            &properties,
        )
    }

    /// A tool that returns the documents nearest to a `query`, at most `max_results` of them.
    pub fn rag_search(
        name: impl Into<String>,
        description: impl Into<String>,
        store: &VectorStore,
        max_results: u16,
    ) -> Self {
        let mut task = store.task(TaskKind::Search, &["query"], &[]);
        task.settings["maxResults"] = max_results.into();
        task.problems.extend((max_results == 0).then(|| "`max_results` must be at least 1".to_owned()));
        task.into_tool(name, description, &json!({"query": text("What to look for.")}))
    }
}
