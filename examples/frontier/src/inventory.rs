//! Stacks of items, and the pack that a player carries them in. Gold is an item like any other.
//!
//! [`earn`] and [`spend`] make and destroy items, and tell the ledger. [`stow`] and [`unstow`] are
//! the two halves of a move. A refusal undoes the whole call, so no caller has to put things back.

use worldkeep_module::prelude::*;

use crate::*;

/// The stacks that a pack holds.
pub const PACK_SLOTS: u8 = 24;

#[derive(Data, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack {
    pub item: u8,
    pub count: u32,
}

/// A player's pack.
#[table(public, visible = "identity = :sender")]
pub struct Inventory {
    #[primary_key]
    pub entity: u32,
    #[unique]
    pub identity: Identity,
    pub stacks: Vec<Stack>,
}

/// Makes items in a player's pack.
#[reducer(owner)]
fn grant(ctx: &Context, player: u32, item: u8, count: u32) -> Result<()> {
    earn(ctx, player, Flow::Granted, &[Stack { item, count }])
}

/// How many of an item some stacks hold.
pub fn count_of(stacks: &[Stack], item: u8) -> u64 {
    stacks.iter().filter(|stack| stack.item == item).map(|stack| u64::from(stack.count)).sum()
}

fn kind_of(ctx: &Context, stack: Stack) -> Result<ItemKind> {
    ensure!(stack.count > 0, "the count must be at least 1");
    item_kind(ctx, stack.item)
}

/// Adds as much as fits in `slots` stacks, and gives the count that does not.
pub(crate) fn add(ctx: &Context, stacks: &mut Vec<Stack>, slots: u8, new: Stack) -> Result<u32> {
    let (stack_max, mut rest) = (kind_of(ctx, new)?.stack_max, new.count);
    for stack in stacks.iter_mut().filter(|stack| stack.item == new.item) {
        let moved = rest.min(stack_max.saturating_sub(stack.count));
        stack.count += moved;
        rest -= moved;
    }
    while rest > 0 && stacks.len() < slots.into() {
        let count = rest.min(stack_max);
        stacks.push(Stack { count, ..new });
        rest -= count;
    }
    Ok(rest)
}

/// Takes all that is wanted, from the last stacks first, or refuses.
pub(crate) fn remove(ctx: &Context, stacks: &mut Vec<Stack>, wanted: Stack) -> Result<()> {
    let (kind, held, mut rest) =
        (kind_of(ctx, wanted)?, count_of(stacks, wanted.item), wanted.count);
    ensure!(held >= rest.into(), "not enough {}: {held} of {rest}", kind.name);
    for stack in stacks.iter_mut().rev().filter(|stack| stack.item == wanted.item) {
        let moved = rest.min(stack.count);
        stack.count -= moved;
        rest -= moved;
    }
    stacks.retain(|stack| stack.count > 0);
    Ok(())
}

pub(crate) fn pack_of(ctx: &Context, player: u32) -> Result<Vec<Stack>> {
    let stacks = ctx.db.inventory().entity().find_column(player, Inventory::STACKS);
    Ok(stacks.ok_or("there is no such player")?)
}

fn set_pack(ctx: &Context, player: u32, stacks: Vec<Stack>) -> Result<()> {
    ctx.db.inventory().entity().set_column(player, Inventory::STACKS, stacks)
}

/// Puts what fits in a player's pack, and gives back the rest.
pub(crate) fn stow_some(ctx: &Context, player: u32, items: &[Stack]) -> Result<Vec<Stack>> {
    let (mut pack, mut rest) = (pack_of(ctx, player)?, Vec::new());
    for &stack in items {
        let count = add(ctx, &mut pack, PACK_SLOTS, stack)?;
        rest.extend((count > 0).then_some(Stack { count, ..stack }));
    }
    set_pack(ctx, player, pack)?;
    Ok(rest)
}

pub(crate) fn stow(ctx: &Context, player: u32, items: &[Stack]) -> Result<()> {
    ensure!(stow_some(ctx, player, items)?.is_empty(), "there is no room in the pack");
    Ok(())
}

pub(crate) fn unstow(ctx: &Context, player: u32, items: &[Stack]) -> Result<()> {
    let mut pack = pack_of(ctx, player)?;
    items.iter().try_for_each(|&stack| remove(ctx, &mut pack, stack))?;
    set_pack(ctx, player, pack)
}

pub(crate) fn earn(ctx: &Context, player: u32, source: Flow, items: &[Stack]) -> Result<()> {
    assert!(source.is_source(), "{source:?} is a sink");
    stow(ctx, player, items)?;
    record(ctx, player, source, items)
}

pub(crate) fn spend(ctx: &Context, player: u32, sink: Flow, items: &[Stack]) -> Result<()> {
    assert!(!sink.is_source(), "{sink:?} is a source");
    unstow(ctx, player, items)?;
    record(ctx, player, sink, items)
}
