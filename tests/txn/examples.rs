//! The rules of the bank and plaza examples.

use bank::Account;
use plaza::{Clock, Odometer, Player, Position, Shout};
use worldkeep::txn::Strategy;
use worldkeep_schema::{Data, Identity};

use crate::world::{Call, STRATEGIES, World, assert_fails, call};

fn by(player: u8, reducer: &'static str, args: impl Data) -> Call {
    Call(reducer, Identity([player; 16]), args.to_bytes())
}

#[test]
fn transfers_succeed_exactly_when_the_money_is_there() {
    for strategy in STRATEGIES {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut world = World::new(bank::module(), strategy);
        world.commit(&[call("seed", (600u32, 50i64))]);
        let mut balances = [50; 600];
        let mut account = move || if rng.bool() { rng.u32(..3) } else { rng.u32(..600) };
        let transfers: Vec<_> = (0..5000).map(|at| (account(), account(), 1 + at % 60)).collect();
        let calls: Vec<_> = transfers.iter().map(|&args| call("transfer", args)).collect();
        for (outcome, (from, to, amount)) in world.run(&calls).outcomes.iter().zip(transfers) {
            assert_eq!(outcome.is_ok(), balances[from as usize] >= amount, "{strategy:?}");
            if outcome.is_ok() {
                balances[from as usize] -= amount;
                balances[to as usize] += amount;
            }
        }
        let stored: Vec<i64> = world.rows::<Account>("account").iter().map(|a| a.balance).collect();
        assert_eq!(stored, balances);
    }
}

#[test]
fn the_bank_refuses_bad_calls_and_logs_nothing_for_them() {
    let mut world = World::new(bank::module(), Strategy::Parallel);
    world.commit(&[call("seed", (2u32, i64::MAX))]);
    for (call, cause) in [
        (call("seed", (2u32, 1i64)), "already seeded"),
        (call("transfer", (0u32, 1u32, 0i64)), "1 or more"),
        (call("transfer", (0u32, 77u32, 1i64)), "77"),
        (call("transfer", (0u32, 1u32, 1i64)), "overflow"),
        (call("transfer", 0u32), "argument"),
    ] {
        let committed = world.run(&[call]);
        assert_fails(&committed.outcomes[0], cause);
        assert_eq!(committed.txn_count, 0);
    }
}

#[test]
fn plaza_players_join_walk_shout_and_leave() {
    for strategy in STRATEGIES {
        let mut world = World::new(plaza::module(), strategy);
        let join = |player, name: &str| by(player, "join", (name.to_owned(), 1f32, 1f32));
        world.commit(&[call("start_clock", ()), join(1, "Ada"), join(2, "Bo")]);
        let committed = world.commit(&[
            by(1, "walk", (9f32, 1f32)),
            join(1, "Renamed"),
            by(1, "walk", (1f32, 17f32)),
            by(1, "shout", "hello".to_owned()),
            by(2, "leave", ()),
            call("advance_clock", ()),
        ]);
        for (call, cause) in [
            (by(1, "walk", (1f32, 33.5f32)), "a step is at most"),
            (by(1, "walk", (f32::NAN, 0f32)), "finite"),
            (by(1, "shout", "a".repeat(281)), "a shout is at most"),
            (by(2, "walk", (1f32, 1f32)), "call `join` first"),
            (join(3, &"a".repeat(33)), "a name is at most"),
        ] {
            assert_fails(&world.run(&[call]).outcomes[0], cause);
        }
        let world = world.restarted();
        let [Player { entity, ref name, .. }] = world.rows("player")[..] else { panic!("not one") };
        assert_eq!(name, "Ada");
        let shouts: Vec<_> =
            committed.events.iter().map(|(_, row)| Shout::from_bytes(row)).collect();
        assert_eq!(shouts, [Ok(Shout { entity, text: "hello".into() })]);
        let position = Position { entity, space: 0, x: 1.0, y: 17.0 };
        assert_eq!(world.rows::<Position>("position"), [position]);
        assert_eq!(world.rows::<Odometer>("odometer"), [Odometer { entity, steps: 2 }]);
        assert_eq!(world.rows::<Clock>("clock"), [Clock { id: 0, seconds: 1 }]);
        assert_eq!(world.rows::<Shout>("shout"), []);
    }
}
