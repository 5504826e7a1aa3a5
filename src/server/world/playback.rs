//! Serving a replayed world. It has the server's own shards and fan-out, and no executor or log.
//!
//! Versions come from whoever runs the replay. Calls are refused, and no file is written.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::JoinHandle;

use worldkeep_module::host::{Host, Invocation, Module};
use worldkeep_schema::Schema;

use super::intake::{InHand, Step};
use super::saver::Desk;
use super::{Ticket, World, fanout};
use crate::history::{HistoryError, WorldFiles};
use crate::server::inbox::{Delivery, Inbox};
use crate::server::{Addresses, Config, Refusal, Server, ServerError};
use crate::store::Version;
use crate::txn::{Cause, Events};

/// What a server would make if they were missing.
const OWN_FILES: [&str; 3] = ["identity.key", "access.json", "admin.token"];
const CERTIFICATE_FILE: &str = "certificate.pem";

impl Refusal {
    pub(in crate::server) fn replaying() -> Self {
        Self::Conflict("this is a replay of the world's past, which can only be watched".into())
    }
}

/// Stands where a running world has its module.
struct NoRules(Schema);

impl Module for NoRules {
    fn schema(&self) -> &Schema {
        &self.0
    }

    fn call(&self, _: &Invocation<'_>, _: &mut dyn Host) -> Result<(), String> {
        Err(Refusal::replaying().to_string())
    }
}

/// A server that shows one world as a replay goes through it. Dropping it stops it.
pub struct Playback {
    server: Server,
    world: Arc<World>,
    threads: Vec<JoinHandle<()>>,
}

impl Playback {
    /// Serves `version` as the world `name`, under the tokens and bans in the config's data
    /// directory. The caller holds that directory's lock.
    pub fn start(
        mut config: Config,
        (name, files): (&str, &WorldFiles),
        version: &Version,
    ) -> Result<Self, ServerError> {
        let certificate = config.certificate.is_none().then_some(CERTIFICATE_FILE);
        let mut needed =
            OWN_FILES.into_iter().chain(certificate).map(|file| config.data.join(file));
        if let Some(missing) = needed.find(|path| !path.exists()) {
            return Err(ServerError::Setting(format!(
                "{} is missing, and a replay makes no file; run `worldkeep serve` there once",
                missing.display()
            )));
        }
        config.wasm.cache_dir = None;
        let (segments, _) = files.list()?;
        let mark = segments.files.keys().find_map(|&sequence| segments.mark(sequence).ok());
        let cause = HistoryError::NoLog(files.log_dir());
        let desk = Desk::new(mark.ok_or(ServerError::Open { world: name.into(), cause })?, None);
        desk.close(None);
        let module = Arc::new(NoRules(version.schema().clone()));
        let world = World::new(name, files.clone(), desk, module, version.clone(), Arc::default());
        world.intake.mark_as_replay();

        let (policy, waves) = (config.policy, config.waves);
        let server = Server::start_replay(config, files.disk.clone(), world.clone())?;
        let shared = server.shared.clone();
        let mut playback = Self { server, world, threads: Vec::new() };
        let (world, inboxes) = (playback.world.clone(), shared.inboxes.clone());
        let refuse = move || refuse_calls(&world, &inboxes);
        playback.threads.push(shared.health.spawn(format!("run {name}"), refuse)?);
        let (world, inboxes) = (playback.world.clone(), shared.inboxes.clone());
        let fan_out = move || fanout::run(&world, policy, waves, &inboxes);
        playback.threads.push(shared.health.spawn(format!("fan {name}"), fan_out)?);
        Ok(playback)
    }

    /// Where it can be reached.
    pub fn addresses(&self) -> &Addresses {
        self.server.addresses()
    }

    /// Why it has stopped serving, if it has.
    pub fn failure(&self) -> Option<String> {
        self.server.shared.health.failure()
    }

    /// Whether any client has asked for a subscription.
    pub fn has_had_subscriber(&self) -> bool {
        self.world.has_had_subscriber.load(Ordering::Acquire)
    }

    /// The rounds of updates so far. After two more, every subscriber has been sent what is shown.
    pub fn ticks(&self) -> u64 {
        self.world.meter.ticks.load(Ordering::Relaxed)
    }

    /// Moves on to `version`. `events` are those since the last, and use the new one's table ids.
    pub fn show(&mut self, version: &Version, events: &Events) {
        let world = &self.world;
        let is_swap = !triomphe::Arc::ptr_eq(&world.schema().1, version.shared_schema());
        world.mailbox.publish(
            &world.published,
            (version.clone().into(), is_swap),
            events,
            &mut Vec::new(),
        );
        world.publishes.fetch_add(is_swap.into(), Ordering::Release);
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        self.world.close();
        self.world.mailbox.close();
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

/// Lets clients in without running a hook, since they were not there, and turns their calls down.
fn refuse_calls(world: &World, inboxes: &[Inbox]) -> Result<(), String> {
    loop {
        let idle = InHand {
            has_group: false,
            is_full: false,
            leftovers: 0,
            call_cost: std::time::Duration::ZERO,
            next_due: None,
        };
        let waiting = match world.intake.next_step(idle) {
            Step::Run(waiting) => waiting,
            Step::Stop => return Ok(()),
            _ => continue,
        };
        let (txn, mut answers) = (world.version().txn(), vec![Vec::new(); inboxes.len()]);
        for calls in waiting {
            for (at, ticket) in calls.tickets.into_iter().enumerate() {
                let outcome = match calls.batch.call(at).0.cause {
                    Cause::Connect | Cause::Disconnect => Ok(txn),
                    _ => Err(Refusal::replaying().to_string().into()),
                };
                match ticket {
                    Ticket::Player { shard, conn, call, .. } => {
                        answers[usize::from(shard)].push((conn, call, outcome));
                    }
                    Ticket::Waiter(waiter) => _ = waiter.send(outcome),
                    Ticket::Server => {}
                }
            }
        }
        let answered = inboxes.iter().zip(answers).filter(|shard| !shard.1.is_empty());
        answered.for_each(|(inbox, outcomes)| inbox.deliver(Delivery::Outcomes(outcomes)));
    }
}
