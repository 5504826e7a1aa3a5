//! What the engine's sources get in place of checksums.
//!
//! Every checksum is the same number, so a mutated file still verifies and reaches the decoder
//! behind it. The product itself has no way to skip a check.

/// Not 0, which a snapshot takes to mean that it has no parent.
const CHECKSUM: u64 = u64::from_le_bytes(*b"checksum");

pub fn xxh3_64(_: &[u8]) -> u64 {
    CHECKSUM
}

pub fn xxh3_64_with_seed(_: &[u8], _: u64) -> u64 {
    CHECKSUM
}

pub struct Xxh3;

impl Xxh3 {
    pub fn new() -> Self {
        Self
    }

    pub fn update(&mut self, _: &[u8]) {}

    pub fn digest(&self) -> u64 {
        CHECKSUM
    }

    pub fn digest128(&self) -> u128 {
        CHECKSUM.into()
    }
}
