//! Another benchmark's module with many more tables, which `build.rs` names. They come in five
//! shapes. Each macro declares a table, or makes the row with a given number.
#![allow(unused_macros, missing_docs, unexpected_cfgs, reason = "it depends on what is included")]

macro_rules! keyed {
    ($row:ident) => {
        #[table]
        pub struct $row {
            #[primary_key]
            id: u32,
            count: i64,
        }
    };
    ($row:ident, $id:ident) => {
        $row { id: $id, count: 1 }
    };
}

macro_rules! named {
    ($row:ident) => {
        #[table(public)]
        pub struct $row {
            #[primary_key]
            id: u64,
            #[unique]
            name: String,
            #[index]
            level: u32,
        }
    };
    ($row:ident, $id:ident) => {
        $row { id: $id.into(), name: $id.to_string(), level: $id % 3 }
    };
}

macro_rules! placed {
    ($row:ident) => {
        #[table(public, grid(x, y, cell = 16.0))]
        pub struct $row {
            #[primary_key]
            id: u32,
            #[latest]
            x: f32,
            #[latest]
            y: f32,
        }
    };
    ($row:ident, $id:ident) => {
        $row { id: $id, x: $id as f32 * 10.0, y: 0.0 }
    };
}

macro_rules! paired {
    ($row:ident) => {
        #[table(index(name = by_owner_slot, columns = [owner, slot]))]
        pub struct $row {
            owner: u32,
            slot: u16,
            items: Vec<u32>,
            note: Option<String>,
        }
    };
    ($row:ident, $id:ident) => {
        $row { owner: $id, slot: 1, items: vec![$id; 3], note: None }
    };
}

macro_rules! fleeting {
    ($row:ident) => {
        #[table(public, transient)]
        pub struct $row {
            #[primary_key]
            id: u32,
            is_on: bool,
        }
    };
    ($row:ident, $id:ident) => {
        $row { id: $id, is_on: true }
    };
}

macro_rules! extras {
    ($($shape:ident $row:ident $table:ident,)*) => {
        mod extras {
            use worldkeep_module::prelude::*;

            $($shape!($row);)*

            #[reducer(owner)]
            fn fill_extras(ctx: &Context, rows: u32) -> Result<()> {
                // A function for each table, since one for all of them compiles slowly.
                let inserts: &[fn(&Context, u32) -> Result<()>] =
                    &[$(|ctx, id| ctx.db.$table().insert($shape!($row, id)).map(drop),)*];
                inserts.iter().try_for_each(|insert| (0..rows).try_for_each(|id| insert(ctx, id)))
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/lib.rs"));
