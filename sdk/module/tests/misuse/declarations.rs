use worldkeep_module::prelude::*;

#[table]
struct TwoKeys {
    #[primary_key]
    a: u32,
    #[primary_key]
    b: u32,
}

#[table(index(name = by_zone, columns = [zoen]))]
struct Misspelt {
    zone: u32,
}

#[table(event)]
struct KeyedEvent {
    #[unique]
    id: u32,
}

#[table(grid(x, y))]
struct NoCell {
    x: f32,
    y: f32,
}

#[table]
struct Stack {
    #[index]
    count: u32,
}

#[derive(Data)]
struct Tree {
    children: Vec<Tree>,
}

#[reducer]
fn no_context(_amount: u32) {}

#[reducer(tick_ms = 50)]
fn tick_with_argument(_ctx: &Context, _amount: u32) {}

#[reducer]
fn borrowed(_ctx: &Context, _name: &str) {}

#[reducer(connect)]
fn hook_with_argument(_ctx: &Context, _name: String) {}

#[reducer(connect, disconnect)]
fn two_triggers(_ctx: &Context) {}

#[table]
struct BareDefault {
    #[default]
    health: u32,
}

#[table]
struct UnquotedRename {
    #[renamed_from(hp)]
    health: u32,
}

#[table(visible = "id = 1")]
struct PrivateWithRule {
    id: u32,
}

fn main() {}
