//! What the bots measure, as it is shown.

use load_bot::{Figures, Progress, Summary};

/// A line for each second. On a terminal each replaces the last, so the addresses stay in sight.
pub struct Ticker {
    players: usize,
    is_terminal: bool,
}

impl Ticker {
    pub fn new(players: usize, is_terminal: bool) -> Self {
        Self { players, is_terminal }
    }

    pub fn show(&self, Progress { online, figures, .. }: &Progress<'_>) {
        let Some(Figures { inputs_per_s, visible_p99_ms, kbit_per_client, .. }) = figures else {
            return;
        };
        let line = format!(
            "{online}/{} bots, {inputs_per_s:.0} steps/s, seen in {visible_p99_ms:.0} ms (p99), \
             {kbit_per_client:.0} kbit/s each",
            self.players
        );
        if self.is_terminal { eprint!("\r{line}\x1b[K") } else { eprintln!("{line}") }
    }
}

pub fn summary(Summary { players, seconds, figures, actions_per_s, .. }: &Summary) -> String {
    let Figures { inputs_per_s, visible_p50_ms, visible_p99_ms, kbit_per_client, .. } = figures;
    format!(
        "{players} bots for {seconds:.0} s: {inputs_per_s:.0} steps and {actions_per_s:.0} other \
         actions a second, all durable.\nNeighbours saw a step in {visible_p50_ms:.0} ms (p99 \
         {visible_p99_ms:.0} ms), at {kbit_per_client:.0} kbit/s each."
    )
}
