//! Gathers the tables and reducers declared under one path into a [`Module`].
//!
//! Ids are positions in name order, so they do not depend on the linker. One table may belong to
//! several modules, with a different id in each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use worldkeep_schema::{Layout, ReducerDef, ReducerId, Schema, TableDef, TableId};

use crate::client_build::Shipped;
use crate::host::{Host, Invocation, Module};
use crate::{Context, Error, Result, Row, context};

/// Defines `pub fn module()`, which holds the tables and reducers declared at or below this path.
///
/// Put it at the root of a crate, or of a `mod` to keep several modules in one crate.
#[macro_export]
macro_rules! module {
    () => {
        /// The tables and reducers declared here, for an engine to run.
        pub fn module() -> ::std::sync::Arc<dyn $crate::host::Module> {
            $crate::generated::assemble($crate::__origin!())
        }

        #[cfg(target_arch = "wasm32")]
        $crate::__export!(module);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __origin {
    () => {
        $crate::generated::Origin {
            package: ::std::option_env!("CARGO_PKG_NAME"),
            version: ::std::option_env!("CARGO_PKG_VERSION"),
            path: ::std::module_path!(),
        }
    };
}

/// Where something is declared. The path alone would confuse two crates of the same name.
#[derive(Clone, Copy)]
pub struct Origin {
    /// The Cargo package.
    pub package: Option<&'static str>,
    /// The package's version.
    pub version: Option<&'static str>,
    /// The Rust module.
    pub path: &'static str,
}

impl Origin {
    fn contains(&self, other: &Self) -> bool {
        let below = other.path.strip_prefix(self.path);
        (self.package, self.version) == (other.package, other.version)
            && below.is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
    }
}

/// A table's position among all the tables in the program.
pub struct Slot(AtomicUsize);

impl Slot {
    /// The slot of a table that no module has gathered yet.
    pub const fn unassigned() -> Self {
        Self(AtomicUsize::new(usize::MAX))
    }

    /// A slot is written once. Whatever hands the module to another thread publishes it.
    fn assign(&self) -> usize {
        static ASSIGNED: AtomicUsize = AtomicUsize::new(0);

        let assign = |old| (old == usize::MAX).then(|| ASSIGNED.fetch_add(1, Ordering::Relaxed));
        let _ = self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, assign);
        self.0.load(Ordering::Relaxed)
    }
}

/// What `#[table]` registers.
#[derive(Clone, Copy)]
pub struct TableEntry {
    /// Where it is declared.
    pub origin: Origin,
    /// The slot that its accessors read.
    pub slot: &'static Slot,
    /// Makes its definition.
    pub define: fn() -> TableDef,
}

/// What `#[reducer]` registers.
#[derive(Clone, Copy)]
pub struct ReducerEntry {
    /// Where it is declared.
    pub origin: Origin,
    /// Makes its definition.
    pub define: fn() -> ReducerDef,
    /// Decodes the arguments and runs it.
    pub run: fn(&mut Context<'_>, &[u8]) -> Result,
}

inventory::collect!(Shipped<TableEntry>);
inventory::collect!(Shipped<ReducerEntry>);

fn entries<T: 'static>() -> impl Iterator<Item = &'static T>
where
    Shipped<T>: inventory::Collect,
{
    inventory::iter::<Shipped<T>>().filter_map(|shipped| shipped.0.as_ref())
}

/// One module's tables and reducers, as its accessors and timers need them.
pub(crate) struct Catalog {
    ids_by_slot: Vec<Option<TableId>>,
    layouts: Vec<Layout>,
    reducer_ids: BTreeMap<String, ReducerId>,
}

impl Catalog {
    fn new<'a>(schema: &Schema, slots: impl Iterator<Item = (&'a Slot, TableId)>) -> Self {
        let mut ids_by_slot = Vec::new();
        for (slot, id) in slots {
            let slot = slot.assign();
            ids_by_slot.resize(ids_by_slot.len().max(slot + 1), None);
            ids_by_slot[slot] = Some(id);
        }
        let reducers = schema.reducers.iter().enumerate();
        Self {
            ids_by_slot,
            layouts: schema.tables.iter().map(Layout::of).collect(),
            reducer_ids: reducers
                .map(|(at, def)| (def.name.clone(), ReducerId(at as u16)))
                .collect(),
        }
    }

    /// Opens each table of `schema` to the row types in the program that are defined as it is.
    pub(crate) fn matching(schema: &Schema) -> Self {
        let slots = entries::<TableEntry>().filter_map(|entry| {
            let def = (entry.define)();
            let id = schema.table_id(&def.name).filter(|id| schema.tables[id.index()] == def)?;
            Some((entry.slot, id))
        });
        Self::new(schema, slots)
    }

    pub(crate) fn reducer_id(&self, name: &str) -> Option<ReducerId> {
        self.reducer_ids.get(name).copied()
    }

    #[inline]
    pub(crate) fn id<T: Row>(&self) -> TableId {
        match self.ids_by_slot.get(T::table_slot().0.load(Ordering::Relaxed)) {
            Some(&Some(id)) => id,
            _ => outside_module(T::TABLE_NAME),
        }
    }

    pub(crate) fn layout(&self, table: TableId) -> &Layout {
        &self.layouts[table.index()]
    }
}

#[cold]
fn outside_module(table: &str) -> ! {
    panic!(
        "table `{table}` is not in this module; declare it at or below the `module!()` line's `mod`"
    )
}

struct Assembled {
    schema: Schema,
    catalog: Catalog,
    reducers: Vec<&'static ReducerEntry>,
}

/// The module made of everything declared at or below `root`.
pub fn assemble(root: Origin) -> Arc<dyn Module> {
    let mut tables: Vec<_> = entries::<TableEntry>()
        .filter(|entry| root.contains(&entry.origin))
        .map(|entry| ((entry.define)(), entry.slot))
        .collect();
    tables.sort_by(|a, b| a.0.name.cmp(&b.0.name));
    let (tables, slots): (Vec<_>, Vec<_>) = tables.into_iter().unzip();

    let mut reducers: Vec<_> = entries::<ReducerEntry>()
        .filter(|entry| root.contains(&entry.origin))
        .map(|entry| ((entry.define)(), entry))
        .collect();
    reducers.sort_by(|a, b| a.0.name.cmp(&b.0.name));
    let (definitions, reducers) = reducers.into_iter().unzip();
    let schema = Schema { tables, reducers: definitions };
    let catalog = Catalog::new(&schema, slots.into_iter().zip((0..=u16::MAX).map(TableId)));
    Arc::new(Assembled { schema, catalog, reducers })
}

impl Module for Assembled {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn call(&self, call: &Invocation<'_>, host: &mut dyn Host) -> Result<(), String> {
        let Some(reducer) = self.reducers.get(call.reducer.index()) else {
            return Err(format!("the module has no reducer number {}", call.reducer.0));
        };
        context::run(reducer.run, &self.catalog, call, host).map_err(Error::into_message)
    }
}
