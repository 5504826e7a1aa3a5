use worldkeep_module::prelude::*;

#[table]
struct Body {
    x: f32,
}

#[reducer]
fn returns_a_value(_ctx: &Context) -> u32 {
    1
}

#[reducer]
fn captures(ctx: &Context, dt: f32) -> Result<()> {
    ctx.db.body().sweep(Body::X.write(), (), |(), xs| xs.fill(dt))
}

fn main() {}
