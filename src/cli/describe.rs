//! `worldkeep describe`.

use anyhow::Result;
use ureq::http::Method;
use worldkeep_schema::{Access, IndexKind, ReducerDef, TableDef, TableKind, Trigger};

use super::Output;
use super::publish::short_name;
use super::remote::{Remote, printable, world_path};

/// Show a world's tables and reducers; only the owner sees private ones
#[derive(clap::Args)]
pub struct Args {
    /// The world
    world: String,
    #[command(flatten)]
    remote: Remote,
}

pub fn run(Args { world, remote }: &Args, output: Output) -> Result<()> {
    show(&remote.signed_in()?, world, output)
}

pub fn show(remote: &Remote, world: &str, output: Output) -> Result<()> {
    let answer = remote.request(Method::GET, &world_path(world), Vec::new())?;
    let tables: Vec<TableDef> = serde_json::from_value(answer["tables"].clone())?;
    let reducers: Vec<ReducerDef> = serde_json::from_value(answer["reducers"].clone())?;
    let mut lines = vec![format!(
        "world `{world}` runs {} at transaction {}",
        short_name(&answer["module"]),
        answer["txn"]
    )];
    for table in &tables {
        lines.push(String::new());
        describe_table(table, answer["rows"][&table.name].as_u64(), &mut lines);
    }
    lines.push(String::new());
    lines.extend(reducers.iter().map(describe_reducer));
    output.print(&answer, &printable(&lines.join("\n")))
}

fn describe_table(table: &TableDef, rows: Option<u64>, lines: &mut Vec<String>) {
    let rows = rows.map_or("some".into(), |count| count.to_string());
    let kind = match table.kind {
        TableKind::Durable => format!("{rows} rows"),
        TableKind::Transient => format!("transient, {rows} rows"),
        TableKind::Event => "events".into(),
    };
    lines.push(format!(
        "table {} ({}, {kind})",
        table.name,
        if table.public { "public" } else { "private" }
    ));
    for column in &table.columns {
        let counted = if column.auto_increment { ", auto-increment" } else { "" };
        let latest = column.latest.map_or(String::new(), |latest| match latest.quantum {
            Some(quantum) => format!(", latest in steps of {quantum}"),
            None => ", latest".into(),
        });
        lines.push(format!("  {}: {}{counted}{latest}", column.name, column.ty));
    }
    for index in &table.indexes {
        let kind = match index.kind {
            IndexKind::Primary => "primary key",
            IndexKind::Unique => "unique",
            IndexKind::Ordered => "index",
        };
        let columns = index.columns.iter().filter_map(|id| table.columns.get(id.index()));
        let names: Vec<_> = columns.map(|column| column.name.as_str()).collect();
        lines.push(format!("  {kind} ({})", names.join(", ")));
    }
    if let Some(grid) = &table.grid {
        let space = grid.space.as_ref().map(|space| format!(" by {space}")).unwrap_or_default();
        lines.push(format!("  grid ({}, {}){space}, cells of {}", grid.x, grid.y, grid.cell));
    }
    lines.extend(table.row_rules.iter().map(|rule| format!("  visible: {rule}")));
}

fn describe_reducer(reducer: &ReducerDef) -> String {
    let when = match reducer.trigger {
        Trigger::Call if reducer.access == Access::Owner => ", for the owner".into(),
        Trigger::Call if reducer.access == Access::Service => ", for services".into(),
        Trigger::Call => String::new(),
        Trigger::Init => ", on creation".into(),
        Trigger::Migrate => ", as a migration".into(),
        Trigger::Connect => ", on connect".into(),
        Trigger::Disconnect => ", on disconnect".into(),
        Trigger::Scheduled => ", by timers".into(),
        Trigger::Tick { period_ms } => format!(", every {period_ms} ms"),
    };
    let predictable = if reducer.predictable { ", predictable" } else { "" };
    format!("reducer {}{when}{predictable}", reducer.signature())
}
