//! Event tables under filters, regions and rules.

use worldkeep_client::{Area, Event, Focus, Query};

use crate::stage::Stage;
use crate::town::{Edit, Member, Say, Whisper, identity, say, stand};

const NEAR_ME: &str = "near(say, 20, hero, (SELECT id FROM avatar WHERE identity = :sender))";

#[test]
fn an_event_reaches_those_near_it_and_costs_the_others_nothing() {
    // The same whether the subscriber asks for it or a rule imposes it.
    for (rules, filter) in [(&[][..], NEAR_ME), (&[("say", NEAR_ME)], "true")] {
        let (mut stage, mut rng) = (Stage::new(rules), fastrand::Rng::with_seed(1));
        let mut place = || [(); 2].map(|()| rng.i32(-200..200) as f32);
        let mut places: Vec<_> = (0..200).map(|_| place()).collect();
        for (number, &[x, y]) in (0..).zip(&places) {
            stage.edit(stand(number, x, y));
            let player = stage.connect(number);
            stage.listen(player, &format!("SELECT speaker, upper(text) FROM say WHERE {filter}"));
        }
        stage.settle();
        let (before, mut heard) = (stage.interest.work(), 0);
        for speaker in 0..100 {
            let ([x, y], mover) = (places[speaker], 199 - speaker);
            places[mover] = if speaker % 2 == 0 { [x + 12.0, y - 16.0] } else { place() };
            stage.edit(stand(mover as u32, places[mover][0], places[mover][1]));
            stage.play([say(speaker as u32, x, y)]);
            for (player, at) in places.iter().enumerate() {
                let is_near = (at[0] - x).hypot(at[1] - y) <= 20.0;
                let expected =
                    Vec::from_iter(is_near.then(|| (speaker as u32, format!("FROM {speaker}"))));
                assert_eq!(
                    stage.heard::<(u32, String)>(player, worldkeep_client::ViewId(0)),
                    expected
                );
                heard += u64::from(is_near);
            }
        }
        let after = stage.interest.work();
        assert_eq!(after.sessions - before.sessions, heard);
        assert!(heard > 200 && after.evaluations - before.evaluations < 100 * 200 / 10);
    }
}

#[test]
fn fixed_regions_and_filters_keep_the_order_of_events() {
    let mut stage = Stage::new(&[]);
    stage.connect(0);
    let boxed =
        stage.listen(0, "SELECT speaker FROM say WHERE in_box(say, 0, 0, 100, 10) OR speaker = 9");
    let vast =
        stage.listen(0, "SELECT speaker FROM say WHERE within(say, 1e30, 0, 0) AND speaker <> 2");
    let (focus, table) = (Focus::Point { space: 0, x: 100.0, y: 0.0 }, "say".into());
    let area =
        Area { table, components: Vec::new(), focus, enter_radius: 10.0, leave_radius: 10.0 };
    let round = stage.players[0].session.subscribe(Query::Area(area));
    stage.play([
        say(1, 100.0, 10.0),
        say(2, 100.5, 0.0),
        say(9, -1e9, 0.0),
        say(3, 0.0, 0.0),
        say(9, 1.0, 1.0),
    ]);
    assert_eq!(stage.heard::<u32>(0, boxed), [1, 9, 3, 9]);
    assert_eq!(stage.heard::<u32>(0, vast), [1, 9, 3, 9]);
    assert_eq!(
        stage.heard::<Say>(0, round).iter().map(|say| say.speaker).collect::<Vec<_>>(),
        [1, 2]
    );
}

#[test]
fn rules_hold_for_events_and_a_slow_client_is_told_only_of_its_own_losses() {
    let mut stage =
        Stage::new(&[("whisper", "hearer IN (SELECT who FROM member WHERE guild = 0)")]);
    let views = [1, 2, 3].map(|number| {
        let player = stage.connect(number);
        stage.players[player].session.subscribe(Query::Table("whisper".into()))
    });
    let whisper = |from, to, text: &str| {
        Edit::Whisper(Whisper { sender: identity(from), hearer: identity(to), text: text.into() })
    };
    let heard = |stage: &mut Stage| {
        [0, 1, 2].map(|player| stage.heard::<Whisper>(player, views[player]).len())
    };
    stage.play([whisper(1, 2, ""), whisper(1, 1, "")]);
    assert_eq!(heard(&mut stage), [2, 1, 0]);
    stage.play([Edit::Member(Member { guild: 0, who: identity(9) }), whisper(8, 9, "")]);
    assert_eq!(heard(&mut stage), [1, 1, 1]);

    stage.set_paused(1, true);
    (0..400).for_each(|_| stage.play([whisper(1, 2, &"x".repeat(1000)), whisper(1, 3, "")]));
    stage.set_paused(1, false);
    stage.step();
    let [_, kept, _] = heard(&mut stage);
    let missed = Event::EventsMissed { view: views[1], count: 400 - kept as u64 };
    assert!(kept > 0 && stage.players[1].events.contains(&missed));
}
