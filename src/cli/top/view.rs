//! A sample as lines of text, in as many as there is room for.

use bytesize::ByteSize;

use super::sample::Sample;
use crate::cli::remote::one_line;

/// The longest name shown, which leaves room for the figures in 80 columns.
const NAME_CHARS_MAX: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Heading,
    Alarm,
}

pub type Line = (Style, String);

fn number(value: f64) -> String {
    match value {
        ..0.005 => "0".into(),
        ..0.995 => format!("{value:.2}"),
        ..9.95 => format!("{value:.1}"),
        ..1e4 => format!("{value:.0}"),
        ..1e7 => format!("{:.0}k", value / 1e3),
        _ => format!("{:.0}M", value / 1e6),
    }
}

fn spread(ms: Option<[f64; 2]>) -> String {
    ms.map_or("-".into(), |[p50, p99]| format!("{}/{}", number(p50), number(p99)))
}

fn age(seconds: Option<f64>) -> String {
    match seconds.map(|seconds| seconds as u64) {
        None => "never".into(),
        Some(s @ ..120) => format!("{s}s"),
        Some(s @ ..7200) => format!("{}m", s / 60),
        Some(s @ ..172_800) => format!("{}h", s / 3600),
        Some(s) => format!("{}d", s / 86_400),
    }
}

fn size(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

/// A heading and its rows. The first column is a name, and the others are figures.
fn columns<const N: usize>(heads: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Vec<Line> {
    let mut rows: Vec<_> = [heads.map(String::from)].into_iter().chain(rows).collect();
    rows.iter_mut().for_each(|row| row[0] = format!("{:.NAME_CHARS_MAX$}", one_line(&row[0])));
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].len()).max().unwrap_or(0));
    let line = |(number, row): (usize, &[String; N])| {
        let figures = (1..N).map(|at| format!("  {:>1$}", row[at], widths[at]));
        let text = format!("{:<1$}", row[0], widths[0]) + &figures.collect::<String>();
        (if number == 0 { Style::Heading } else { Style::Plain }, text)
    };
    rows.iter().enumerate().map(line).collect()
}

fn summary(sample: &Sample) -> Vec<Line> {
    let Sample { players, memory_bytes, memory_state, stopped_worlds, .. } = sample;
    let by = players.iter().map(|(transport, count)| format!("{transport} {count}"));
    let players = format!(
        "players {} ({})   cpu {:.0}%   refusals {}/s",
        players.values().sum::<u64>(),
        by.collect::<Vec<_>>().join(", "),
        sample.cpu_percent,
        number(sample.refusals_per_s)
    );
    let budget = sample.budget_bytes.map_or(", no budget".into(), |budget| {
        format!(" of {} ({}%)", size(budget), memory_bytes * 100 / budget.max(1))
    });
    let (style, state) = match memory_state.as_str() {
        "tight" => (Style::Alarm, "   TIGHT: refusing new players"),
        "full" => (Style::Alarm, "   FULL: refusing new players and growth"),
        _ => (Style::Plain, ""),
    };
    let memory = format!("memory {}{budget}{state}", size(*memory_bytes));
    let stopped = (*stopped_worlds > 0)
        .then(|| format!("stopped worlds: {stopped_worlds}; `worldkeep list` says why"));
    let failing = sample.worlds.iter().filter(|it| it.is_saving_failing);
    let failing = failing.map(|it| format!("a snapshot or backup of `{}` has failed", it.world));
    let alarms = stopped.into_iter().chain(failing.take(3)).map(|text| (Style::Alarm, text));
    [(Style::Plain, players), (style, memory)].into_iter().chain(alarms).collect()
}

fn sections(Sample { worlds, reducers, tables, .. }: &Sample) -> [Vec<Line>; 4] {
    let commits = worlds.iter().map(|it| {
        [
            it.world.clone(),
            it.players.to_string(),
            number(it.calls_per_s),
            number(it.failures_per_s),
            spread(it.commit_ms),
            spread(it.fsync_ms),
            age(it.snapshot_age_s),
            age(it.backup_age_s),
        ]
    });
    let fanouts = worlds.iter().map(|it| {
        [
            it.world.clone(),
            format!("{}/{}/{}", it.intake_queue, it.log_queue, it.fanout_queue),
            spread(it.fanout_ms),
            number(it.updates_per_s),
            size(it.fanout_bytes_per_s as u64),
            number(it.skipped_ticks_per_s),
        ]
    });
    let reducers = reducers.iter().map(|it| {
        [
            format!("{}.{}", it.world, it.reducer),
            number(it.cpu_percent),
            number(it.calls_per_s),
            number(it.failures_per_s),
            number(it.aborts_per_s),
            number(it.calls as f64),
        ]
    });
    let tables = tables.iter().map(|it| {
        let name = format!("{}.{}", it.world, it.table);
        [name, it.rows.to_string(), size(it.row_bytes), size(it.index_bytes)]
    });
    [
        columns(
            ["WORLD", "PLAYERS", "CALLS/S", "FAIL/S", "COMMIT MS", "FSYNC MS", "SAVED", "BACKUP"],
            commits,
        ),
        columns(
            ["WORLD", "QUEUED IN/LOG/OUT", "FAN-OUT MS", "UPDATES/S", "SENT/S", "SKIPS/S"],
            fanouts,
        ),
        columns(["REDUCER", "CPU%", "CALLS/S", "FAIL/S", "ABORTS/S", "CALLS"], reducers),
        columns(["TABLE", "ROWS", "MEMORY", "INDEXES"], tables),
    ]
}

/// At most `height` lines. The sections get the same number of rows each, or all that they have.
pub fn lines(sample: &Sample, height: usize) -> Vec<Line> {
    let (mut lines, sections) = (summary(sample), sections(sample));
    let needs = |rows: usize| sections.iter().map(|it| 1 + it.len().min(1 + rows)).sum::<usize>();
    let rows = (1..=height).take_while(|&rows| lines.len() + needs(rows) <= height).last();
    for section in sections {
        lines.extend(rows.map(|_| (Style::Plain, String::new())));
        lines.extend(section.into_iter().take(1 + rows.unwrap_or(1)));
    }
    lines.truncate(height);
    lines
}
