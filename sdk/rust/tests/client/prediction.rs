//! What is predicted, what waits, and how the overlay follows the server.

use std::time::Duration;

use worldkeep_client::{CallId, Data, Query, RowChange, ViewId};
use worldkeep_net::wire::Notice;
use worldkeep_schema::{ColumnDef, Type};

use crate::generated::rules::*;
use crate::script::{Script, def, singles};

fn body(x: f32) -> Vec<u8> {
    Body { id: 1, x, y: 0.0 }.to_bytes()
}

fn items() -> Vec<Vec<Vec<u8>>> {
    let item = |id, name: &str, weight| Item { id, name: name.into(), kind: 3, weight };
    singles(&[item(1, "axe", 9), item(2, "bow", -4)])
}

/// Holds body 1, with a hat, and body 2, with none, in an area of radius 10; and every letter.
fn in_an_area() -> (Script, ViewId) {
    let mut script = Script::new();
    script.game.predict_with(crate::rules::module());
    script.hold(Letter::all(), vec![def("letter")], &singles(&[Letter { id: 1 }]));
    let entities = [
        vec![body(0.0), Hat { id: 1, size: 0 }.to_bytes()],
        vec![Body { id: 2, x: 4.0, y: 0.0 }.to_bytes(), Vec::new()],
    ];
    let area = Body::around_entity(1, 10.0).with::<Hat>();
    let (_, view) = script.hold(area, vec![def("body"), def("hat")], &entities);
    (script, view)
}

/// What the deed is predicted to find, or why it waits. Either way it is sent.
fn attempt(script: &mut Script, deed: Deed) -> Result<i32, String> {
    let (size, sent) =
        (|script: &Script| script.game.db().hat().id().find(1).unwrap().size, script.calls.len());
    let before = size(script);
    let waits = script.game.call().act(deed).waits_because().map(String::from);
    script.listen();
    assert_eq!(script.calls.len(), sent + 1);
    assert!(waits.is_none() || size(script) == before, "a call that waits left a trace");
    waits.map_or(Ok(size(script)), Err)
}

fn assert_waits(script: &mut Script, deed: Deed, cause: &str) {
    let outcome = attempt(script, deed.clone());
    assert!(outcome.as_ref().is_err_and(|why| why.contains(cause)), "{deed:?}: {outcome:?}");
}

#[test]
fn what_a_client_can_never_know_waits() {
    let (mut script, _) = in_an_area();
    script.hold(Item::all(), vec![def("item")], &items());
    for (deed, cause) in [
        (Deed::FindSecret, "private table `secret`"),
        (Deed::FindLetter(2), "rows of `letter`"),
        (Deed::AddItem(0, "cap".into()), "auto-increment"),
        (Deed::Roll, "random seed"),
        (Deed::Sweep, "sweeps"),
        (Deed::SetTimer, "sets a timer"),
        (Deed::CancelTimer, "cancels a timer"),
        (Deed::Refuse, "fails: no"),
    ] {
        assert_waits(&mut script, deed, cause);
    }
    assert_eq!(attempt(&mut script, Deed::FindLetter(1)), Ok(1));
    assert_eq!(
        script.game.call().say("hi").waits_because(),
        Some("the reducer is not predictable")
    );
}

#[test]
fn absence_is_known_only_from_a_ready_subscription_to_the_whole_table() {
    let deeds = [
        (Deed::FindItem(3), -1),
        (Deed::CountItems, 2),
        (Deed::Heaviest(3), 9),
        (Deed::AddItem(3, "cap".into()), 1),
        (Deed::Rename(1, "adze".into()), 1),
        (Deed::Clear(3), 2),
    ];
    let (mut script, _) = in_an_area();
    script.hold(Query::sql("SELECT * FROM item WHERE kind = 3"), vec![def("item")], &items());
    assert_eq!(attempt(&mut script, Deed::FindItem(2)), Ok(1));
    script.game.subscribe(Query::sql("select * from item"));
    let view = script.newest_view();
    script.tell(|message| message.open(view, vec![def("item")], false).put(0, &items()[0]));
    deeds.iter().for_each(|(deed, _)| assert_waits(&mut script, deed.clone(), "rows of `item`"));

    script.tell(|message| message.add(Notice::In(view)).put(1, &items()[1]).add(Notice::Ready));
    for (deed, found) in deeds {
        assert_eq!(attempt(&mut script, deed.clone()), Ok(found), "{deed:?}");
    }
    assert_eq!(attempt(&mut script, Deed::AddItem(4, "cap".into())), Ok(-1), "the name is taken");
    let table = script.game.db().item();
    assert_eq!((table.len(), table.name().find("cap").map(|it| it.id)), (1, Some(3)));
}

#[test]
fn an_area_proves_circles_inside_it_and_the_components_of_its_entities() {
    let (mut script, view) = in_an_area();
    assert_eq!(attempt(&mut script, Deed::FindHat(2)), Ok(-1));
    assert_waits(&mut script, Deed::FindHat(3), "rows of `hat`");
    assert_eq!(attempt(&mut script, Deed::Look(7.0)), Ok(2));
    assert_waits(&mut script, Deed::Look(7.5), "rows of `body`");
    script.move_body(view, 1, 2.5);
    assert_eq!(attempt(&mut script, Deed::Look(7.5)), Ok(1));
}

#[test]
fn a_table_that_the_world_has_changed_waits() {
    let (mut script, _) = in_an_area();
    let mut longer = def("item");
    longer.columns.push(ColumnDef::new("price", Type::U8));
    script.hold(Item::all(), vec![longer], &[vec![[&items()[0][0][..], &[5]].concat()]]);
    assert_eq!(script.game.db().item().len(), 1);
    assert_waits(&mut script, Deed::FindItem(1), "`item` differs");
}

fn xs(changes: &std::sync::mpsc::Receiver<RowChange<Body>>) -> Vec<f32> {
    let x = |change| match change {
        RowChange::Update { new: Body { x, .. }, .. } => x,
        other => panic!("{other:?}"),
    };
    changes.try_iter().map(x).collect()
}

#[test]
fn moves_count_once_whichever_of_datagram_result_and_exact_row_comes_first() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0]] {
        let (mut script, area) = in_an_area();
        let changes = script.game.changes::<Body>();
        (0..3).for_each(|_| _ = script.game.input().act(Deed::Walk(1.0)));
        let pin = script.newest_view();
        let query = Query::sql_with("SELECT * FROM \"body\" t WHERE t.\"id\" = $1", &[&1]);
        assert_eq!(script.views[&pin], query);
        for arrival in order {
            match arrival {
                0 => script.move_body(area, 1, 1.0),
                1 => script.tell(|message| message.commit(0)),
                _ => script.tell(|message| {
                    message
                        .open(pin, vec![def("body")], false)
                        .put(0, &[body(1.0)])
                        .add(Notice::Ready);
                    if order == [0, 2, 1] { message.commit(0) } else { message }
                }),
            }
        }
        assert_eq!(xs(&changes), [1.0, 2.0, 3.0], "{order:?}");

        // The second is refused, and something else has pushed the body.
        script.tell(|it| {
            it.add(Notice::Failed(CallId(1), "no")).add(Notice::In(pin)).put(0, &[body(1.5)])
        });
        assert_eq!(xs(&changes), [2.5]);
    }
}

#[test]
fn the_exact_subscription_lasts_ten_seconds_and_keeps_no_row_by_itself() {
    let (mut script, area) = in_an_area();
    script.game.call().act(Deed::Walk(0.3));
    let pin = script.newest_view();
    script.tell(|it| {
        it.open(pin, vec![def("body")], false).put(0, &[body(0.3)]).add(Notice::Ready).commit(0)
    });
    script.move_body(area, 1, 0.3);
    for second in 1..=10 {
        assert_eq!(
            (script.newest_view(), script.game.db().body().id().interpolated(1).unwrap().x),
            (pin, 0.3),
            "{second}"
        );
        script.tell(|message| message);
        script.pass(Duration::from_secs(1));
    }
    assert_eq!(
        (script.newest_view(), script.game.db().body().id().find(1).unwrap().x),
        (area, 19.0 / 64.0)
    );

    script.game.call().act(Deed::Walk(1.0));
    script.tell(|message| message.add(Notice::Refused(area, "gone")));
    assert!(script.game.db().body().is_empty());
}

#[test]
fn a_predicted_call_counts_once_across_a_lost_link() {
    let mut script = Script::new();
    script.game.predict_with(crate::rules::module());
    script.hold(Body::all(), vec![def("body")], &[vec![body(0.0)]]);
    let changes = script.game.changes::<Body>();
    script.game.call().act(Deed::Walk(1.0));
    script.game.input().act(Deed::Walk(8.0));
    script.cut();
    script.game.call().act(Deed::Walk(2.0));
    assert_eq!(xs(&changes), [1.0, 9.0, 1.0, 3.0]);
    script.connect(Some(&[1]));
    let view = script.newest_view();
    script
        .tell(|it| it.open(view, vec![def("body")], false).put(0, &[body(1.0)]).add(Notice::Ready));
    script.tell(|it| it.add(Notice::In(view)).put(0, &[body(3.0)]).commit(0));
    assert!(xs(&changes).is_empty());
}
