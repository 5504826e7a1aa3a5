//! What a cache must hold, worked out from the store alone.

use std::collections::{BTreeMap, BTreeSet};

use worldkeep::interest::Interest;
use worldkeep::store::Version;
use worldkeep_client::{Area, Data, Focus, Query, View};

use crate::realm::{Avatar, Body, CELL, GOLD, Look, QUANTUM, Vault};
use crate::simulation::Player;

/// The store at one transaction.
pub struct Truth {
    pub bodies: BTreeMap<u32, Body>,
    pub looks: BTreeMap<u32, Look>,
    version: Version,
}

fn rows<T: Data>(version: &Version, table: &str) -> impl Iterator<Item = T> {
    version.table_named(table).unwrap().rows().map(|row| row.decode().unwrap())
}

fn sorted_rows(view: &View, table: &str) -> Vec<Vec<u8>> {
    let mut rows: Vec<_> = view.entities().filter_map(|e| e.row_bytes(table).unwrap()).collect();
    rows.sort();
    rows
}

fn entities(view: &View) -> impl Iterator<Item = (Body, Option<Option<Look>>)> {
    view.entities().map(|entity| (entity.row("body").unwrap().unwrap(), entity.row("look").ok()))
}

fn rounded(value: f32) -> f32 {
    let steps = (value / QUANTUM).round_ties_even().clamp(-2f32.powi(31), 2f32.powi(31));
    // Adding zero turns -0 into 0.
    if value.is_nan() { f32::NAN } else { steps * QUANTUM + 0.0 }
}

impl Truth {
    pub fn of(version: &Version) -> Self {
        Self {
            bodies: rows(version, "body").map(|body: Body| (body.id, body)).collect(),
            looks: rows(version, "look").map(|look: Look| (look.id, look)).collect(),
            version: version.clone(),
        }
    }

    /// Every exact value in every view is that of this transaction.
    pub fn assert_exact_state(&self, player: &Player) {
        let mut gold = BTreeMap::new();
        for (id, query) in &player.queries {
            let Some(view) = player.session.view(*id) else { continue };
            if let Query::Table(name) = query {
                self.assert_table(view, name);
                let held: i64 = match name.as_str() {
                    "body" => view.rows::<Body>(name).unwrap().iter().map(|row| row.gold).sum(),
                    "vault" => view.rows::<Vault>(name).unwrap()[0].gold,
                    _ => continue,
                };
                gold.insert(name, held);
                continue;
            }
            let mut seen = BTreeSet::new();
            for (body, look) in entities(view) {
                assert!(seen.insert(body.id), "{body:?} is held twice");
                let stored = self.bodies.get(&body.id).map(|body| (body.space, body.gold));
                assert_eq!(Some((body.space, body.gold)), stored, "{body:?}");
                if let Some(look) = look {
                    let stored = self.looks.get(&body.id).map(|look| &look.name);
                    assert_eq!(look.as_ref().map(|look| &look.name), stored, "{body:?}");
                }
            }
        }
        if gold.len() == 2 {
            assert_eq!(gold.values().sum::<i64>(), GOLD);
        }
    }

    /// Every view is complete, with the final latest-class values too.
    pub fn assert_converged(&self, player: &Player, interest: &mut Interest) {
        for (id, query) in &player.queries {
            let view = player.session.view(*id).expect("the view is open");
            match query {
                Query::Table(name) => self.assert_table(view, name),
                Query::Area(area) => {
                    self.assert_area(player, view, area);
                    let mut served = interest.area_rows(player.id, *id).unwrap();
                    served.sort();
                    assert!(sorted_rows(view, "body") == served, "{area:?} is not as served");
                }
                _ => unreachable!(),
            }
        }
    }

    fn assert_table(&self, view: &View, name: &str) {
        let encode = |row: worldkeep::store::Row<'_>| {
            let mut bytes = Vec::new();
            row.encode(&mut bytes);
            bytes
        };
        let mut stored: Vec<_> =
            self.version.table_named(name).unwrap().rows().map(encode).collect();
        stored.sort();
        assert!(view.is_ready() && sorted_rows(view, name) == stored, "table {name} differs");
    }

    fn centre(&self, player: &Player, focus: &Focus) -> Option<(u32, f32, f32)> {
        let id = match focus {
            &Focus::Point { space, x, y } => return Some((space as u32, x, y)),
            Focus::Entity(key) => u32::from_bytes(key).unwrap(),
            _ => {
                let mut avatars = rows::<Avatar>(&self.version, "avatar");
                avatars.find(|avatar| avatar.identity == player.who.identity)?.id
            }
        };
        let &Body { space, x, y, .. } = self.bodies.get(&id)?;
        (x.is_finite() && y.is_finite()).then_some((space, x, y))
    }

    fn assert_area(&self, player: &Player, view: &View, area: &Area) {
        let Some((space, x, y)) = self.centre(player, &area.focus) else {
            return assert!(view.is_empty(), "{area:?} has no centre");
        };
        assert!(view.is_ready(), "{area:?}");
        // A body with a NaN coordinate is at no distance, and may be seen or not.
        let distance = |body: &Body| (body.x - x).hypot(body.y - y);
        let mut held = BTreeSet::new();
        for (body, look) in entities(view) {
            let stored = &self.bodies[&body.id];
            let expected = Body { x: rounded(stored.x), y: rounded(stored.y), ..stored.clone() };
            assert!(body.to_bytes() == expected.to_bytes(), "{body:?} is not {expected:?}");
            if let Some(look) = look {
                let expected = self.looks.get(&body.id).cloned();
                assert!(look.to_bytes() == expected.to_bytes(), "{look:?} is not {expected:?}");
            }
            // The diagonal of a cell and its margins is a little over two cells.
            let is_far = distance(stored) > area.leave_radius + 2.2 * CELL;
            assert!(stored.space == space && !is_far, "{stored:?} is outside {area:?}");
            held.insert(body.id);
        }
        // Cells are numbered in 32 bits, and a centre past the last one sees nothing.
        let is_on_the_grid = x.abs().max(y.abs()) < CELL * 2f32.powi(31);
        for body in self.bodies.values().filter(|body| body.space == space && is_on_the_grid) {
            let is_near = distance(body) <= area.enter_radius;
            assert!(held.contains(&body.id) || !is_near, "{body:?} is missing from {area:?}");
        }
    }
}
