//! Frame payloads, through each of the three ways to apply them.
//!
//! The first byte says how much of the sample's history comes first. The parts after it are payloads.

use std::convert::Infallible;

use worldkeep_schema::{Timestamp, TxnId};

use super::{Target, Verdict};
use crate::contents::contents;
use crate::parts;
use crate::sample::{self, HISTORY};
use crate::store::Version;
use crate::txn::{Entries, FrameError, Replayer, apply_frame, load_end, load_parts, time_of};

/// Frame payloads. `apply_frame`, `Entries` and `Replayer` must all refuse, or give the same world.
pub const FRAMES: Target = Target { name: "frames", decode, seeds };

fn decode(input: &[u8]) -> Verdict {
    let (&known, input) = input.split_first().ok_or("no starting point")?;
    let last_known = HISTORY.iter().take(known.into()).next_back();
    let start = last_known.map_or_else(Version::empty, |(_, world)| world.clone());
    let payloads = parts::split(input);

    let mut whole = start.clone();
    let by_frame = payloads.iter().try_for_each(|payload| apply_frame(&mut whole, payload));
    let mut stepped = start.clone();
    let by_entry = payloads.iter().try_for_each(|payload| step_through(&mut stepped, payload));
    let mut replayer = Replayer::new(start);
    let in_lanes = replayer.apply(&payloads);

    assert_eq!(by_frame.is_ok(), by_entry.is_ok(), "{by_frame:?}, {by_entry:?}");
    assert_eq!(by_frame.is_ok(), in_lanes.is_ok(), "{by_frame:?}, {in_lanes:?}");
    by_frame?;
    let expected = contents(&whole);
    assert_eq!(contents(&replayer.finish()), expected, "in lanes");
    assert_eq!(contents(&stepped), expected, "entry by entry");
    Ok(())
}

fn step_through(world: &mut Version, payload: &[u8]) -> Result<(), FrameError> {
    let mut entries = Entries::new(payload);
    while let Some(entry) = entries.next(world)? {
        assert_eq!(time_of(payload), Some(entry.time));
        entry.apply(world)?;
    }
    Ok(())
}

fn seeds() -> Vec<Vec<u8>> {
    let mut load = Vec::new();
    let Ok(()) = load_parts(sample::world(), |part| {
        load.push(part.to_vec());
        Ok::<_, Infallible>(())
    });
    load.push(load_end(TxnId(40), Timestamp(5), "restore"));
    let mut seeds = vec![[vec![2], parts::join(load)].concat()];
    for known in 0..HISTORY.len() {
        for end in known + 1..=HISTORY.len() {
            let payloads = HISTORY[known..end].iter().map(|(payload, _)| payload);
            seeds.push([vec![known as u8], parts::join(payloads)].concat());
        }
    }
    seeds
}
