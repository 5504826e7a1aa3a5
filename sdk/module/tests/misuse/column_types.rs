use worldkeep_module::prelude::*;

#[derive(Data, Clone, Debug, PartialEq)]
struct Name(String);

#[table(grid(x, y, cell = 8.0))]
struct Tower {
    #[auto_increment]
    name: Name,
    x: f32,
    y: f64,
    #[default(true)]
    floors: u32,
}

fn main() {}
