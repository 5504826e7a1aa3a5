//! What each row holds. The peer's module compiles this file too.

/// A different number for each number, with no pattern to it.
fn scramble(number: u64) -> u64 {
    let step = |bits: u64| (bits ^ bits >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    step(step(step(number + 1)))
}

/// The `kind`, `amount` and `noise` that the row with this number starts with.
pub fn values_of(number: u64) -> [u64; 3] {
    let noise = scramble(number);
    [(noise >> 40) % 1000, (noise >> 8) % 1_000_000, noise]
}
