//! Conservation: every item that is held came from a declared source, and has reached no sink.

use std::collections::BTreeMap;

use worldkeep_module::prelude::*;

use crate::*;

/// Each total is spread over this many rows, so that calls by different players seldom conflict.
pub const LEDGER_SHARDS: u32 = 64;

/// Every way in which items enter or leave the world.
#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// Source: a newcomer's gift.
    Welcomed,
    /// Source: the owner's `grant`.
    Granted,
    /// Source: trees, rocks and bushes.
    Gathered,
    /// Source: earth.
    Dug,
    /// Source: what a recipe makes.
    Crafted,
    /// Source: what a monster leaves.
    Slain,
    /// Sink: what a recipe takes.
    Worked,
    /// Sink: a building's cost.
    Built,
    /// Sink: raising and paving.
    Shaped,
    /// Sink: food.
    Eaten,
    /// Sink: loot that nobody picked up.
    Rotted,
    /// Sink: all that a forgotten player owned.
    Abandoned,
}

impl Flow {
    pub fn is_source(self) -> bool {
        use Flow::*;
        match self {
            Welcomed | Granted | Gathered | Dug | Crafted | Slain => true,
            Worked | Built | Shaped | Eaten | Rotted | Abandoned => false,
        }
    }
}

/// A share of how many of an item have ever gone one way.
#[table(primary_key(name = key, columns = [shard, flow, item]))]
pub struct Ledger {
    pub shard: u8,
    pub flow: Flow,
    pub item: u8,
    pub total: u64,
}

/// Counts items as made or destroyed. `entity` is whatever is concerned, and only picks the shard.
pub(crate) fn record(ctx: &Context, entity: u32, flow: Flow, items: &[Stack]) -> Result<()> {
    let (ledger, shard) = (ctx.db.ledger(), (entity % LEDGER_SHARDS) as u8);
    for &Stack { item, count } in items {
        let (key, count) = ((shard, flow, item), u64::from(count));
        match ledger.key().find_column(key, Ledger::TOTAL) {
            Some(total) => ledger.key().set_column(key, Ledger::TOTAL, total + count)?,
            None => _ = ledger.insert(Ledger { shard, flow, item, total: count })?,
        }
    }
    Ok(())
}

#[derive(Default)]
struct Balance {
    made: u64,
    destroyed: u64,
    held: u64,
}

/// Counts every item in packs, on bodies, in chests and on the ground. Fails, naming each item that
/// differs from what the ledger allows.
#[reducer(owner)]
fn audit(ctx: &Context) -> Result<()> {
    let mut balances = BTreeMap::<u8, Balance>::new();
    for line in ctx.db.ledger().iter() {
        let balance = balances.entry(line.item).or_default();
        match line.flow.is_source() {
            true => balance.made += line.total,
            false => balance.destroyed += line.total,
        }
    }
    let holdings = (ctx.db.inventory().iter().map(|pack| pack.stacks))
        .chain(ctx.db.look().iter().map(|look| look.worn()))
        .chain(ctx.db.chest().iter().map(|chest| chest.stacks))
        .chain(ctx.db.loot().iter().map(|loot| loot.stacks));
    for stack in holdings.flatten() {
        balances.entry(stack.item).or_default().held += u64::from(stack.count);
    }
    let mut faults = Vec::new();
    for (item, Balance { made, destroyed, held }) in balances {
        let excess = i128::from(held) + i128::from(destroyed) - i128::from(made);
        if excess != 0 {
            let name = item_kind(ctx, item).map_or(format!("item {item}"), |kind| kind.name);
            faults.push(format!(
                "{name} {excess:+} ({made} made, {destroyed} destroyed, {held} held)"
            ));
        }
    }
    ensure!(faults.is_empty(), "items are not conserved: {}", faults.join("; "));
    Ok(())
}
