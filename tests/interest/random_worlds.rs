//! Everything at once, at random. `WORLDKEEP_TEST_SEEDS=N` runs more worlds.

use fastrand::Rng;
use worldkeep::interest::Policy;
use worldkeep_client::{Area, Focus, Query};
use worldkeep_net::wire::HANDLE_REST_TICKS;

use crate::link::Weather;
use crate::realm::Look;
use crate::simulation::{Simulation, area, following};

const BODIES: u32 = 90;
const PLAYERS: usize = 5;

struct Chaos {
    sim: Simulation,
    rng: Rng,
    /// The side of the square in which most bodies stay.
    extent: f32,
}

impl Chaos {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let bytes_per_s = rng.choice([2_000, 8_000, 32_000]).unwrap();
        let policy = Policy { near_count: rng.usize(..20), bytes_per_s, ..Policy::default() };
        let extent = rng.choice([30.0, 120.0, 300.0]).unwrap();
        let mut chaos = Self { sim: Simulation::new(policy, seed), rng, extent };
        (0..BODIES).for_each(|id| chaos.teleport(id));
        (0..PLAYERS).for_each(|_| chaos.connect());
        chaos
    }

    fn offset(&mut self, span: f32) -> f32 {
        (self.rng.f32() - 0.5) * span
    }

    fn coordinate(&mut self) -> f32 {
        let odd = [f32::NAN, f32::INFINITY, f32::MIN, 1e30, -1e9, 3e7, -0.0, 64.0];
        if self.rng.u32(..25) == 0 {
            self.rng.choice(odd).unwrap()
        } else {
            self.offset(self.extent)
        }
    }

    fn teleport(&mut self, id: u32) {
        let place = (id, u32::from(self.rng.u32(..5) == 0), self.coordinate(), self.coordinate());
        self.sim.call("place", place);
    }

    fn connect(&mut self) {
        let (loss, jitter_ticks) = (0.1 + 0.2 * self.rng.f64(), self.rng.u32(..4));
        let player =
            self.sim.connect(Weather { loss, delay_ticks: self.rng.u32(..3), jitter_ticks });
        self.possess(player);
        (0..3).for_each(|_| self.subscribe(player));
    }

    fn possess(&mut self, player: usize) {
        self.sim.call("possess", (self.rng.u32(..BODIES), self.sim.players[player].who.identity));
    }

    fn subscribe(&mut self, player: usize) {
        let focus = match self.rng.u32(..9) {
            0..2 => Focus::Point { space: self.rng.u64(..2), x: self.offset(99.0), y: 0.0 },
            2..4 => following(self.rng.u32(..BODIES)),
            4..7 => Focus::Sender { table: "avatar".into(), column: "identity".into() },
            _ => {
                for table in self.rng.choice([["body", "vault"], ["look", "bell"]]).unwrap() {
                    self.sim.subscribe(player, Query::Table(table.into()));
                }
                return;
            }
        };
        let enter = self.rng.choice([0.0, 5.0, 25.0, 70.0]).unwrap();
        let query = match area(focus, enter, enter + self.rng.choice([0.0, 4.0, 30.0]).unwrap()) {
            Query::Area(area) if self.rng.u32(..4) == 0 => {
                Query::Area(Area { components: Vec::new(), ..area })
            }
            query => query,
        };
        self.sim.subscribe(player, query);
    }

    fn dress(&mut self, id: u32) {
        let Self { sim, rng, .. } = self;
        let plain =
            Look { id, name: String::new(), tilt: 0, crouched: false, glow: 0.0, colour: 0 };
        let mut look = sim.truth().looks.get(&id).cloned().unwrap_or(plain);
        match rng.u32(..5) {
            0 => look.name = "n".repeat(rng.usize(..40)),
            1 => look.tilt = rng.i8(..),
            2 => look.crouched ^= true,
            3 => look.glow = f32::from_bits(rng.u32(..)),
            _ => look.colour = rng.u32(..),
        }
        sim.call("dress", (look,));
    }

    fn change_a_body(&mut self) {
        let id = self.rng.u32(..BODIES);
        match (self.rng.u32(..40), self.sim.truth().bodies.get(&id).cloned()) {
            (0..2, _) | (_, None) => self.teleport(id),
            (2, _) => self.sim.call("remove", (id,)),
            (3, _) => {
                self.sim.call("remove", (id,));
                self.teleport(id);
            }
            (4..6, _) => self.sim.call("undress", (id,)),
            (6..13, _) => self.dress(id),
            (13..17, _) => self.sim.call("pay", (id, self.rng.i64(-50..50))),
            (17..20, _) => self.sim.call("turn", (id, self.rng.i16(..))),
            (20, _) => self.sim.call("ring", (id, String::new())),
            (_, Some(body)) => {
                let (x, y) = (body.x + self.offset(12.0), body.y + self.offset(12.0));
                self.sim.call("place", (id, body.space, x, y));
            }
        }
    }

    /// Leaves the players before `first` alone.
    fn change_a_player(&mut self, first: usize) {
        let at = self.rng.usize(first..PLAYERS);
        let player = &mut self.sim.players[at];
        match self.rng.u32(..14) {
            0..2 if player.queries.len() < 5 => self.subscribe(at),
            0..3 if !player.queries.is_empty() => {
                let (view, _) = player.queries.swap_remove(self.rng.usize(..player.queries.len()));
                player.session.unsubscribe(view);
            }
            3 => {
                self.sim.disconnect(at);
                self.connect();
            }
            4 => player.down.stall_reliable_until(self.sim.tick + self.rng.u32(..50)),
            5 => self.possess(at),
            6..8 => self.sim.set_paused(at, true),
            _ => self.sim.set_paused(at, false),
        }
    }

    fn run(&mut self, ticks: u32, first_player: usize) {
        let calls_max = self.rng.choice([1, 8, 60]).unwrap();
        for _ in 0..ticks {
            (0..self.rng.u32(..=calls_max)).for_each(|_| self.change_a_body());
            while self.rng.u32(..3) == 0 {
                self.change_a_player(first_player);
            }
            self.sim.step();
            self.sim.forget();
        }
    }

    fn settle(&mut self) {
        (0..PLAYERS).for_each(|player| self.sim.set_paused(player, false));
        self.sim.settle();
    }
}

fn seeds(default: u64) -> std::ops::Range<u64> {
    0..std::env::var("WORLDKEEP_TEST_SEEDS").map_or(default, |count| count.parse().unwrap())
}

#[test]
fn caches_hold_whole_transactions_and_converge_on_a_bad_link() {
    for seed in seeds(40) {
        let mut chaos = Chaos::new(seed);
        for _ in 0..8 {
            let ticks = chaos.rng.u32(1..60);
            chaos.run(ticks, 0);
            chaos.settle();
        }
    }
}

#[test]
fn caches_converge_after_pauses_and_stalls_that_outlast_a_handle() {
    for seed in seeds(40).step_by(10) {
        let mut chaos = Chaos::new(seed);
        chaos.sim.subscribe(0, area(following(0), 70.0, 80.0));
        chaos.run(30, 0);
        let ticks = HANDLE_REST_TICKS + 200;
        chaos.sim.set_paused(0, true);
        chaos.sim.set_paused(1, false);
        chaos.sim.players[1].down.stall_reliable_until(chaos.sim.tick + ticks);
        (0..ticks / 50 + 1).for_each(|_| chaos.run(50, 2));
        chaos.settle();
    }
}
