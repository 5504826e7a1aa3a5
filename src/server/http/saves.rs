//! The routes that save, back up and fork a world.

use std::io::{self, BufWriter, Write};
use std::sync::atomic::Ordering;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;

use super::extract::{Allowed, Path, Query};
use super::{Answer, Server, aside};
use crate::history::Moment;
use crate::limits::{BACKUP_PIECE_BYTES, BACKUP_PIECES_QUEUED_MAX};
use crate::ops::backup;
use crate::runtime::Pace;
use crate::server::Refusal;
use crate::server::access::to;
use crate::server::background::yield_to_play;

/// The moment in a URL's parameter, or the latest if there is none.
pub(super) fn moment_of(text: Option<&str>) -> Result<Moment, Refusal> {
    text.map_or(Ok(Moment::Latest), str::parse).map_err(|why| Refusal::Invalid(why.to_string()))
}

pub(super) async fn save(
    State(shared): Server,
    _: Allowed<to::OperateSaves>,
    Path(name): Path<String>,
) -> Answer {
    aside(move || Ok(json!(shared.worlds.get(&name)?.save()?))).await
}

/// A response's body, which holds its writer back while the client is not reading, and to any pace.
struct Pieces(mpsc::Sender<Bytes>, Option<Pace>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.iter_mut().for_each(Pace::rest);
        let sent = self.0.blocking_send(Bytes::copy_from_slice(bytes));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(super) async fn backup(
    State(shared): Server,
    _: Allowed<to::OperateSaves>,
    Path(name): Path<String>,
) -> Result<Response, Refusal> {
    let world = shared.worlds.get(&name)?;
    let image = tokio::task::spawn_blocking(move || world.image()).await;
    let image = image.map_err(|why| Refusal::Unavailable(why.to_string()))??;
    let (sender, mut pieces) = mpsc::channel(BACKUP_PIECES_QUEUED_MAX);
    let pace = (shared.players.load(Ordering::Relaxed) > 0).then(Pace::default);
    let write = move || {
        yield_to_play();
        // It fails only if the client has gone. What that has is cut short, and does not verify.
        _ = backup::write(
            &name,
            &image,
            BufWriter::with_capacity(BACKUP_PIECE_BYTES, Pieces(sender, pace)),
        );
    };
    let started = std::thread::Builder::new().name("backup".into()).spawn(write);
    started.map_err(|why| Refusal::Unavailable(format!("cannot start a thread: {why}")))?;
    let stream = futures::stream::poll_fn(move |context| {
        pieces.poll_recv(context).map(|piece| piece.map(Ok::<_, io::Error>))
    });
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], Body::from_stream(stream))
        .into_response())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ForkQuery {
    name: String,
    at: Option<String>,
}

pub(super) async fn fork(
    State(shared): Server,
    _: Allowed<to::OperateSaves>,
    Path(source): Path<String>,
    Query(ForkQuery { name, at }): Query<ForkQuery>,
) -> Answer {
    let moment = moment_of(at.as_deref())?;
    aside(move || {
        Ok(json!({ "world": name, "from_txn": shared.worlds.fork(&source, &name, moment)?.0 }))
    })
    .await
}
