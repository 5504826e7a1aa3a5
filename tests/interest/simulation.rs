//! A world, its interest layer and some clients. After every reliable message the receiver's exact
//! state is checked against the store as it was at the message's transaction.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use worldkeep::interest::{Interest, Message, Policy, SessionId, Subscriber};
use worldkeep::store::Version;
use worldkeep::txn::{Batch, Executor, Strategy};
use worldkeep_client::{Area, Data, Event, Focus, Identity, Query, Session, TxnId, ViewId};
use worldkeep_net::transport::UNRELIABLE_BYTES_MAX;

use crate::link::{Link, Weather, carry_requests, carry_update};
use crate::oracle::Truth;
use crate::realm::{self, Body};

/// Longer than the server waits for an acknowledgement on any link used here.
const QUIET_TICKS: u32 = 60;

pub struct Player {
    pub id: SessionId,
    pub who: Subscriber,
    pub session: Session,
    pub queries: Vec<(ViewId, Query)>,
    pub events: Vec<Event>,
    /// Each message that the server has sent, and whether it is reliable.
    pub sent: Vec<(Vec<u8>, bool)>,
    pub closed: Option<String>,
    pub down: Link,
    pub up: Link,
}

pub struct Simulation {
    pub interest: Interest,
    pub players: Vec<Player>,
    pub tick: u32,
    executor: Executor,
    batch: Batch,
    history: BTreeMap<TxnId, Truth>,
    start: Instant,
    seed: u64,
    connections: u64,
}

/// An area of bodies with their looks.
pub fn area(focus: Focus, enter_radius: f32, leave_radius: f32) -> Query {
    let components = vec!["look".into()];
    Query::Area(Area { table: "body".into(), components, focus, enter_radius, leave_radius })
}

pub fn following(id: u32) -> Focus {
    Focus::Entity(id.to_bytes())
}

pub const ORIGIN: Focus = Focus::Point { space: 0, x: 0.0, y: 0.0 };

impl Simulation {
    pub fn new(policy: Policy, seed: u64) -> Self {
        // Shown only if the test fails.
        println!("seed {seed}");
        let module = realm::module();
        let version = Version::new(module.schema().clone()).unwrap();
        let mut simulation = Self {
            interest: Interest::new(version.clone(), policy),
            players: Vec::new(),
            tick: 0,
            executor: Executor::new(version, module, Strategy::Serial),
            batch: Batch::default(),
            history: BTreeMap::new(),
            start: Instant::now(),
            seed,
            connections: 0,
        };
        simulation.call("found", ());
        simulation.step();
        simulation
    }

    /// The default policy, and player 0 on a perfect link.
    pub fn with_one_player() -> Self {
        let mut simulation = Self::new(Policy::default(), 0);
        simulation.connect(Weather::default());
        simulation
    }

    pub fn connect(&mut self, weather: Weather) -> usize {
        self.connections += 1;
        let (key, seed) = (self.connections, self.seed << 32 | self.connections << 1);
        let mut session = Session::new("realm", None);
        session.report_changes(true);
        self.players.push(Player {
            id: SessionId { group: usize::from(key % 8 == 0), key },
            who: Subscriber { identity: Identity([key as u8; 16]), is_owner: false },
            session,
            queries: Vec::new(),
            events: Vec::new(),
            sent: Vec::new(),
            closed: None,
            down: Link::new(weather, seed),
            up: Link::new(weather, seed | 1),
        });
        self.players.len() - 1
    }

    pub fn disconnect(&mut self, player: usize) {
        self.interest.disconnect(self.players.swap_remove(player).id);
    }

    pub fn subscribe(&mut self, player: usize, query: Query) -> ViewId {
        let view = self.players[player].session.subscribe(query.clone());
        self.players[player].queries.push((view, query));
        view
    }

    pub fn set_paused(&mut self, player: usize, paused: bool) {
        self.interest.set_paused(self.players[player].id, paused);
    }

    /// Queues a call for the next step.
    pub fn call(&mut self, reducer: &str, args: impl Data) {
        let reducer = self.executor.version().schema().reducer_id(reducer).unwrap();
        self.batch.push(reducer, Identity::SERVER, &args.to_bytes());
    }

    pub fn place(&mut self, id: u32, x: f32, y: f32) {
        self.call("place", (id, 0u32, x, y));
    }

    pub fn truth(&self) -> &Truth {
        self.history.last_key_value().unwrap().1
    }

    /// The bodies in a player's cache.
    pub fn bodies(&self, player: usize, view: ViewId) -> BTreeMap<u32, Body> {
        let rows = self.players[player].session.view(view).unwrap().rows::<Body>("body");
        rows.unwrap().into_iter().map(|body| (body.id, body)).collect()
    }

    /// Clears what the players have recorded.
    pub fn forget(&mut self) {
        for player in &mut self.players {
            player.events.clear();
            player.sent.clear();
        }
    }

    /// One tick: requests arrive, calls run, updates go out. True if the server sent anything.
    pub fn step(&mut self) -> bool {
        self.tick += 1;
        let (tick, now) = (self.tick, self.start + Duration::from_millis(50) * self.tick);
        for Player { id, who, session, up, .. } in &mut self.players {
            carry_requests((session, up), (&mut self.interest, *id, *who), (tick, now));
        }
        let committed = self.executor.run(&self.batch);
        assert_eq!(committed.outcomes.len(), self.batch.len());
        self.batch.clear();
        let version = self.executor.version().clone();
        self.history.entry(version.txn()).or_insert_with(|| Truth::of(&version));
        let parcels = self.interest.tick(version, &committed.events);
        for (key, message) in parcels.iter().flat_map(|parcel| parcel.messages()) {
            let player = self.players.iter_mut().find(|player| player.id.key == key).unwrap();
            assert_eq!(player.closed, None, "a message follows the close");
            let (bytes, reliable) = match message {
                Message::Reliable { bytes, .. } => (bytes, true),
                Message::Datagram(bytes) => (bytes, false),
                Message::Close(reason) => {
                    player.closed = Some(reason.into());
                    continue;
                }
            };
            assert!(reliable || bytes.len() <= UNRELIABLE_BYTES_MAX);
            player.down.send(tick, bytes, reliable);
            player.sent.push((bytes.into(), reliable));
        }
        for player in &mut self.players {
            while carry_update(&mut player.session, &mut player.down, (tick, now)) {
                self.history[&player.session.txn()].assert_exact_state(player);
            }
            player.events.extend(std::iter::from_fn(|| player.session.poll_event()));
        }
        !parcels.is_empty()
    }

    /// Steps until the server has gone quiet, and then checks every cache in full.
    #[track_caller]
    pub fn settle(&mut self) {
        let (deadline, mut quiet) = (self.tick + 5000, 0);
        while quiet < QUIET_TICKS {
            let is_busy =
                self.step() || self.players.iter().any(|p| !p.down.is_empty() || !p.up.is_empty());
            quiet = if is_busy { 0 } else { quiet + 1 };
            assert!(self.tick < deadline, "the server never stops sending");
        }
        let truth = self.history.last_key_value().unwrap().1;
        self.players.iter().for_each(|player| truth.assert_converged(player, &mut self.interest));
    }
}
