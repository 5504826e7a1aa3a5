//! Hosts, orders and rolling restarts, written for a terminal. What a host wrote stays text.

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::cli::remote::one_line;
use crate::fleet::view::{self, Fleet, Host, Link, OrderState, Rollout, RolloutState};
use crate::supervisor::control::{Order, Status, Thresholds};

/// One long cell does not widen every line.
const COLUMN_CHARS_PADDED_MAX: usize = 64;

fn columns<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        let widest = rows.iter().map(|row| row[at].chars().count()).max();
        widest.unwrap_or(0).min(COLUMN_CHARS_PADDED_MAX)
    });
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:<width$}  "));
        format!("{indent}{}", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A variant's name.
fn word(variant: impl Serialize) -> String {
    json!(variant).as_str().unwrap_or_default().replace('_', " ")
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

fn time(ms: i64) -> String {
    jiff::Timestamp::from_millisecond(ms).map_or("-".into(), |time| format!("{time:.0}"))
}

fn ago(now_ms: i64, ms: i64) -> String {
    match now_ms.saturating_sub(ms).max(0) / 1000 {
        s @ ..120 => format!("{s}s ago"),
        s @ ..7200 => format!("{}m ago", s / 60),
        s @ ..172_800 => format!("{}h ago", s / 3600),
        s => format!("{}d ago", s / 86_400),
    }
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn state(host: &Host) -> String {
    match (host.link, &host.status) {
        (Link::Online, Some(status)) => word(status.phase),
        (link, _) => word(link),
    }
}

fn memory(status: &Status) -> String {
    let limit = status.memory_limit_bytes.map(|limit| format!(" of {}", size(limit)));
    size(status.memory_bytes) + &limit.unwrap_or_default()
}

fn thresholds(Thresholds { memory_limit, restart_every, countdown }: &Thresholds) -> String {
    let all = [
        ("memory limit", memory_limit),
        ("restart every", restart_every),
        ("countdown", countdown),
    ];
    let given = all.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
    given.collect::<Vec<_>>().join(", ")
}

pub fn fleet(Fleet { now_ms, hosts, rollout: newest }: &Fleet) -> String {
    if hosts.is_empty() {
        return "no hosts; `worldkeep fleet add NAME` adds one".into();
    }
    let head = ["HOST", "STATE", "HEARD", "MEMORY", "PLAYERS", "LAST BACKUP", "LAST ALERT"];
    let rows = hosts.iter().map(|host| {
        let status = host.status.as_ref();
        let (backup, alert) =
            (status.and_then(|s| s.backups.first()), status.and_then(|s| s.alerts.first()));
        [
            host.name.clone(),
            state(host),
            or_dash(host.heard_ms.map(|ms| ago(*now_ms, ms))),
            or_dash(status.map(memory)),
            or_dash(status.and_then(|status| status.players)),
            or_dash(backup.map(|backup| ago(*now_ms, backup.time_ms))),
            or_dash(alert.map(|alert| format!("{}, {}", alert.kind, ago(*now_ms, alert.time_ms)))),
        ]
    });
    let newest =
        newest.as_ref().map(|r| format!("\n\n{}, {}", ago(*now_ms, r.started_ms), rollout(r)));
    columns("", std::iter::once(head.map(String::from)).chain(rows)) + &newest.unwrap_or_default()
}

pub fn host(host: &Host) -> String {
    let mut facts = vec![("host", host.name.clone()), ("state", state(host))];
    let mut lists = Vec::new();
    if let Some(status) = &host.status {
        facts.extend(status.halted_for.clone().map(|why| ("halted for", why)));
        facts.extend([
            ("last heard", or_dash(host.heard_ms.map(time))),
            ("profile", status.profile.clone()),
            ("started", or_dash(status.started_ms.map(time))),
            ("restarts", status.restarts.to_string()),
            ("memory", memory(status)),
            ("players", or_dash(status.players)),
            ("thresholds", thresholds(&status.thresholds)),
        ]);
        let backups =
            status.backups.iter().map(|b| [b.name.clone(), time(b.time_ms), size(b.bytes)]);
        let alerts =
            status.alerts.iter().map(|a| [time(a.time_ms), a.kind.clone(), a.text.clone()]);
        lists.extend([("backups", columns("  ", backups)), ("alerts", columns("  ", alerts))]);
    }
    let row =
        |o: &view::Order| [o.id.to_string(), time(o.given_ms), o.by.clone(), deed(o), outcome(o)];
    lists.push(("orders", columns("  ", host.orders.iter().map(row))));
    let mut text = columns("", facts.into_iter().map(|(name, value)| [name.into(), value]));
    for (title, list) in lists {
        text += &format!("\n\n{title}\n{}", if list.is_empty() { "  none" } else { &list });
    }
    text
}

fn deed(order: &view::Order) -> String {
    match Order::deserialize(&order.order) {
        Ok(Order::Broadcast { text }) => format!("broadcast \"{text}\""),
        Ok(Order::Backup) => "back up".into(),
        Ok(Order::Restore { backup }) => format!("restore {backup}"),
        Ok(Order::Restart) => "restart".into(),
        Ok(Order::SetThresholds { thresholds: new }) => format!("set {}", thresholds(&new)),
        Err(_) => order.order.to_string(),
    }
}

pub fn outcome(order: &view::Order) -> String {
    match (order.state, order.outcome.as_str()) {
        (state, "") => word(state),
        (OrderState::Done, what) => what.into(),
        (OrderState::Cancelled, why) if why.starts_with("cancelled") => why.into(),
        (state, why) => format!("{}: {why}", word(state)),
    }
}

pub fn rollout(Rollout { hosts, done, by, state, outcome, .. }: &Rollout) -> String {
    let progress = format!("{done} of {} hosts", hosts.len());
    one_line(&match state {
        RolloutState::Running => {
            format!(
                "rolling restart by {by}: {progress} done, now at {}",
                or_dash(hosts.get(*done))
            )
        }
        RolloutState::Done => format!("restarted {progress}"),
        _ => format!("the rolling restart stopped after {progress}: {outcome}"),
    })
}
