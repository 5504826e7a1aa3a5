//! An action's answer as lines for a console. Many clients print them as they come, so no control
//! character that a player wrote is left in them.

use serde_json::Value;

use super::command::{HELP, Verb};
use crate::limits::RCON_RESULT_BYTES_MAX;
use crate::query::Rows;
use crate::server::Refusal;

fn one_line(text: &str) -> String {
    text.chars().fold(String::new(), |mut out, c| {
        if c.is_control() {
            out.extend(c.escape_default())
        } else {
            out.push(c)
        }
        out
    })
}

/// A value with no quotes round it.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| one_line(&value.to_string()), one_line)
}

fn counted(count: &Value, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub(super) fn error(why: &Refusal) -> String {
    format!("error: {}", why.to_string().lines().map(one_line).collect::<Vec<_>>().join("\n"))
}

pub(super) fn answer(verb: Verb, it: &Value) -> String {
    let stopped =
        fields(&it["stopped"]).map(|(name, why)| format!("{name}: stopped: {}", plain(why)));
    let worlds = |line: fn(&Value) -> String| {
        fields(&it["worlds"]).map(move |(name, done)| format!("{name}: {}", line(done)))
    };
    let lines: Vec<String> = match verb {
        Verb::Help => vec![HELP.into()],
        Verb::Info => info(it).into_iter().chain(stopped).collect(),
        Verb::Players => players(it),
        Verb::ShowPlayers => {
            let row =
                |who: &Value| format!("{0},{1},{0}", plain(&who["identity"]), who["connection"]);
            ["name,playeruid,steamid".into()]
                .into_iter()
                .chain(each(&it["players"]).map(row))
                .collect()
        }
        Verb::Broadcast => vec![format!("sent to {}", counted(&it["players"], "player"))],
        Verb::Kick => vec![format!("kicked {}", counted(&it["kicked"], "connection"))],
        Verb::Ban => vec![format!("banned {}", ban(it))],
        Verb::Unban => vec![format!("the ban of {} is lifted", plain(&it["target"]))],
        Verb::Bans => each(it).map(ban).collect(),
        Verb::Save => worlds(|saved| format!("saved at transaction {}", saved["txn"]))
            .chain(stopped)
            .collect(),
        Verb::Backup => {
            worlds(|copy| format!("backed up in {}", plain(&copy["file"]))).chain(stopped).collect()
        }
        Verb::Shutdown => vec![format!("shutting down in {} s", it["in_s"])],
        Verb::CancelShutdown if it["cancelled"] == true => vec!["the shutdown is cancelled".into()],
        Verb::CancelShutdown => vec!["no shutdown was planned".into()],
        Verb::Sql if let Some(table) = it["table"].as_str() => vec![table.into()],
        Verb::Sql => {
            vec![format!(
                "{} changed, at transaction {}",
                counted(&it["changed"], "row"),
                it["txn"]
            )]
        }
        Verb::Call => vec![format!("committed at transaction {}", it["txn"])],
    };
    if lines.is_empty() { "there are none".into() } else { lines.join("\n") }
}

fn info(it: &Value) -> Vec<String> {
    let (version, players) = (plain(&it["version"]), counted(&it["players"], "player"));
    let kind = if it["replay"] == true { ", showing a replay" } else { "" };
    let mut lines = vec![format!("Worldkeep {version}{kind}, up {} s, {players}", it["uptime_s"])];
    lines.extend(each(&it["worlds"]).map(|world| {
        let [name, module] = ["world", "module"].map(|field| plain(&world[field]));
        let players = counted(&world["players"], "player");
        format!("{name}: {players}, transaction {}, module {module}", world["txn"])
    }));
    lines.extend(it["shutdown"].get("in_s").map(|left| format!("shutting down in {left} s")));
    lines
}

fn players(it: &Value) -> Vec<String> {
    let mut lines = vec![counted(&it["count"], "player")];
    lines.extend(each(&it["players"]).map(|who| {
        let words = ["identity", "world", "role", "address"].map(|field| plain(&who[field]));
        format!("{}  {} s", words.join("  "), who["connected_s"])
    }));
    if !it["next"].is_null() {
        lines.push("and more, which `worldkeep players` lists".into());
    }
    lines
}

fn ban(it: &Value) -> String {
    let end = it["expires"].as_i64().and_then(|end| jiff::Timestamp::from_microsecond(end).ok());
    let end = end.map(|end| format!(" until {end:.0}")).unwrap_or_default();
    let reason = it["reason"].as_str().map(|why| format!(": {}", one_line(why)));
    format!("{}{end}{}", plain(&it["target"]), reason.unwrap_or_default())
}

/// A line of names, a line for each row, and their count.
pub(super) fn table(Rows { columns, rows }: &Rows) -> Result<String, Refusal> {
    let names: Vec<_> = columns.iter().map(|column| one_line(&column.name)).collect();
    let mut out = names.join(" | ");
    for row in rows {
        let cells =
            row.iter().zip(columns).map(|(value, column)| match value.to_json(&column.kind) {
                Value::Null => "NULL".into(),
                value => plain(&value),
            });
        out.push('\n');
        out += &cells.collect::<Vec<_>>().join(" | ");
        if out.len() > RCON_RESULT_BYTES_MAX {
            return Err(Refusal::Invalid(format!(
                "the result is past RCON's limit of {RCON_RESULT_BYTES_MAX} bytes; add a LIMIT"
            )));
        }
    }
    Ok(format!("{out}\n({})", counted(&rows.len().into(), "row")))
}
