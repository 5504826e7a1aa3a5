//! A scenario: who plays, what they do, where, over what link and for how long.
//!
//! One set of rules checks scenarios from files and from code. A file's error names its line.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::{Deserialize, Serialize};
use toml::de::DeTable;
use worldkeep_client::transport::Transport;

use crate::Error;
use crate::error::printable;
use crate::measure::NEAR_COUNT;
use crate::swarm::SECONDS_MAX;

/// The format of a file that names none, and the only one.
const VERSION: u32 = 1;
/// A scenario is a few dozen lines.
const FILE_BYTES_MAX: u64 = 1 << 20;
/// Ten times what one server is meant to hold.
const PLAYERS_MAX: f64 = 1e6;
/// Each observer keeps a record of every other player, and looks at them all in every round.
const OBSERVERS_MAX: f64 = 256.0;
/// Handshakes time out on a slower link.
const DELAY_MS_MAX: f64 = 2000.0;
/// Beyond this an `f32` cannot tell one step from the next.
const COORDINATE_MAX: f64 = 1e6;
/// Keeps the sum of the weights finite.
const WEIGHT_MAX: f64 = 1e9;

/// What to run. `docs/load-bot.md` describes the file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// The file's format.
    pub version: u32,
    /// The heading of the report.
    pub title: Option<String>,
    /// The world, if not the game's usual one.
    pub world: Option<String>,
    /// How many play at once, over all hosts.
    pub players: usize,
    /// The time over which they join.
    pub ramp_seconds: f64,
    /// How long they all play before they are measured.
    pub warmup_seconds: f64,
    /// The length of the measured window. The longest is 30 days.
    pub seconds: f64,
    /// Seeds every random choice.
    pub seed: u64,
    /// How many players on each host time what they see.
    pub observers: usize,
    /// How many of its nearest players each of those times.
    pub neighbours: usize,
    /// The weight of each behaviour. If it is empty, the game's own weights apply.
    pub mix: BTreeMap<String, f64>,
    /// Where they play.
    pub area: Area,
    /// How they come and go. Without it, everyone stays.
    pub churn: Option<Churn>,
    /// How they reach the server.
    pub link: Link,
}

/// A circle, in the world's units. What is left out is for the game to choose.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    /// The centre's first coordinate.
    pub x: Option<f32>,
    /// Its second.
    pub y: Option<f32>,
    /// How far from it the bots go.
    pub radius: Option<f32>,
}

/// Players who leave, and others who take their places.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Churn {
    /// The mean length of a visit. Each is from half of this to one and a half times it.
    pub stay_seconds: f64,
    /// How long a place stays empty.
    pub away_seconds: f64,
    /// The share of arrivals that are new guests. The others have played before.
    pub newcomers: f64,
}

/// The transport, and what a simulated network does to each datagram in each direction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    /// The name of a [`Transport`].
    pub transport: String,
    /// The share that is dropped.
    pub loss: f64,
    /// The time that each takes, one way.
    pub delay_ms: f64,
    /// The most that is added to that at random.
    pub jitter_ms: f64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            version: VERSION,
            title: None,
            world: None,
            players: 100,
            ramp_seconds: 5.0,
            warmup_seconds: 5.0,
            seconds: 30.0,
            seed: 1,
            observers: 16,
            neighbours: NEAR_COUNT,
            mix: BTreeMap::new(),
            area: Area::default(),
            churn: None,
            link: Link::default(),
        }
    }
}

impl Default for Churn {
    fn default() -> Self {
        Self { stay_seconds: 120.0, away_seconds: 1.0, newcomers: 0.25 }
    }
}

impl Default for Link {
    fn default() -> Self {
        Self { transport: Transport::Quic.to_string(), loss: 0.0, delay_ms: 0.0, jitter_ms: 0.0 }
    }
}

/// The path of a key, and what is wrong with it.
type Flaw<'a> = (Vec<&'a str>, String);

impl Scenario {
    /// The longest window, for a run that lasts until it is stopped.
    pub const UNTIL_STOPPED: f64 = SECONDS_MAX;

    /// Reads a file, for a game with these [behaviours](crate::Game::BEHAVIOURS).
    pub fn read(path: &Path, behaviours: &[(&str, f64)]) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(FILE_BYTES_MAX + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::in_file(path, cause))?;
        if bytes.len() as u64 > FILE_BYTES_MAX {
            return Err(Error::in_file(path, "a scenario is at most 1 MiB"));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        let parsed = match is_malformed {
            true => Err((text.find('\u{fffd}'), "this is not UTF-8; save the file as that".into())),
            false => Self::parse(&text, behaviours),
        };
        parsed.map_err(|(offset, cause)| {
            let line = offset.map(|at| 1 + text.bytes().take(at).filter(|&b| b == b'\n').count());
            let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
            Error::File { place: format!("{}{line}", path.display()), cause: printable(&cause) }
        })
    }

    /// An error comes with its offset in the text.
    fn parse(text: &str, behaviours: &[(&str, f64)]) -> Result<Self, (Option<usize>, String)> {
        let explain = |error: toml::de::Error| {
            let cause = (error.message().replace("usize", "a whole number from 0"))
                .replace("expected u64", "expected a whole number from 0")
                .replace("expected i64", "expected a whole number")
                .replace("expected f64", "expected a number")
                .replace("expected f32", "expected a number");
            (error.span().map(|span| span.start), cause)
        };
        let table = DeTable::parse(text).map_err(explain)?;
        if table.get_ref().is_empty() {
            return Err((
                None,
                "it has no settings; start with a line such as `players = 100`".into(),
            ));
        }
        // First, since a later format may have keys that this one refuses.
        #[derive(Deserialize)]
        struct Head {
            version: Option<i64>,
        }
        let Head { version } = toml::from_str(text).map_err(explain)?;
        if let Some(version) = version.filter(|&it| it != i64::from(VERSION)) {
            let cause = format!("it has version {version}, and this load-bot reads {VERSION}");
            return Err((offset_of(table.get_ref(), &["version"]), cause));
        }
        let scenario: Self = toml::from_str(text).map_err(explain)?;
        match scenario.first_flaw(behaviours) {
            Some((keys, cause)) => Err((offset_of(table.get_ref(), &keys), cause)),
            None => Ok(scenario),
        }
    }

    pub(crate) fn check(&self, behaviours: &[(&str, f64)]) -> Result<(), Error> {
        self.first_flaw(behaviours).map_or(Ok(()), |flaw| Err(Error::Config(flaw.1)))
    }

    fn first_flaw(&self, behaviours: &[(&str, f64)]) -> Option<Flaw<'_>> {
        let names: Vec<_> = behaviours.iter().map(|behaviour| behaviour.0).collect();
        if let Some(name) = self.mix.keys().find(|name| !names.contains(&name.as_str())) {
            let cause = format!("unknown behaviour `{name}`; this game has {}", names.join(", "));
            return Some((vec!["mix", name], cause));
        }
        self.flaw_for_any_game()
    }

    pub(crate) fn flaw_for_any_game(&self) -> Option<Flaw<'_>> {
        let Self { area, link, .. } = self;
        let (churn, anywhere) = (self.churn.unwrap_or_default(), -COORDINATE_MAX..=COORDINATE_MAX);
        let mut ranges: Vec<(Vec<&str>, f64, RangeInclusive<f64>)> = vec![
            (vec!["players"], self.players as f64, 1.0..=PLAYERS_MAX),
            (vec!["ramp_seconds"], self.ramp_seconds, 0.0..=SECONDS_MAX),
            (vec!["warmup_seconds"], self.warmup_seconds, 0.0..=SECONDS_MAX),
            (vec!["seconds"], self.seconds, 1.0..=SECONDS_MAX),
            (vec!["observers"], self.observers as f64, 0.0..=OBSERVERS_MAX),
            (vec!["neighbours"], self.neighbours as f64, 1.0..=PLAYERS_MAX),
            (vec!["area", "x"], area.x.unwrap_or(0.0).into(), anywhere.clone()),
            (vec!["area", "y"], area.y.unwrap_or(0.0).into(), anywhere),
            (vec!["area", "radius"], area.radius.unwrap_or(1.0).into(), 1.0..=COORDINATE_MAX),
            (vec!["churn", "stay_seconds"], churn.stay_seconds, 1.0..=SECONDS_MAX),
            (vec!["churn", "away_seconds"], churn.away_seconds, 0.0..=SECONDS_MAX),
            (vec!["churn", "newcomers"], churn.newcomers, 0.0..=1.0),
            (vec!["link", "loss"], link.loss, 0.0..=0.9),
            (vec!["link", "delay_ms"], link.delay_ms, 0.0..=DELAY_MS_MAX),
            (vec!["link", "jitter_ms"], link.jitter_ms, 0.0..=DELAY_MS_MAX),
        ];
        let weights = self.mix.iter().map(|(name, &it)| (vec!["mix", name], it, 0.0..=WEIGHT_MAX));
        ranges.extend(weights);
        if let Some((keys, value, range)) = ranges.into_iter().find(|it| !it.2.contains(&it.1)) {
            let (name, (low, high)) = (keys.join("."), range.into_inner());
            let hint = if high <= 1.0 { "; it is a share, so write 5% as 0.05" } else { "" };
            return Some((
                keys,
                format!("`{name}` is {value}, and must be from {low} to {high}{hint}"),
            ));
        }
        if !self.mix.is_empty() && self.mix.values().all(|&weight| weight == 0.0) {
            return Some((vec!["mix"], "every weight is 0, so the bots have nothing to do".into()));
        }
        let unknown = link.transport.parse::<Transport>().err();
        unknown.map(|error| (vec!["link", "transport"], error.to_string()))
    }
}

fn offset_of(table: &DeTable<'_>, keys: &[&str]) -> Option<usize> {
    let (first, rest) = keys.split_first()?;
    let (key, value) = table.iter().find(|entry| entry.0.get_ref() == first)?;
    let inner = value.get_ref().as_table().and_then(|inner| offset_of(inner, rest));
    inner.or(Some(key.span().start))
}
