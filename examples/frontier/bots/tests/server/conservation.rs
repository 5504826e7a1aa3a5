//! Gold is counted here, apart from the module's own audit, which must pass too.

use std::time::{Duration, Instant};

use frontier::{Stack, Trade, item};
use serde_json::Value;
use worldkeep_client::Event;

use crate::rig::{Guest, Server};
use crate::{build_chest, camper, gold_of, grant, quiet_server};

const ROUNDS: usize = 8;

/// The gold in packs, in chests and on the ground. Nothing may be moving it.
fn audited_gold(server: &Server) -> u64 {
    server.command(&["call", "frontier", "audit"]);
    let tables =
        ["inventory", "chest", "loot"].map(|it| server.sql(&format!("SELECT stacks FROM {it}")));
    let list = |value: &Value| value.as_array().unwrap().clone();
    let stacks = tables.iter().flat_map(list).flat_map(|row| list(&row[0]));
    stacks.filter(|it| it["item"] == item::GOLD).map(|it| it["count"].as_u64().unwrap()).sum()
}

/// Sends the one call that each guest has queued, before any is answered. Says which committed.
fn race<const N: usize>(guests: [&mut Guest; N], first: usize) -> [bool; N] {
    let (mut outcomes, deadline) = ([None; N], Instant::now() + Duration::from_secs(60));
    for (turn, at) in (first % N..).map(|at| at % N).enumerate() {
        assert!(Instant::now() < deadline, "a call was not answered");
        for event in guests[at].client.poll(Duration::from_millis((turn >= N).into())).unwrap() {
            if let Event::Committed { .. } | Event::Failed { .. } = event {
                outcomes[at] = Some(matches!(event, Event::Committed { .. }));
            }
        }
        if outcomes.iter().all(Option::is_some) {
            break;
        }
    }
    outcomes.map(Option::unwrap)
}

fn gold(count: u32) -> Vec<Stack> {
    vec![Stack { item: item::GOLD, count }]
}

/// Opens a trade of `count` gold that lacks only the taker's acceptance, and gives its arguments.
fn offer(giver: &mut Guest, taker: &Guest, count: u32) -> (u32, u32) {
    giver.call("propose_trade", &(taker.entity,)).unwrap();
    let id = giver.rows::<Trade>("trade")[0].id;
    giver.call("set_offer", &(id, gold(count))).unwrap();
    giver.call("accept_trade", &(id, 1u32)).unwrap();
    (id, 1)
}

#[test]
fn gold_in_a_race_goes_to_exactly_one_place() {
    let server = quiet_server();
    let [mut ann, mut bob] = ["Ann", "Bob"].map(|name| camper(&server, name));
    let chest = build_chest(&server, &mut ann);
    ann.call("befriend", &(bob.entity,)).unwrap();
    for round in 0..ROUNDS {
        // A trade against a deposit of the same coins.
        let trade = offer(&mut ann, &bob, 10);
        ann.client.call("deposit", &(chest, item::GOLD, 10u32)).unwrap();
        bob.client.call("accept_trade", &trade).unwrap();
        let [is_deposited, is_traded] = race([&mut ann, &mut bob], round);
        assert_ne!(is_deposited, is_traded);
        match is_traded {
            true => bob.call("deposit", &(chest, item::GOLD, 10u32)).unwrap(),
            false => bob.call("cancel_trade", &(trade.0,)).unwrap(),
        }
        // Two looters of one chest.
        for guest in [&mut ann, &mut bob] {
            guest.client.call("withdraw", &(chest, item::GOLD, 10u32)).unwrap();
        }
        let [ann_has_it, bob_has_it] = race([&mut ann, &mut bob], round / 2);
        assert_ne!(ann_has_it, bob_has_it);
        if bob_has_it {
            let trade = offer(&mut bob, &ann, 10);
            ann.call("accept_trade", &trade).unwrap();
        }
        // An acceptance against a lowered offer, which must never be what is swapped.
        let trade = offer(&mut ann, &bob, 2);
        ann.client.call("set_offer", &(trade.0, gold(1))).unwrap();
        bob.client.call("accept_trade", &trade).unwrap();
        let [is_lowered, is_traded] = race([&mut ann, &mut bob], round);
        assert_ne!(is_lowered, is_traded);
        let (reducer, trade) = match is_traded {
            true => ("accept_trade", offer(&mut bob, &ann, 2)),
            false => ("cancel_trade", trade),
        };
        if is_traded { ann.call(reducer, &trade) } else { ann.call(reducer, &(trade.0,)) }.unwrap();
        assert_eq!(gold_of(&ann), 10);
    }
    assert_eq!(audited_gold(&server), 20);
}

#[test]
fn death_or_disconnection_in_mid_trade_loses_and_copies_nothing() {
    let server = quiet_server();
    let [mut taker, mut killer] = ["Taker", "Killer"].map(|name| camper(&server, name));
    for round in 0..6 {
        let mut giver = camper(&server, "Giver");
        let (trade, before) = (offer(&mut giver, &taker, 7), gold_of(&taker));
        let is_traded = if round < 3 {
            server.sql(&format!(
                "UPDATE vitals SET attack = 500, stamina = 100 WHERE entity = {}",
                killer.entity
            ));
            server.sql("UPDATE action_kind SET cooldown_ms = 0");
            if round == 0 {
                killer.call("attack_player", &(giver.entity,)).unwrap();
                taker.call("accept_trade", &trade).is_ok()
            } else {
                killer.client.call("attack_player", &(giver.entity,)).unwrap();
                taker.client.call("accept_trade", &trade).unwrap();
                let [is_killed, is_traded] = race([&mut killer, &mut taker], round);
                assert!(is_killed);
                is_traded
            }
        } else if round == 3 {
            taker.until("the trade is seen", |it| {
                it.rows::<Trade>("trade").iter().any(|it| it.id == trade.0)
            });
            drop(giver);
            taker.until("the trade ends", |it| it.rows::<Trade>("trade").is_empty());
            taker.call("accept_trade", &trade).is_ok()
        } else {
            std::thread::scope(|scope| {
                scope.spawn(move || drop(giver));
                taker.call("accept_trade", &trade).is_ok()
            })
        };
        assert!(!(is_traded && round % 3 == 0), "a trade outlived its proposer");
        assert_eq!(gold_of(&taker), before + 7 * u32::from(is_traded));
        assert_eq!(audited_gold(&server), 10 * (round as u64 + 3));
        // It would time out if it were left alone for long.
        killer.client.poll(Duration::ZERO).unwrap();
    }
}

/// Pairs trade, and all use one chest, without waiting for each other.
struct Bustle {
    guests: Vec<Guest>,
    in_flight: Vec<usize>,
    chest: u32,
    committed: usize,
}

impl Bustle {
    fn step(&mut self) {
        for at in 0..self.guests.len() {
            let partner = self.guests[at ^ 1].entity;
            let (guest, coins) = (&mut self.guests[at], at as u32 + 1);
            if self.in_flight[at] == 0 {
                match guest.rows::<Trade>("trade").pop() {
                    None => guest.client.call("propose_trade", &(partner,)),
                    Some(it) if it.revision == 0 => {
                        guest.client.call("set_offer", &(it.id, gold(coins)))
                    }
                    Some(it) => guest.client.call("accept_trade", &(it.id, it.revision)),
                }
                .unwrap();
                for reducer in ["deposit", "withdraw"].repeat(8) {
                    guest.client.call(reducer, &(self.chest, item::GOLD, coins)).unwrap();
                }
                self.in_flight[at] = 17;
            }
            for event in guest.client.poll(Duration::from_millis(1)).unwrap_or_default() {
                let is_committed = matches!(event, Event::Committed { .. });
                self.committed += usize::from(is_committed);
                self.in_flight[at] -=
                    usize::from(is_committed || matches!(event, Event::Failed { .. }));
            }
        }
    }

    /// Goes on from a while before `disturb` until it has returned.
    fn through(&mut self, disturb: impl FnOnce() + Send) {
        let (goal, deadline) = (self.committed + 500, Instant::now() + Duration::from_secs(60));
        while self.committed < goal {
            assert!(Instant::now() < deadline, "calls have stopped committing");
            self.step();
        }
        std::thread::scope(|scope| {
            let disturbance = scope.spawn(disturb);
            while !disturbance.is_finished() {
                self.step();
            }
        });
    }
}

#[test]
fn a_hot_swap_and_a_kill_under_calls_conserve_gold() {
    let mut server = quiet_server();
    let mut guests = Vec::from(["A", "B", "C", "D"].map(|name| camper(&server, name)));
    let chest = build_chest(&server, &mut guests[0]);
    for at in 1..guests.len() {
        let friend = guests[at].entity;
        guests[0].call("befriend", &(friend,)).unwrap();
    }
    guests.iter().for_each(|guest| grant(&server, guest, item::GOLD, 990));
    let mut bustle = Bustle { in_flight: vec![0; guests.len()], guests, chest, committed: 0 };

    // The same code with one more custom section, so that it has another hash.
    let built = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../target/modules/frontier.wasm");
    let other = tempfile::Builder::new().suffix(".wasm").tempfile().unwrap();
    std::fs::write(&other, [&std::fs::read(built).unwrap()[..], &[0, 2, 1, b'x']].concat())
        .unwrap();
    bustle.through(|| {
        let report = server.command(&["publish", "frontier", other.path().to_str().unwrap()]);
        assert_eq!(report["changed"], true);
    });
    bustle.through(|| server.restart());
    assert_eq!(audited_gold(&server), 4000);
    assert_eq!(server.sql("SELECT count(*) FROM trade")[0][0], 0);
}
