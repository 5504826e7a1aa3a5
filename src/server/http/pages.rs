//! Files for browsers: the SDK at `/sdk/worldkeep.js`, and the game's own at every path that no
//! route has. They need no token, so nothing hidden, outside the folder or the server's own is sent.

use std::fs::File;
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use futures::stream;
use percent_encoding::percent_decode_str;
use tokio::task::spawn_blocking;
use xxhash_rust::xxh3::xxh3_64;

use crate::server::lifecycle::Shared;
use crate::server::{Config, Refusal, ServerError, Web};

const SDK: &[u8] = include_bytes!("../../../sdk/typescript/bundle/worldkeep.js");
const INDEX: &str = "index.html";
/// How much of a file is in memory for one download.
const CHUNK_BYTES: u64 = 64 << 10;

/// The game's files.
pub(in crate::server) struct Pages {
    web: Option<Web>,
    /// Where the server keeps worlds and keys. No folder that overlaps one is served.
    private: Vec<PathBuf>,
}

/// A file to send.
struct Page {
    tag: u64,
    bytes: u64,
    body: Body,
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    let sdk = async |asked: HeaderMap| {
        let page = Page::embedded(SDK).answer("worldkeep.js", &asked);
        // A page that is hosted elsewhere may import it too.
        ([(header::ACCESS_CONTROL_ALLOW_ORIGIN, "*")], page)
    };
    Router::new().route("/sdk/worldkeep.js", get(sdk))
}

pub(super) async fn fallback(
    State(shared): State<Arc<Shared>>,
    method: Method,
    uri: Uri,
    asked: HeaderMap,
) -> Result<Response, Refusal> {
    let is_page = matches!(method, Method::GET | Method::HEAD) && !uri.path().starts_with("/v1/");
    if !is_page || shared.pages.web.is_none() {
        return Err(Refusal::NotFound("there is no such route".into()));
    }
    let answer = spawn_blocking(move || shared.pages.answer(&uri, &asked)).await;
    answer.ok().flatten().ok_or(Refusal::NotFound("there is no such page".into()))
}

impl Pages {
    pub fn new(config: &Config) -> Result<Self, ServerError> {
        let kept = [
            Some(&config.data),
            config.wasm.cache_dir.as_ref(),
            config.saving.archive.as_ref(),
            config.saving.backups.as_ref().map(|schedule| &schedule.dir),
            config.certificate.as_ref().map(|(_, key)| key),
        ];
        let private = kept.into_iter().flatten().map(|path| resolved(path)).collect();
        let pages = Self { web: config.web.clone(), private };
        if let Some(Web::Folder(folder)) = &pages.web {
            let refused = |why| format!("cannot serve the folder {}: {why}", folder.display());
            pages.root(folder).map_err(|why| ServerError::Setting(refused(why)))?;
        }
        Ok(pages)
    }

    /// Where the folder is now: a deployment may swap a symbolic link under a running server.
    fn root(&self, folder: &Path) -> io::Result<PathBuf> {
        let root = folder.join(".").canonicalize()?;
        let overlaps = |kept: &&PathBuf| kept.starts_with(&root) || root.starts_with(kept);
        match self.private.iter().find(overlaps) {
            Some(kept) => Err(io::Error::other(format!(
                "it overlaps {}, which must stay private; keep the page in a folder of its own",
                kept.display()
            ))),
            None if !root.is_dir() => Err(io::ErrorKind::NotADirectory.into()),
            None => Ok(root),
        }
    }

    fn answer(&self, uri: &Uri, asked: &HeaderMap) -> Option<Response> {
        let path = percent_decode_str(uri.path().strip_prefix('/')?).decode_utf8().ok()?;
        if path.is_empty() || path.ends_with('/') {
            return Some(self.find(&format!("{path}{INDEX}"))?.answer(INDEX, asked));
        }
        if let Some(page) = self.find(&path) {
            return Some(page.answer(&path, asked));
        }
        // A folder's page needs the slash, for its relative links.
        self.find(&format!("{path}/{INDEX}"))?;
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let last = uri.path().rsplit('/').next()?;
        Some(Redirect::temporary(&format!("./{last}/{query}")).into_response())
    }

    fn find(&self, path: &str) -> Option<Page> {
        let is_shown = |path: &str| path.split('/').all(|n| !n.is_empty() && !n.starts_with('.'));
        match self.web.as_ref().filter(|_| is_shown(path))? {
            Web::Embedded(files) => {
                files.iter().find(|(name, _)| *name == path).map(|(_, bytes)| Page::embedded(bytes))
            }
            Web::Folder(folder) => {
                let root = self.root(folder).ok()?;
                // Judged again by where its symbolic links lead.
                let real = root.join(path).canonicalize().ok()?;
                let inside = real.strip_prefix(&root).ok()?.to_str()?;
                (is_shown(inside) && real.is_file()).then(|| Page::open(&real).ok())?
            }
        }
    }
}

/// A path with its symbolic links followed, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let through = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(through).unwrap_or(path).components().collect()
}

impl Page {
    fn embedded(bytes: &'static [u8]) -> Self {
        Self { tag: xxh3_64(bytes), bytes: bytes.len() as u64, body: bytes.into() }
    }

    fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let (bytes, modified) = file.metadata().and_then(|it| Ok((it.len(), it.modified()?)))?;
        let chunks = stream::try_unfold(file.take(bytes), async |mut rest| {
            let read = move || {
                let mut chunk = Vec::new();
                rest.by_ref().take(CHUNK_BYTES).read_to_end(&mut chunk)?;
                io::Result::Ok((!chunk.is_empty()).then_some((chunk, rest)))
            };
            spawn_blocking(read).await?
        });
        let tag = xxh3_64(format!("{path:?} {bytes} {modified:?}").as_bytes());
        Ok(Self { tag, bytes, body: Body::from_stream(chunks) })
    }

    /// A browser may keep the file, but asks each time whether it has changed.
    fn answer(self, name: &str, asked: &HeaderMap) -> Response {
        let tag = format!("\"{:016x}\"", self.tag);
        let held = asked.get(header::IF_NONE_MATCH).and_then(|tags| tags.to_str().ok());
        let is_held = held.is_some_and(|tags| tags.contains(&tag));
        let freshness = [(header::ETAG, tag), (header::CACHE_CONTROL, "no-cache".into())];
        if is_held {
            return (StatusCode::NOT_MODIFIED, freshness).into_response();
        }
        let kind = mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
        let charset = if kind.starts_with("text/") { "; charset=utf-8" } else { "" };
        let about = [
            (header::CONTENT_TYPE, format!("{kind}{charset}")),
            (header::CONTENT_LENGTH, self.bytes.to_string()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff".into()),
        ];
        (freshness, about, self.body).into_response()
    }
}
