//! What views draw on: grids and table feeds, each kept for as long as some view uses it.

use foldhash::HashMap;
use slab::Slab;
use worldkeep_net::wire::{Area, Query};
use worldkeep_schema::TableId;

use super::Subscriber;
use super::area::AreaView;
use super::entity::Composition;
use super::grid::Grid;
use super::plan::{plan_area, readable};
use super::session::Source;
use super::table::{Feed, TableView};
use crate::limits::{GRIDS_MAX, VIEW_ROWS_MAX};
use crate::store::Version;
use crate::txn::Events;

#[derive(Default)]
pub(super) struct Sources {
    pub grids: Slab<Grid>,
    pub feeds: HashMap<TableId, Feed>,
}

/// The tick on which a view is opened.
#[derive(Clone, Copy)]
pub(super) struct Moment<'a> {
    pub version: &'a Version,
    pub events: &'a Events,
    pub tick: u32,
    /// False if a later version has another module.
    pub is_newest: bool,
    pub far_period: u32,
}

impl Sources {
    pub fn open(
        &mut self,
        query: &Query,
        who: Subscriber,
        now: Moment<'_>,
    ) -> Result<Source, String> {
        match query {
            Query::Table(name) => self.open_table(name, who, now),
            Query::Area(area) => self.open_area(area, who, now),
            _ => Err("this server does not know that kind of query".into()),
        }
    }

    fn open_table(
        &mut self,
        name: &str,
        who: Subscriber,
        now: Moment<'_>,
    ) -> Result<Source, String> {
        let (id, table) = readable(now.version, name, who)?;
        if table.len() > VIEW_ROWS_MAX {
            let rows = table.len();
            return Err(format!(
                "`{name}` has {rows} rows; a subscription takes up to {VIEW_ROWS_MAX}"
            ));
        }
        let feed = self.feeds.entry(id).or_insert_with(|| {
            // A client that subscribes and then calls expects that call's events.
            let mut feed = Feed::new(now.version, id);
            feed.advance(id, now.version, now.version, now.events);
            feed
        });
        feed.views += 1;
        Ok(Source::Table(TableView::new(id)))
    }

    fn open_area(
        &mut self,
        area: &Area,
        who: Subscriber,
        Moment { version, tick, far_period, .. }: Moment<'_>,
    ) -> Result<Source, String> {
        let plan = plan_area(version, area, who)?;
        let (_, leaves) = version.at(plan.tables[0]).shape.grid().expect("the plan has a grid");
        let key = match self.grids.iter().find(|(_, grid)| grid.composition.tables == plan.tables) {
            Some((key, _)) => key,
            None if self.grids.len() >= GRIDS_MAX => {
                return Err(format!("areas already use {GRIDS_MAX} different sets of tables"));
            }
            None => {
                let composition = Composition::new(version, plan.tables.clone());
                self.grids.insert(Grid::new(composition, leaves.cell, far_period, tick))
            }
        };
        self.grids[key].views += 1;
        let mut view = AreaView::new(plan, key, leaves.cell);
        view.locate(version, &self.grids[key]);
        Ok(Source::Area(Box::new(view)))
    }

    /// Whether a view reads a table of which `is_changed` holds.
    pub fn reads_any(&self, source: &Source, is_changed: impl Fn(TableId) -> bool) -> bool {
        match source {
            Source::Unplanned => false,
            Source::Table(view) => is_changed(view.table),
            Source::Area(area) => {
                let tables = self.grids[area.grid].composition.tables.iter().copied();
                tables.chain(area.followed_table()).any(is_changed)
            }
        }
    }

    pub fn close(&mut self, source: Source) {
        match source {
            Source::Unplanned => {}
            Source::Table(TableView { table, .. }) => {
                let feed = self.feeds.get_mut(&table).expect("a view has a feed");
                feed.views -= 1;
                if feed.views == 0 {
                    self.feeds.remove(&table);
                }
            }
            Source::Area(mut area) => {
                let grid = &mut self.grids[area.grid];
                area.release(grid);
                grid.views -= 1;
                if grid.views == 0 {
                    self.grids.remove(area.grid);
                }
            }
        }
    }
}
