//! Subscriptions that are turned down.

use worldkeep::limits::VIEWS_PER_SESSION_MAX;
use worldkeep_client::{Area, Event, Focus, Query};

use crate::link::Weather;
use crate::simulation::{ORIGIN, Simulation, area};

fn refusal(sim: &mut Simulation, query: Query) -> String {
    let id = sim.players[0].session.subscribe(query);
    sim.step();
    match sim.players[0].events.pop() {
        Some(Event::Refused { view, reason }) if view == id => reason,
        other => panic!("{other:?}"),
    }
}

fn over(table: &str, components: &[&str]) -> Query {
    let (table, components) = (table.into(), components.iter().map(|&name| name.into()).collect());
    Query::Area(Area { table, components, focus: ORIGIN, enter_radius: 1.0, leave_radius: 2.0 })
}

fn sender(table: &str, column: &str) -> Query {
    area(Focus::Sender { table: table.into(), column: column.into() }, 1.0, 2.0)
}

#[test]
fn a_refusal_names_its_cause_and_leaves_other_views_alone() {
    let mut sim = Simulation::with_one_player();
    sim.subscribe(0, area(ORIGIN, 9.0, 10.0));
    for (query, cause) in [
        (Query::Table("nothing".into()), "no public table `nothing`"),
        (over("look", &[]), "`look` has no grid"),
        (over("body", &["look", "look"]), "`look` is named twice"),
        (over("body", &["vault"]), "primary key of `vault` is not of the same type"),
        (over("body", &["bell"]), "`bell` has no primary key"),
        (area(ORIGIN, 5.0, 4.0), "not enter 5 and leave 4"),
        (area(ORIGIN, -1.0, 4.0), "radii"),
        (area(ORIGIN, f32::NAN, 4.0), "radii"),
        (area(ORIGIN, 1.0, 1025.0), "leave <= 1024"),
        (area(Focus::Point { space: 0, x: f32::NAN, y: 0.0 }, 1.0, 2.0), "finite"),
        (area(Focus::Entity(vec![1]), 1.0, 2.0), "not a key of `body`"),
        (sender("avatar", "id"), "no unique identity column `id`"),
    ] {
        let reason = refusal(&mut sim, query);
        assert!(reason.contains(cause), "{reason:?} lacks {cause:?}");
    }
    sim.place(1, 1.0, 1.0);
    sim.settle();
}

#[test]
fn a_private_table_looks_absent_to_all_but_the_owner() {
    let mut sim = Simulation::with_one_player();
    let whole = Query::Table("secret".into());
    let uses =
        [whole, over("secret", &[]), over("body", &["secret"]), sender("secret", "identity")];
    for query in uses.clone() {
        assert_eq!(refusal(&mut sim, query), "there is no public table `secret`");
    }
    let owner = sim.connect(Weather::default());
    sim.players[owner].who.is_owner = true;
    let view = sim.subscribe(owner, uses[0].clone());
    sim.settle();
    assert_eq!(sim.players[owner].session.view(view).unwrap().len(), 1);
}

#[test]
fn views_past_the_limit_are_refused_until_one_is_closed() {
    let mut sim = Simulation::with_one_player();
    let vault = Query::Table("vault".into());
    (0..VIEWS_PER_SESSION_MAX).for_each(|_| _ = sim.subscribe(0, vault.clone()));
    assert!(refusal(&mut sim, vault.clone()).contains("512 subscriptions"));
    let (view, _) = sim.players[0].queries.remove(0);
    sim.players[0].session.unsubscribe(view);
    sim.subscribe(0, vault);
    sim.settle();
}
