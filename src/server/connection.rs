//! One player's connection: checking what it asks, and staging that for its world. No I/O.
//!
//! A refused call is answered, and the connection goes on. A breach of the protocol ends it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use slab::Slab;
use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{Ack, CallId, Notice, Reply, Request, VERSION};
use worldkeep_schema::{ConnectionId, Field, Reader, Schema, Trigger, Type};

use super::binding::Binding;
use super::lifecycle::Shared;
use super::staged::Staged;
use super::world::{Control, Ticket};
use super::{Caller, Permission, Refusal};
use crate::interest::SessionId;
use crate::limits::{
    ANSWER_BYTES_MAX, CALLS_IN_FLIGHT_MAX, CONTROLS_PER_S_MAX, DECLARED_BYTES_MAX,
    HELD_REQUEST_BYTES_MAX,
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

/// A reducer as the client knows it.
struct Declared {
    name: Box<str>,
    signature: Box<str>,
    /// The world's count of publishes when it was last bound, and how that went.
    bound: Option<(u64, Result<Binding, String>)>,
}

impl Declared {
    #[cold]
    fn bind(&self, schema: &Schema, who: Caller) -> Result<Binding, Refusal> {
        let malformed = |why: &dyn std::fmt::Display| {
            Refusal::Invalid(format!("the declared signature: {why}"))
        };
        let sent = Some(&self.signature).filter(|text| !text.is_empty());
        let sent: Option<Vec<Field>> = sent
            .map(|text| serde_json::from_str(text))
            .transpose()
            .map_err(|why| malformed(&why))?;
        sent.iter()
            .flatten()
            .map(|field| &field.ty)
            .try_for_each(Type::check)
            .map_err(|why| malformed(&why))?;
        Binding::new(schema, &self.name, who.role, sent.as_deref())
    }
}

/// A refusal may quote what the client sent, and is repeated for each of its calls.
#[cold]
fn clipped(refusal: Refusal) -> String {
    format!("{:.512}", refusal.to_string())
}

/// Who a connection is, once it has said hello.
struct Player {
    who: Caller,
    connection: ConnectionId,
    /// A key in the shard's staged worlds.
    world: usize,
    /// Whether the world was told of the connection, and so must be told of its end.
    is_announced: bool,
    /// Requests that wait for the connect hook.
    held: Option<Vec<u8>>,
    reducers: Vec<Declared>,
    declared_bytes: usize,
    next_call: u64,
    has_subscribed: bool,
    /// When the current second began, and the controls in it.
    controls: (Instant, u32),
}

impl Player {
    fn origin(&self, cause: Cause) -> Origin {
        Origin { sender: self.who.identity, connection: self.connection, cause }
    }
}

pub(super) struct Connection {
    pub id: ConnId,
    player: Option<Player>,
    /// Notices to send at the end of this round.
    pub out: Vec<u8>,
    pub in_flight: u32,
    /// Why it is to be closed. Nothing more that it sends is looked at.
    pub fault: Option<String>,
    pub is_dirty: bool,
    pub is_reading_paused: bool,
    pub is_congested: bool,
}

impl Connection {
    pub fn new(id: ConnId) -> Self {
        let (player, out, in_flight, fault) = Default::default();
        Self {
            id,
            player,
            out,
            in_flight,
            fault,
            is_dirty: false,
            is_reading_paused: false,
            is_congested: false,
        }
    }

    /// Its world's key in the shard's staged worlds, once it has said hello.
    pub fn world(&self) -> Option<usize> {
        self.player.as_ref().map(|player| player.world)
    }

    pub fn awaits_hook(&self) -> bool {
        self.player.as_ref().is_some_and(|player| player.held.is_some())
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
        if let Some(player) = self.player {
            let staged = &mut desk.staged[player.world];
            staged.players -= 1;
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
        let held = self.player.as_mut().and_then(|player| player.held.take()).unwrap_or_default();
        match outcome {
            Ok(_) => {
                self.welcome(desk.shared);
                self.handle_reliable(desk, &held);
            }
            Err(why) => self.fault = Some(why.to_string()),
        }
    }

    pub fn handle_reliable(&mut self, desk: &mut Desk<'_>, message: &[u8]) {
        let mut reader = Reader::new(message);
        while self.fault.is_none() && !reader.is_empty() {
            if let Some(Player { held: Some(held), .. }) = &mut self.player {
                held.extend_from_slice(reader.rest());
                let is_over = held.len() > HELD_REQUEST_BYTES_MAX;
                self.fault = is_over.then(|| "too many requests came before the welcome".into());
                return;
            }
            let request =
                Request::decode(&mut reader).map_err(|why| format!("malformed request: {why}"));
            self.fault = request.and_then(|request| self.handle_request(desk, request)).err();
        }
    }

    pub fn handle_unreliable(&mut self, desk: &mut Desk<'_>, datagram: &[u8]) {
        if self.fault.is_none() {
            let ack = Ack::decode(datagram).map_err(|why| format!("malformed datagram: {why}"));
            self.fault = ack.and_then(|ack| self.control(desk, Control::Ack(ack))).err();
        }
    }

    #[inline]
    fn handle_request(&mut self, desk: &mut Desk<'_>, request: Request<'_>) -> Result<(), String> {
        let Some(player) = &mut self.player else {
            let Request::Hello { version, world, token } = request else {
                return Err("the first request must be a hello".into());
            };
            return self.greet(desk, version, world, token).map_err(|why| why.to_string());
        };
        match request {
            Request::Call { reducer, args, reply } => {
                let (call, origin) = (CallId(player.next_call), player.origin(Cause::Request));
                player.next_call += 1;
                let declared = player
                    .reducers
                    .get_mut(reducer as usize)
                    .ok_or("a call names no declared reducer")?;
                let staged = &mut desk.staged[player.world];
                staged.follow_publishes();
                let Staged { calls, publishes, scratch, .. } = staged;
                if declared.bound.as_ref().is_none_or(|bound| bound.0 != *publishes) {
                    declared.bound = Some((
                        *publishes,
                        declared.bind(&calls.schema, player.who).map_err(clipped),
                    ));
                }
                let admitted = match &declared.bound.as_ref().expect("it has just been bound").1 {
                    Err(why) => Err(why.clone()),
                    Ok(_) if self.in_flight >= CALLS_IN_FLIGHT_MAX => {
                        Err(Refusal::Overloaded.to_string())
                    }
                    Ok(binding) => binding
                        .args(&calls.schema, args, scratch)
                        .map(|args| (binding.reducer, args))
                        .map_err(clipped),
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
                    Err(why) => Notice::Failed(call, &why).encode(&mut self.out),
                }
                Ok(())
            }
            Request::Declare { name, signature } => {
                player.declared_bytes += size_of::<Declared>() + name.len() + signature.len();
                if player.declared_bytes > DECLARED_BYTES_MAX {
                    return Err(format!(
                        "the declared reducers take more than {DECLARED_BYTES_MAX} bytes"
                    ));
                }
                player.reducers.push(Declared {
                    name: name.into(),
                    signature: signature.into(),
                    bound: None,
                });
                Ok(())
            }
            Request::Subscribe(view, query) => {
                let is_first = !std::mem::replace(&mut player.has_subscribed, true);
                let subscription = Box::new((player.who.subscriber(), view, *query));
                self.control(desk, Control::Subscribe(subscription))?;
                if is_first && self.is_congested {
                    self.tell(desk.shard, desk.staged, Control::Paused(true));
                }
                Ok(())
            }
            Request::Unsubscribe(view) => self.control(desk, Control::Unsubscribe(view)),
            _ => Err("a second hello".into()),
        }
    }

    fn control(&mut self, desk: &mut Desk<'_>, control: Control) -> Result<(), String> {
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
            ));
        }
        self.tell(desk.shard, desk.staged, control);
        Ok(())
    }

    fn greet(
        &mut self,
        desk: &mut Desk<'_>,
        version: u32,
        world: &str,
        token: &str,
    ) -> Result<(), Refusal> {
        if version != VERSION {
            return Err(Refusal::Invalid(format!(
                "the client speaks protocol version {version}, and this server speaks {VERSION}"
            )));
        }
        let Shared { keys, worlds, next_connection, .. } = desk.shared;
        let who = if token.is_empty() { keys.new_guest() } else { keys.check(token)? };
        let world = Staged::enter(desk.staged, worlds.get(world)?);
        desk.staged[world].follow_publishes();
        let calls = &mut desk.staged[world].calls;
        let is_hook = |trigger| matches!(trigger, Trigger::Connect | Trigger::Disconnect);
        let has_hooks = who.role.may(Permission::Call)
            && calls.schema.reducers.iter().any(|def| is_hook(def.trigger));
        let player = self.player.insert(Player {
            who,
            connection: ConnectionId(next_connection.fetch_add(1, Ordering::Relaxed)),
            world,
            is_announced: has_hooks,
            held: has_hooks.then(Vec::new),
            reducers: Vec::new(),
            declared_bytes: 0,
            next_call: 0,
            has_subscribed: false,
            controls: (desk.now, 0),
        });
        if has_hooks {
            let ticket = Ticket::Player {
                shard: desk.shard,
                reply: Reply::AtOnce,
                conn: self.id,
                call: GREETING,
            };
            calls.push_hook(player.origin(Cause::Connect), ticket);
        } else {
            self.welcome(desk.shared);
        }
        Ok(())
    }

    fn welcome(&mut self, shared: &Shared) {
        let identity = self.player.as_ref().expect("the hello has come").who.identity;
        let (token, tick_ms) = (&shared.keys.token(identity), shared.tick_ms);
        Notice::Welcome { version: VERSION, identity, token, tick_ms }.encode(&mut self.out);
    }
}
