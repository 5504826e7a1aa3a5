use worldkeep_module::prelude::*;

#[reducer(scheduled)]
fn explode(_ctx: &Context, _bomb: u32) {}

#[reducer]
fn defuse(_ctx: &Context) {}

#[reducer]
fn light(ctx: &Context, bomb: u32) -> Result<()> {
    ctx.after(Duration::from_secs(1), defuse, ())?;
    ctx.after(Duration::from_secs(1), explode, bomb)?;
    Ok(())
}

fn main() {}
