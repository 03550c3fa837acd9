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
mod legs;
mod moved;
mod sizes;
mod steering;

use std::ops::RangeBounds;

use conductor_ai::Model;
use conductor_ai_runtime::dev::{ModelRequest, Reply};
use conductor_ai_tests::{Scene, long, model, server, tests_embedded};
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

    /// In which a run goes on in a leg after this many turns.
    fn in_legs_of(self, turns: u32, replies: impl IntoIterator<Item = Reply>) -> Scene {
        self.plain_scene(replies).configured(|config| config.turns_per_execution(turns))
    }
}

fn respond(scene: &Scene, responder: impl Fn(&ModelRequest) -> Reply + Send + Sync + 'static) {
    model().respond_with(scene.script(), responder);
}

async fn records(execution_id: &str) -> Vec<Value> {
    long::records(&server().url(), execution_id).await
}

/// The embedded engine has none to count.
async fn assert_legs(execution_id: &str, expected: impl RangeBounds<usize>) {
    if !tests_embedded() {
        let is_leg = |record: &&Value| record["workflowName"].as_str().unwrap().ends_with("--leg");
        let legs = records(execution_id).await.iter().filter(is_leg).count();
        assert!(expected.contains(&legs), "the run has {legs} legs");
    }
}
