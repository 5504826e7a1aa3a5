//! Reading back the text of a server's `/metrics`.

use std::collections::HashMap;
use std::time::Instant;

/// One reading. Its labels are names and numbers, which hold no quote or comma.
pub struct Scrape {
    pub at: Instant,
    /// By name, and then by the values of the labels, in order.
    families: HashMap<String, HashMap<Vec<String>, f64>>,
}

impl Scrape {
    /// `None` if the text is not a Worldkeep server's.
    pub fn parse(text: &str, at: Instant) -> Option<Self> {
        let mut families = HashMap::<String, HashMap<_, _>>::new();
        for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ')?;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let labels = labels.split('"').skip(1).step_by(2).map(String::from).collect();
            let name = name.strip_prefix("worldkeep_").unwrap_or(name);
            families.entry(name.into()).or_default().insert(labels, value.parse().ok()?);
        }
        families.contains_key("build_info").then_some(Self { at, families })
    }

    pub fn get(&self, name: &str, labels: &[String]) -> Option<f64> {
        self.families.get(name)?.get(labels).copied()
    }

    pub fn each(&self, name: &str) -> impl Iterator<Item = (&[String], f64)> {
        self.families.get(name).into_iter().flatten().map(|(labels, &value)| (&labels[..], value))
    }
}

/// Two readings of one run of a server.
pub struct Interval<'a> {
    pub old: &'a Scrape,
    pub new: &'a Scrape,
}

impl Interval<'_> {
    /// A counter that has fallen belongs to a world or a reducer that was made afresh.
    fn rise(&self, name: &str, labels: &[String]) -> f64 {
        let [old, new] = [self.old, self.new].map(|it| it.get(name, labels).unwrap_or(0.0));
        if new < old { new } else { new - old }
    }

    pub fn per_second(&self, name: &str, labels: &[String]) -> f64 {
        self.rise(name, labels) / (self.new.at - self.old.at).as_secs_f64().max(1e-3)
    }

    /// The latency in seconds below which this part of a world's observations lie, as if they were
    /// spread evenly in each bucket. `None` if there were none.
    pub fn quantile(&self, histogram: &str, world: &str, part: f64) -> Option<f64> {
        let name = format!("{histogram}_bucket");
        let own = self.new.each(&name).filter_map(|(labels, _)| match labels {
            [of, bound] if of == world => Some((bound.parse().ok()?, self.rise(&name, labels))),
            _ => None,
        });
        let mut buckets: Vec<(f64, f64)> = own.chain([(0.0, 0.0)]).collect();
        buckets.sort_by(|a, b| a.0.total_cmp(&b.0));
        let rank = part * buckets.last()?.1;
        let pair = buckets.windows(2).find(|pair| pair[0].1 < rank && rank <= pair[1].1)?;
        let ((low, below), (high, within)) = (pair[0], pair[1]);
        let width = if high.is_finite() { high - low } else { 0.0 };
        Some(low + width * (rank - below) / (within - below))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn rates_and_quantiles_are_of_the_interval_alone() {
        let start = Instant::now();
        let scrape = |seconds, [a, b, c]: [u32; 3]| {
            let bucket = |le, count| format!("h_bucket{{world=\"w\",le=\"{le}\"}} {count}\n");
            let buckets = bucket("1", a) + &bucket("+Inf", c) + &bucket("3", b);
            let text = format!("# HELP\nworldkeep_build_info 1\nn {c}\n{buckets}");
            Scrape::parse(&text, start + Duration::from_secs(seconds)).unwrap()
        };
        let (old, new) = (&scrape(0, [50, 50, 50]), &scrape(2, [50, 58, 60]));
        let interval = Interval { old, new };
        assert_eq!(interval.per_second("n", &[]), 5.0);
        assert_eq!([0.4, 0.99].map(|q| interval.quantile("h", "w", q)), [Some(2.0), Some(3.0)]);
        assert_eq!(Interval { old, new: old }.quantile("h", "w", 0.5), None);
        assert!(Scrape::parse("<html>", start).is_none());
    }
}
