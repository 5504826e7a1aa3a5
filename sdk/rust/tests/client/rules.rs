//! A module whose one reducer can do each thing that prediction treats in its own way.

use worldkeep_module::prelude::*;

worldkeep_module::module!();

#[table(public, index(name = by_kind, columns = [kind, weight]))]
struct Item {
    #[primary_key]
    #[auto_increment]
    id: u32,
    #[unique]
    name: String,
    kind: u8,
    weight: i32,
}

#[table(public, grid(x, y, cell = 8.0))]
struct Body {
    #[primary_key]
    id: u32,
    #[latest(quantum = 1.0 / 64.0)]
    x: f32,
    #[latest(quantum = 1.0 / 64.0)]
    y: f32,
}

#[table(public)]
struct Hat {
    #[primary_key]
    id: u32,
    size: i32,
}

#[table(public, visible = "id = 1")]
struct Letter {
    #[primary_key]
    id: u32,
}

#[table]
struct Secret {
    #[primary_key]
    id: u32,
}

#[table(public, event)]
struct Noise {
    level: u8,
}

#[derive(Data)]
enum Deed {
    Walk(f32),
    FindItem(u32),
    FindHat(u32),
    FindLetter(u32),
    FindSecret,
    CountItems,
    Heaviest(u8),
    Look(f32),
    AddItem(u32, String),
    Rename(u32, String),
    Clear(u8),
    Roll,
    Sweep,
    SetTimer,
    CancelTimer,
    Refuse,
}

/// Does the deed, and leaves what it found as the size of hat 1.
#[reducer(predictable)]
fn act(ctx: &Context, deed: Deed) -> Result<()> {
    let (items, bodies) = (ctx.db.item(), ctx.db.body());
    ctx.db.noise().insert(Noise { level: 1 })?;
    let found = |is_there: bool| if is_there { 1 } else { -1 };
    let size = match deed {
        Deed::Walk(dx) => {
            let body = bodies.id().get(1)?;
            return bodies.id().update(&Body { x: body.x + dx, ..body });
        }
        Deed::FindItem(id) => found(items.id().find(id).is_some()),
        Deed::FindHat(id) => found(ctx.db.hat().id().find(id).is_some()),
        Deed::FindLetter(id) => found(ctx.db.letter().id().find(id).is_some()),
        Deed::FindSecret => found(ctx.db.secret().id().get(1).is_ok()),
        Deed::CountItems => items.count() as i32,
        Deed::Heaviest(kind) => {
            items.by_kind().filter(kind).descending().first().ok_or("none")?.weight
        }
        Deed::Look(radius) => bodies.nearest(3.0, 0.0, radius, 1).next().ok_or("none")?.id as i32,
        Deed::AddItem(id, name) => {
            found(items.insert(Item { id, name, kind: 0, weight: 0 }).is_ok())
        }
        Deed::Rename(id, name) => found(items.id().set_column(id, Item::NAME, name).is_ok()),
        Deed::Clear(kind) => items.by_kind().filter(kind).delete() as i32,
        Deed::Roll => ctx.rng.between(1, 6),
        Deed::Sweep => {
            found(bodies.sweep((Body::X.write(),), 0.0f32, |x, (xs,)| xs.fill(x)).is_ok())
        }
        Deed::SetTimer => found(ctx.after(Duration::from_secs(1), ring, ()).is_ok()),
        Deed::CancelTimer => found(ctx.cancel(TimerId(1))),
        Deed::Refuse => bail!("no"),
    };
    ctx.db.hat().id().set_column(1, Hat::SIZE, size)
}

#[reducer(scheduled)]
fn ring(_: &Context) {}

#[reducer]
fn say(_: &Context, _text: String) {}
