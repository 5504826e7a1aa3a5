//! Players joining, going offline, coming back, and leaving for good.
//!
//! A player is on the map while they have a connection. One who stays away is forgotten in the end,
//! with all that they own, so guests who never return do not fill the tables.

use worldkeep_module::prelude::*;

use crate::*;

/// The longest name.
pub const NAME_CHARS_MAX: usize = 20;
/// What a newcomer carries.
pub const WELCOME_GIFT: [Stack; 2] =
    [Stack { item: item::GOLD, count: 10 }, Stack { item: item::BERRIES, count: 3 }];
/// How long a player who joined over HTTP, and so has no connection to end, stays on the map.
pub const VISIT: Duration = Duration::from_secs(600);
/// How long a hurt player stays after their last connection, so that quitting is no way to flee.
pub const LINGER: Duration = Duration::from_secs(10);
/// How long after `leave` an identity must wait for a new character, and so for a new gift.
pub const FAREWELL: Duration = Duration::from_secs(60);
pub(crate) const NOT_JOINED: &str = "you are not in the world; join first";

/// Who controls which entity.
#[table(public)]
pub struct Player {
    #[primary_key]
    #[auto_increment]
    pub entity: u32,
    #[unique]
    pub identity: Identity,
}

/// Where an offline player will come back.
#[table]
pub struct Absence {
    #[primary_key]
    pub entity: u32,
    pub place: Place,
    /// Kept from `walker`, or connecting again and again would be a way to run.
    pub walked_until: Timestamp,
}

/// The timer that runs for a player with no connection: to the end of a visit, or to being forgotten.
#[table]
pub struct Countdown {
    #[primary_key]
    pub entity: u32,
    pub timer: TimerId,
}

/// An identity that has just deleted its character.
#[table]
pub struct Farewell {
    #[primary_key]
    pub identity: Identity,
}

/// An open connection. A player may have several, as with two browser tabs.
#[table]
pub struct Link {
    #[primary_key]
    pub connection: ConnectionId,
    #[index]
    pub identity: Identity,
}

/// Makes a character in town. For a player who has one, it changes the name.
#[reducer]
fn join(ctx: &Context, name: String) -> Result<()> {
    let name = check_text("a name", &name, NAME_CHARS_MAX)?;
    let player = match ctx.db.player().identity().find(ctx.sender) {
        Some(player) => player,
        None => create(ctx)?,
    };
    ctx.db.look().entity().set_column(player.entity, Look::NAME, name)?;
    come_online(ctx, &player)?;
    if !is_connected(ctx) {
        start_countdown(ctx, player.entity, ctx.after(VISIT, end_visit, (player.entity,))?)?;
    }
    Ok(())
}

/// Deletes the caller's character, with their items and buildings.
#[reducer]
fn leave(ctx: &Context) -> Result<()> {
    erase(ctx, &sender(ctx)?)?;
    ctx.db.farewell().insert(Farewell { identity: ctx.sender })?;
    ctx.after(FAREWELL, end_farewell, (ctx.sender,))?;
    Ok(())
}

#[reducer(scheduled)]
fn end_farewell(ctx: &Context, identity: Identity) {
    ctx.db.farewell().identity().delete(identity);
}

#[reducer(connect)]
fn connected(ctx: &Context) -> Result<()> {
    ctx.db.link().insert(Link { connection: ctx.connection, identity: ctx.sender })?;
    ctx.db.player().identity().find(ctx.sender).map_or(Ok(()), |player| come_online(ctx, &player))
}

#[reducer(disconnect)]
fn disconnected(ctx: &Context) -> Result<()> {
    ctx.db.link().connection().delete(ctx.connection);
    let player = ctx.db.player().identity().find(ctx.sender);
    let Some(player) = player.filter(|_| !is_connected(ctx)) else { return Ok(()) };
    if !(1..HEALTH_MAX).contains(&health_of(ctx, player.entity)?) {
        return go_offline(ctx, &player);
    }
    interrupt(ctx, player.identity);
    start_countdown(ctx, player.entity, ctx.after(LINGER, end_visit, (player.entity,))?)
}

#[reducer(scheduled)]
fn end_visit(ctx: &Context, entity: u32) -> Result<()> {
    go_offline(ctx, &ctx.db.player().entity().get(entity)?)
}

#[reducer(scheduled)]
fn forget_player(ctx: &Context, entity: u32) -> Result<()> {
    erase(ctx, &ctx.db.player().entity().get(entity)?)
}

/// The caller's character, alive or not.
pub(crate) fn sender(ctx: &Context) -> Result<Player> {
    Ok(ctx.db.player().identity().find(ctx.sender).ok_or(NOT_JOINED)?)
}

/// Where a player is, or will come back.
pub(crate) fn whereabouts(ctx: &Context, entity: u32) -> Result<Place> {
    match ctx.db.position().entity().find(entity) {
        Some(position) => Ok(position.place()),
        None => ctx.db.absence().entity().get_column(entity, Absence::PLACE),
    }
}

fn is_connected(ctx: &Context) -> bool {
    ctx.db.link().identity().filter(ctx.sender).first().is_some()
}

fn create(ctx: &Context) -> Result<Player> {
    let has_just_left = ctx.db.farewell().identity().find(ctx.sender).is_some();
    ensure!(!has_just_left, "you have only just left; come back in a minute");
    let player = ctx.db.player().insert(Player { entity: 0, identity: ctx.sender })?;
    let Player { entity, identity } = player;
    let (place, walked_until) = (place_in_town(ctx), Timestamp::default());
    ctx.db.absence().insert(Absence { entity, place, walked_until })?;
    ctx.db.look().insert(Look::bare(entity))?;
    ctx.db.health().insert(Health { entity, points: HEALTH_MAX, points_max: HEALTH_MAX })?;
    ctx.db.vitals().insert(Vitals::rested(&player))?;
    ctx.db.inventory().insert(Inventory { entity, identity, stacks: Vec::new() })?;
    earn(ctx, entity, Flow::Welcomed, &WELCOME_GIFT)?;
    Ok(player)
}

fn come_online(ctx: &Context, player: &Player) -> Result<()> {
    let &Player { entity, identity } = player;
    stop_countdown(ctx, entity);
    let Some(Absence { place, walked_until, .. }) = ctx.db.absence().entity().find(entity) else {
        return Ok(());
    };
    ctx.db.absence().entity().delete(entity);
    // The house that they were in may be gone.
    let place = if land_at(ctx, place.tile()).is_some() { place } else { place_in_town(ctx) };
    ctx.db.position().insert(Position::at(entity, place))?;
    ctx.db.walker().insert(Walker { identity, entity, speed: 0.0, walked_until })?;
    refresh_stats(ctx, entity)
}

fn go_offline(ctx: &Context, player: &Player) -> Result<()> {
    let entity = player.entity;
    let Some(position) = ctx.db.position().entity().find(entity) else { return Ok(()) };
    let walked_until = ctx.db.walker().identity().get(player.identity)?.walked_until;
    take_off_map(ctx, player);
    ctx.db.absence().insert(Absence { entity, place: position.place(), walked_until })?;
    let kept = Duration::from_secs(World::get(ctx)?.forget_after_s.into());
    start_countdown(ctx, entity, ctx.after(kept, forget_player, (entity,))?)
}

fn take_off_map(ctx: &Context, player: &Player) {
    interrupt(ctx, player.identity);
    ctx.db.position().entity().delete(player.entity);
    ctx.db.walker().identity().delete(player.identity);
}

/// Ends what a player cannot go on with when dead or away.
pub(crate) fn interrupt(ctx: &Context, identity: Identity) {
    end_trade_of(ctx, identity);
    ctx.db.opened_chest().identity().delete(identity);
}

fn start_countdown(ctx: &Context, entity: u32, timer: TimerId) -> Result<()> {
    stop_countdown(ctx, entity);
    ctx.db.countdown().insert(Countdown { entity, timer })?;
    Ok(())
}

fn stop_countdown(ctx: &Context, entity: u32) {
    if let Some(countdown) = ctx.db.countdown().entity().find(entity) {
        ctx.cancel(countdown.timer);
        ctx.db.countdown().entity().delete(entity);
    }
}

fn erase(ctx: &Context, player: &Player) -> Result<()> {
    let entity = player.entity;
    take_off_map(ctx, player);
    stop_countdown(ctx, entity);
    abandon_craft(ctx, entity);
    forget_friendships(ctx, player);
    raze_all_of(ctx, entity)?;
    record(ctx, entity, Flow::Abandoned, &ctx.db.inventory().entity().get(entity)?.stacks)?;
    record(ctx, entity, Flow::Abandoned, &ctx.db.look().entity().get(entity)?.worn())?;
    ctx.db.inventory().entity().delete(entity);
    ctx.db.look().entity().delete(entity);
    ctx.db.health().entity().delete(entity);
    ctx.db.vitals().entity().delete(entity);
    ctx.db.absence().entity().delete(entity);
    ctx.db.player().entity().delete(entity);
    Ok(())
}
