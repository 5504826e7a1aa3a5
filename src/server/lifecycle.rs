//! Starting a server, and stopping it so that every call it took is saved and answered.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::thread::JoinHandle;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;
use worldkeep_net::transport::{Certificate, Limits, Listen, Node, Target, Transport, Trust};

use super::access::{Gate, acceptor};
use super::admin::Admin;
use super::budget::MemoryBudget;
use super::connection::Heirs;
use super::health::Health;
use super::inbox::{Delivery, Inbox};
use super::library::Library;
use super::metrics::Metrics;
use super::postgres;
use super::rcon;
use super::shard::Shard;
use super::sql::Queries;
use super::world::Surroundings;
use super::worlds::Worlds;
use super::{Config, PublishOptions, PublishReport, Refusal, ServerError, Source, World, http};
use crate::log::{DirLock, Disk, FileDisk};
use crate::runtime::{Clock, WasmRuntime};

/// Tries at finding a port that is free for both TCP and UDP, when any port will do.
const PORT_TRIES: usize = 16;

/// Where a server can be reached.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Addresses {
    /// The URL of the HTTP API.
    pub http: String,
    /// The QUIC listener.
    pub quic: SocketAddr,
    /// The laminar listener.
    pub laminar: Option<SocketAddr>,
    /// The Postgres listener.
    pub postgres: Option<SocketAddr>,
    /// The RCON listener.
    pub rcon: Option<SocketAddr>,
    /// The SHA-256 of the QUIC certificate, in hexadecimal, for clients to pin.
    pub fingerprint: String,
}

impl Addresses {
    /// How a client dials the server; `None` if it does not listen on that transport.
    pub fn target(&self, transport: Transport) -> Option<Target> {
        let pin = Trust::Pinned(self.fingerprint.parse().ok()?);
        Some(match transport {
            Transport::Quic => Target::Quic { addr: self.quic, trust: pin },
            Transport::WebSocket => {
                let (scheme, host) = self.http.split_once("://")?;
                let trust = (scheme == "https").then_some(pin);
                Target::WebSocket { addr: host.parse().ok()?, host: host.into(), trust }
            }
            Transport::Laminar => Target::Laminar { addr: self.laminar? },
        })
    }
}

/// What the shards and the HTTP thread share.
pub(super) struct Shared {
    pub gate: Arc<Gate>,
    pub admin: Admin,
    /// For every TCP listener, if they speak TLS.
    pub tls: Option<TlsAcceptor>,
    pub http_timeout: Duration,
    pub pages: http::Pages,
    pub worlds: Worlds,
    pub queries: Queries,
    pub budget: Arc<MemoryBudget>,
    pub metrics: Metrics,
    pub health: Arc<Health>,
    pub inboxes: Arc<[Inbox]>,
    pub addresses: Addresses,
    pub tick_ms: u32,
    /// Whether it shows a replay, and so may change nothing.
    pub is_replay: bool,
    pub players: AtomicUsize,
    pub heirs: Heirs,
    /// Starts at the time in microseconds, which no earlier run can have counted up to.
    pub next_connection: AtomicU64,
}

/// Asks a server to stop, from any thread.
#[derive(Clone)]
pub struct Stopper(Arc<Health>);

impl Stopper {
    /// Makes [`Server::wait`] stop the server and return.
    pub fn stop(&self) {
        self.0.stop(None);
    }
}

/// A running server. Dropping it stops it.
pub struct Server {
    pub(super) shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    stop_http: Option<oneshot::Sender<()>>,
    stop_postgres: Option<oneshot::Sender<()>>,
    stop_rcon: Option<oneshot::Sender<()>>,
    _lock: Option<DirLock>,
}

impl Server {
    /// Locks the data directory, recovers every world, and starts to serve.
    pub fn start(config: Config) -> Result<Self, ServerError> {
        let disk = Arc::new(FileDisk::new(config.io)?);
        Self::start_on(config, disk)
    }

    /// Like [`start`](Self::start), with the logs on another disk, such as one that injects faults.
    pub fn start_on(config: Config, disk: Arc<dyn Disk>) -> Result<Self, ServerError> {
        Self::launch(config, disk, None)
    }

    /// Serves only `world`, from a data directory that the caller has locked.
    pub(super) fn start_replay(
        config: Config,
        disk: Arc<dyn Disk>,
        world: Arc<World>,
    ) -> Result<Self, ServerError> {
        Self::launch(config, disk, Some(world))
    }

    fn launch(
        config: Config,
        disk: Arc<dyn Disk>,
        replay: Option<Arc<World>>,
    ) -> Result<Self, ServerError> {
        let pages = http::Pages::new(&config)?;
        let budget = Arc::new(MemoryBudget::new(config.memory_budget)?);
        let lock = replay.is_none().then(|| DirLock::acquire(&config.data)).transpose()?;
        let health = Arc::new(Health::default());
        let gate = Gate::open(&config.data, &config.access, &health)?;
        let certificate = certificate(&config)?;
        let (listener, nodes, mut addresses) = bind(&config, &certificate)?;
        let postgres = config.postgres.map(postgres::Listener::bind).transpose()?;
        addresses.postgres = postgres.as_ref().map(|listener| listener.address);
        let rcon = config.rcon.clone().map(rcon::Listener::bind).transpose()?;
        addresses.rcon = rcon.as_ref().map(|listener| listener.address);
        let admin = Admin::new(&config, replay.is_some())?;
        let Config { data, durability, policy, waves, saving, modules, wasm, .. } = config;
        let library = Library { linked: modules, wasm: WasmRuntime::new(wasm)? };
        let inboxes: Arc<[Inbox]> = nodes.iter().map(|node| Inbox::new(node.waker())).collect();
        let surroundings = Surroundings {
            disk,
            durability,
            policy,
            waves,
            saving,
            library,
            budget: budget.clone(),
            inboxes: inboxes.clone(),
            health: health.clone(),
        };
        let worlds = Worlds::new(&data, surroundings);
        let (tick_ms, players) = (policy.tick_ms, AtomicUsize::new(0));
        let next_connection = AtomicU64::new(Clock::system().0 as u64);
        let shared = Arc::new(Shared {
            gate,
            admin,
            tls: config.access.tls.then(|| acceptor(&certificate)),
            http_timeout: config.access.http_timeout,
            pages,
            worlds,
            queries: Queries::new(config.queries),
            budget,
            metrics: Metrics::new(config.public_metrics),
            health: health.clone(),
            inboxes,
            addresses,
            tick_ms,
            is_replay: replay.is_some(),
            players,
            heirs: Heirs::default(),
            next_connection,
        });
        let (stop_http, stopped) = oneshot::channel();
        // From here on an early return drops the server, which stops whatever has started.
        let mut server = Self {
            shared: shared.clone(),
            threads: Vec::new(),
            stop_http: Some(stop_http),
            stop_postgres: None,
            stop_rcon: None,
            _lock: lock,
        };
        match replay {
            Some(world) => shared.worlds.add_replay(world),
            None => shared.worlds.open_all()?,
        }
        server.threads.push(shared.watch_memory()?);
        for (index, node) in nodes.into_iter().enumerate() {
            let shard = Shard::new(index as u16, node, shared.clone());
            let core = config.shard_cores.get(index).copied();
            let run = move || {
                core.into_iter().try_for_each(super::background::keep_to_core)?;
                shard.run().map_err(|why| format!("the network failed: {why}"))
            };
            server.threads.push(health.spawn(format!("net {index}"), run)?);
        }
        if let Some(postgres) = postgres {
            let ((stop, stopped), shared) = (oneshot::channel(), shared.clone());
            server.stop_postgres = Some(stop);
            let run = move || {
                postgres.serve(shared, stopped);
                Ok(())
            };
            server.threads.push(health.spawn("postgres".into(), run)?);
        }
        if let Some(rcon) = rcon {
            let ((stop, stopped), shared) = (oneshot::channel(), shared.clone());
            server.stop_rcon = Some(stop);
            let run =
                move || rcon.serve(shared, stopped).map_err(|why| format!("RCON failed: {why}"));
            server.threads.push(health.spawn("rcon".into(), run)?);
        }
        let run = move || {
            http::serve(listener, shared, stopped).map_err(|why| format!("HTTP failed: {why}"))
        };
        server.threads.push(health.spawn("http".into(), run)?);
        tracing::info!(
            event = "serving",
            version = env!("CARGO_PKG_VERSION"),
            address = server.shared.addresses.http,
            worlds = server.shared.worlds.all().len(),
            budget_bytes = server.shared.budget.limit_bytes,
            "serving"
        );
        Ok(server)
    }

    /// Where it can be reached.
    pub fn addresses(&self) -> &Addresses {
        &self.shared.addresses
    }

    /// The token in `admin.token`.
    pub fn owner_token(&self) -> String {
        self.shared.gate.owner_token()
    }

    /// Its tokens, bans and limits, for a listener of another kind.
    pub fn gate(&self) -> &Arc<Gate> {
        &self.shared.gate
    }

    /// A world that is being served.
    pub fn world(&self, name: &str) -> Result<Arc<World>, Refusal> {
        self.shared.worlds.get(name)
    }

    /// The world of this name, running a linked module: created or changed if need be.
    pub fn publish(&self, name: &str, module: &str) -> Result<Arc<World>, Refusal> {
        self.publish_with(name, Source::Linked(module), PublishOptions::default())?;
        self.world(name)
    }

    /// Creates a world, or changes its module while its players stay connected. It returns once
    /// that is durable; on a refusal the world is as it was.
    pub fn publish_with(
        &self,
        name: &str,
        source: Source<'_>,
        options: PublishOptions,
    ) -> Result<PublishReport, Refusal> {
        self.shared.worlds.publish(name, source, options)
    }

    /// False once it has failed or been asked to stop.
    pub fn is_serving(&self) -> bool {
        self.shared.health.complaint().is_none()
    }

    /// A handle for stopping the server from another thread.
    pub fn stopper(&self) -> Stopper {
        Stopper(self.shared.health.clone())
    }

    /// Serves until a [`Stopper`] is used or something fails, and then stops.
    pub fn wait(self) -> Result<(), ServerError> {
        self.shared.health.wait_for_stop();
        self.stop()
    }

    /// Finishes the calls already taken, seals every log, tells the players, and saves every world.
    pub fn stop(self) -> Result<(), ServerError> {
        let health = self.shared.health.clone();
        drop(self);
        health.failure().map_or(Ok(()), |why| Err(ServerError::Failed(why)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.health.stop(None);
        let players = self.shared.players.load(std::sync::atomic::Ordering::Relaxed);
        tracing::info!(event = "stopping", players, "stopping");
        let savers = self.shared.worlds.stop();
        for inbox in &*self.shared.inboxes {
            inbox.deliver(Delivery::Stop("the server is stopping".into()));
        }
        self.stop_http.take();
        self.stop_postgres.take();
        self.stop_rcon.take();
        self.threads.drain(..).chain(savers).for_each(|thread| _ = thread.join());
    }
}

fn certificate(config: &Config) -> Result<Certificate, ServerError> {
    match &config.certificate {
        Some((chain, key)) => Ok(Certificate::from_pem_files(chain, key)?),
        None if config.access.tls => {
            Err(ServerError::Setting("--tls needs --cert and --key".into()))
        }
        None => Ok(Certificate::load_or_create(&config.data)?),
    }
}

fn bind(
    config: &Config,
    certificate: &Certificate,
) -> Result<(TcpListener, Vec<Node>, Addresses), ServerError> {
    let mut tries = 1..PORT_TRIES;
    loop {
        let bound = TcpListener::bind(config.listen).and_then(|tcp| Ok((tcp.local_addr()?, tcp)));
        let (address, tcp) =
            bound.map_err(ServerError::io(format!("cannot listen on {}", config.listen)))?;
        let quic = Some((address, certificate.clone()));
        let listen = Listen { quic, laminar: config.laminar, limits: Limits::server() };
        let nodes = match Node::listen(&listen, config.shards.get()) {
            Err(_) if config.listen.port() == 0 && tries.next().is_some() => continue,
            nodes => nodes?,
        };
        let addresses = Addresses {
            http: format!("{}://{address}", if config.access.tls { "https" } else { "http" }),
            quic: address,
            laminar: nodes[0].local_addr(Transport::Laminar),
            postgres: None,
            rcon: None,
            fingerprint: certificate.fingerprint().to_string(),
        };
        return Ok((tcp, nodes, addresses));
    }
}
