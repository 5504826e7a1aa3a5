//! A world, its interest layer and clients in virtual time. After every message, each of the
//! receiver's views is checked against its query run afresh at that message's transaction.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::Value;
use worldkeep::interest::{Interest, Message, Policy, SessionId, Subscriber};
use worldkeep::query::{Context, Statement, Viewer, check_rules};
use worldkeep::store::{Step, Version};
use worldkeep::txn::{Batch, Events, Executor, Publish, Strategy};
use worldkeep_client::{Data, Event, Identity, Query, Session, TxnId, View, ViewId};
use worldkeep_schema::{ReducerId, Timestamp};

use crate::link::{Link, Weather, carry_requests, carry_update};
use crate::town::{self, Edit};

type Rows = Vec<Vec<Value>>;

/// What a view must hold.
#[derive(Debug, Clone)]
pub enum Expected {
    /// This query's result, in order if it has an ORDER BY.
    Exactly(String),
    /// Rows of the second query, and once all is quiet every row of the first.
    Between(String, String),
}

pub struct Player {
    pub id: SessionId,
    pub who: Subscriber,
    pub session: Session,
    pub expected: Vec<(ViewId, Expected)>,
    pub events: Vec<Event>,
    /// Each message from the server, and whether it is reliable.
    pub sent: Vec<(Vec<u8>, bool)>,
    down: Link,
    up: Link,
}

pub struct Stage {
    pub interest: Interest,
    pub players: Vec<Player>,
    pub tick: u32,
    /// How many times a view that has rows has been checked.
    pub checks: usize,
    executor: Executor,
    events: Events,
    history: BTreeMap<TxnId, Version>,
    start: Instant,
    /// Longer than the server waits for an acknowledgement, or for a debt of steps to be paid off.
    quiet_ticks: u32,
}

/// `None` if the query fails.
fn afresh(version: &Version, who: Subscriber, sql: &str) -> Option<Rows> {
    let context = Context::new(version, Viewer { identity: who.identity, sees_all: who.is_owner });
    let rows =
        Statement::prepare(sql, &context).unwrap_or_else(|why| panic!("{}", why.render(sql)));
    serde_json::from_value(rows.query(&context, &[]).ok()?.to_json()["rows"].take()).ok()
}

impl Expected {
    /// Says whether there were rows to compare.
    fn check(&self, view: &View, version: &Version, who: Subscriber, is_quiet: bool) -> bool {
        let (mut held, rules) = (view.values().unwrap(), || {
            version
                .schema()
                .tables
                .iter()
                .map(|def| (&def.name, &def.row_rules))
                .filter(|t| !t.1.is_empty())
                .collect::<Vec<_>>()
        });
        match self {
            Self::Exactly(sql) => {
                let mut fresh = afresh(version, who, sql).unwrap_or_else(|| panic!("{sql} fails"));
                if !sql.rsplit(')').next().unwrap().contains("ORDER BY") {
                    [&mut held, &mut fresh]
                        .iter_mut()
                        .for_each(|rows| rows.sort_by_cached_key(|row| format!("{row:?}")));
                }
                assert!(
                    held == fresh,
                    "{sql}\nfor {who:?} under {:?}\nheld  {}\nfresh {}",
                    rules(),
                    Value::from(held),
                    Value::from(fresh)
                );
            }
            Self::Between(least, most) => {
                // Positions travel in datagrams, so they are right only in the end.
                let names = view.columns();
                let exact = |row: &Vec<Value>| -> Vec<Value> {
                    let kept = row
                        .iter()
                        .zip(&names)
                        .filter(|(_, name)| is_quiet || !["x", "y"].contains(name));
                    kept.map(|(value, _)| value.clone()).collect()
                };
                let allowed: Rows = afresh(version, who, most).unwrap().iter().map(exact).collect();
                for row in &held {
                    assert!(
                        allowed.contains(&exact(row)),
                        "{row:?} is not in {most} under {:?}",
                        rules()
                    );
                }
                for row in afresh(version, who, least).unwrap().iter().filter(|_| is_quiet) {
                    assert!(
                        held.contains(row),
                        "{row:?} of {least} is missing under {:?}",
                        rules()
                    );
                }
            }
        }
        !view.is_empty()
    }
}

impl Player {
    fn check(&self, version: &Version, is_quiet: bool) -> usize {
        let open = self
            .expected
            .iter()
            .filter_map(|(id, expected)| Some((self.session.view(*id)?, expected)));
        open.filter(|(view, expected)| expected.check(view, version, self.who, is_quiet)).count()
    }

    pub fn refusal(&self, id: ViewId) -> Option<&str> {
        self.events.iter().find_map(|event| match event {
            Event::Refused { view, reason } if *view == id => Some(&**reason),
            _ => None,
        })
    }
}

impl Stage {
    pub fn new(rules: &[(&str, &str)]) -> Self {
        Self::with(rules, Policy::default())
    }

    pub fn with(rules: &[(&str, &str)], policy: Policy) -> Self {
        let module = town::ruled(rules);
        check_rules(module.schema()).unwrap();
        let version = Version::new(module.schema().clone()).unwrap();
        Self {
            interest: Interest::new(version.clone(), policy),
            players: Vec::new(),
            tick: 0,
            checks: 0,
            history: BTreeMap::from([(version.txn(), version.clone())]),
            executor: Executor::new(version, module, Strategy::Serial),
            events: Events::default(),
            start: Instant::now(),
            quiet_ticks: 60 + 800_000 / policy.query_steps,
        }
    }

    /// Connects the player with this number on a perfect link, and returns its position.
    pub fn connect(&mut self, number: u32) -> usize {
        self.connect_in(number, Weather::default())
    }

    pub fn connect_in(&mut self, number: u32, weather: Weather) -> usize {
        let key = u64::from(self.tick) << 32 | self.players.len() as u64;
        let mut session = Session::new("town", None);
        session.report_changes(true);
        self.players.push(Player {
            id: SessionId { group: self.players.len() % 2, key },
            who: Subscriber { identity: town::identity(number), is_owner: false },
            session,
            expected: Vec::new(),
            events: Vec::new(),
            sent: Vec::new(),
            down: Link::new(weather, key),
            up: Link::new(weather, !key),
        });
        self.players.len() - 1
    }

    /// Subscribes to a query whose view is checked from then on.
    pub fn watch(&mut self, player: usize, sql: &str) -> ViewId {
        self.subscribe(player, Query::sql(sql), Expected::Exactly(sql.into()))
    }

    pub fn subscribe(&mut self, player: usize, query: Query, expected: Expected) -> ViewId {
        let view = self.players[player].session.subscribe(query);
        self.players[player].expected.push((view, expected));
        view
    }

    /// Subscribes to a query whose view is not checked.
    pub fn listen(&mut self, player: usize, sql: &str) -> ViewId {
        self.players[player].session.subscribe(Query::sql(sql))
    }

    pub fn unsubscribe(&mut self, player: usize, view: ViewId) {
        self.players[player].session.unsubscribe(view);
        self.players[player].expected.retain(|expected| expected.0 != view);
    }

    pub fn set_paused(&mut self, player: usize, paused: bool) {
        self.interest.set_paused(self.players[player].id, paused);
    }

    #[track_caller]
    pub fn view(&self, player: usize, id: ViewId) -> &View {
        let player = &self.players[player];
        player.session.view(id).unwrap_or_else(|| panic!("not open: {:?}", player.refusal(id)))
    }

    #[track_caller]
    pub fn results<T: Data + Ord + 'static>(&self, player: usize, id: ViewId) -> Vec<T> {
        let mut rows = self.view(player, id).results().unwrap();
        rows.sort();
        rows
    }

    /// The events that a view has had since it was last asked.
    pub fn heard<T: Data + 'static>(&mut self, player: usize, id: ViewId) -> Vec<T> {
        let Player { events, session, .. } = &mut self.players[player];
        let own = events
            .extract_if(.., |event| matches!(event, Event::Emitted { view, .. } if *view == id));
        let read = |event| match event {
            Event::Emitted { row, .. } => session.view(id).unwrap().event(&row).unwrap(),
            _ => unreachable!(),
        };
        own.map(read).collect()
    }

    pub fn version(&self) -> &Version {
        self.executor.version()
    }

    /// Commits one transaction.
    pub fn edit(&mut self, edits: impl IntoIterator<Item = Edit>) {
        let mut batch = Batch::default();
        batch.push(ReducerId(0), Identity::SERVER, &Vec::from_iter(edits).to_bytes());
        let committed = self.executor.run(&batch);
        assert_eq!(committed.outcomes[0].as_ref().err(), None);
        self.events.extend(&committed.events);
    }

    /// Commits one transaction, and runs a tick.
    pub fn play(&mut self, edits: impl IntoIterator<Item = Edit>) {
        self.edit(edits);
        self.step();
    }

    pub fn publish(&mut self, rules: &[(&str, &str)]) -> Vec<Step> {
        let (module, name) = (town::ruled(rules), format!("{rules:?}"));
        check_rules(module.schema()).unwrap();
        let publish = Publish { module, name, is_rollback: false, may_destroy_data: false };
        self.executor.publish(&publish, Timestamp(0), 0).unwrap().1
    }

    /// One tick. True if the server sent anything.
    pub fn step(&mut self) -> bool {
        self.tick += 1;
        let (tick, now) = (self.tick, self.start + Duration::from_millis(50) * self.tick);
        for Player { id, who, session, up, .. } in &mut self.players {
            carry_requests((session, up), (&mut self.interest, *id, *who), (tick, now));
        }
        let version = self.executor.version().clone();
        self.history.insert(version.txn(), version.clone());
        let parcels = self.interest.tick(version, &std::mem::take(&mut self.events));
        for (key, message) in parcels.iter().flat_map(|parcel| parcel.messages()) {
            let player = self.players.iter_mut().find(|player| player.id.key == key).unwrap();
            let (bytes, reliable) = match message {
                Message::Reliable { bytes, .. } => (bytes, true),
                Message::Datagram(bytes) => (bytes, false),
                Message::Close(reason) => panic!("{reason}"),
            };
            player.down.send(tick, bytes, reliable);
            player.sent.push((bytes.into(), reliable));
        }
        for player in &mut self.players {
            while carry_update(&mut player.session, &mut player.down, (tick, now)) {
                self.checks += player.check(&self.history[&player.session.txn()], false);
            }
            player.events.extend(std::iter::from_fn(|| player.session.poll_event()));
        }
        !parcels.is_empty()
    }

    /// Steps until the server has nothing left to do, and then checks every view at the last version.
    #[track_caller]
    pub fn settle(&mut self) {
        let (deadline, mut quiet) = (self.tick + 50 * self.quiet_ticks, 0);
        while quiet < self.quiet_ticks {
            let before = self.interest.work().steps;
            let is_busy = self.step() || self.interest.work().steps > before;
            quiet =
                if is_busy || self.players.iter().any(|p| !p.down.is_empty() || !p.up.is_empty()) {
                    0
                } else {
                    quiet + 1
                };
            assert!(self.tick < deadline, "the server never stops working");
        }
        for player in &self.players {
            self.checks += player.check(self.executor.version(), true);
            for (id, expected) in &player.expected {
                let is_open = player.session.view(*id).is_some();
                assert!(is_open || player.refusal(*id).is_some(), "{expected:?} has no answer");
            }
        }
    }

    /// Clears what the players have recorded.
    pub fn forget(&mut self) {
        for player in &mut self.players {
            player.events.clear();
            player.sent.clear();
        }
    }
}
