//! What an operator asks of every network shard, since only a shard may touch its connections.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use slab::Slab;
use tokio::sync::oneshot;
use worldkeep_net::transport::ConnId;

use crate::server::access::Subject;
use crate::server::connection::Connection;
use crate::server::inbox::Delivery;
use crate::server::lifecycle::Shared;
use crate::server::staged::Staged;
use crate::server::{Caller, Refusal, Role, World};

/// A connection that has been let into a world.
#[derive(Clone, Copy)]
pub(in crate::server) struct Presence {
    pub connection: u64,
    pub caller: Caller,
    pub address: IpAddr,
    pub since: Instant,
    /// False while the connect hook runs.
    pub is_welcomed: bool,
}

#[derive(Clone)]
pub(super) enum Task {
    /// Finds the first connections after this one.
    List {
        after: u64,
        limit: usize,
    },
    /// Sends an encoded notice.
    Announce(Arc<[u8]>),
    Kick {
        target: Subject,
        reason: Arc<str>,
        spares_staff: bool,
    },
}

#[derive(Default)]
pub(super) struct Report {
    /// The connections that the task concerned.
    pub count: usize,
    pub listed: Vec<(Presence, Arc<World>)>,
}

pub(in crate::server) struct Errand {
    task: Task,
    world: Option<Arc<World>>,
    reply: oneshot::Sender<Report>,
}

impl Errand {
    /// Returns the connections that now have something to settle.
    pub fn run<'a>(
        self,
        connections: impl Iterator<Item = &'a mut Connection>,
        staged: &Slab<Staged>,
    ) -> Vec<ConnId> {
        let (mut count, mut found, mut touched) = (0, Vec::new(), Vec::new());
        for connection in connections {
            let Some((who, key)) = connection.presence().zip(connection.world()) else { continue };
            if self.world.as_ref().is_some_and(|world| !Arc::ptr_eq(world, &staged[key].world)) {
                continue;
            }
            match &self.task {
                Task::List { after, limit } if who.is_welcomed => {
                    found.extend((who.connection > *after && *limit > 0).then_some((who, key)));
                }
                Task::Announce(notice) if who.is_welcomed => {
                    connection.out.extend_from_slice(notice);
                    touched.push(connection.id);
                }
                Task::Kick { target, reason, spares_staff }
                    if target.covers(who.caller.identity, who.address)
                        && (who.caller.role == Role::Player || !spares_staff) =>
                {
                    connection.fault = Some(reason.into());
                    touched.push(connection.id);
                }
                _ => continue,
            }
            count += 1;
        }
        if let Task::List { limit, .. } = self.task
            && found.len() > limit
        {
            found.select_nth_unstable_by_key(limit, |(who, _)| who.connection);
            found.truncate(limit);
        }
        let listed = found.into_iter().map(|(who, key)| (who, staged[key].world.clone())).collect();
        _ = self.reply.send(Report { count, listed });
        touched
    }
}

impl Shared {
    /// Has every shard do a task, for one world's connections or for all.
    pub(super) async fn on_shards(
        &self,
        task: Task,
        world: Option<&str>,
    ) -> Result<Report, Refusal> {
        let world = world.map(|name| self.worlds.get(name)).transpose()?;
        self.health.complaint().map_or(Ok(()), |why| Err(Refusal::Unavailable(why)))?;
        let (mut answers, mut total) = (Vec::new(), Report::default());
        for inbox in &*self.inboxes {
            let (reply, answer) = oneshot::channel();
            let errand = Errand { task: task.clone(), world: world.clone(), reply };
            inbox.deliver(Delivery::Errand(Box::new(errand)));
            answers.push(answer);
        }
        for answer in answers {
            let report = answer.await.map_err(|_| Refusal::stopping())?;
            total.count += report.count;
            total.listed.extend(report.listed);
        }
        Ok(total)
    }
}
