//! One player's connection: checking what it asks, and staging that for its world. No I/O.
//!
//! A refused call is answered, and the connection goes on. A breach of the protocol ends it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use worldkeep_net::transport::ConnId;
use worldkeep_net::wire::{Ack, CallId, Notice, Reply, Request, VERSION};
use worldkeep_schema::limits::REDUCERS_MAX;
use worldkeep_schema::{Reader, ReducerId};

use super::lifecycle::Shared;
use super::world::{Calls, Control, Ticket};
use super::{Refusal, World};
use crate::interest::{SessionId, Subscriber};
use crate::limits::{CALLS_IN_FLIGHT_MAX, CONTROLS_PER_S_MAX};

/// What a shard's connections have asked of one world since the last hand-over.
pub(super) struct Staged {
    pub world: Arc<World>,
    pub calls: Calls,
    pub controls: Vec<(SessionId, Control)>,
}

/// What a connection works with while it handles input.
pub(super) struct Desk<'a> {
    pub shard: u16,
    pub shared: &'a Shared,
    pub staged: &'a mut Vec<Staged>,
    pub now: Instant,
}

/// Who a connection is, once it has said hello.
struct Player {
    who: Subscriber,
    /// A position in the shard's staged worlds.
    world: usize,
    reducers: Vec<Result<ReducerId, Box<str>>>,
    next_call: u64,
    has_subscribed: bool,
    /// When the current second began, and the controls in it.
    controls: (Instant, u32),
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

    pub fn has_greeted(&self) -> bool {
        self.player.is_some()
    }

    /// Tells the fan-out something, if it knows this connection.
    pub fn tell(&self, shard: u16, staged: &mut [Staged], control: Control) {
        if let Some(player) = self.player.as_ref().filter(|player| player.has_subscribed) {
            let session = SessionId { group: shard.into(), key: self.id.to_bits() };
            staged[player.world].controls.push((session, control));
        }
    }

    pub fn handle_reliable(&mut self, desk: &mut Desk<'_>, message: &[u8]) {
        let mut reader = Reader::new(message);
        while self.fault.is_none() && !reader.is_empty() {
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
        let Staged { world, calls, .. } = &mut desk.staged[player.world];
        match request {
            Request::Call { reducer, args, reply } => {
                let call = CallId(player.next_call);
                player.next_call += 1;
                let declared = player
                    .reducers
                    .get(reducer as usize)
                    .ok_or("a call names no declared reducer")?;
                let admitted = match declared {
                    Err(why) => Err(why.to_string()),
                    Ok(_) if self.in_flight >= CALLS_IN_FLIGHT_MAX => Err(format!(
                        "{CALLS_IN_FLIGHT_MAX} calls of this connection are unanswered"
                    )),
                    &Ok(reducer) => world
                        .check_args(reducer, args)
                        .map(|()| reducer)
                        .map_err(|why| why.to_string()),
                };
                match admitted {
                    Ok(reducer) => {
                        let reply = if player.has_subscribed { reply } else { Reply::AtOnce };
                        let ticket =
                            Ticket::Player { shard: desk.shard, reply, conn: self.id, call };
                        calls.push(reducer, player.who.identity, args, ticket);
                        self.in_flight += 1;
                    }
                    Err(why) => Notice::Failed(call, &why).encode(&mut self.out),
                }
                Ok(())
            }
            Request::Declare(_) if player.reducers.len() >= REDUCERS_MAX => {
                Err(format!("more than {REDUCERS_MAX} reducers are declared"))
            }
            Request::Declare(name) => {
                player
                    .reducers
                    .push(world.admit(name, player.who).map_err(|why| why.to_string().into()));
                Ok(())
            }
            Request::Subscribe(view, query) => {
                player.has_subscribed = true;
                let subscription = Box::new((player.who, view, *query));
                self.control(desk, Control::Subscribe(subscription))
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
        let Shared { keys, worlds, tick_ms, .. } = desk.shared;
        let who = if token.is_empty() { keys.new_guest() } else { keys.check(token)? };
        let world = worlds.get(world)?;
        let known = desk.staged.iter().position(|staged| Arc::ptr_eq(&staged.world, &world));
        let world = known.unwrap_or_else(|| {
            desk.staged.push(Staged { world, calls: Calls::default(), controls: Vec::new() });
            desk.staged.len() - 1
        });
        let (identity, token) = (who.identity, &keys.token(who.identity));
        Notice::Welcome { version, identity, token, tick_ms: *tick_ms }.encode(&mut self.out);
        let controls = (desk.now, 0);
        self.player = Some(Player {
            who,
            world,
            reducers: Vec::new(),
            next_call: 0,
            has_subscribed: false,
            controls,
        });
        Ok(())
    }
}
