//! What a scenario measured, as a file that holds whole histograms, so that hosts merge exactly.

mod page;
mod totals;

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub use self::totals::Count;
pub(crate) use self::totals::{Timeline, Totals};
use crate::error::{printable, require};
use crate::{Cast, Error, Figures, Scenario};

const FORMAT: &str = "worldkeep-load-results";
const VERSION: u32 = 1;
/// Twenty times the file of a long run with every bucket of its histograms in use.
const FILE_BYTES_MAX: u64 = 1 << 30;
/// More hosts than a run has use for.
const SHARES_MAX: usize = 10_000;

/// One of several equal parts of a scenario's players, written `2/3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share {
    /// From 1.
    number: usize,
    pub(crate) of: usize,
}

impl Share {
    /// Everyone.
    pub const WHOLE: Self = Self { number: 1, of: 1 };

    pub(crate) fn of_players(self, players: usize) -> Range<usize> {
        (self.number - 1) * players / self.of..self.number * players / self.of
    }
}

impl std::str::FromStr for Share {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |(number, of): (&str, &str)| {
            Some(Self { number: number.parse().ok()?, of: of.parse().ok()? })
        };
        let is_valid = |it: &Self| (1..=it.of).contains(&it.number) && it.of <= SHARES_MAX;
        let rule = || Error::Config("write a share as 2/3, for the second of three hosts".into());
        text.split_once('/').and_then(parse).filter(is_valid).ok_or_else(rule)
    }
}

/// All that one or more hosts measured in a run.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Results {
    format: String,
    version: u32,
    scenario: Scenario,
    start_at: Option<u64>,
    /// The numbers of the shares that this holds, and how many the run had.
    shares: Vec<usize>,
    hosts: usize,
    /// From the start until the bots stopped.
    pub(crate) played_seconds: f64,
    pub(crate) totals: Totals,
    timeline: Timeline,
}

/// The figures of a run. Rates and delays are of the measured window, and counts of the whole run.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// How many played at once, on the hosts that are counted here.
    pub players: usize,
    /// Those hosts.
    pub hosts: usize,
    /// The length of the measured window.
    pub seconds: f64,
    /// Rates and delays. A bot that stands still lowers `near_hz`.
    #[serde(flatten)]
    pub figures: Figures,
    /// Calls with a receipt that were made in a second.
    pub actions_per_s: f64,
    /// From the turn of such a call until its outcome.
    pub action_p50_ms: f64,
    /// The same at the 99th percentile.
    pub action_p99_ms: f64,
    /// The samples behind the visible latency.
    pub visible_samples: u64,
    /// Those that never became visible. Each counts with the time that was spent waiting for it.
    pub visible_unseen: u64,
    /// How each behaviour's calls went.
    pub behaviours: BTreeMap<String, Count>,
    /// Visits by new guests.
    pub newcomers: u64,
    /// Visits by players who had a token.
    pub returners: u64,
    /// Visits that churn ended.
    pub left: u64,
    /// Connections that failed, or that the server closed.
    pub dropped: u64,
    /// The reason for one of those.
    pub first_drop: Option<String>,
    /// Clients whose view never came to show the bots around them where those had stopped.
    pub mismatched_clients: u64,
}

impl Summary {
    /// What was wrong, as opposed to slow or refused. Empty after a correct run.
    pub fn faults(&self) -> Vec<String> {
        let reason = printable(self.first_drop.as_deref().unwrap_or_default());
        let counts = [
            (self.behaviours.values().map(|it| it.unanswered).sum(), "calls got no answer".into()),
            (self.dropped, format!("connections were lost, the first with: {reason}")),
            (self.mismatched_clients, "clients have a wrong cache".into()),
        ];
        let faults = counts.iter().filter(|fault| fault.0 > 0);
        faults.map(|(count, what)| format!("{count} {what}")).collect()
    }
}

impl Results {
    pub(crate) fn new(scenario: &Scenario, cast: &Cast, timeline: Timeline) -> Self {
        Self {
            format: FORMAT.into(),
            version: VERSION,
            scenario: scenario.clone(),
            start_at: cast.start_at,
            shares: vec![cast.share.number],
            hosts: cast.share.of,
            played_seconds: 0.0,
            totals: Totals::default(),
            timeline,
        }
    }

    /// Writes them as JSON.
    pub fn write(&self, path: &Path) -> Result<(), Error> {
        let json = serde_json::to_vec(self).expect("results are plain data");
        std::fs::write(path, json).map_err(|cause| Error::in_file(path, cause))
    }

    /// Reads what [`write`](Self::write) wrote.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let mut json = Vec::new();
        std::fs::File::open(path)
            .and_then(|file| file.take(FILE_BYTES_MAX).read_to_end(&mut json))
            .map_err(|cause| Error::in_file(path, cause))?;
        Self::parse(&json).map_err(|cause| Error::in_file(path, cause))
    }

    fn parse(json: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            format: String,
            version: u32,
        }
        let stranger =
            |cause: &dyn std::fmt::Display| format!("not a whole file from `--results`: {cause}");
        let Head { format, version } = serde_json::from_slice(json).map_err(|it| stranger(&it))?;
        if format != FORMAT {
            return Err(stranger(&format_args!("its format is `{format}`")));
        }
        if version != VERSION {
            return Err(format!(
                "it has version {version}, and this load-bot reads {VERSION}; use one build on every host"
            ));
        }
        let results: Self = serde_json::from_slice(json).map_err(|it| stranger(&it))?;
        let is_sound = results.timeline.is_in_bounds()
            && results.scenario.flaw_for_any_game().is_none()
            && (1..=SHARES_MAX).contains(&results.hosts)
            && results.shares.iter().all(|number| (1..=results.hosts).contains(number));
        if is_sound { Ok(results) } else { Err(stranger(&"a value is out of range")) }
    }

    /// Adds another host's share of the same run.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        require(self.scenario == other.scenario, "it is of another scenario")?;
        require(self.hosts == other.hosts, "it divides the players among another number of hosts")?;
        require(self.start_at == other.start_at, "it is of a run with another start")?;
        if let Some(number) = other.shares.iter().find(|number| self.shares.contains(number)) {
            return Err(Error::Config(format!("share {number}/{} is given twice", self.hosts)));
        }
        self.shares.extend(&other.shares);
        self.played_seconds = self.played_seconds.max(other.played_seconds);
        self.totals.add(&other.totals);
        self.timeline.merge(&other.timeline);
        Ok(())
    }

    /// The shares of the run that these results lack, such as `2/3`.
    pub fn missing_shares(&self) -> Vec<String> {
        let missing = (1..=self.hosts).filter(|number| !self.shares.contains(number));
        missing.map(|number| format!("{number}/{}", self.hosts)).collect()
    }

    /// The figures.
    pub fn summary(&self) -> Summary {
        let Self { scenario, totals, .. } = self;
        let seconds = (self.played_seconds - self.unmeasured_seconds()).max(0.0);
        let size = |&number| Share { number, of: self.hosts }.of_players(scenario.players).len();
        Summary {
            players: self.shares.iter().map(size).sum(),
            hosts: self.shares.len(),
            seconds,
            figures: totals.measured.figures(seconds),
            actions_per_s: totals.measured.action.count() as f64 / seconds,
            action_p50_ms: totals.measured.action.percentile_ms(50.0),
            action_p99_ms: totals.measured.action.percentile_ms(99.0),
            visible_samples: totals.measured.visible.count(),
            visible_unseen: totals.visible_unseen,
            behaviours: totals.behaviours.clone(),
            newcomers: totals.newcomers,
            returners: totals.returners,
            left: totals.left,
            dropped: totals.dropped,
            first_drop: totals.first_drop.clone(),
            mismatched_clients: totals.mismatched,
        }
    }

    fn unmeasured_seconds(&self) -> f64 {
        self.scenario.ramp_seconds + self.scenario.warmup_seconds
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use worldkeep_client::Target;

    use super::*;

    fn holding(share: &str, delays_us: &[u64]) -> Results {
        let target = Target::Laminar { addr: ([127, 0, 0, 1], 0).into() };
        let cast = Cast { share: share.parse().unwrap(), ..Cast::new(target) };
        let mut results = Results::new(&Scenario::default(), &cast, Timeline::default());
        for &delay_us in delays_us {
            results.totals.measured.visible.record(Duration::from_micros(delay_us));
        }
        Results::parse(&serde_json::to_vec(&results).unwrap()).unwrap()
    }

    #[test]
    fn merged_files_hold_the_histogram_that_one_host_would_have_made() {
        let seed = 7;
        let mut rng = fastrand::Rng::with_seed(seed);
        let delays: Vec<_> = (0..5000).map(|_| rng.u64(..) >> rng.u32(30..64)).collect();
        let (mut merged, whole) = (holding("1/2", &delays[..900]), holding("1/1", &delays));
        merged.merge(&holding("2/2", &delays[900..])).unwrap();
        let histogram = |it: &Results| serde_json::to_string(&it.totals.measured.visible).unwrap();
        assert_eq!(histogram(&merged), histogram(&whole), "seed {seed}");
        assert_eq!((merged.summary().visible_samples, merged.summary().players), (5000, 100));
    }

    #[test]
    fn only_different_shares_of_one_run_merge() {
        let refusal = |other: Results| holding("1/2", &[]).merge(&other).unwrap_err().to_string();
        assert!(refusal(holding("1/2", &[])).contains("1/2 is given twice"));
        assert!(refusal(holding("2/3", &[])).contains("number of hosts"));
        assert!(refusal(Results { start_at: Some(9), ..holding("2/2", &[]) }).contains("start"));
        let scenario = Scenario { seed: 2, ..Scenario::default() };
        assert!(refusal(Results { scenario, ..holding("2/2", &[]) }).contains("scenario"));
        assert_eq!(holding("2/3", &[]).missing_shares(), ["1/3", "3/3"]);
    }

    #[test]
    fn a_file_of_another_version_or_cut_short_is_refused() {
        let json = serde_json::to_vec(&Results { version: 2, ..holding("1/1", &[5]) }).unwrap();
        assert!(Results::parse(&json).unwrap_err().contains("version 2"));
        assert!(Results::parse(&json[..200]).unwrap_err().contains("not a whole file"));
    }
}
