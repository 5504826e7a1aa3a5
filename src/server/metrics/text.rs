//! Prometheus's text format, and the histograms that are written in it.

use std::fmt::{Display, Write};
use std::time::Duration;

use crate::limits::LATENCY_BUCKETS_US;

/// Every latency since the server started, in fixed buckets.
#[derive(Clone, Copy, Default)]
pub(in crate::server) struct Buckets {
    /// The last is for what is above every bound.
    counts: [u64; LATENCY_BUCKETS_US.len() + 1],
    sum_s: f64,
}

impl Buckets {
    pub fn add(&mut self, latency: Duration, count: u64) {
        let at = LATENCY_BUCKETS_US.partition_point(|&us| Duration::from_micros(us) < latency);
        self.counts[at] += count;
        self.sum_s += latency.as_secs_f64() * count as f64;
    }
}

type Labels<'a> = [(&'a str, &'a str)];

/// A scrape being written. Each sample belongs to the family that was opened last.
#[derive(Default)]
pub(super) struct Text {
    pub out: String,
    name: &'static str,
}

impl Text {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.open(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)
    }

    pub fn histograms(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.open(name, "histogram", help)
    }

    fn open(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.name = name;
        _ = writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {kind}");
        self
    }

    pub fn sample(&mut self, labels: &Labels<'_>, value: impl Display) {
        self.line("", labels, value);
    }

    /// The family's only sample, if it is known.
    pub fn only(&mut self, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.sample(&[], value));
    }

    pub fn histogram(&mut self, world: &str, Buckets { counts, sum_s }: &Buckets) {
        let bounds = LATENCY_BUCKETS_US.iter().map(|&us| (us as f64 / 1e6).to_string());
        let mut so_far = 0;
        for (bound, count) in bounds.chain(["+Inf".into()]).zip(counts) {
            so_far += count;
            self.line("_bucket", &[("world", world), ("le", &bound)], so_far);
        }
        self.line("_sum", &[("world", world)], sum_s);
        self.line("_count", &[("world", world)], so_far);
    }

    fn line(&mut self, suffix: &str, labels: &Labels<'_>, value: impl Display) {
        let out = &mut self.out;
        out.extend([self.name, suffix]);
        for (at, (name, text)) in labels.iter().enumerate() {
            out.extend([if at == 0 { "{" } else { "," }, name, "=\""]);
            text.chars().for_each(|c| match c {
                '\n' => out.push_str("\\n"),
                '\\' | '"' => out.extend(['\\', c]),
                _ => out.push(c),
            });
            out.push('"');
        }
        _ = writeln!(out, "{} {value}", if labels.is_empty() { "" } else { "}" });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_cannot_end_its_line_and_a_bound_is_inside_its_bucket() {
        let (mut text, mut buckets) = (Text::default(), Buckets::default());
        text.family("a_total", "A.").sample(&[("x", "\"} 1\n\\")], 2);
        assert!(text.out.ends_with("counter\na_total{x=\"\\\"} 1\\n\\\\\"} 2\n"), "{}", text.out);
        buckets.add(Duration::from_millis(1), 3);
        buckets.add(Duration::from_secs(60), 1);
        text.histograms("b", "B.").histogram("w", &buckets);
        for end in ["\"0.0005\"} 0", "\"0.001\"} 3", "\"10\"} 3", "\"+Inf\"} 4", "} 60.003"] {
            assert!(text.out.lines().any(|line| line.ends_with(end)), "{end}: {}", text.out);
        }
    }
}
