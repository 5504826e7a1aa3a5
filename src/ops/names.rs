//! Which table or column of one schema is which of another.
//!
//! The two need not be one publish apart: a load may bring any schema, and so may a replay. So where
//! a migration would refuse, this settles for the likeliest pairing.

use worldkeep_schema::TableDef;

use crate::store::Version;

/// A name, and the one that it replaced.
type Name<'a> = (&'a str, Option<&'a str>);

/// For each table of `new`, the engine's own included, its position in `old`.
pub(super) fn table_sources(old: &Version, new: &Version, is_rollback: bool) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|version| {
        let defs = version.tables().map(|(_, table)| table.def());
        defs.map(|def| (def.name.as_str(), def.renamed_from.as_deref())).collect::<Vec<_>>()
    });
    sources(&old, &new, is_rollback)
}

/// For each column of `new`, its position in `old`.
pub(super) fn column_sources(
    old: &TableDef,
    new: &TableDef,
    is_rollback: bool,
) -> Vec<Option<usize>> {
    let [old, new] = [old, new].map(|def| {
        def.columns.iter().map(|c| (c.name.as_str(), c.renamed_from.as_deref())).collect::<Vec<_>>()
    });
    sources(&old, &new, is_rollback)
}

fn sources(old: &[Name<'_>], new: &[Name<'_>], is_rollback: bool) -> Vec<Option<usize>> {
    if is_rollback {
        let forward = sources(new, old, false);
        return (0..new.len()).map(|at| forward.iter().position(|&s| s == Some(at))).collect();
    }
    // In order of precedence: unchanged, renamed, of one name, and a rename undone.
    let rules: [fn(Name<'_>, Name<'_>) -> bool; 4] = [
        |old, new| old == new && new.1.is_some(),
        |old, new| Some(old.0) == new.1,
        |old, new| old.0 == new.0,
        |old, new| old.1 == Some(new.0),
    ];
    let (mut found, mut is_taken) = (vec![None; new.len()], vec![false; old.len()]);
    for rule in rules {
        for (source, &name) in found.iter_mut().zip(new).filter(|pair| pair.0.is_none()) {
            *source = (0..old.len()).find(|&at| !is_taken[at] && rule(old[at], name));
            source.iter().for_each(|&at| is_taken[at] = true);
        }
    }
    found
}
