//! What views draw on: grids, table feeds and SQL views, each kept for as long as some view uses it.
//!
//! A grid or a feed sends everyone the same bytes, so it serves only those who may see every row of
//! its tables. Anything that a row rule touches becomes a SQL view.

use foldhash::HashMap;
use serde_json::json;
use slab::Slab;
use worldkeep_net::wire::Query;
use worldkeep_schema::TableId;

use super::Subscriber;
use super::accounts::{AccountId, Accounts};
use super::area::AreaView;
use super::entity::Composition;
use super::grid::Grid;
use super::live::{Live, LiveView};
use super::plan::{AreaPlan, plan_area, readable};
use super::ruled::{area_as_sql, has_rules, table_as_sql};
use super::table::{Feed, TableView};
use super::view::Source;
use crate::limits::{GRIDS_MAX, REGION_SIDE_CELLS, VIEW_ROWS_MAX};
use crate::query::Value;
use crate::query::live::Asked;
use crate::store::Version;
use crate::txn::Events;

/// The steps that parsing and binding count as: for a statement, a byte of it and a node of its plan.
const STEPS_PER_STATEMENT: usize = 512;
const STEPS_PER_BYTE: usize = 8;
const STEPS_PER_NODE: usize = 32;
/// A statement that fails leaves no plan to measure, and a short one can have grown a large plan.
const STEPS_PER_REFUSED_BYTE: usize = 512;
/// Loading a region of an area.
const STEPS_PER_REGION: usize = 64;

pub(super) struct Sources {
    pub grids: Slab<Grid>,
    pub feeds: HashMap<TableId, Feed>,
    pub live: Live,
    pub accounts: Accounts,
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

/// A view's source, and for SQL the text of its `columns` notice.
pub(super) type Opened = (Source, Option<Box<str>>);

/// Who opens a view.
pub(super) type Opener = (Subscriber, AccountId);

/// The `columns` notice of a select, whose tables are at these positions in its view.
fn columns(asked: &Asked<'_>, positions: Option<Vec<usize>>) -> Option<Box<str>> {
    let parts: Vec<_> = match positions {
        Some(positions) => positions.into_iter().zip(asked.optional()).collect(),
        None => vec![(0, false)],
    };
    let names: Vec<_> = asked.columns.iter().map(|column| &column.name).collect();
    let order = asked.is_ordered().then_some(parts.len());
    let json =
        json!({"names": names, "parts": parts, "order": order, "integers": asked.integers()});
    Some(json.to_string().into())
}

impl Sources {
    pub fn new(steps: usize) -> Self {
        let (grids, feeds, live) = Default::default();
        Self { grids, feeds, live, accounts: Accounts::new(steps) }
    }

    /// `None` if the view has to wait for a later tick.
    pub fn open(
        &mut self,
        query: &Query,
        opener: Opener,
        now: Moment<'_>,
    ) -> Result<Option<Opened>, String> {
        let (version, (who, account)) = (now.version, opener);
        let is_sql = matches!(query, Query::Sql { .. });
        let has_room = self.accounts.may_open(account);
        if !self.accounts.is_solvent(account) || is_sql && !has_room {
            return Ok(None);
        }
        let (text, parameters) = match query {
            Query::Table(name) => match readable(version, name, who)?.0 {
                table if has_rules(version, table, who) => {
                    (table_as_sql(version, table), Vec::new())
                }
                table => return Ok(Some((self.open_table(table, account, now)?, None))),
            },
            Query::Area(area) => match plan_area(version, area, who)? {
                (plan, true) => return Ok(Some((self.open_area(plan, account, now)?, None))),
                (plan, false) => area_as_sql(version, &plan),
            },
            Query::Sql { text, parameters } => {
                (text.clone(), parameters.iter().map(|text| Value::from(&**text)).collect())
            }
            _ => return Err("this server does not know that kind of query".into()),
        };
        self.accounts.charge_opening(account, STEPS_PER_STATEMENT + STEPS_PER_BYTE * text.len());
        if !has_room {
            return Ok(None);
        }
        let asked = Asked::new(version, who.viewer(), &text, &parameters);
        let asked = asked.map_err(|why| {
            self.accounts.charge_opening(account, STEPS_PER_REFUSED_BYTE * text.len());
            why.render(&text)
        })?;
        self.accounts.charge_opening(account, STEPS_PER_NODE * asked.nodes());
        if !is_sql {
            return Ok(Some((self.open_live(asked, account, now)?, None)));
        }
        let in_order = asked.whole_tables().map(|tables| (0..tables.len()).collect());
        let area = asked.as_area().and_then(|(tables, spot)| {
            let plan = AreaPlan::of_select(version, tables.clone(), spot)?;
            let position = |table| plan.tables.iter().position(|own| own == table);
            Some((tables.iter().map(position).collect(), plan))
        });
        Ok(Some(if let Some((positions, plan)) = area {
            (self.open_area(plan, account, now)?, columns(&asked, positions))
        } else if let Some(table) = asked.as_table() {
            (self.open_table(table, account, now)?, columns(&asked, in_order))
        } else {
            let columns = columns(&asked, in_order);
            (self.open_live(asked, account, now)?, columns)
        }))
    }

    fn open_live(
        &mut self,
        asked: Asked<'_>,
        account: AccountId,
        now: Moment<'_>,
    ) -> Result<Source, String> {
        let id = self.live.open(asked, account, now.version, &mut self.accounts);
        Ok(Source::Live(LiveView::new(id.map_err(|why| why.to_string())?)))
    }

    fn open_table(
        &mut self,
        id: TableId,
        account: AccountId,
        now: Moment<'_>,
    ) -> Result<Source, String> {
        let (name, rows) = (&now.version.at(id).def().name, now.version.at(id).len());
        if rows > VIEW_ROWS_MAX {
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
        feed.holders.add(account);
        Ok(Source::Table(TableView::new(id)))
    }

    fn open_area(
        &mut self,
        plan: AreaPlan,
        account: AccountId,
        Moment { version, tick, far_period, .. }: Moment<'_>,
    ) -> Result<Source, String> {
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
        let side = leaves.cell * REGION_SIDE_CELLS as f32;
        let [wide, tall] =
            plan.extent.map(|half| 2 + (2.0 * (half + plan.leave_radius) / side) as usize);
        self.accounts.charge_opening(account, STEPS_PER_REGION * wide * tall);
        let mut view =
            AreaView::new(version, plan, (key, leaves.cell), self.accounts.seat(account));
        view.locate(version, None);
        Ok(Source::Area(Box::new(view)))
    }

    /// Whether a view reads a table of which `is_changed` holds.
    pub fn reads_any(&self, source: &Source, is_changed: impl Fn(TableId) -> bool) -> bool {
        match source {
            Source::Unplanned => false,
            Source::Table(view) => is_changed(view.table),
            Source::Area(area) => {
                let tables = self.grids[area.grid].composition.tables.iter().copied();
                tables.chain(area.followed_tables()).any(is_changed)
            }
            Source::Live(view) => {
                self.live.family(view.id).plan.tables.iter().copied().any(is_changed)
            }
        }
    }

    pub fn close(&mut self, source: Source, account: AccountId) {
        match source {
            Source::Unplanned => {}
            Source::Table(TableView { table, .. }) => {
                let feed = self.feeds.get_mut(&table).expect("a view has a feed");
                feed.holders.remove(account);
                if feed.holders.is_empty() {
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
            Source::Live(view) => self.live.close(view.id, account),
        }
    }
}
