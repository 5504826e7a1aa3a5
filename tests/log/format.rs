//! Holds the code to format 1 as `docs/formats.md` draws it, so that old logs stay readable.

use std::path::Path;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::history::{replay, segments_of};
use crate::sim_disk::{Files, SimDisk};

const SALT: u64 = 0x0123_4567_89AB_CDEF;
const FIRST: &str = "0000000001-00000000000000000001.log";
const SECOND: &str = "0000000002-00000000000000000004.log";

struct Drawn {
    bytes: Vec<u8>,
    sequence: u64,
    chain: u64,
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Drawn {
    fn segment(sequence: u64, first_txn: u64, previous_end: u64, previous_chain: u64) -> Drawn {
        let fields = words(&[1, SALT, sequence, first_txn, 16384, previous_end, previous_chain]);
        let mut bytes = [&b"WKEEPLOG"[..], &fields].concat();
        let chain = xxh3_64(&bytes);
        bytes.extend(chain.to_le_bytes());
        bytes.resize(16384, 0);
        Drawn { bytes, sequence, chain }
    }

    fn frame(&mut self, at: u64, txns: [u64; 2], durable: u64, flags: u64, payload: &[u8]) {
        let sizes = txns[1] | (payload.len() as u64) << 32;
        let checksum = xxh3_64_with_seed(payload, SALT);
        let header = words(&[SALT, self.chain, txns[0], sizes, durable, flags, checksum]);
        self.chain = xxh3_64_with_seed(&header, self.sequence.rotate_left(40) ^ at);
        let frame = [&header[..], &self.chain.to_le_bytes(), payload].concat();
        self.bytes[at as usize..][..frame.len()].copy_from_slice(&frame);
    }
}

#[test]
fn the_documented_bytes_are_what_is_read_and_written() {
    let mut first = Drawn::segment(1, 1, 0, 0);
    first.frame(8192, [1, 0], 8192, 0, b"schema");
    first.frame(8264, [1, 2], 8192, 1, b"two");
    let disk = SimDisk::holding("log", &Files::from([(FIRST.to_owned(), first.bytes.clone())]));
    let (mut log, _, mut history) =
        replay(disk.shared(), Path::new("log"), segments_of(4)).unwrap();
    assert_eq!(history.frames, [(1, 0, b"schema".to_vec()), (1, 2, b"two".to_vec())]);

    history.append(&mut log, 1, b"third").unwrap();
    log.seal().unwrap();
    first.frame(12288, [3, 1], 12288, 1, b"third");
    let mark = [b"WKEEPNXT", &first.bytes[64..72]].concat();
    first.bytes[4096..4112].copy_from_slice(&mark);
    let mut second = Drawn::segment(2, 4, 16384, first.chain);
    second.frame(8192, [4, 0], 8192, 3, b"");
    assert!(disk.files("log")[FIRST] == first.bytes);
    assert!(disk.files("log")[SECOND] == second.bytes);
}
