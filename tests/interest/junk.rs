//! A client that is sent damaged messages.

use std::time::Instant;

use fastrand::Rng;
use worldkeep_client::{Query, Session};

use crate::realm::Look;
use crate::simulation::{ORIGIN, Simulation, area};

#[test]
fn damaged_messages_are_errors_or_data_and_never_a_panic() {
    let queries = [area(ORIGIN, 30.0, 36.0), Query::Table("look".into())];
    let mut sim = Simulation::with_one_player();
    let views = queries.clone().map(|query| sim.subscribe(0, query));
    for round in 0..8 {
        (0..6).for_each(|id| sim.place(id, (round + id) as f32, 0.0));
        let name = "n".repeat(round as usize);
        let look = Look { id: round % 3, name, tilt: -1, crouched: true, glow: 0.5, colour: round };
        sim.call("dress", (look,));
        sim.call("pay", (round, 1i64));
        sim.call("remove", (round,));
        sim.step();
    }
    let (now, mut errors) = (Instant::now(), 0);
    for seed in 0..4000 {
        let (mut rng, mut messages) = (Rng::with_seed(seed), sim.players[0].sent.clone());
        let (bytes, _) = rng.choice(&mut messages).unwrap();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..) >> rng.u32(..8);
        }
        let receive = || {
            let mut session = Session::new("realm", None);
            session.report_changes(seed % 2 == 0);
            queries.iter().for_each(|query| _ = session.subscribe(query.clone()));
            let handled = messages.iter().try_for_each(|(bytes, reliable)| match reliable {
                true => session.handle_reliable(now, bytes),
                false => session.handle_unreliable(now, bytes),
            });
            for view in views.iter().filter_map(|&view| session.view(view)) {
                _ = view.rows::<Look>("look");
            }
            handled.is_err()
        };
        errors +=
            u32::from(std::panic::catch_unwind(receive).unwrap_or_else(|_| panic!("seed {seed}")));
    }
    assert!(errors > 1000, "most damage is noticed");
}
