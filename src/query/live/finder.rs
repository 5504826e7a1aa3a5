//! From changed rows to the views of one plan that they may concern.
//!
//! Each view is in a bucket for each path, under its own arguments and the cells of its region. A
//! changed row is led to a bucket, so the work does not grow with the views.

use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;
use worldkeep_schema::TableId;

use super::Standing;
use super::paths::Way;
use super::standing::Use;
use crate::query::Value;
use crate::query::error::Result;
use crate::query::run::{Run, Stop};
use crate::store::{Cell, CellRect, ChunkChange, Mask, Row, RowId};

/// A region is filed under cells so large that it spans at most this many each way. Cells of level
/// `n` are 2^n of the grid's own along a side.
const SPAN_CELLS_MAX: i64 = 3;
/// The level of a region that cannot be worked out. Every point is in its one cell.
const EVERYWHERE: u32 = 63;

/// The chunks of each table that differ between two versions.
pub(crate) type Changed<'a> = HashMap<TableId, Vec<ChunkChange<'a>>>;

/// The buckets that one view is in.
#[derive(Default)]
pub(crate) struct Places {
    buckets: SmallVec<[u32; 4]>,
    /// What they were chosen for, on each path. A region that follows a player is placed after every
    /// step, and seldom reaches other cells.
    covers: Covers,
}

type Covers = SmallVec<[Cover; 1]>;

#[derive(Clone, Copy, PartialEq)]
enum Cover {
    /// The path has no region.
    Keys,
    Nowhere,
    Everywhere,
    /// A level, and the first and last of its cells.
    Cells(u32, Cell, Cell),
}

/// What a view must look at again: a row of the root at this position in FROM, or everything.
pub(crate) type Mark = Option<(u8, RowId)>;

struct Bucket {
    path: usize,
    key: Box<[Value]>,
    views: SmallVec<[u32; 2]>,
}

#[derive(Default)]
struct Directory {
    buckets: HashMap<Box<[Value]>, u32>,
    /// A bit for each level of cells that has been used.
    levels: u64,
}

/// For each root and chunk, the rows that some view may hold. A change to any other row, in a
/// column that decides nothing, is passed over with its whole page.
#[derive(Default)]
pub(crate) struct Held(HashMap<(usize, usize), Mask>);

impl Held {
    pub(super) fn note(&mut self, root: usize, row: RowId) {
        let mask = self.0.entry((root, row.chunk())).or_default();
        if !mask.has(row.slot()) {
            mask.flip(row.slot());
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<((usize, usize), Mask)>()
    }
}

pub(crate) struct Finder {
    /// One for each path.
    directories: Vec<Directory>,
    buckets: Slab<Bucket>,
    pub held: Held,
    /// Each mark, with its bucket.
    marks: Vec<(u32, Mark)>,
    key: Vec<Value>,
}

fn cell_key(level: u32, Cell { space, x, y }: Cell) -> [Value; 2] {
    let step = |step: i32| i128::from((i64::from(step) >> level) as u32);
    let cell =
        if level == EVERYWHERE { 0 } else { i128::from(space) << 64 | step(x) << 32 | step(y) };
    [Value::Int(level.into()), Value::Int(cell)]
}

impl Cover {
    fn of(CellRect { min, max }: CellRect) -> Self {
        let is_small = |level: u32, from: i32, to: i32| {
            (i64::from(to) >> level) - (i64::from(from) >> level) < SPAN_CELLS_MAX
        };
        let fits = |&level: &u32| is_small(level, min.x, max.x) && is_small(level, min.y, max.y);
        let level = (0..32).find(fits).expect("two cells of level 31 span any rectangle");
        let coarse = |cell: Cell| Cell { x: cell.x >> level, y: cell.y >> level, ..cell };
        Self::Cells(level, coarse(min), coarse(max))
    }

    /// Its level, and a point in each of its cells.
    fn cells(self) -> (Option<u32>, Vec<Cell>) {
        let any = vec![Cell { space: 0, x: 0, y: 0 }];
        match self {
            Self::Keys => (None, any),
            Self::Nowhere => (None, Vec::new()),
            Self::Everywhere => (Some(EVERYWHERE), any),
            Self::Cells(level, min, max) => {
                let cell = |x: i32, y: i32| Cell { x: x << level, y: y << level, ..min };
                let cells = (min.x..=max.x).flat_map(|x| (min.y..=max.y).map(move |y| cell(x, y)));
                (Some(level), cells.collect())
            }
        }
    }
}

impl Finder {
    pub fn new(plan: &Standing) -> Self {
        let directories = plan.paths.iter().map(|_| Directory::default()).collect();
        let (buckets, held, marks, key) = Default::default();
        Self { directories, buckets, held, marks, key }
    }

    /// Files a view under its arguments, which `run` is bound to, and its regions as they now are.
    pub fn place<'a>(
        &mut self,
        (plan, arguments): (&'a Standing, &[Value]),
        run: &mut Run<'a>,
        view: u32,
        places: &mut Places,
    ) -> Result<()> {
        let mut covers = Covers::new();
        for path in &plan.paths {
            covers.push(match &path.way.region {
                None => Cover::Keys,
                Some((spatial, size)) => match run.area(&spatial.region) {
                    Ok(area) => area.map_or(Cover::Nowhere, |area| Cover::of(area.cells(*size))),
                    Err(error) if error.is_about_a_value() => Cover::Everywhere,
                    Err(error) => return Err(error),
                },
            });
        }
        if covers == places.covers {
            return Ok(());
        }
        let mut keys = Vec::new();
        for (at, path) in plan.paths.iter().enumerate() {
            let (level, cells) = covers[at].cells();
            self.directories[at].levels |= level.map_or(0, |level| 1 << level);
            run.spend(8 * cells.len() * path.arguments.len())?;
            for (used, &cell) in
                path.arguments.iter().flat_map(|a| cells.iter().map(move |c| (a, c)))
            {
                let values = used.iter().map(|&at| arguments[at].clone().canonical());
                let cell = level.into_iter().flat_map(|level| cell_key(level, cell));
                keys.push((at, values.chain(cell).collect::<Box<[_]>>()));
            }
        }
        let mut new: SmallVec<[u32; 4]> = (keys.into_iter())
            .map(|(path, key)| {
                *self.directories[path].buckets.entry(key).or_insert_with_key(|key| {
                    self.buckets.insert(Bucket { path, key: key.clone(), views: SmallVec::new() })
                        as u32
                })
            })
            .collect();
        new.sort_unstable();
        new.dedup();
        for bucket in new.iter().filter(|bucket| places.buckets.binary_search(bucket).is_err()) {
            self.buckets[*bucket as usize].views.push(view);
        }
        places.buckets.retain(|bucket| new.binary_search(bucket).is_err());
        self.remove(view, places);
        *places = Places { buckets: new, covers };
        Ok(())
    }

    /// Takes a view out of its buckets.
    pub fn remove(&mut self, view: u32, places: &mut Places) {
        for id in std::mem::take(places).buckets {
            let views = &mut self.buckets[id as usize].views;
            views.swap_remove(views.iter().position(|&own| own == view).expect("it was filed"));
            if views.is_empty() {
                let Bucket { path, key, .. } = self.buckets.remove(id as usize);
                self.directories[path].buckets.remove(&key);
            }
        }
    }

    /// Marks what the changed rows concern as they were, with `run` on the old version, or as they
    /// are, with it on the new one.
    pub fn find<'a>(
        &mut self,
        plan: &'a Standing,
        run: &mut Run<'a>,
        changed: &Changed<'a>,
        is_new: bool,
    ) -> Result<()> {
        for used in plan.uses.iter().filter(|used| !used.paths.is_empty()) {
            // A row that is in both versions then leads to the same mark in both.
            let is_direct = plan.paths[used.paths.clone()].iter().all(|path| path.way.is_direct());
            for chunk in changed.get(&used.table).into_iter().flatten() {
                run.spend(2)?;
                let deciding = match is_direct && !is_new {
                    true => chunk.came_or_went(),
                    false => chunk.touched(|leaf| used.leaves[leaf].0),
                };
                for slot in deciding.slots() {
                    if let Some(row) = if is_new { chunk.after(slot) } else { chunk.before(slot) } {
                        self.lead(plan, run, used, row)?;
                    }
                }
                let Some(place) = used.root.filter(|_| is_new).map(|root| (root, chunk.at)) else {
                    continue;
                };
                let Some(&held) = self.held.0.get(&place) else { continue };
                let shown =
                    chunk.touched(|leaf| used.leaves[leaf].1).combine(deciding, |a, b| a & !b);
                for slot in shown.combine(held, |a, b| a & b).slots() {
                    let before = self.marks.len();
                    self.lead(plan, run, used, chunk.after(slot).expect("it is in both"))?;
                    if self.marks.len() == before {
                        self.held.0.entry(place).or_default().flip(slot);
                    }
                }
            }
        }
        Ok(())
    }

    /// Marks what the rows of a plan's event table concern.
    pub fn find_events<'a>(
        &mut self,
        plan: &'a Standing,
        run: &mut Run<'a>,
        mut rows: impl Iterator<Item = Row<'a>>,
    ) -> Result<()> {
        let used = plan.uses.iter().find(|used| used.root.is_some()).expect("events are a root");
        rows.try_for_each(|row| self.lead(plan, run, used, row))
    }

    fn lead<'a>(
        &mut self,
        plan: &'a Standing,
        run: &mut Run<'a>,
        used: &Use,
        row: Row<'a>,
    ) -> Result<()> {
        run.set_row(used.source, Some(row));
        for at in used.paths.clone() {
            let way = &plan.paths[at].way;
            run.spend(2)?;
            if !way.select.sources.is_empty() {
                Stop::finish(
                    run.each_match(&way.select, &mut |run| Ok(self.arrive(plan, run, at, way)?)),
                )?;
            } else if run.holds(&way.select.filter)? {
                self.arrive(plan, run, at, way)?;
            }
        }
        Ok(())
    }

    /// Marks the buckets of the current rows.
    fn arrive<'a>(
        &mut self,
        plan: &Standing,
        run: &mut Run<'a>,
        path: usize,
        way: &'a Way,
    ) -> Result<()> {
        let Self { directories, marks, key, .. } = self;
        let Directory { buckets, levels } = &directories[path];
        let row = |at: usize| run.row(plan.select.sources[at].id).expect("a root has a row").id;
        let mark = way.root.map(|at| (at as u8, row(at)));
        key.clear();
        for expr in &way.keys {
            key.push(run.eval(expr)?.canonical());
        }
        let Some((spatial, size)) = &way.region else {
            marks.extend(buckets.get(&key[..]).map(|&bucket| (bucket, mark)));
            return Ok(());
        };
        let [x, y, space] = &spatial.point;
        let Some(point) = run.point(x, y, space)? else { return Ok(()) };
        let mut levels = *levels;
        while levels != 0 {
            run.spend(2)?;
            key.truncate(way.keys.len());
            key.extend(cell_key(levels.trailing_zeros(), point.cell(*size)));
            marks.extend(buckets.get(&key[..]).map(|&bucket| (bucket, mark)));
            levels &= levels - 1;
        }
        Ok(())
    }

    /// The marks made so far, and for each view that has some their runs, in order of the views.
    pub fn take_marks(&mut self) -> (Vec<Mark>, Vec<(u32, std::ops::Range<usize>)>) {
        let (mut marks, mut runs, mut start) = (std::mem::take(&mut self.marks), Vec::new(), 0);
        marks.sort_unstable();
        marks.dedup();
        for same in marks.chunk_by(|a, b| a.0 == b.0) {
            let views = &self.buckets[same[0].0 as usize].views;
            runs.extend(views.iter().map(|&view| (view, start..start + same.len())));
            start += same.len();
        }
        runs.sort_unstable_by_key(|run| run.0);
        (marks.iter().map(|mark| mark.1).collect(), runs)
    }
}
