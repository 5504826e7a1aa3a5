//! Profiles: how to talk to a game, and what its save looks like.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use serde::{Deserialize, Deserializer, de};
use toml::{Table, Value};
use ureq::http::Method;

use super::saves::Patterns;
use crate::toml_file;

const BUILT_IN: [(&str, &str); 5] = [
    ("worldkeep", include_str!("profiles/worldkeep.toml")),
    ("palworld", include_str!("profiles/palworld.toml")),
    ("palworld-rcon", include_str!("profiles/palworld-rcon.toml")),
    ("minecraft", include_str!("profiles/minecraft.toml")),
    (FOUNDATION, include_str!("profiles/signals.toml")),
];
pub const FOUNDATION: &str = "signals";

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    /// `HOST:PORT` for RCON, or a URL for HTTP.
    pub address: Option<String>,
    /// For HTTP's basic authentication. Without it, a password is sent as a bearer token.
    pub user: Option<String>,
    pub actions: Actions,
    pub save: Save,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Actions {
    pub broadcast: Option<Action>,
    pub save: Option<Action>,
    /// Around a backup of a running server.
    pub pause_saves: Option<Action>,
    pub resume_saves: Option<Action>,
    pub exit: Action,
    pub health: Option<Action>,
    pub players: Option<Action>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Save {
    #[serde(deserialize_with = "time")]
    pub quiet: Duration,
    /// How long after the answer to `save` the first write may come.
    #[serde(deserialize_with = "time")]
    pub begins_within: Duration,
    pub shrink_percent: u8,
    /// A program and its arguments.
    pub check: Option<Vec<String>>,
    /// The answer to `save` means durable, and the folder is a Worldkeep data directory.
    #[serde(default)]
    pub is_worldkeep: bool,
    #[serde(default)]
    pub stays_open: Patterns,
    pub unwatched: Patterns,
    #[serde(default)]
    pub left_out: Patterns,
    #[serde(default)]
    pub vital: Patterns,
}

fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    crate::times::duration(&String::deserialize(from)?).map_err(de::Error::custom)
}

#[derive(Debug, Clone)]
pub enum Means {
    Rcon(String),
    Http { method: Method, path: String, json: Option<serde_json::Value> },
    Stdin(String),
    Signal(Signal),
    Run(Vec<String>),
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Written")]
pub struct Action {
    pub means: Means,
    /// Text without which an answer is a failure.
    pub expect: Option<String>,
    /// What stands for a space in `{text}`.
    pub spaces: Option<String>,
    /// How to count players: `number`, `rows`, or a JSON pointer.
    pub count: Option<String>,
}

impl From<Means> for Action {
    fn from(means: Means) -> Self {
        Self { means, expect: None, spaces: None, count: None }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an action such as { rcon = \"save\" }")]
struct Written {
    rcon: Option<String>,
    http: Option<String>,
    json: Option<serde_json::Value>,
    stdin: Option<String>,
    signal: Option<String>,
    run: Option<Vec<String>>,
    expect: Option<String>,
    spaces: Option<String>,
    count: Option<String>,
}

impl TryFrom<Written> for Action {
    type Error = anyhow::Error;

    fn try_from(it: Written) -> Result<Self> {
        ensure!(it.json.is_none() || it.http.is_some(), "`json` goes with `http`");
        let means = match (it.rcon, it.http, it.stdin, it.signal, it.run) {
            (Some(command), None, None, None, None) => Means::Rcon(command),
            (None, Some(request), None, None, None) => {
                let parts = request.trim().split_once(' ');
                let (method, path) =
                    parts.context("`http` is a method and a path: \"POST /save\"")?;
                let method = method.to_uppercase().parse()?;
                Means::Http { method, path: path.trim().into(), json: it.json }
            }
            (None, None, Some(line), None, None) => Means::Stdin(line),
            (None, None, None, Some(name), None) => Means::Signal(signal(&name)?),
            (None, None, None, None, Some(words)) if !words.is_empty() => Means::Run(words),
            _ => bail!("an action has just one of `rcon`, `http`, `stdin`, `signal` and `run`"),
        };
        let is_known = |way: &str| matches!(way, "number" | "rows") || way.starts_with('/');
        ensure!(
            it.count.as_deref().is_none_or(is_known),
            "`count` is \"number\", \"rows\" or a JSON pointer such as \"/players\""
        );
        Ok(Self { means, expect: it.expect, spaces: it.spaces, count: it.count })
    }
}

pub fn signal(name: &str) -> Result<Signal> {
    Ok(match name.trim().to_uppercase().trim_start_matches("SIG") {
        "TERM" => Signal::TERM,
        "INT" => Signal::INT,
        "HUP" => Signal::HUP,
        "QUIT" => Signal::QUIT,
        "USR1" => Signal::USR1,
        "USR2" => Signal::USR2,
        _ => bail!("the signals are TERM, INT, HUP, QUIT, USR1 and USR2, and not {name:?}"),
    })
}

impl Profile {
    /// A built-in profile, or one in a file.
    pub fn load(name: &str) -> Result<Self> {
        let path = Path::new(name);
        let read = || -> Result<Self> {
            let own = match built_in(name) {
                Err(_) if path.exists() => toml_file::read(path)?,
                table => table?,
            };
            let profile: Self = with_bases(own)?.try_into()?;
            ensure!(profile.save.shrink_percent <= 100, "`shrink_percent` is at most 100");
            ensure!(profile.save.check != Some(Vec::new()), "`check` names no program");
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into();
            Ok(Self { name, ..profile })
        };
        read().with_context(|| format!("in the profile {name}"))
    }

    pub fn all_actions(&self) -> impl Iterator<Item = &Action> {
        let Actions { broadcast, save, pause_saves, resume_saves, exit, health, players } =
            &self.actions;
        [broadcast, save, pause_saves, resume_saves, health, players]
            .into_iter()
            .flatten()
            .chain([exit])
    }
}

fn built_in(name: &str) -> Result<Table> {
    let Some((_, text)) = BUILT_IN.iter().find(|known| known.0.eq_ignore_ascii_case(name.trim()))
    else {
        let names = BUILT_IN.map(|known| known.0).join(", ");
        bail!("there is no profile {name:?}: give a TOML file or one of {names}");
    };
    Ok(text.parse()?)
}

/// Keys in any letter case, and with `-` for `_`, but not those of a request's body.
fn tidy(table: Table) -> Table {
    let entries =
        table.into_iter().map(|(key, value)| match (key.to_lowercase().replace('-', "_"), value) {
            (key, Value::Table(inner)) if key != "json" => (key, Value::Table(tidy(inner))),
            entry => entry,
        });
    entries.collect()
}

/// A profile replaces its base's settings and actions one by one, each whole. `false` removes one.
fn with_bases(own: Table) -> Result<Table> {
    let mut own = tidy(own);
    let mut all = match own.remove("base") {
        Some(Value::String(base)) => with_bases(built_in(&base)?)?,
        Some(_) => bail!("`base` is the name of a built-in profile"),
        None => built_in(FOUNDATION)?,
    };
    for (key, value) in own {
        match (all.get_mut(&key), value) {
            (Some(Value::Table(section)), Value::Table(changes)) => {
                section.extend(changes);
                section.retain(|_, value| value.as_bool() != Some(false));
            }
            (_, value) => _ = all.insert(key, value),
        }
    }
    Ok(all)
}
