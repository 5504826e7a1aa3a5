//! The hub: it hears hosts' reports, hands them operators' orders, and keeps both in a world.

mod agents;
mod http;
mod listener;
mod operators;
mod page;
mod presence;
mod rules;
mod shown;
mod store;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::Router;
use axum::http::StatusCode;
use serde_json::json;
use tokio_rustls::TlsAcceptor;

use self::http::Refused;
use self::presence::Presence;
use self::store::Store;
use super::limits::{CALLS_AT_ONCE_MAX, SILENCE_MAX};
use super::view::OrderState;

const UPKEEP_PERIOD: Duration = Duration::from_millis(250);
/// This many of the largest reports fit in one call.
const REPORTS_PER_CALL: usize = 4;

pub struct Settings {
    pub data: PathBuf,
    pub listen: SocketAddr,
    /// PEM files of a certificate chain and its key.
    pub certificate: Option<(PathBuf, PathBuf)>,
    /// How long an order waits for its host.
    pub order_ttl: Duration,
}

/// What the routes share.
struct Shared {
    store: Store,
    presence: Presence,
    order_ttl: Duration,
}

/// A hub that has its data and its port.
pub struct Hub {
    pub url: String,
    shared: Arc<Shared>,
    socket: TcpListener,
    tls: Option<TlsAcceptor>,
}

impl Hub {
    pub fn open(Settings { data, listen, certificate, order_ttl }: Settings) -> Result<Self> {
        let tls = certificate.map(|(chain, key)| listener::tls(&chain, &key)).transpose()?;
        let socket =
            TcpListener::bind(listen).with_context(|| format!("cannot listen on {listen}"))?;
        let url =
            format!("http{}://{}", if tls.is_some() { "s" } else { "" }, socket.local_addr()?);
        let store = Store::open(&data)?;
        let presence = Presence::new(store.reports());
        Ok(Self { url, shared: Arc::new(Shared { store, presence, order_ttl }), socket, tls })
    }

    /// Serves until `stopped` ends or the world can no longer be saved.
    pub fn serve(self, stopped: impl Future) -> Result<()> {
        let Self { shared, socket, tls, .. } = self;
        let routes = Router::new()
            .merge(agents::routes())
            .merge(operators::routes(&shared))
            .merge(page::routes())
            .fallback(async || Refused(StatusCode::NOT_FOUND, "a hub has no such route".into()))
            .with_state(shared.clone());
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().max_blocking_threads(CALLS_AT_ONCE_MAX).build()?;
        let served = runtime.block_on(async {
            shared.store.call("resume_rollout", json!([])).await?;
            tokio::select! {
                failed = listener::run(socket, tls, routes, shared.store.engine.gate()) => failed?,
                () = shared.keep_up(stopped) => {}
            }
            Ok(())
        });
        drop(runtime);
        let shared = Arc::into_inner(shared).ok_or(anyhow!("a request outlived the hub"))?;
        shared.store.engine.stop()?;
        served
    }
}

impl Shared {
    async fn keep_up(&self, stopped: impl Future) {
        let (mut stopped, mut is_stopping) = (std::pin::pin!(stopped), false);
        while !is_stopping && self.store.engine.is_serving() {
            is_stopping = tokio::time::timeout(UPKEEP_PERIOD, &mut stopped).await.is_ok();
            if let Err(why) = self.upkeep(is_stopping).await {
                tracing::warn!("cannot save the hosts' state: {why}");
            }
        }
    }

    async fn upkeep(&self, is_stopping: bool) -> Result<(), Refused> {
        for reports in self.presence.take_due(is_stopping).chunks(REPORTS_PER_CALL) {
            self.store.call("save_reports", json!([reports])).await?;
        }
        let tables = self.store.tables();
        for order in tables.orders().filter(|order| order.state == OrderState::Running) {
            if self.presence.silence(&order.host) > self.order_ttl.max(SILENCE_MAX) {
                let why = "the host took it and went silent, so it may or may not have been done";
                self.store.call("end_order", json!([order.id, "Lost", why, false])).await?;
            }
        }
        Ok(())
    }
}
