//! The routes that save, back up and fork a world.

use std::fs::File;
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
use crate::ops::{BackupSchedule, backup};
use crate::runtime::{Clock, Pace};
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
    let (world, time) = (shared.worlds.get(&name)?, Clock::system());
    let source = world.clone();
    let image = tokio::task::spawn_blocking(move || source.image()).await;
    let image = image.map_err(|why| Refusal::Unavailable(why.to_string()))??;
    let pace = (shared.players.load(Ordering::Relaxed) > 0).then(Pace::default);
    stream(pace, move |mut out| {
        if backup::write(&name, &image, &mut out).and_then(|()| out.flush()).is_ok() {
            world.note_backup(&image, time, None);
        }
    })
}

/// The state of a world's saving, and its scheduled backups, newest first.
pub(super) async fn list(
    State(shared): Server,
    _: Allowed<to::ReadEverything>,
    Path(name): Path<String>,
) -> Answer {
    aside(move || {
        let world = shared.worlds.get(&name)?;
        let scheduled = world.scheduled_backups()?;
        let taken = scheduled.iter().flat_map(|scheduled| &scheduled.taken).rev();
        let backups = taken.filter_map(|(time, path)| {
            let (file, bytes) = (path.file_name()?.to_str()?, path.metadata().ok()?.len());
            Some(json!({ "file": file, "time": time.0, "bytes": bytes }))
        });
        let schedule = scheduled.as_ref().map(|scheduled| {
            let BackupSchedule { dir, every, keep } = &scheduled.schedule;
            json!({ "dir": dir.to_string_lossy(), "every_s": every.as_secs(), "keep": keep })
        });
        let (saves, backups) = (world.save_status(), backups.collect::<Vec<_>>());
        Ok(json!({ "saves": saves, "schedule": schedule, "backups": backups }))
    })
    .await
}

/// One of those backups. The name is only compared with the list, and never made into a path.
pub(super) async fn scheduled(
    State(shared): Server,
    _: Allowed<to::OperateSaves>,
    Path((name, file)): Path<(String, String)>,
) -> Result<Response, Refusal> {
    let open = move || {
        let taken =
            shared.worlds.get(&name)?.scheduled_backups()?.into_iter().flat_map(|s| s.taken);
        let missing = || Refusal::NotFound(format!("world `{name}` has no backup `{file:.128}`"));
        let mut paths = taken.map(|(_, path)| path);
        let path =
            paths.find(|path| path.file_name() == Some(file.as_ref())).ok_or_else(missing)?;
        File::open(path).map_err(|why| Refusal::Unavailable(format!("cannot read {file}: {why}")))
    };
    let opened = tokio::task::spawn_blocking(open).await;
    let mut file = opened.map_err(|why| Refusal::Unavailable(why.to_string()))??;
    stream(None, move |mut out| _ = io::copy(&mut file, &mut out))
}

/// Answers with what `write` writes. Should that fail, the client's copy is cut short, and does not
/// verify.
fn stream(
    pace: Option<Pace>,
    write: impl FnOnce(BufWriter<Pieces>) + Send + 'static,
) -> Result<Response, Refusal> {
    let (sender, mut pieces) = mpsc::channel(BACKUP_PIECES_QUEUED_MAX);
    let write = move || {
        yield_to_play();
        write(BufWriter::with_capacity(BACKUP_PIECE_BYTES, Pieces(sender, pace)));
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
