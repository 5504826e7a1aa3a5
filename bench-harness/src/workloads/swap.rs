//! Hot swaps: of code alone under a walking crowd, and of a schema that adds a column to a million rows.
//!
//! A pause is the time for which the executor ran no calls, as the server timed it. The crowd's own
//! latencies, taken over the same swaps, are the check from outside.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use worldkeep_module::Data;

use super::sweep::{BODIES, spawned};
use super::{crowd, median};
use crate::report::Report;
use crate::{Options, modules, process};

const SWAPS: u32 = 5;

fn pause_ms(published: &Value) -> Result<f64> {
    let pause = published["pause_ms"].as_f64().filter(|_| published["changed"] == true);
    pause.with_context(|| format!("the publish swapped nothing: {published}"))
}

pub fn run(args: &crowd::Args, options: &Options) -> Result<Report> {
    #[derive(Data)]
    struct Weighed {
        mass: f32,
    }

    let (plaza, with_mass) = (modules::build("plaza")?, modules::build("bodies-v2")?);
    let mut server = spawned(BODIES, options)?;
    let add_column_ms = pause_ms(&server.publish(&with_mass)?)?;
    server.crash_and_restart()?;
    let weighed = server.rows::<Weighed>("body")?.iter().filter(|body| body.mass == 2.5).count();
    drop(server);

    let (gap, mut pauses) =
        (Duration::from_secs(options.measured_seconds().into()) / (3 * SWAPS), Vec::new());
    let mut report = crowd::run_with(args, options, |server| {
        (0..SWAPS).try_for_each(|label| {
            std::thread::sleep(gap);
            process::fail_if_interrupted()?;
            pauses.push(pause_ms(&server.publish(&modules::relabelled(&plaza, label))?)?);
            Ok(())
        })
    })?;
    report.check(
        weighed == BODIES as usize,
        format!("{weighed} of {BODIES} rows have the new column"),
    );
    report.set("add_column_pause_ms", add_column_ms);
    report.set("swaps", SWAPS);
    report.set("swap_pause_max_ms", pauses.iter().copied().fold(0.0, f64::max));
    report.set("swap_pause_ms", median(pauses.into_iter()));
    Ok(report)
}
