//! Which accounts transfers touch, drawn ahead of time so that sending costs one array read.

use crate::Error;
use crate::error::require;

/// The most accounts, which bounds the table of weights at 800 MB.
const ACCOUNTS_MAX: u32 = 100_000_000;
/// Past this skew nearly every draw is the hottest account.
const ZIPF_MAX: f64 = 5.0;

/// Draws `count` pairs of different accounts below `accounts`.
///
/// Account `n` has the weight `1 / (n + 1)^zipf`, so a skew of 0 is uniform. The second account of
/// a pair is drawn again while it equals the first.
pub fn draw_pairs(
    accounts: u32,
    zipf: f64,
    count: usize,
    seed: u64,
) -> Result<Vec<(u32, u32)>, Error> {
    require((2..=ACCOUNTS_MAX).contains(&accounts), format!("use 2 to {ACCOUNTS_MAX} accounts"))?;
    require((0.0..=ZIPF_MAX).contains(&zipf), format!("the Zipf skew is 0 to {ZIPF_MAX}"))?;
    let mut total = 0.0;
    let cumulate = |rank| {
        total += f64::from(rank).powf(-zipf);
        total
    };
    let bounds: Vec<f64> = (1..=accounts).map(cumulate).collect();
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut draw = || {
        let point = rng.f64() * total;
        (bounds.partition_point(|&bound| bound <= point) as u32).min(accounts - 1)
    };
    let pair = |_| {
        let (from, mut to) = (draw(), draw());
        while to == from {
            to = draw();
        }
        (from, to)
    };
    Ok((0..count).map(pair).collect())
}

/// What a change of one account's balance adds, with wrapping, to a digest of all balances.
///
/// The digest is linear, so the sum over the transfers equals the sum over the accounts' net
/// changes, in any order. Each account has its own odd weight, so a lost transfer shows.
#[inline]
pub fn digest_term(account: u32, change: i64) -> u64 {
    let mixed = (u64::from(account) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    ((mixed ^ mixed >> 32) | 1).wrapping_mul(change as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(pairs: &[(u32, u32)], accounts: std::ops::Range<u32>) -> f64 {
        pairs.iter().filter(|pair| accounts.contains(&pair.0)).count() as f64 / pairs.len() as f64
    }

    #[test]
    fn zipf_gives_the_hottest_accounts_their_known_shares() {
        let pairs = draw_pairs(100_000, 1.5, 100_000, 1).unwrap();
        // The weights sum to zeta(1.5), less a tail of 2 / sqrt(100,000).
        assert!((share(&pairs, 0..1) - 1.0 / 2.606).abs() < 0.01);
        assert!((share(&pairs, 1..2) - 0.3536 / 2.606).abs() < 0.01);
        assert!(pairs.iter().all(|&(from, to)| from != to && from.max(to) < 100_000));
    }

    #[test]
    fn no_skew_is_uniform() {
        let pairs = draw_pairs(1000, 0.0, 100_000, 1).unwrap();
        for start in [0, 450, 900] {
            assert!((share(&pairs, start..start + 100) - 0.1).abs() < 0.01);
        }
    }

    #[test]
    fn draws_that_could_never_end_are_refused() {
        assert!(draw_pairs(1, 0.0, 1, 1).is_err());
        assert!(draw_pairs(10, f64::INFINITY, 1, 1).is_err());
    }
}
