//! One thread's players. They join as fast as the server answers, and step when a spell says so.
//!
//! Nothing here visits an idle player, so the cost of a bot follows its traffic.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use worldkeep_client::{CallId, Event, Session, ViewId};

use super::{Outcome, Spell, Stage};
use crate::measure::Spot;
use crate::swarm::{self, BURST_TURNS_MAX, Swarm};
use crate::{Error, lock};

/// Players between dialling and a ready view. The server's answers set the pace of the ramp.
const JOINING_MAX: usize = 512;
/// A poll that read this often has left sockets unread. Keep-alives fill them, and are no messages.
const BUSY_READS: u64 = 12;
/// A player's first call, and its only view.
const JOIN: CallId = CallId(0);
const AREA: ViewId = ViewId(0);

#[derive(Default)]
struct Bot {
    /// Inputs with no outcome, and when each was due.
    pending: Vec<(CallId, Instant)>,
    is_ack_queued: bool,
}

/// A spell in progress.
struct Playing {
    spell: Spell,
    turns: u64,
    in_flight: usize,
    bytes_before: u64,
    outcome: Outcome,
}

struct Troop<'a> {
    stage: &'a Stage<'a>,
    share: Range<usize>,
    bots: Vec<Bot>,
    joined: usize,
    /// Who owes the server an acknowledgement, and by when. All wait equally long.
    acks: VecDeque<(Instant, usize)>,
    next_player: usize,
    playing: Option<Playing>,
}

/// Runs the players in `share` until the stage says that it is over.
pub(super) fn run(stage: &Stage<'_>, share: Range<usize>) -> Result<(), Error> {
    let mut swarm = Swarm::new(share.clone(), stage.config.loss, stage.config.seed)?;
    swarm.sessions.reserve_exact(share.len());
    let (mut spells, mut unchecked) = (0, VecDeque::from_iter(0..share.len()));
    let (bots, joined, acks, next_player, playing) = Default::default();
    let mut troop = Troop { stage, share, bots, joined, acks, next_player, playing };
    while !stage.is_over.load(Relaxed) {
        let now = Instant::now();
        troop.dial(&mut swarm)?;
        if let Some(&spell) = lock(&stage.spells).get(spells) {
            let (bytes_before, outcome) = (bytes(&swarm), Outcome::default());
            troop.playing = Some(Playing { spell, turns: 0, in_flight: 0, bytes_before, outcome });
            spells += 1;
        }
        let mut turns = troop.play(now, &mut swarm)?;
        while turns < 2 * BURST_TURNS_MAX
            && let Some((_, at)) = troop.acks.pop_front_if(|ack| ack.0 <= now)
        {
            swarm.send(at, now);
            // An input may have carried that one, and a later update started another wait.
            let later = swarm.sessions[at].next_timeout();
            troop.bots[at].is_ack_queued = later.is_some();
            troop.acks.extend(later.map(|due| (due, at)));
            turns += 1;
        }
        if stage.is_checking.load(Relaxed) {
            for _ in 0..unchecked.len().min(BURST_TURNS_MAX) {
                let at = unchecked.pop_front().expect("it was counted");
                match troop.agrees(at, &swarm.sessions[at]) {
                    true => {
                        let held = swarm.sessions[at].view(AREA).map_or(0, |view| view.len());
                        stage.entities_held.fetch_add(held, Relaxed);
                        stage.views_matched.fetch_add(1, Relaxed);
                    }
                    false => unchecked.push_back(at),
                }
            }
        }
        let reads = swarm.node.traffic().receive_calls;
        let messages = swarm.poll(now, Duration::ZERO, |at, session| troop.hear(at, session))?;
        if swarm.node.traffic().receive_calls - reads < BUSY_READS {
            swarm::rest_if_idle(now, turns, messages);
        }
    }
    Ok(())
}

fn bytes(swarm: &Swarm) -> u64 {
    swarm.node.traffic().bytes_received
}

impl Troop<'_> {
    fn dial(&mut self, swarm: &mut Swarm) -> Result<(), Error> {
        let Stage { config, lattice, .. } = self.stage;
        let greet = |at: usize| {
            let player = self.share.start + at;
            let (mut session, (x, y)) =
                (Session::new(&config.world, None), lattice.point(player, 0));
            assert_eq!(session.call("join", &(format!("bot-{player}"), x, y))?, JOIN);
            Ok::<_, Error>(session)
        };
        // A busy server drops packets, and so loses handshakes.
        for at in swarm.unanswered.replace(Vec::new()).unwrap_or_default() {
            swarm.redial(at, &config.target, greet(at)?)?;
            self.stage.redials.fetch_add(1, Relaxed);
        }
        while self.bots.len() < self.share.len().min(self.joined + JOINING_MAX) {
            swarm.dial(&config.target, greet(self.bots.len())?)?;
            self.bots.push(Bot::default());
        }
        Ok(())
    }

    /// Sends the inputs that are due, and returns how many. Hands the spell in once it is answered.
    fn play(&mut self, now: Instant, swarm: &mut Swarm) -> Result<usize, Error> {
        let (stage, Some(playing)) = (self.stage, &mut self.playing) else { return Ok(0) };
        let Spell { start, end, hz } = playing.spell;
        let (rate, hold) = (hz * self.share.len() as f64, stage.hold());
        let due = |turn: u64| start + Duration::from_secs_f64(turn as f64 / rate);
        // With more than this in flight the rate has failed, and adding to it would lose connections.
        let in_flight_max = (rate * hold.as_secs_f64()) as usize + BURST_TURNS_MAX;
        let (mut turns, is_late) = (0, now > end + hold);
        while !is_late && turns < BURST_TURNS_MAX && playing.in_flight < in_flight_max {
            let (at, due) = (self.next_player, due(playing.turns));
            if due > now || due >= end {
                break;
            }
            let player = self.share.start + at;
            let to = stage.lattice.point(player, stage.steps[player].fetch_add(1, Relaxed) + 1);
            self.bots[at].pending.push((swarm.sessions[at].call("walk", &to)?, due));
            swarm.send(at, now);
            self.next_player = (at + 1) % self.share.len();
            (playing.turns, playing.in_flight) = (playing.turns + 1, playing.in_flight + 1);
            turns += 1;
        }
        if playing.in_flight == 0 && now >= end && (is_late || due(playing.turns) >= end) {
            let mut outcome = std::mem::take(&mut playing.outcome);
            for due in (playing.turns..).map(due).take_while(|&due| due < end) {
                outcome.latency.record(now - due);
                outcome.unsent += 1;
            }
            outcome.received_bytes = bytes(swarm) - playing.bytes_before;
            outcome.players = self.share.len();
            lock(&stage.outcome).add(&outcome);
            self.playing = None;
        }
        Ok(turns)
    }

    fn hear(&mut self, at: usize, session: &mut Session) -> Result<(), Error> {
        let refused = |what: &str, reason| Err(Error::Refused { what: what.into(), reason });
        while let Some(event) = session.poll_event() {
            match event {
                Event::Committed { call: JOIN, .. } => {
                    assert_eq!(session.subscribe(self.stage.lattice.query()), AREA);
                    self.acks.push_front((self.stage.opened, at));
                }
                Event::Ready(_) => {
                    self.joined += 1;
                    self.stage.joined.fetch_add(1, Relaxed);
                }
                Event::Committed { call, .. } => self.committed(at, call)?,
                Event::Failed { call: JOIN, reason } => return refused("`join`", reason),
                Event::Failed { reason, .. } => return refused("an input", reason),
                Event::Refused { reason, .. } => return refused("an area view", reason),
                _ => {}
            }
        }
        if let Some(due) = session.next_timeout()
            && !std::mem::replace(&mut self.bots[at].is_ack_queued, true)
        {
            self.acks.push_back((due, at));
        }
        Ok(())
    }

    fn committed(&mut self, at: usize, call: CallId) -> Result<(), Error> {
        let pending = &mut self.bots[at].pending;
        let place = pending.iter().position(|input| input.0 == call);
        let (place, playing) =
            place.zip(self.playing.as_mut()).ok_or(Error::StrayOutcome(call.0))?;
        let (now, (_, due)) = (Instant::now(), pending.remove(place));
        playing.in_flight -= 1;
        playing.outcome.latency.record(now - due);
        playing.outcome.committed += 1;
        playing.outcome.in_time += u64::from(now <= playing.spell.end + self.stage.hold());
        Ok(())
    }

    fn agrees(&self, at: usize, session: &Session) -> bool {
        let rows = session.view(AREA).map(|view| view.rows::<(u32, u32, f32, f32)>("position"));
        let Some(Ok(rows)) = rows else { return false };
        let held = rows.into_iter().map(|(_, _, x, y)| Spot::at(x, y)).collect();
        let steps = |player: usize| self.stage.steps[player].load(Relaxed);
        self.stage.lattice.agrees(self.share.start + at, held, steps)
    }
}
