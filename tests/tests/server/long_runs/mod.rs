//! Runs of many turns and large results, with both kinds of model.

/// Makes two tests of each function, which is given a [`Kind`].
macro_rules! for_both_kinds {
    ($($test:ident),+ $(,)?) => {
        $(mod $test {
            #[tokio::test]
            async fn on_the_server() {
                super::$test(crate::long_runs::Kind::Server).await;
            }

            #[tokio::test]
            async fn when_hosted() {
                super::$test(crate::long_runs::Kind::Hosted).await;
            }
        })+
    };
}

mod compaction;
mod following;
mod moved;
mod sizes;
mod steering;
mod turns;

use conductor_ai::Model;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_tests::{Scene, long, model, server};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Server,
    Hosted,
}

impl Kind {
    /// The server knows a small context window for the name of its model.
    fn scene(self, replies: impl IntoIterator<Item = Reply>) -> Scene {
        match self {
            Self::Server => {
                Scene::with(|name| Model::server(format!("openai/gpt-3.5-turbo-{name}")), replies)
            }
            Self::Hosted => Scene::hosted("openai/gpt-3.5-turbo", replies),
        }
    }

    /// With a model for which the server knows no window, and so never condenses.
    fn plain_scene(self, replies: impl IntoIterator<Item = Reply>) -> Scene {
        if self == Self::Server { Scene::on_server(replies) } else { self.scene(replies) }
    }
}

fn respond(scene: &Scene, responder: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) {
    model().respond_with(scene.script(), responder);
}

async fn records(execution_id: &str) -> Vec<Value> {
    long::records(&server().url(), execution_id).await
}
