//! When the subscriptions prove that the server has no more rows than the cache.

use std::collections::BTreeMap;

use worldkeep_module::host::Circle;
use worldkeep_schema::{Data, GridLeaves, IndexKind};

use super::Bound;
use crate::cache::{Cache, RowId, Shape, Stored};
use crate::replica::Feed;
use crate::{Area, Focus, Identity, Query, Subscription};

pub(super) type Feeds = BTreeMap<Subscription, Feed>;

fn complete(feeds: &Feeds) -> impl Iterator<Item = (Subscription, &Feed)> {
    feeds.iter().filter(|(_, feed)| feed.is_ready && !feed.has_gaps).map(|(&id, feed)| (id, feed))
}

pub(super) fn has_whole_table(feeds: &Feeds, shape: &Shape) -> bool {
    let name = &*shape.def.name;
    let selects_it = |feed: &Feed| match &feed.query {
        Query::Table(table) => table == name,
        Query::Sql { text, .. } => {
            let mut words = text.split_whitespace();
            let mut next_is = |word| words.next().is_some_and(|it| it.eq_ignore_ascii_case(word));
            ["select", "*", "from"].into_iter().all(&mut next_is)
                && words.map(|word| word.trim_matches(['"', ';'])).eq([name])
        }
        _ => false,
    };
    complete(feeds)
        .any(|(_, feed)| selects_it(feed) && (shape.primary().is_some() || !feed.has_twins()))
}

/// Where a row of a grid table is, as a circle of no size.
pub(super) fn point(shape: &Shape, grid: GridLeaves, row: &Stored) -> Circle {
    let [x, y] = [grid.x, grid.y].map(|leaf| shape.float(leaf, row));
    Circle { space: shape.space(grid.space, row), x, y, radius: 0.0 }
}

/// The square of the distance between two centres, if they are in one space.
pub(super) fn distance_squared(a: Circle, b: Circle) -> Option<f32> {
    let (dx, dy) = (a.x - b.x, a.y - b.y);
    (a.space == b.space).then_some(dx * dx + dy * dy)
}

/// What can be proved about one table.
pub(super) struct Proofs<'a> {
    pub feeds: &'a Feeds,
    pub cache: &'a Cache,
    pub bound: &'a Bound,
    pub sender: Identity,
}

impl Proofs<'_> {
    fn shape(&self) -> &Shape {
        &self.cache.stores[self.bound.table].shape
    }

    fn areas(&self) -> impl Iterator<Item = (Subscription, &Area)> {
        complete(self.feeds).filter_map(|(id, feed)| match &feed.query {
            Query::Area(area) if !self.bound.has_rules => Some((id, area)),
            _ => None,
        })
    }

    pub fn has_every_row(&self) -> bool {
        !self.bound.has_rules && has_whole_table(self.feeds, self.shape())
    }

    /// Whether a key that the cache lacks is absent on the server too.
    pub fn knows_key(&self, index: usize, key: &[u8]) -> bool {
        let id = RowId::from(key);
        let has_entity = |(subscription, area): (_, &Area)| {
            let grid = self.cache.named(&area.table).map(|at| &self.cache.stores[at]);
            area.components.contains(&self.shape().def.name)
                && grid.is_some_and(|grid| {
                    grid.holders(&id).any(|it| it.0.subscription == subscription)
                })
        };
        self.has_every_row()
            || self.shape().primary() == Some(index)
                && (self.cache.stores[self.bound.table].is_predicted(key)
                    || self.areas().any(has_entity))
    }

    pub fn knows_circle(&self, circle: Circle) -> bool {
        let contains = |(_, area): (_, &Area)| {
            area.table == self.shape().def.name
                && (self.centre(area).and_then(|centre| distance_squared(centre, circle)))
                    .is_some_and(|squared| squared.sqrt() + circle.radius <= area.enter_radius)
        };
        self.has_every_row() || self.areas().any(contains)
    }

    /// Where the server has an area's focus, which a prediction does not move.
    fn centre(&self, area: &Area) -> Option<Circle> {
        let id = match &area.focus {
            &Focus::Point { space, x, y } => return Some(Circle { space, x, y, radius: 0.0 }),
            Focus::Entity(key) => self.shape().key_from(self.shape().primary()?, key).ok()?.into(),
            Focus::Sender { table, column } => {
                let players = &self.cache.stores[self.cache.named(table)?];
                let def = &players.shape.def;
                let index = def.indexes.iter().position(|index| {
                    let names = index.columns.iter().map(|id| &def.columns[id.index()].name);
                    index.kind != IndexKind::Ordered && names.eq([column])
                })?;
                let key = players.shape.key_from(index, &self.sender.to_bytes()).ok()?;
                players.shape.id_of(players.matching(index, key).next()?)
            }
            _ => return None,
        };
        let row = self.cache.stores[self.bound.table].base(&id)?;
        Some(point(self.shape(), self.bound.grid?, row))
    }
}
