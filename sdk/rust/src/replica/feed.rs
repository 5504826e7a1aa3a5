//! One subscription, which outlives its views, and the copying of a view's rows into the cache.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use worldkeep_schema::{Conversion, Field, Layout, Reader, TableDef, TableKind, Type};

use crate::cache::{Cache, Holder, Moving, Rank, RowId, Shape, Stored};
use crate::predict::Pin;
use crate::reading::{Readings, plan};
use crate::view::Columns;
use crate::{Data, Entity, Error, Handle, Query, View, ViewId};

/// Names a subscription for the life of a client.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subscription(pub(crate) u64);

/// What has happened to a subscription.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum News {
    /// Its first rows are all there. This comes once, and not again after a lost link.
    Ready,
    /// The result of its SELECT has changed since it was ready.
    Changed,
    /// This many of its events were dropped because the client was not keeping up.
    EventsMissed(u64),
    /// The server would not open it, or has ended it, for this reason. Its rows have left.
    Refused(String),
}

/// How to read the result of a SELECT.
#[derive(Debug)]
pub(crate) struct Heading {
    pub columns: Columns,
    readings: Readings,
}

impl Heading {
    pub fn read<T: Data + 'static>(&self, row: &[u8]) -> Result<T, Error> {
        self.readings.read((0, &self.columns.table), row)
    }
}

/// A table of a view whose rows go to a table of the cache.
#[derive(Debug)]
struct Part {
    /// Its position in the view.
    at: usize,
    table: usize,
    conversion: Conversion,
    rank: Rank,
    moving: Option<Moving>,
    is_as_generated: bool,
}

impl Part {
    fn read(&self, shape: &Shape, mut row: Vec<u8>) -> Result<Rc<Stored>, Error> {
        if !self.conversion.is_identity() {
            let sent = std::mem::take(&mut row);
            let converted = self.conversion.apply(&mut Reader::new(&sent), &mut row);
            converted.map_err(|why| misfit(shape, &why))?;
        }
        shape.read(row).map_err(|why| misfit(shape, &why))
    }
}

fn misfit(shape: &Shape, cause: &dyn ToString) -> Error {
    Error::WrongType { table: shape.def.name.clone(), cause: cause.to_string() }
}

/// The generated leaves that are an area's latest-class `f32` values.
fn moving(shape: &Shape, def: &TableDef) -> Option<Moving> {
    let find = |path: &str| {
        let name = path.split('.').next()?;
        let former = def.columns.iter().find(|column| column.name == name)?.renamed_from.as_ref();
        shape.layout.find(path).or_else(|| shape.layout.find(&path.replacen(name, former?, 1)))
    };
    let sent = Layout::of(def).leaves.into_iter().filter(|leaf| leaf.latest.is_some());
    let leaves = sent.filter_map(|leaf| find(&leaf.path));
    let leaves: Rc<[_]> = leaves.filter(|&at| shape.layout.leaves[at].ty == Type::F32).collect();
    let space = def.grid.as_ref().and_then(|grid| find(grid.space.as_ref()?));
    (!leaves.is_empty()).then_some(Moving { leaves, space })
}

/// Whether it is the table in which the server puts the columns of any select but `*`.
fn is_computed(def: &TableDef) -> bool {
    let mut columns = def.columns.iter().enumerate();
    def.name == "result" && columns.all(|(at, column)| column.name == format!("c{at}"))
}

#[derive(Debug)]
pub(crate) struct Feed {
    id: Subscription,
    pub query: Query,
    pub view: ViewId,
    pub pin: Option<Pin>,
    /// Whether the cache has, or has had, all its first rows.
    pub is_ready: bool,
    /// Whether its rows are from an earlier view, and wait for all of the present one's.
    pub is_stale: bool,
    /// Whether some row could not be read, so that the cache has fewer than the server sent.
    pub has_gaps: bool,
    pub refusal: Option<String>,
    /// Whether the refusal has been acted on.
    pub has_ended: bool,
    /// The entities that have changed in the view and not yet in the cache.
    pub dirty: HashSet<Handle>,
    /// How to read the present view, once it is open.
    parts: Option<Vec<Part>>,
    next_heading: Option<Rc<Heading>>,
    held: HashMap<Handle, Vec<(usize, RowId, Holder)>>,
    /// For a SELECT: how to read its result, and each row after its sort key.
    pub heading: Option<Rc<Heading>>,
    result: HashMap<Handle, (Vec<u8>, Vec<u8>)>,
}

impl Feed {
    pub fn new(id: Subscription, query: Query, view: ViewId, pin: Option<Pin>) -> Self {
        let (is_ready, is_stale, has_gaps, refusal, dirty, parts) = Default::default();
        let (has_ended, next_heading, held, heading, result) = Default::default();
        Self {
            id,
            query,
            view,
            pin,
            is_ready,
            is_stale,
            has_gaps,
            refusal,
            has_ended,
            dirty,
            parts,
            next_heading,
            held,
            heading,
            result,
        }
    }

    /// Takes note that another view will replace the present one.
    pub fn reopen(&mut self) {
        self.is_stale |= self.parts.take().is_some();
        self.dirty.clear();
    }

    /// Works out how to read the view, unless that is done.
    pub fn plan(&mut self, view: &View, cache: &Cache, errors: &mut Vec<Error>) {
        if self.parts.is_some() {
            return;
        }
        let mut parts = Vec::new();
        self.has_gaps = false;
        for &(at, _) in &view.result.parts {
            let def = &view.tables()[at];
            let table = cache.named(&def.name).or_else(|| cache.named(def.renamed_from.as_ref()?));
            let Some(table) = table.filter(|_| !is_computed(def)) else { continue };
            let shape = &cache.stores[table].shape;
            let wanted = shape.def.columns.iter().map(|it| Field::new(&it.name, it.ty.clone()));
            let conversion = match plan(def, &wanted.collect::<Vec<_>>()) {
                Ok(conversion) => conversion,
                Err(why) => {
                    self.has_gaps = true;
                    errors.push(misfit(shape, &why));
                    continue;
                }
            };
            let rank = match def.columns.iter().any(|column| column.latest.is_some()) {
                true => Rank::Rounded,
                false if self.pin.is_some() => Rank::Pinned,
                false => Rank::Exact,
            };
            let (moving, is_as_generated) = (moving(shape, def), shape.matches(def));
            parts.push(Part { at, table, conversion, rank, moving, is_as_generated });
        }
        self.parts = Some(parts);
        self.next_heading =
            (matches!(self.query, Query::Sql { .. }) && self.pin.is_none()).then(|| {
                Rc::new(Heading { columns: view.result.clone(), readings: Readings::default() })
            });
    }

    /// An event of the view as a row of the cache's table, with that table's position.
    pub fn read_event(
        &self,
        cache: &Cache,
        row: &[u8],
    ) -> Option<Result<(usize, Rc<Stored>), Error>> {
        let part = self.parts.as_ref()?.first()?;
        let shape = &cache.stores[part.table].shape;
        (shape.def.kind == TableKind::Event)
            .then(|| Ok((part.table, part.read(shape, row.into())?)))
    }

    /// How to read the present view's events as rows of its SELECT.
    pub fn event_heading(&self) -> Option<Rc<Heading>> {
        self.next_heading.clone()
    }

    /// Brings the cache up to the view. Says whether the result of a SELECT changed.
    pub fn pour(&mut self, view: &View, cache: &mut Cache, errors: &mut Vec<Error>) -> bool {
        self.plan(view, cache, errors);
        self.heading = self.next_heading.clone();
        for part in self.parts.iter().flatten() {
            cache.stores[part.table].is_as_generated = part.is_as_generated;
        }
        let before = std::mem::take(&mut self.is_stale).then(|| {
            let before: Vec<_> = self.in_order().map(<[u8]>::to_vec).collect();
            self.release(cache);
            self.dirty.extend(view.entities().map(Entity::handle));
            before
        });
        let mut has_changed = false;
        for handle in std::mem::take(&mut self.dirty) {
            let entity = view.entity(handle);
            if self.heading.is_some() {
                let row =
                    entity.and_then(|it| Some((it.rank().to_vec(), it.result_bytes().ok()??)));
                has_changed |= self.result.remove(&handle) != row;
                self.result.extend(row.map(|row| (handle, row)));
            }
            // An area has entities that an inner join leaves out.
            let is_selected = self.heading.is_none() || self.result.contains_key(&handle);
            let held = match entity.filter(|_| is_selected) {
                Some(entity) => self.hold(entity, view.latest.tick(handle), cache, errors),
                None => Vec::new(),
            };
            for old in self.held.remove(&handle).into_iter().flatten() {
                if !held.contains(&old) {
                    cache.stores[old.0].release(&old.1, old.2);
                }
            }
            self.held.extend((!held.is_empty()).then_some((handle, held)));
        }
        before.map_or(has_changed, |before| !self.in_order().eq(before.iter().map(Vec::as_slice)))
    }

    fn hold(
        &mut self,
        entity: Entity<'_>,
        tick: Option<u32>,
        cache: &mut Cache,
        errors: &mut Vec<Error>,
    ) -> Vec<(usize, RowId, Holder)> {
        let mut held = Vec::new();
        for part in self.parts.iter().flatten() {
            let store = &mut cache.stores[part.table];
            let row = entity.row_at(part.at).transpose();
            let row = match row.map(|row| part.read(&store.shape, row?)) {
                Some(Ok(row)) => row,
                Some(Err(error)) => {
                    // One is enough to tell that the generated code is out of date.
                    errors.extend((!std::mem::replace(&mut self.has_gaps, true)).then_some(error));
                    continue;
                }
                None => continue,
            };
            let (id, handle) = (store.shape.id_of(&row), entity.handle());
            let holder = Holder { rank: part.rank, subscription: self.id, handle, part: part.at };
            if let (Some(moving), Some(tick)) = (&part.moving, tick) {
                store.track(&id, &row, moving, tick, &cache.timeline);
            }
            store.hold(&id, holder, row);
            held.push((part.table, id, holder));
        }
        held
    }

    /// Takes all its rows out of the cache.
    pub fn release(&mut self, cache: &mut Cache) {
        self.result.clear();
        for (table, id, holder) in self.held.drain().flat_map(|(_, rows)| rows) {
            cache.stores[table].release(&id, holder);
        }
    }

    /// Lets go of the row that stood in for a pin's own.
    pub fn thaw(&self, cache: &mut Cache) {
        if let Some(pin) = &self.pin {
            cache.stores[pin.table].release(&pin.row, Pin::frozen(self.id));
        }
    }

    /// Whether two of its rows are equal, which the cache cannot show.
    pub fn has_twins(&self) -> bool {
        let mut seen = HashSet::default();
        !self.held.values().flatten().all(|(table, id, _)| seen.insert((table, id)))
    }

    /// The rows of its SELECT.
    pub fn in_order(&self) -> impl Iterator<Item = &[u8]> {
        let mut rows: Vec<_> = self.result.values().collect();
        rows.sort_unstable();
        rows.into_iter().map(|(_, row)| &row[..])
    }
}
