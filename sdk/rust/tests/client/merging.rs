//! The cache is the union of the subscriptions, and callbacks report exactly its differences.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use worldkeep_client::{Data, Handle, News, Query, RowChange, Subscription, ViewId};
use worldkeep_net::wire::Notice;
use worldkeep_schema::{ColumnDef, Type};

use crate::generated::rules::*;
use crate::script::{Message, Script, def, seeded, singles};

type Items = BTreeMap<u32, Item>;

/// A subscription to the items of some kinds, and what its view holds.
struct Watch {
    subscription: Subscription,
    query: Query,
    kinds: u8,
    sent: Option<Items>,
}

impl Watch {
    fn update(&mut self, views: &BTreeMap<ViewId, Query>, world: &Items, message: &mut Message) {
        let view = *views.iter().find(|view| *view.1 == self.query).unwrap().0;
        let mut now = world.clone();
        now.retain(|_, item| self.kinds >> item.kind & 1 == 1);
        let old = self.sent.replace(now.clone());
        match old {
            Some(_) => message.add(Notice::In(view)),
            None => message.open(view, vec![def("item")], false),
        };
        for id in old.iter().flat_map(Items::keys).filter(|id| !now.contains_key(id)) {
            message.add(Notice::Drop(Handle(*id)));
        }
        for item in
            now.values().filter(|it| old.as_ref().is_none_or(|old| old.get(&it.id) != Some(it)))
        {
            message.put(item.id, &[item.to_bytes()]);
        }
        old.is_none().then(|| message.add(Notice::Ready));
    }
}

fn differences(old: &Items, new: &Items) -> Vec<RowChange<Item>> {
    let change = |id| match (old.get(&id).cloned(), new.get(&id).cloned()) {
        (old, new) if old == new => None,
        (Some(old), Some(new)) => Some(RowChange::Update { old, new }),
        (old, new) => old.map(RowChange::Delete).or(new.map(RowChange::Insert)),
    };
    (0..IDS).filter_map(change).collect()
}

const IDS: u32 = 12;

fn stir(world: &mut Items, rng: &mut fastrand::Rng) {
    for _ in 0..rng.u8(..4) {
        let (id, name) = (rng.u32(..IDS), format!("n{}", rng.u8(..20)));
        world.retain(|_, item| item.id != id && item.name != name);
        let item = Item { id, name, kind: rng.u8(..4), weight: rng.i32(-2..3) };
        world.extend((rng.u8(..4) > 0).then_some((id, item)));
    }
}

fn check_indexes(table: ItemTable<'_>, model: &Items, rng: &mut fastrand::Rng) {
    assert!(table.iter().eq(model.values()));
    let name = format!("n{}", rng.u8(..20));
    assert_eq!(table.name().find(&*name), model.values().find(|item| item.name == name));
    let mut sorted: Vec<_> = model.values().collect();
    sorted.sort_by_key(|item| (item.kind, item.weight));
    let (from, to) = ((rng.u8(..4), rng.i32(-3..4)), (rng.u8(..4), rng.i32(-3..4)));
    let those = |is_in: &dyn Fn((u8, i32)) -> bool| -> Vec<_> {
        sorted.iter().copied().filter(|item| is_in((item.kind, item.weight))).collect()
    };
    let index = table.by_kind();
    assert!(index.filter(from.0).eq(those(&|key| key.0 == from.0)));
    assert!(index.range(from..to).eq(those(&|key| from <= key && key < to)));
    assert!(index.range(..=to).rev().eq(those(&|key| key <= to).into_iter().rev()));
}

#[test]
fn random_changes_subscriptions_and_lost_links_report_only_differences() {
    let (mut rng, mut script) = (seeded(), Script::new());
    let changes = script.game.changes::<Item>();
    let (mut world, mut shown, mut watches) = (Items::new(), Items::new(), Vec::<Watch>::new());
    for step in 0..3000 {
        match rng.u8(..10) {
            0 if watches.len() < 5 => {
                let query = Query::sql(format!("SELECT * FROM item WHERE step = {step}"));
                let subscription = script.game.subscribe(query.clone());
                watches.push(Watch { subscription, query, kinds: rng.u8(..16), sent: None });
                continue;
            }
            1 if !watches.is_empty() => {
                script.game.unsubscribe(watches.remove(rng.usize(..watches.len())).subscription);
            }
            2 => {
                script.cut();
                stir(&mut world, &mut rng);
                script.connect(Some(&[]));
                // The views come back one at a time, those that had rows last.
                watches.sort_by_key(|watch| watch.sent.is_some());
                let had_rows = watches.iter().any(|watch| watch.sent.is_some());
                for watch in &mut watches {
                    assert!(!had_rows || changes.try_recv().is_err(), "reported too early");
                    let views = script.views.clone();
                    watch.sent = None;
                    script.tell(|message| (watch.update(&views, &world, message), message).1);
                }
            }
            _ => {
                stir(&mut world, &mut rng);
                script.listen();
                let views = script.views.clone();
                script.tell(|message| {
                    watches.iter_mut().for_each(|watch| watch.update(&views, &world, message));
                    message
                });
            }
        }
        let model: Items = watches.iter().flat_map(|watch| watch.sent.clone()).flatten().collect();
        let mut reported: Vec<_> = changes.try_iter().collect();
        reported.sort_by_key(
            |(RowChange::Insert(it)
             | RowChange::Delete(it)
             | RowChange::Update { new: it, .. })| it.id,
        );
        assert_eq!(reported, differences(&shown, &model), "step {step}");
        check_indexes(script.game.db().item(), &model, &mut rng);
        shown = model;
    }
}

#[test]
fn an_exact_row_counts_over_an_area_s_until_its_subscription_ends() {
    let mut script = Script::new();
    let body = |x| singles(&[Body { id: 1, x, y: 0.0 }]);
    let (exact, _) = script.hold(Body::all(), vec![def("body")], &body(0.3));
    let (_, area) =
        script.hold(Body::around_point(0, 0.0, 0.0, 9.0), vec![def("body")], &body(0.25));
    script.move_body(area, 1, 0.5);
    assert_eq!(script.game.db().body().id().find(1).unwrap().x, 0.3);
    script.game.unsubscribe(exact);
    assert_eq!(script.game.db().body().id().find(1).unwrap().x, 0.5);
}

#[test]
fn an_event_that_two_subscriptions_bring_is_heard_once() {
    let mut script = Script::new();
    let views = [(); 2].map(|()| script.hold(Noise::all(), vec![def("noise")], &[]).1);
    let heard = script.game.events::<Noise>();
    script.tell(|message| {
        for (view, levels) in views.into_iter().zip([[1, 1, 2], [1, 1, 3]]) {
            message.add(Notice::In(view));
            levels.into_iter().for_each(|level| _ = message.add(Notice::Event(&[level])));
        }
        message
    });
    assert!(heard.try_iter().map(|noise| noise.level).eq([1, 1, 2, 3]));
}

#[test]
fn a_row_that_the_generated_type_cannot_hold_is_reported_and_left_out() {
    let (mut script, errors) = (Script::new(), Rc::new(RefCell::new(Vec::new())));
    let log = errors.clone();
    script.game.on_error(move |_, error| log.borrow_mut().push(error.to_string()));
    let mut widened = def("hat");
    widened.columns[1] =
        ColumnDef { renamed_from: Some("size".into()), ..ColumnDef::new("girth", Type::I64) };
    script.hold(Hat::all(), vec![widened], &singles(&[(1u32, 5i64), (2, 1 << 40)]));
    assert!(script.game.db().hat().iter().eq(&[Hat { id: 1, size: 5 }]));
    assert!(matches!(&errors.borrow()[..], [only] if only.contains("1099511627776 does not fit")));
}

#[test]
fn a_refusal_takes_the_rows_and_a_callback_may_subscribe_and_unsubscribe() {
    let mut script = Script::new();
    let (hats, view) =
        script.hold(Hat::all(), vec![def("hat")], &singles(&[Hat { id: 1, size: 5 }]));
    let (letters, _) =
        script.hold(Letter::all(), vec![def("letter")], &singles(&[Letter { id: 1 }]));
    let deleted = script.game.changes::<Letter>();
    script.game.on_news(hats, move |game, news| {
        assert_eq!((news, game.db().hat().len()), (&News::Refused("gone".into()), 0));
        game.unsubscribe(letters);
        game.subscribe(Item::all());
    });
    script.tell(|message| message.add(Notice::Refused(view, "gone")));
    assert_eq!((script.game.is_ready(hats), script.game.refusal(hats)), (false, Some("gone")));
    assert!(deleted.try_iter().eq([RowChange::Delete(Letter { id: 1 })]));
    script.cut();
    script.connect(Some(&[]));
    assert!(script.views.values().eq(&[Item::all()]));
}
