//! The machine's own limits, with none of Worldkeep's code, so that a result can be read as a share
//! of the one that bounds it.
//!
//! A limit is the best of many short rounds, since other work on the host can only lower it.

mod disk;
mod udp;

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use ring::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use serde_json::{Value, json};

use crate::report::Report;
use crate::{Options, cores, hardware, process, server};

/// An input or one update, and the packet that QUIC can always send.
const PACKET_BYTES: [(&str, usize); 2] = [("small", 100), ("full", 1200)];
/// Larger than the last cache of most processors.
const COPY_BYTES: usize = 512 << 20;
const SEALS_IN_ROUND: u32 = 2000;
/// The measured time is divided among this many measurements.
const PARTS: u32 = 12;

pub fn run(options: &Options) -> Result<Report> {
    let time = Duration::from_secs(options.measured_seconds().into()) / PARTS;
    let (mut report, directory) = (Report::default(), server::scratch_directory(options)?);
    report.set("fdatasync", disk::sync(directory.path(), time)?);
    report.set("file_read_bytes_per_s", disk::read_bytes_per_s(directory.path(), time)?);
    report.set("file_system", hardware::file_system(directory.path()));
    for (name, bytes) in PACKET_BYTES {
        report.set(&format!("udp_{name}"), udp::measure(bytes, false, time)?);
        report.set(&format!("aes_gcm_{name}"), seal(bytes, time)?);
    }
    report.set("udp_full_gso", udp::measure(PACKET_BYTES[1].1, true, time)?);
    report.set("memory", copy(time)?);
    Ok(report)
}

/// The seconds of the quickest of the rounds that fit in `time`, of which there are at least two.
fn quickest(time: Duration, mut round: impl FnMut() -> Result<()>) -> Result<f64> {
    let (deadline, mut rounds) = (Instant::now() + time, Vec::new());
    while rounds.len() < 2 || Instant::now() < deadline {
        process::fail_if_interrupted()?;
        let started = Instant::now();
        round()?;
        rounds.push(started.elapsed().as_secs_f64());
    }
    Ok(rounds.into_iter().fold(f64::INFINITY, f64::min))
}

/// Encrypts packets on one core, with the library that the server's QUIC uses.
fn seal(bytes: usize, time: Duration) -> Result<Value> {
    let failed = |_| anyhow!("AES-GCM failed");
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &[7; 16]).map_err(failed)?);
    // Nothing here is secret, so one nonce serves.
    let (nonce, header) = (|| Nonce::assume_unique_for_key([0; 12]), Aad::from([0; 12]));
    let mut packet = vec![1; bytes];
    let seconds = quickest(time, || {
        (0..SEALS_IN_ROUND).try_for_each(|_| {
            let tag = key.seal_in_place_separate_tag(nonce(), header, black_box(&mut packet));
            black_box(tag).map(drop).map_err(failed)
        })
    })?;
    let plain = packet.clone();
    key.seal_in_place_append_tag(nonce(), header, &mut packet).map_err(failed)?;
    let opened = key.open_in_place(nonce(), header, &mut packet).map_err(failed)?;
    ensure!(*opened == plain, "a sealed packet did not open as itself");
    let rate = f64::from(SEALS_IN_ROUND) / seconds;
    Ok(json!({ "packet_bytes": bytes, "packets_per_s": rate, "bytes_per_s": rate * bytes as f64 }))
}

/// Copies on one core and then on all. Each byte counts twice, as it is read and written.
fn copy(time: Duration) -> Result<Value> {
    let (from, mut to) = (vec![1u8; COPY_BYTES], vec![2u8; COPY_BYTES]);
    let cores = cores::available();
    let mut bytes_per_s = |threads: usize| {
        let share = COPY_BYTES.div_ceil(threads);
        to.fill(2);
        let seconds = quickest(time, || {
            std::thread::scope(|scope| {
                for (to, from) in to.chunks_mut(share).zip(from.chunks(share)) {
                    scope.spawn(|| black_box(to).copy_from_slice(from));
                }
            });
            Ok(())
        })?;
        ensure!(to == from, "a copy differs from its source");
        Ok(2.0 * COPY_BYTES as f64 / seconds)
    };
    Ok(json!({ "one_core_bytes_per_s": bytes_per_s(1)?, "bytes_per_s": bytes_per_s(cores)? }))
}
