//! Lays results out as a page.

use super::{Count, Results};
use crate::html::{Page, Plot, number};
use crate::measure::{Latency, Tally};

impl Results {
    /// The report, to which more can be added.
    pub fn page(&self) -> Page {
        let (summary, scenario) = (self.summary(), &self.scenario);
        let (figures, link) = (summary.figures, &scenario.link);
        let hosts =
            if summary.hosts == 1 { "one host".into() } else { format!("{} hosts", summary.hosts) };
        let subtitle = format!(
            "{} players from {hosts}, measured for {} s, over {} with {}% loss and {} ms of delay each way.",
            number(summary.players as f64),
            number(summary.seconds),
            link.transport,
            number(link.loss * 100.0),
            number(link.delay_ms),
        );
        let mut page = Page::new(scenario.title.as_deref().unwrap_or("Load report"), &subtitle);
        let mut faults = summary.faults();
        faults.extend(self.missing_shares().iter().map(|it| format!("share {it} is not included")));
        page.verdict(
            &faults,
            "Every call was answered, nobody was dropped, and every view ended right.",
        );
        page.figures(&[
            ("Visible p50", figures.visible_p50_ms, "ms"),
            ("Visible p99", figures.visible_p99_ms, "ms"),
            ("Action p99", summary.action_p99_ms, "ms"),
            ("Inputs", figures.inputs_per_s, "/s"),
            ("Actions", summary.actions_per_s, "/s"),
            ("Download each", figures.kbit_per_client, "kbit/s"),
        ]);
        page.plots(&self.plots());
        let row = |(name, count): (&String, &Count)| {
            let commonest = count.reasons.iter().max_by_key(|reason| reason.1);
            let counts = [count.committed, count.refused, count.unanswered];
            let [committed, refused, unanswered] = counts.map(|it| number(it as f64));
            let reason = commonest.map(|reason| reason.0.clone()).unwrap_or_default();
            vec![name.clone(), committed, refused, unanswered, reason]
        };
        let heads = ["Behaviour", "Committed", "Refused", "Unanswered", "Commonest refusal"];
        page.table(
            "Calls, over the whole run",
            &heads,
            &summary.behaviours.iter().map(row).collect::<Vec<_>>(),
        );
        let visits = [summary.newcomers, summary.returners, summary.left, summary.dropped];
        let visits = visits.map(|count| number(count as f64)).to_vec();
        page.table("Visits", &["Newcomers", "Returners", "Left", "Dropped"], &[visits]);
        page.listing("The scenario", &toml::to_string(scenario).unwrap_or_default());
        page
    }

    fn plots(&self) -> [Plot; 6] {
        let width = f64::from(1u32 << self.timeline.doublings);
        // `read` gets an interval's tally and its length, which for the last may be short.
        let series = |read: &dyn Fn(&Tally, f64) -> f64| -> Vec<_> {
            let point = |(at, tally): (usize, &Tally)| {
                let seconds = width.min(self.played_seconds - at as f64 * width);
                (at as f64 * width + seconds, read(tally, seconds))
            };
            self.timeline.intervals.iter().enumerate().map(point).collect()
        };
        let over_time = |title, unit| {
            Plot::new(title, "seconds", unit).shade(0.0..self.unmeasured_seconds(), "not measured")
        };
        let percentiles = |latency: &Latency| -> Vec<_> {
            // Up to where a single sample decides.
            let nines = (latency.count() as f64).log10().min(5.0);
            let at = |step| 100.0 * (1.0 - 10f64.powf(-nines * f64::from(step) / 120.0));
            (0..=120).map(at).map(|percent| (percent, latency.percentile_ms(percent))).collect()
        };
        let measured = &self.totals.measured;
        [
            over_time("From a step until a neighbour sees it", "ms")
                .line("p50", series(&|it, _| it.visible.percentile_ms(50.0)))
                .line("p99", series(&|it, _| it.visible.percentile_ms(99.0)))
                .line("worst", series(&|it, _| it.visible.percentile_ms(100.0))),
            Plot::by_percentile("Latency by percentile", "ms")
                .line("seen", percentiles(&measured.visible))
                .line("input", percentiles(&measured.commit))
                .line("action", percentiles(&measured.action)),
            over_time("From a call until its outcome", "ms")
                .line("input p50", series(&|it, _| it.commit.percentile_ms(50.0)))
                .line("input p99", series(&|it, _| it.commit.percentile_ms(99.0)))
                .line("action p99", series(&|it, _| it.action.percentile_ms(99.0))),
            over_time("Bandwidth of each player", "kbit/s")
                .line("down", series(&|it, seconds| it.figures(seconds).kbit_per_client))
                .line("up", series(&|it, seconds| it.figures(seconds).upload_kbit_per_client)),
            over_time("Calls", "a second")
                .line("inputs", series(&|it, seconds| it.figures(seconds).inputs_per_s))
                .line("actions", series(&|it, seconds| it.action.count() as f64 / seconds)),
            over_time("Players", "").line("online", series(&|it, seconds| it.seconds(1) / seconds)),
        ]
    }
}
