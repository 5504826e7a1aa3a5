//! Parallel replay equals applying the frames one by one.

use fastrand::Rng;
use worldkeep::log::Log;
use worldkeep::store::Version;
use worldkeep::txn::{Executor, Replayer, Strategy, apply_frame, schema_frame};
use worldkeep_schema::Timestamp;

use crate::game::{Likeness, batch, call};
use crate::random_calls::{self, Setting};
use crate::session::{Record, Session, WORLD, files_on, open, segments_of};
use crate::sim_disk::SimDisk;

/// Replays in random runs on 1 to 4 threads, looking at the world between some of them.
fn check(seed: u64, frames: &[Vec<u8>], likeness: impl Fn(&Version) -> Likeness + Sync) {
    let mut plain = Version::empty();
    let after = |frame: &Vec<u8>| apply_frame(&mut plain, frame).map(|()| plain.clone()).unwrap();
    let expected: Vec<_> = frames.iter().map(after).collect();
    let payloads: Vec<_> = frames.iter().map(Vec::as_slice).collect();
    for threads in 1..=4 {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let (mut rng, context) =
            (Rng::with_seed(seed + threads as u64), format!("seed {seed}, {threads} threads"));
        pool.install(|| {
            let (mut world, mut done) = (Replayer::new(Version::empty()), 0);
            while done < frames.len() {
                let most = if rng.bool() { 8 } else { frames.len() };
                let run = done..frames.len().min(done + rng.usize(1..=most));
                let ends = world.apply(&payloads[run.clone()]).expect(&context);
                assert!(
                    ends.into_iter().eq(expected[run.clone()].iter().map(Version::txn)),
                    "{context}"
                );
                done = run.end;
                if rng.bool() || done == frames.len() {
                    assert_eq!(world.version().time(), expected[done - 1].time(), "{context}");
                    likeness(world.version())
                        .check(&likeness(&expected[done - 1]))
                        .expect(&context);
                }
            }
        });
    }
}

#[test]
fn histories_with_publishes_and_loads_replay_alike_on_any_number_of_threads() {
    for seed in 0..24 {
        let (mut rng, disk) = (Rng::with_seed(seed), SimDisk::new(seed, None));
        let mut record = Record::create(&files_on(&disk), false);
        let mut session = Session::new(open(&files_on(&disk)).unwrap(), &mut record);
        session.run(&[call("pave", (0u32, rng.u32(..3000)))]).unwrap();
        for _ in 0..120 {
            let (known, kind) = (&session.record.versions, rng.u8(..40));
            match kind {
                0 => session.switch(rng.bool()),
                1 => session.rewind(*known.keys().nth(rng.usize(..known.len())).unwrap()),
                _ => session.run(&[(); 4].map(|()| call("act", rng.u64(..)))),
            }
            .unwrap();
        }
        session.log.commit().unwrap();
        let (mut frames, dir) = (Vec::new(), format!("{WORLD}/log"));
        Log::open(disk.shared(), dir.as_ref(), segments_of(4), |frame| {
            frames.push(frame.payload.to_vec());
            Ok(())
        })
        .unwrap();
        check(seed, &frames, Likeness::of);
    }
}

#[test]
fn histories_of_many_jobs_and_every_kind_of_index_replay_alike_on_any_number_of_threads() {
    let module = random_calls::module();
    for (seed, units) in [(0, 8), (1, 60), (2, 1200), (3, 2600)] {
        let (mut rng, setting) = (Rng::with_seed(seed), Setting { units, shows_order: false });
        let (mut frames, mut version) =
            (vec![schema_frame("test", module.schema())], Version::empty());
        apply_frame(&mut version, &frames[0]).unwrap();
        let mut executor = Executor::new(version, module.clone(), Strategy::Serial);
        let mut calls = vec![call("populate", (seed, setting))];
        for at in 0..100 {
            let frame = executor.run(&batch(executor.version(), Timestamp(at), &calls)).frame;
            frames.extend((!frame.is_empty()).then_some(frame));
            calls = (0..rng.u8(1..40)).map(|_| call("act", (rng.u64(..), setting))).collect();
        }
        let bytes: usize = frames.iter().map(Vec::len).sum();
        assert!(units < 2000 || bytes > 2 * worldkeep::limits::REPLAY_JOB_BYTES, "{bytes} bytes");
        check(seed, &frames, |version| {
            Likeness::probing(version, module.clone(), call("audit", setting))
        });
    }
}
