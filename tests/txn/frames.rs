//! What frames hold, and frames that are damaged, out of place or from the future.

use fastrand::Rng;
use worldkeep::txn::{FrameError, Strategy, apply_frame, schema_frame};
use worldkeep_schema::Type;

use crate::histories::history;
use crate::random_calls::{DURABLE_TABLES, module};
use crate::world::{World, call, encoded_rows, replay};

#[test]
fn a_damaged_frame_is_refused_or_applied_but_never_panics() {
    let (mut refused, mut applied) = (0, 0);
    for seed in 0..3 {
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut world = World::new(module(), Strategy::Serial);
        history(seed, true).iter().for_each(|batch| drop(world.run(batch)));
        let mut version = replay(&[]);
        for frame in &world.frames {
            for _ in 0..150 {
                let mut junk = frame.clone();
                for _ in 0..rng.usize(1..4) {
                    let at = rng.usize(..junk.len());
                    match rng.u8(..8) {
                        0 => junk.truncate(at + 1),
                        1 => junk.insert(at, rng.u8(..)),
                        2 => rng.fill(&mut junk[at..]),
                        3 => junk[at] = 0xff,
                        _ => junk[at] ^= 1 << rng.u8(..8),
                    }
                }
                let mut damaged = version.clone();
                if apply_frame(&mut damaged, &junk).is_err() {
                    refused += 1;
                    continue;
                }
                applied += 1;
                for table in DURABLE_TABLES {
                    let Some(len) = damaged.table_named(table).map(|t| t.len()) else { continue };
                    assert_eq!(encoded_rows(&damaged, table).len(), len);
                }
            }
            apply_frame(&mut version, frame).unwrap();
        }
    }
    assert!(refused > 1000 && applied > 1000, "{refused} refused, {applied} applied");
}

#[test]
fn a_frame_that_does_not_follow_from_the_world_is_refused_with_the_reason() {
    let mut world = World::new(bank::module(), Strategy::Serial);
    world.commit(&[call("seed", (2u32, 10i64))]);
    let refusal = |frame: &[u8]| apply_frame(&mut replay(&world.frames), frame).unwrap_err();
    assert_eq!(
        refusal(&world.frames[1]).to_string(),
        "transaction 3 does not follow from the state of table `account`"
    );
    let mut retyped = bank::module().schema().clone();
    retyped.tables[0].columns[1].ty = Type::String;
    assert!(matches!(refusal(&schema_frame("other", &retyped)), FrameError::Migration(_)));
    assert!(matches!(refusal(&[99]), FrameError::UnknownKind(99)));
    assert!(matches!(refusal(&[]), FrameError::Malformed(_)));
}

#[test]
fn frames_hold_no_trace_of_failed_calls_so_every_strategy_writes_the_same_bytes() {
    for seed in 100..112 {
        let [serial, parallel] = [Strategy::Serial, Strategy::Parallel].map(|strategy| {
            let mut world = World::new(module(), strategy);
            history(seed, true).iter().for_each(|batch| drop(world.run(batch)));
            world.frames
        });
        assert!(serial == parallel, "seed {seed}");
    }
}
