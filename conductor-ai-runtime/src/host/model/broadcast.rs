//! Watches the pieces of a reply as they come, and sends them to the run's event stream.

use std::time::Duration;

use conductor_ai::__runtime::live_to;
use conductor_ai::provider::{Live, Response};
use conductor_ai::{ModelError, ModelErrorKind};
use futures_util::future::BoxFuture;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::machine::Sieve;
use crate::model::failure::Failure;
use crate::protocol::limits::{MAX_REPLY_BYTES, reply_too_large};
use crate::protocol::model_call::Span;
use crate::random_id;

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
    let (writer, ended) = (watch::Sender::new(Written::default()), CancellationToken::new());
    let (watched, sent, own_writer) = (writer.subscribe(), writer.subscribe(), writer.clone());
    let live = live_to(move |text, reasoning| {
        own_writer.send_modify(|written| {
            written.text.push_str(text);
            written.reasoning.push_str(reasoning);
        });
    });
    let call = async {
        let _ends = ended.drop_guard_ref();
        tokio::select! {
            biased;
            result = attempt(live) => result,
            error = watch_for_trouble(watched, timeout) => Err(error.into()),
        }
    };
    let Some(Broadcast { audience, sieves }) = broadcast else { return call.await };
    let (result, ()) = tokio::join!(call, follow(audience, sieves, sent, &ended));
    // The next attempt may be minutes away, and readers are not to show half a reply until then.
    if result.is_err() && !writer.borrow().is_empty() {
        audience(&random_id(), Default::default()).await;
    }
    result
}

async fn watch_for_trouble(mut written: watch::Receiver<Written>, timeout: Duration) -> ModelError {
    while tokio::time::timeout(timeout, written.changed()).await.is_ok() {
        if written.borrow().lengths().iter().sum::<usize>() > MAX_REPLY_BYTES {
            return reply_too_large();
        }
    }
    ModelError::new(
        ModelErrorKind::Connection,
        format!("it was silent for {timeout:?}, which is the `model_timeout`"),
    )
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
    mut written: watch::Receiver<Written>,
    ended: &CancellationToken,
) {
    let (attempt, mut heard, mut shown, mut sent) = (random_id(), [0, 0], Written::default(), [0, 0]);
    audience(&attempt, Default::default()).await;
    for number in 1.. {
        if shown.lengths() == sent {
            let has_more = async { drop(written.wait_for(|written| written.lengths() != heard).await) };
            ended.run_until_cancelled(has_more).await;
        }
        let is_last = ended.is_cancelled();
        let [text, reasoning] = written.borrow().since(heard);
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
