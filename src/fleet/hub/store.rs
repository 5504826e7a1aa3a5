//! The hub's world: reading its tables, and calling its reducers.
//!
//! The engine runs in this process, on a loopback port of its own, so hosts can reach none of it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use axum::http::{Method, Request, StatusCode};
use serde_json::{Value, json};
use tokio::sync::watch;
use worldkeep::runtime::LinkedModules;
use worldkeep::server::{Config, Limit, Server, World, http_client};
use worldkeep::store::Version;
use worldkeep_module::Row;
use worldkeep_schema::TxnId;

use super::http::Refused;
use super::rules::{self, Host, HostOrder, Report, Rollout};
use crate::fleet::limits::{CONNECTIONS_PER_ADDRESS_MAX, HISTORY_BYTES_MAX};

pub const WORLD: &str = "fleet";

/// The tables at one transaction, but for the reports.
pub struct Tables {
    txn: TxnId,
    pub hosts: BTreeMap<String, Host>,
    /// Each host's, oldest first.
    orders: BTreeMap<String, Vec<HostOrder>>,
    /// Oldest first.
    pub rollouts: Vec<Rollout>,
}

impl Tables {
    fn of(version: &Version) -> Self {
        let mut orders = BTreeMap::<_, Vec<_>>::new();
        let mut all: Vec<HostOrder> = rows(version).collect();
        all.sort_by_key(|order| (order.given, order.id));
        all.into_iter().for_each(|order| orders.entry(order.host.clone()).or_default().push(order));
        let mut rollouts: Vec<Rollout> = rows(version).collect();
        rollouts.sort_by_key(|rollout| rollout.started);
        let hosts = rows(version).map(|host: Host| (host.name.clone(), host)).collect();
        Self { txn: version.txn(), hosts, orders, rollouts }
    }

    /// By name, with `eu-2` before `eu-10`.
    pub fn hosts_in_order(&self) -> Vec<&Host> {
        let mut hosts: Vec<_> = self.hosts.values().collect();
        hosts.sort_by_cached_key(|host| {
            let parts =
                host.name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
            parts.map(|part| (part.len(), part)).collect::<Vec<_>>()
        });
        hosts
    }

    pub fn orders_of(&self, host: &str) -> &[HostOrder] {
        self.orders.get(host).map_or(&[], Vec::as_slice)
    }

    pub fn orders(&self) -> impl Iterator<Item = &HostOrder> {
        self.orders.values().flatten()
    }
}

fn rows<T: Row>(version: &Version) -> impl Iterator<Item = T> {
    let table = version.table_named(T::TABLE_NAME).expect("the world runs the hub's module");
    table.rows().map(|row| row.decode().expect("a row has its table's type"))
}

pub struct Store {
    pub engine: Server,
    world: Arc<World>,
    http: ureq::Agent,
    tables: Mutex<Arc<Tables>>,
    changes: watch::Sender<()>,
}

impl Store {
    pub fn open(data: &Path) -> Result<Self> {
        let worlds = std::fs::read_dir(data.join("worlds")).into_iter().flatten().flatten();
        let mut names = worlds.map(|entry| entry.file_name().to_string_lossy().into_owned());
        if let Some(other) = names.find(|name| name != WORLD && !name.starts_with('.')) {
            let data = data.display();
            bail!("{data} holds the world `{other}`; the hub needs a data directory of its own");
        }
        let mut config = Config::new(data);
        config.listen.set_port(0);
        config.shards = NonZeroUsize::MIN;
        config.modules = LinkedModules::default().with(WORLD, rules::module());
        config.saving.retention.bytes = Some(HISTORY_BYTES_MAX);
        config.access.tcp_per_address = Limit::Remote(CONNECTIONS_PER_ADDRESS_MAX.try_into()?);
        let engine = Server::start(config)?;
        let world = engine.publish(WORLD, WORLD)?;
        // The engine closes idle connections, and a call that met one could not safely be repeated.
        let http = http_client(None)?.max_idle_connections(0).build().new_agent();
        let tables = Mutex::new(Tables::of(&world.version()).into());
        Ok(Self { engine, world, http, tables, changes: watch::Sender::new(()) })
    }

    /// The newest durable state.
    pub fn tables(&self) -> Arc<Tables> {
        let mut tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        let version = self.world.version();
        if tables.txn != version.txn() {
            *tables = Tables::of(&version).into();
        }
        tables.clone()
    }

    pub fn reports(&self) -> Vec<Report> {
        rows(&self.world.version()).collect()
    }

    /// Fires after each call.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Returns once the call is durable.
    pub async fn call(&self, reducer: &str, arguments: Value) -> Result<(), Refused> {
        let path = format!("/v1/worlds/{WORLD}/call/{reducer}");
        self.ask(Method::POST, &path, arguments.to_string().into()).await.map(drop)
    }

    /// A request to the engine, as its owner.
    pub async fn ask(&self, method: Method, path: &str, body: Vec<u8>) -> Result<Value, Refused> {
        let (status, body) = self.relay(method, path, &self.engine.owner_token(), body).await?;
        let answer = serde_json::from_slice(&body).unwrap_or(json!({}));
        match status.is_success() {
            true => Ok(answer),
            false => Err(Refused(status, answer["error"].as_str().unwrap_or_default().into())),
        }
    }

    /// A request to the engine, and whatever it answers.
    pub async fn relay(
        &self,
        method: Method,
        path: &str,
        token: &str,
        body: Vec<u8>,
    ) -> Result<(StatusCode, Vec<u8>), Refused> {
        let (url, may_change) =
            (format!("{}{path}", self.engine.addresses().http), !method.is_safe());
        let request = Request::builder().method(method).uri(url);
        let request = request.header("Authorization", format!("Bearer {token}")).body(body);
        let (http, changes) = (self.http.clone(), self.changes.clone());
        // This goes on if the caller hangs up, so those who wait for the change still hear of it.
        let exchange = tokio::task::spawn_blocking(move || -> Result<_> {
            let mut response = http.run(request?)?;
            changes.send_if_modified(|()| may_change);
            let body = response.body_mut().with_config().limit(HISTORY_BYTES_MAX).read_to_vec()?;
            Ok((response.status(), body))
        });
        exchange.await.unwrap_or_else(|why| Err(why.into())).map_err(|why| {
            Refused(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the hub's world does not answer: {why}"),
            )
        })
    }
}
