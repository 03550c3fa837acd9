//! Watches the pieces of a reply as they come, and sends them to the run's event stream.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use conductor_ai::__runtime::live_to;
use conductor_ai::provider::{Live, Response};
use conductor_ai::{ModelError, ModelErrorKind};
use futures_util::future::BoxFuture;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::machine::Sieve;
use crate::model::failure::Failure;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large};
use crate::protocol::model_call::Span;
use crate::{lock, random_id};

/// What comes meanwhile is sent as one piece.
const BETWEEN_PIECES: Duration = Duration::from_millis(40);
/// The server keeps 200 events. Each piece of this number holds all so far, for a reader who comes late.
const PIECES_TO_RECAP: usize = 150;

/// Takes a piece of an attempt's text and reasoning, and says whether it has arrived. The record makes up for any that has not.
pub(crate) type Audience<'a> = dyn Fn(&str, [Span; 2]) -> BoxFuture<'a, bool> + Send + Sync + 'a;

/// Where a reply goes as it is written, and what its text and its reasoning pass through on their way.
pub(crate) struct Broadcast<'a, 'b> {
    pub audience: &'a Audience<'b>,
    pub sieves: [Sieve; 2],
}

/// A reply as it comes. A piece wakes nobody who is not waiting for one.
struct Heard {
    written: Mutex<Written>,
    /// When anything last came.
    at: Mutex<Instant>,
    has_grown: Notify,
    is_too_large: CancellationToken,
}

#[derive(Default)]
struct Written {
    text: String,
    reasoning: String,
}

/// Makes the `attempt`, which fails if it is silent for `timeout` or writes without end.
pub(crate) async fn during(
    attempt: impl AsyncFnOnce(Live) -> Result<Response, Failure>,
    broadcast: Option<Broadcast<'_, '_>>,
    timeout: Duration,
) -> Result<Response, Failure> {
    let (written, has_grown, is_too_large, ended) = Default::default();
    let heard = Arc::new(Heard { written, at: Mutex::new(Instant::now()), has_grown, is_too_large });
    let (hearing, ended): (_, CancellationToken) = (Arc::clone(&heard), ended);
    let live = live_to(move |text, reasoning| hearing.add(text, reasoning));
    let call = async {
        let _ends = ended.drop_guard_ref();
        tokio::select! {
            biased;
            result = attempt(live) => result,
            error = heard.trouble(timeout) => Err(error.into()),
        }
    };
    let Some(Broadcast { audience, sieves }) = broadcast else { return call.await };
    let (result, ()) = tokio::join!(call, follow(audience, sieves, &heard, &ended));
    // The next attempt may be minutes away, and readers are not to show half a reply until then.
    if result.is_err() && !lock(&heard.written).is_empty() {
        audience(&random_id(), Default::default()).await;
    }
    result
}

impl Heard {
    fn add(&self, text: &str, reasoning: &str) {
        *lock(&self.at) = Instant::now();
        let mut written = lock(&self.written);
        written.text.push_str(text);
        written.reasoning.push_str(reasoning);
        if written.lengths().iter().sum::<usize>() > MAX_REPLY_BYTES {
            self.is_too_large.cancel();
        }
        drop(written);
        self.has_grown.notify_one();
    }

    async fn trouble(&self, timeout: Duration) -> ModelError {
        let silence = async {
            let left = || timeout.checked_sub(lock(&self.at).elapsed()).filter(|left| !left.is_zero());
            while let Some(left) = left() {
                tokio::time::sleep(left).await;
            }
            let message = format!("it was silent for {timeout:?}, which is the `model_timeout`");
            ModelError::new(ModelErrorKind::Connection, message)
        };
        self.is_too_large.run_until_cancelled(silence).await.unwrap_or_else(reply_too_large)
    }
}

impl Written {
    fn lengths(&self) -> [usize; 2] {
        [self.text.len(), self.reasoning.len()]
    }

    fn is_empty(&self) -> bool {
        self.lengths() == [0, 0]
    }

    fn since(&self, [text, reasoning]: [usize; 2]) -> [Span; 2] {
        [(&self.text, text), (&self.reasoning, reasoning)]
            .map(|(all, offset)| Span { offset, content: all[offset..].to_owned() })
    }
}

async fn follow(
    audience: &Audience<'_>,
    mut sieves: [Sieve; 2],
    Heard { written, has_grown, .. }: &Heard,
    ended: &CancellationToken,
) {
    let (attempt, mut heard, mut shown, mut sent) = (random_id(), [0, 0], Written::default(), [0, 0]);
    audience(&attempt, Default::default()).await;
    for number in 1.. {
        if shown.lengths() == sent {
            let has_more = async {
                while lock(written).lengths() == heard {
                    has_grown.notified().await;
                }
            };
            ended.run_until_cancelled(has_more).await;
        }
        let is_last = ended.is_cancelled();
        let [text, reasoning] = lock(written).since(heard);
        heard = [&text, &reasoning].map(|piece| piece.offset + piece.content.len());
        shown.text.push_str(&sieves[0].pass(&text.content));
        shown.reasoning.push_str(&sieves[1].pass(&reasoning.content));
        let (lengths, spans) =
            (shown.lengths(), shown.since(if number % PIECES_TO_RECAP == 0 { [0, 0] } else { sent }));
        // A reply that has ended before its first piece is as quick to read from the record.
        if lengths != sent && !(is_last && number == 1) && audience(&attempt, spans).await {
            sent = lengths;
        }
        if is_last {
            return;
        }
        ended.run_until_cancelled(tokio::time::sleep(BETWEEN_PIECES)).await;
    }
}
