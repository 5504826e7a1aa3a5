//! A replica whose server is played by the test, and whose time moves only when told to.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use worldkeep_client::{
    CallId, Data, Handle, Identity, LinkAction, Query, Subscription, Timestamp, TxnId, ViewId,
};
use worldkeep_net::wire::{Notice, Request, VERSION};
use worldkeep_schema::{Reader, TableDef, put_bytes, put_signed, put_varint};

use crate::generated::rules::Replica;

pub const TICK: Duration = Duration::from_millis(50);

/// A seed from `SEED`, or else a new one. It is printed.
pub fn seeded() -> fastrand::Rng {
    let seed = std::env::var("SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap());
    println!("SEED={seed}");
    fastrand::Rng::with_seed(seed)
}

pub fn def(name: &str) -> TableDef {
    let module = crate::rules::module();
    module.schema().tables.iter().find(|def| def.name == name).unwrap().clone()
}

/// One reliable message.
#[derive(Default)]
pub struct Message(Vec<u8>);

impl Message {
    pub fn add(&mut self, notice: Notice<'_>) -> &mut Self {
        notice.encode(&mut self.0);
        self
    }

    /// Opens a view and turns to it. Only an area keeps the marks of latest-class columns.
    pub fn open(&mut self, view: ViewId, mut tables: Vec<TableDef>, is_area: bool) -> &mut Self {
        let columns = tables.iter_mut().flat_map(|def| &mut def.columns);
        columns.filter(|_| !is_area).for_each(|column| column.latest = None);
        self.add(Notice::Opened(view, &serde_json::to_string(&tables).unwrap()))
            .add(Notice::In(view))
    }

    pub fn put(&mut self, handle: u32, rows: &[Vec<u8>]) -> &mut Self {
        let mut bytes = Vec::new();
        rows.iter().for_each(|row| put_bytes(&mut bytes, row));
        self.add(Notice::Put(Handle(handle), &bytes))
    }

    pub fn commit(&mut self, call: u64) -> &mut Self {
        self.add(Notice::Committed(CallId(call), TxnId(1)))
    }
}

pub struct Script {
    pub game: Replica,
    pub now: Instant,
    pub tick: u32,
    sequence: u64,
    /// What the present connection has asked for.
    pub views: BTreeMap<ViewId, Query>,
    pub calls: Vec<Vec<u8>>,
    pub pings: Vec<u64>,
}

impl Script {
    /// A replica that has been welcomed.
    pub fn new() -> Self {
        let now = Instant::now();
        let (tick, sequence, views, calls, pings) = Default::default();
        let game = Replica::new(now, "w", None, 1);
        let mut script = Self { game, now, tick, sequence, views, calls, pings };
        script.connect(None);
        script
    }

    /// Waits for the replica to open a connection, and returns how long that took.
    pub fn wait_for_dial(&mut self) -> Duration {
        let start = self.now;
        while self.game.poll_link(self.now) != Some(LinkAction::Open) {
            self.pass(Duration::from_millis(5));
        }
        (self.views, self.calls, self.pings) = Default::default();
        self.now - start
    }

    pub fn connect(&mut self, receipts: Option<&[u8]>) {
        self.wait_for_dial();
        let (identity, time, mut message) = (Identity([7; 16]), Timestamp(0), Message::default());
        let (version, tick_ms) = (VERSION, TICK.as_millis() as u32);
        message.add(Notice::Welcome { version, identity, token: "t", tick_ms, time, key: b"k" });
        receipts.map(|receipts| message.add(Notice::Receipts(TxnId(1), receipts)));
        self.game.handle_reliable(self.now, &message.0);
        self.listen();
    }

    pub fn cut(&mut self) {
        self.game.handle_closed(self.now, "cut");
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        self.game.handle_timeout(self.now);
    }

    /// Takes in the replica's requests.
    pub fn listen(&mut self) {
        self.game.poll_output(self.now, |bytes, is_reliable| {
            let mut reader = Reader::new(bytes);
            while is_reliable && !reader.is_empty() {
                match Request::decode(&mut reader).unwrap() {
                    Request::Subscribe(view, query) => _ = self.views.insert(view, *query),
                    Request::Unsubscribe(view) => _ = self.views.remove(&view),
                    Request::Call { args, .. } => self.calls.push(args.into()),
                    Request::Ping(number) => self.pings.push(number),
                    _ => {}
                }
            }
        });
    }

    pub fn newest_view(&mut self) -> ViewId {
        self.listen();
        *self.views.last_key_value().unwrap().0
    }

    /// Sends an update at the present tick.
    pub fn tell(&mut self, write: impl FnOnce(&mut Message) -> &mut Message) {
        let mut message = Message::default();
        write(message.add(Notice::Update { tick: self.tick, txn: TxnId(1) }));
        self.game.handle_reliable(self.now, &message.0);
    }

    /// Subscribes, and makes the view ready with these entities, whose handles count from 0.
    pub fn hold(
        &mut self,
        query: impl Into<Query>,
        tables: Vec<TableDef>,
        entities: &[Vec<Vec<u8>>],
    ) -> (Subscription, ViewId) {
        let query = query.into();
        let is_area = matches!(query, Query::Area(_));
        let (subscription, view) = (self.game.subscribe(query), self.newest_view());
        self.tell(|message| {
            message.open(view, tables, is_area);
            (0..).zip(entities).for_each(|(handle, rows)| _ = message.put(handle, rows));
            message.add(Notice::Ready)
        });
        (subscription, view)
    }

    /// Sends the `x` of the body with handle 0 in a datagram.
    pub fn move_body(&mut self, view: ViewId, tick: u32, x: f32) {
        self.sequence += 1;
        let mut bytes = Vec::new();
        // The head, the view's marker, and a block of one entity and lane 0.
        let numbers = [self.sequence, tick.into(), tick.into(), 0, view.0.into(), 1, 1, 1];
        numbers.into_iter().for_each(|number| put_varint(&mut bytes, number));
        put_signed(&mut bytes, 0);
        put_signed(&mut bytes, (x * 64.0).round() as _);
        self.game.handle_unreliable(self.now, &bytes);
    }
}

/// Entities of one row each.
pub fn singles<T: Data>(rows: &[T]) -> Vec<Vec<Vec<u8>>> {
    rows.iter().map(|row| vec![row.to_bytes()]).collect()
}
