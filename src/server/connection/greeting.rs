//! A connection's way from its hello to its welcome: the token, the world and the connect hook.

use std::sync::atomic::Ordering;

use worldkeep_net::wire::{Notice, Reply, VERSION};
use worldkeep_schema::{ConnectionId, Trigger};

use super::held::Wait;
use super::{Connection, Desk, Fault, GREETING, Key, Player};
use crate::server::admin::Presence;
use crate::server::inbox::Delivery;
use crate::server::staged::Staged;
use crate::server::world::Ticket;
use crate::server::{Pass, Permission, Refusal, Role};
use crate::txn::{Cause, Outcome};

impl Connection {
    pub(super) fn greet(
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
        let gate = &desk.shared.gate;
        if token.is_empty() {
            let (pass, token) = gate.new_guest(self.address)?;
            self.token = token.into();
            return self.take_over(desk, world, pass);
        }
        let (inboxes, shard, id) = (desk.shared.inboxes.clone(), usize::from(desk.shard), self.id);
        let later = move |pass| inboxes[shard].deliver(Delivery::SignedIn(id, Box::new(pass)));
        let pass = gate.begin_sign_in(token, self.address, later)?;
        // It gets its own token back: a new one would outlive this one's expiry and revocation.
        self.token = token.trim().into();
        match pass {
            Some(pass) => self.take_over(desk, world, pass),
            None => {
                self.wait = Some(Wait::Token(world.into()));
                Ok(())
            }
        }
    }

    pub fn handle_signed_in(&mut self, desk: &mut Desk<'_>, pass: Result<Pass, Refusal>) {
        let (Some(Wait::Token(world)), None) = (self.wait.take(), &self.fault) else { return };
        self.fault =
            pass.and_then(|pass| self.take_over(desk, &world, pass)).err().map(Fault::from);
        self.resume(desk);
    }

    /// Enters, once the connection that it replaces, if any, is gone.
    fn take_over(&mut self, desk: &mut Desk<'_>, world: &str, pass: Pass) -> Result<(), Refusal> {
        let Some(old) = self.resuming.as_ref().map(|resuming| resuming.old) else {
            return self.enter(desk, world, pass);
        };
        let (who, new) = (pass.caller().identity, (desk.shard, self.id));
        let heir = desk.shared.heirs.add(*self.legacy.insert((who, old.connection)), new);
        let mut count = 0;
        for old in [old].into_iter().chain(heir) {
            // A shard that is not there was an earlier run's, and its connections ended with that.
            // That run may also have given out this connection's own place.
            let inbox = desk.shared.inboxes.get(usize::from(old.shard));
            if let Some(inbox) = inbox.filter(|_| (old.shard, old.conn) != new) {
                inbox.deliver(Delivery::Supersede { old, who, new });
                count += 1;
            }
        }
        if count == 0 {
            return self.enter(desk, world, pass);
        }
        self.wait = Some(Wait::Predecessors(count, Box::new((world.into(), pass))));
        Ok(())
    }

    pub fn handle_superseded(&mut self, desk: &mut Desk<'_>) {
        if let Some(Wait::Predecessors(count @ 2.., _)) = &mut self.wait {
            *count -= 1;
            return;
        }
        let (Some(Wait::Predecessors(_, entry)), None) = (self.wait.take(), &self.fault) else {
            return;
        };
        let (world, pass) = *entry;
        self.fault = self.enter(desk, &world, pass).err().map(Fault::from);
    }

    fn enter(&mut self, desk: &mut Desk<'_>, world: &str, pass: Pass) -> Result<(), Refusal> {
        if pass.caller().role == Role::Player {
            desk.shared.budget.admit("new players")?;
        }
        let allowance = desk.shared.gate.limiter.seat(&pass)?;
        let world = Staged::enter(desk.staged, desk.shared.worlds.get(world)?);
        desk.staged[world].follow_publishes();
        let calls = &mut desk.staged[world].calls;
        let is_hook = |trigger| matches!(trigger, Trigger::Connect | Trigger::Disconnect);
        let runs_hooks = pass.caller().role.may(Permission::Call)
            && calls.schema.reducers.iter().any(|def| is_hook(def.trigger));
        let player = self.player.insert(Player {
            pass,
            allowance,
            connection: ConnectionId(desk.shared.next_connection.fetch_add(1, Ordering::Relaxed)),
            since: desk.now,
            world,
            is_announced: runs_hooks,
            reducers: Vec::new(),
            declared_bytes: 0,
            next_call: 0,
            next_receipt: 0,
            has_subscribed: false,
            controls: (desk.now, 0),
        });
        if runs_hooks || self.resuming.is_some() {
            let (shard, reply, conn) = (desk.shard, Reply::AtOnce, self.id);
            let ticket = Ticket::Player { shard, reply, conn, call: GREETING };
            match runs_hooks {
                true => calls.push_hook(player.origin(Cause::Connect), ticket),
                // It is not on record, so this does nothing but wait for the calls before it.
                false => calls.push(player.origin(Cause::Disconnect), None, &[], ticket),
            }
            self.wait = Some(Wait::Hook);
        } else {
            self.welcome(desk);
        }
        Ok(())
    }

    pub(super) fn handle_hook_outcome(&mut self, desk: &mut Desk<'_>, outcome: &Outcome) {
        self.wait = None;
        match outcome {
            _ if self.fault.is_some() => {}
            Ok(_) => {
                self.welcome(desk);
                self.resume(desk);
            }
            Err(why) => self.fault = Some(why.into()),
        }
    }

    fn welcome(&mut self, desk: &Desk<'_>) {
        let player = self.player.as_ref().expect("the hello has come");
        let (identity, world) = (player.pass.caller().identity, &desk.staged[player.world].world);
        let (token, tick_ms) = (&std::mem::take(&mut self.token), desk.shared.tick_ms);
        let key = Key { connection: player.connection, shard: desk.shard, conn: self.id };
        let (time, key) = (world.now(), &key.to_bytes());
        let (event, address) = ("connected", self.address);
        tracing::debug!(event, world = world.name(), %identity, %address, "a player has connected");
        Notice::Welcome { version: VERSION, identity, token, tick_ms, time, key }
            .encode(&mut self.out);
        if let Some(resuming) = self.resuming.take() {
            resuming.answer(&world.version(), identity, time, &mut self.out);
        }
        desk.shared.admin.countdowns.tell_newcomer(world.name(), &mut self.out);
    }

    /// Who it is, from its entry into a world until it is to be closed.
    pub fn presence(&self) -> Option<Presence> {
        let player = self.player.as_ref().filter(|_| self.fault.is_none())?;
        Some(Presence {
            connection: player.connection.0,
            caller: player.pass.caller(),
            address: self.address,
            since: player.since,
            is_welcomed: !matches!(self.wait, Some(Wait::Hook)),
        })
    }
}
