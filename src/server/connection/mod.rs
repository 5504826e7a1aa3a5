//! One player's connection: checking what it asks, and staging that for its world. No I/O.
//!
//! A refused call is answered, and the connection goes on. A breach of the protocol ends it. A call
//! over the identity's rate is held back, and the connection is not read until it has run.

mod declared;
mod fault;
mod greeting;
mod held;
mod resume;
mod table;

use std::net::IpAddr;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use slab::Slab;
use worldkeep_net::transport::{ConnId, Transport};
use worldkeep_net::wire::{Ack, CallId, Notice, Reply, Request};
use worldkeep_schema::{ConnectionId, Identity, Reader};

use self::declared::Declared;
pub(super) use self::fault::Fault;
use self::held::{Held, Wait};
pub(super) use self::resume::{Heirs, Key};
use self::resume::{Legacy, Resuming};
pub(super) use self::table::Connections;
use super::access::{Allowance, Verdict};
use super::lifecycle::Shared;
use super::metrics::{Asked, Ground};
use super::staged::Staged;
use super::world::{Control, Ticket};
use super::{Gate, Pass, Place, Refusal};
use crate::interest::SessionId;
use crate::limits::{
    ANSWER_BYTES_MAX, CALLS_IN_FLIGHT_MAX, CONTROLS_PER_S_MAX, DECLARED_BYTES_MAX, THROTTLE_MS_MIN,
};
use crate::txn::{Cause, Origin, Outcome};

/// Stands for the connect hook among a connection's calls.
const GREETING: CallId = CallId(u64::MAX);

/// What a connection works with while it handles input.
pub(super) struct Desk<'a> {
    pub shard: u16,
    pub shared: &'a Shared,
    pub staged: &'a mut Slab<Staged>,
    pub now: Instant,
}

/// A refusal as it is counted, and as the client hears it.
type Told = (Ground, String);

/// A refusal may quote what the client sent, and is repeated for each of its calls.
#[cold]
fn clipped(refusal: Refusal) -> String {
    format!("{:.512}", refusal.to_string())
}

#[cold]
fn told(refusal: Refusal) -> Told {
    (refusal.ground(), clipped(refusal))
}

/// Who a connection is, once it has said hello.
struct Player {
    pass: Pass,
    allowance: Allowance,
    connection: ConnectionId,
    since: Instant,
    /// A key in the shard's staged worlds.
    world: usize,
    /// Whether the world was told of the connection, and so must be told of its end.
    is_announced: bool,
    reducers: Vec<Declared>,
    declared_bytes: usize,
    next_call: u64,
    next_receipt: u64,
    has_subscribed: bool,
    /// When the current second began, and the controls in it.
    controls: (Instant, u32),
}

impl Player {
    fn origin(&self, cause: Cause) -> Origin {
        Origin { sender: self.pass.caller().identity, connection: self.connection, cause }
    }
}

pub(super) struct Connection {
    pub id: ConnId,
    address: IpAddr,
    /// Set once it is counted under that.
    pub transport: Option<Transport>,
    /// Its place among its address's connections.
    _place: Option<Place>,
    /// What the welcome will carry.
    token: Box<str>,
    resuming: Option<Box<Resuming>>,
    legacy: Option<Legacy>,
    player: Option<Player>,
    wait: Option<Wait>,
    held: Held,
    /// Notices to send at the end of this round.
    pub out: Vec<u8>,
    pub in_flight: u32,
    /// Why it is to be closed. Nothing more that it sends is looked at.
    pub fault: Option<Fault>,
    pub is_dirty: bool,
    pub is_reading_paused: bool,
    pub is_congested: bool,
    /// Whether the shard has a time at which to resume it.
    pub is_throttled: bool,
}

impl Connection {
    pub fn new(id: ConnId, address: IpAddr, gate: &Gate) -> Self {
        let (token, player, wait, held, out, in_flight) = Default::default();
        let place = gate.limiter.open_game(address);
        let fault = place.as_ref().err().cloned().map(Fault::from);
        Self {
            id,
            address,
            transport: None,
            _place: place.ok(),
            token,
            resuming: None,
            legacy: None,
            player,
            wait,
            held,
            out,
            in_flight,
            fault,
            is_dirty: false,
            is_reading_paused: false,
            is_congested: false,
            is_throttled: false,
        }
    }

    /// Its world's key in the shard's staged worlds, once it has said hello.
    pub fn world(&self) -> Option<usize> {
        self.player.as_ref().map(|player| player.world)
    }

    /// Whether it is this player's connection, or has resumed it.
    pub fn is(&self, connection: ConnectionId, who: Identity) -> bool {
        let is_it = |it: &Player| (it.connection, it.pass.caller().identity) == (connection, who);
        self.player.as_ref().is_some_and(is_it) || self.legacy == Some((who, connection))
    }

    pub fn is_waiting(&self) -> bool {
        self.wait.is_some()
    }

    /// When it may go on, if it is over its rate.
    pub fn throttled_until(&self) -> Option<Instant> {
        if let Some(Wait::Rate(until)) = self.wait { Some(until) } else { None }
    }

    /// Gives it a fault if its token has ended or it has been banned. Says whether it did.
    #[inline]
    pub fn expel_if_barred(&mut self, gate: &Gate) -> bool {
        let (Some(player), None) = (&mut self.player, &self.fault) else { return false };
        self.fault = gate.check(&mut player.pass).err().map(Fault::from);
        self.fault.is_some()
    }

    /// Tells the fan-out something, if it knows this connection.
    pub fn tell(&self, shard: u16, staged: &mut Slab<Staged>, control: Control) {
        if let Some(player) = self.player.as_ref().filter(|player| player.has_subscribed) {
            let session = SessionId { group: shard.into(), key: self.id.to_bits() };
            staged[player.world].controls.push((session, control));
        }
    }

    pub fn handle_closed(self, desk: &mut Desk<'_>) {
        self.tell(desk.shard, desk.staged, Control::Disconnect);
        self.legacy.inspect(|&legacy| desk.shared.heirs.remove(legacy, (desk.shard, self.id)));
        desk.shared.players.fetch_sub(1, Ordering::Relaxed);
        self.transport.inspect(|&transport| desk.shared.metrics.note_connections(transport, -1));
        if let Some(Fault { ground: Some(ground), .. }) = self.fault {
            desk.shared.metrics.refusals.count(Asked::Connection, ground, 1);
        }
        if let Some(player) = self.player {
            let staged = &mut desk.staged[player.world];
            staged.players -= 1;
            staged.traffic.players -= 1;
            if player.is_announced {
                staged.departures.push_hook(player.origin(Cause::Disconnect), Ticket::Server);
            }
        }
    }

    #[inline]
    pub fn handle_outcome(&mut self, desk: &mut Desk<'_>, call: CallId, outcome: &Outcome) {
        if call != GREETING {
            self.in_flight -= 1;
            return Notice::outcome(call, outcome).encode(&mut self.out);
        }
        self.handle_hook_outcome(desk, outcome);
    }

    /// The world would not take a call. One with a receipt can wait for the server to come back.
    pub fn handle_refusal(&mut self, call: CallId, refusal: &Refusal, reason: &str) {
        let has_receipts = self.player.as_ref().is_some_and(|player| player.next_receipt > 0);
        if call == GREETING || has_receipts && matches!(refusal, Refusal::Unavailable(_)) {
            self.fault.get_or_insert_with(|| Fault::passing(reason));
        } else {
            self.in_flight -= 1;
            Notice::Failed(call, reason).encode(&mut self.out);
        }
    }

    pub fn handle_reliable(&mut self, desk: &mut Desk<'_>, message: &[u8]) {
        // It takes one byte to send, and no rate would count it.
        if message.is_empty() {
            self.fault.get_or_insert_with(|| "an empty message".into());
        }
        let rest = self.handle_requests(desk, message);
        if self.fault.is_none() && !rest.is_empty() {
            self.fault = self.held.push(rest).err().map(Fault::passing);
        }
    }

    pub fn end_throttle(&mut self, desk: &mut Desk<'_>) {
        (self.is_throttled, self.wait) = (false, None);
        self.resume(desk);
    }

    fn resume(&mut self, desk: &mut Desk<'_>) {
        let held = std::mem::take(&mut self.held);
        let left = self.handle_requests(desk, held.requests()).len();
        self.held = held.keep_last(left);
    }

    /// Returns the requests that must wait.
    fn handle_requests<'a>(&mut self, desk: &mut Desk<'_>, requests: &'a [u8]) -> &'a [u8] {
        self.expel_if_barred(&desk.shared.gate);
        let mut reader = Reader::new(requests);
        while self.fault.is_none() && self.wait.is_none() && !reader.is_empty() {
            let from_this_one = reader.rest();
            let request = Request::decode(&mut reader)
                .map_err(|why| Fault::from(format!("malformed request: {why}")));
            self.fault = request.and_then(|request| self.handle_request(desk, request)).err();
            if let Some(Wait::Rate(_)) = self.wait {
                return from_this_one;
            }
        }
        reader.rest()
    }

    pub fn handle_unreliable(&mut self, desk: &mut Desk<'_>, datagram: &[u8]) {
        if self.fault.is_none() {
            let ack = Ack::decode(datagram)
                .map_err(|why| Fault::from(format!("malformed datagram: {why}")));
            self.fault = ack.and_then(|ack| self.control(desk, Control::Ack(ack))).err();
        }
    }

    #[inline]
    fn handle_request(&mut self, desk: &mut Desk<'_>, request: Request<'_>) -> Result<(), Fault> {
        let Some(player) = &mut self.player else {
            let Request::Hello { version, world, token, resume } = request else {
                return Err("the first request must be a hello".into());
            };
            self.resuming = resume.map(Resuming::new).transpose()?.map(Box::new);
            return Ok(self.greet(desk, version, world, token)?);
        };
        match request {
            Request::Call { reducer, args, reply, has_receipt } => {
                let cause = if has_receipt {
                    Cause::Receipted(player.next_receipt)
                } else {
                    Cause::Request
                };
                let (call, origin) = (CallId(player.next_call), player.origin(cause));
                let declared = player
                    .reducers
                    .get_mut(reducer as usize)
                    .ok_or("a call names no declared reducer")?;
                let limiter = &desk.shared.gate.limiter;
                let limited = match limiter.judge_call(&player.allowance, declared.rate, args.len())
                {
                    Verdict::Run => None,
                    Verdict::Refuse(refusal) => Some(told(refusal)),
                    Verdict::Wait(time) => {
                        let time = time.max(Duration::from_millis(THROTTLE_MS_MIN));
                        self.wait = Some(Wait::Rate(Instant::now() + time));
                        return Ok(());
                    }
                };
                player.next_call += 1;
                player.next_receipt += u64::from(has_receipt);
                let staged = &mut desk.staged[player.world];
                staged.follow_publishes();
                let Staged { calls, publishes, scratch, .. } = staged;
                if declared.bound.as_ref().is_none_or(|bound| bound.0 != *publishes) {
                    declared.bound = Some((
                        *publishes,
                        declared.bind(&calls.schema, player.pass.caller()).map_err(told),
                    ));
                }
                let admitted = match &declared.bound.as_ref().expect("it has just been bound").1 {
                    Err(why) => Err(why.clone()),
                    Ok(_) if let Some(why) = limited => Err(why),
                    Ok(_) if self.in_flight >= CALLS_IN_FLIGHT_MAX => {
                        Err(told(Refusal::Overloaded))
                    }
                    Ok(binding) => binding
                        .args(&calls.schema, args, scratch)
                        .map(|args| (binding.reducer, args))
                        .map_err(told),
                };
                match admitted {
                    Ok((reducer, args)) => {
                        let reply = if player.has_subscribed { reply } else { Reply::AtOnce };
                        let ticket =
                            Ticket::Player { shard: desk.shard, reply, conn: self.id, call };
                        calls.push(origin, Some(reducer), args, ticket);
                        self.in_flight += 1;
                    }
                    Err(_) if self.out.len() > ANSWER_BYTES_MAX => {
                        return Err("too many calls were refused at once".into());
                    }
                    Err((ground, why)) => {
                        desk.shared.metrics.refusals.count(Asked::Call, ground, 1);
                        Notice::Failed(call, &why).encode(&mut self.out)
                    }
                }
                Ok(())
            }
            Request::Declare { name, signature } => {
                player.declared_bytes += size_of::<Declared>() + name.len() + signature.len();
                if player.declared_bytes > DECLARED_BYTES_MAX {
                    return Err(format!(
                        "the declared reducers take more than {DECLARED_BYTES_MAX} bytes"
                    )
                    .into());
                }
                player.reducers.push(Declared {
                    name: name.into(),
                    signature: signature.into(),
                    rate: desk.shared.gate.limiter.reducer_rate(&player.pass, name),
                    bound: None,
                });
                Ok(())
            }
            Request::Subscribe(view, query) => {
                if player.pass.caller().role == super::Role::Player
                    && let Err(refusal) = desk.shared.budget.admit("new subscriptions")
                {
                    desk.shared.metrics.refusals.count(Asked::Subscription, Ground::Memory, 1);
                    Notice::Refused(view, &refusal.to_string()).encode(&mut self.out);
                    return self.count_control(desk);
                }
                let is_first = !std::mem::replace(&mut player.has_subscribed, true);
                let subscription = Box::new((player.pass.caller().subscriber(), view, *query));
                self.control(desk, Control::Subscribe(subscription))?;
                if is_first && self.is_congested {
                    self.tell(desk.shard, desk.staged, Control::Paused(true));
                }
                Ok(())
            }
            Request::Unsubscribe(view) => self.control(desk, Control::Unsubscribe(view)),
            Request::Ping(number) => {
                Notice::Pong(number, desk.staged[player.world].world.now()).encode(&mut self.out);
                self.count_control(desk)
            }
            _ => Err("a second hello".into()),
        }
    }

    fn control(&mut self, desk: &mut Desk<'_>, control: Control) -> Result<(), Fault> {
        self.count_control(desk)?;
        self.tell(desk.shard, desk.staged, control);
        Ok(())
    }

    fn count_control(&mut self, desk: &Desk<'_>) -> Result<(), Fault> {
        let Some(Player { controls, .. }) = &mut self.player else {
            return Err("a datagram came before the hello".into());
        };
        if desk.now - controls.0 >= Duration::from_secs(1) {
            *controls = (desk.now, 0);
        }
        controls.1 += 1;
        if controls.1 > CONTROLS_PER_S_MAX {
            return Err(format!(
                "more than {CONTROLS_PER_S_MAX} subscriptions and acknowledgements in a second"
            )
            .into());
        }
        Ok(())
    }
}
