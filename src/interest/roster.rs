//! The sessions, and which of them a tick has to look at. The others cost it one bit each.

use foldhash::HashMap;

use super::SessionId;
use super::session::Session;
use crate::limits::SESSIONS_PER_JOB;

/// A session's place, which it keeps for as long as it lasts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Seat {
    group: u32,
    at: u32,
}

#[derive(Default)]
struct Group {
    seats: Vec<Option<Session>>,
    free: Vec<u32>,
    places: HashMap<u64, u32>,
    /// A bit for each seat.
    awake: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Roster(Vec<Group>);

/// A run of one group's seats.
pub(super) struct Job<'a> {
    pub group: usize,
    seats: &'a mut [Option<Session>],
    awake: &'a mut [u64],
}

impl<'a> Job<'a> {
    pub fn awake_count(&self) -> usize {
        self.awake.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The sessions that are awake.
    pub fn into_awake(self) -> impl Iterator<Item = &'a mut Session> {
        self.seats.chunks_mut(64).zip(&*self.awake).filter(|(_, word)| **word != 0).flat_map(
            |(seats, word)| {
                let awake =
                    seats.iter_mut().enumerate().filter(move |(bit, _)| word >> bit & 1 == 1);
                awake.filter_map(|(_, seat)| seat.as_mut())
            },
        )
    }

    /// Visits the sessions that are awake. Each sleeps from then on unless `visit` says otherwise.
    pub fn retain_awake(self, mut visit: impl FnMut(&mut Session) -> bool) {
        for (seats, word) in self.seats.chunks_mut(64).zip(self.awake) {
            let mut rest = *word;
            while rest != 0 {
                let bit = rest.trailing_zeros();
                rest &= rest - 1;
                if !seats[bit as usize].as_mut().is_some_and(&mut visit) {
                    *word ^= 1 << bit;
                }
            }
        }
    }
}

impl Roster {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|group| group.places.is_empty())
    }

    pub fn seat(&self, id: SessionId) -> Option<Seat> {
        Some(Seat { group: id.group as u32, at: *self.0.get(id.group)?.places.get(&id.key)? })
    }

    /// Has the next tick look at a seat, without touching its session.
    #[inline]
    pub fn rouse(&mut self, Seat { group, at }: Seat) {
        self.0[group as usize].awake[at as usize / 64] |= 1 << (at % 64);
    }

    /// A session, which the next tick will look at.
    pub fn wake(&mut self, seat: Seat) -> Option<&mut Session> {
        self.rouse(seat);
        self.0[seat.group as usize].seats[seat.at as usize].as_mut()
    }

    pub fn find(&mut self, id: SessionId) -> Option<&mut Session> {
        self.wake(self.seat(id)?)
    }

    pub fn insert(&mut self, id: SessionId, create: impl FnOnce(Seat) -> Session) -> Seat {
        self.0.resize_with(self.0.len().max(id.group + 1), Group::default);
        let Group { seats, free, places, awake } = &mut self.0[id.group];
        let at = free.pop().unwrap_or_else(|| {
            seats.push(None);
            awake.resize(seats.len().div_ceil(64), 0);
            seats.len() as u32 - 1
        });
        let seat = Seat { group: id.group as u32, at };
        seats[at as usize] = Some(create(seat));
        places.insert(id.key, at);
        seat
    }

    pub fn remove(&mut self, id: SessionId) -> Option<Session> {
        let group = self.0.get_mut(id.group)?;
        let at = group.places.remove(&id.key)?;
        group.free.push(at);
        group.seats[at as usize].take()
    }

    pub fn wake_all(&mut self) {
        for Group { places, awake, .. } in &mut self.0 {
            places.values().for_each(|&at| awake[at as usize / 64] |= 1 << (at % 64));
        }
    }

    /// The runs of seats in which some session is awake.
    pub fn jobs(&mut self) -> Vec<Job<'_>> {
        let jobs = self.0.iter_mut().enumerate().flat_map(|(group, Group { seats, awake, .. })| {
            let runs =
                seats.chunks_mut(SESSIONS_PER_JOB).zip(awake.chunks_mut(SESSIONS_PER_JOB / 64));
            runs.map(move |(seats, awake)| Job { group, seats, awake })
        });
        jobs.filter(|job| job.awake.iter().any(|&word| word != 0)).collect()
    }

    pub fn awake(&mut self) -> impl Iterator<Item = &mut Session> {
        self.jobs().into_iter().flat_map(Job::into_awake)
    }
}
