//! What each identity or address has used, in bounded memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, RandomState};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use super::rate::Bucket;
use crate::limits::ACCOUNTS_IDLE_MAX;
use crate::server::health::lock;

/// Enough that tidying one takes well under a millisecond.
const STRIPES: usize = 256;

pub(super) struct Account {
    pub buckets: Box<[Bucket]>,
    open: [AtomicU32; 3],
}

/// One of a limited number of things open at once. Dropping it makes room for the next.
#[must_use]
pub struct Place {
    pub(super) account: Arc<Account>,
    kind: usize,
}

impl Place {
    /// Fails with the limit if that many are open.
    pub(super) fn take(
        account: Arc<Account>,
        kind: usize,
        most: Option<NonZeroU32>,
    ) -> Result<Self, NonZeroU32> {
        let before = account.open[kind].fetch_add(1, Ordering::Relaxed);
        let place = Self { account, kind };
        most.filter(|most| before >= most.get()).map_or(Ok(place), Err)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.account.open[self.kind].fetch_sub(1, Ordering::Relaxed);
    }
}

struct Stripe<K> {
    accounts: HashMap<K, Arc<Account>>,
    tidy_at: usize,
}

pub(super) struct Accounts<K> {
    stripes: Box<[Mutex<Stripe<K>>]>,
    hasher: RandomState,
    buckets: usize,
}

impl<K: Hash + Eq> Accounts<K> {
    pub fn new(buckets: usize) -> Self {
        let stripe = |_| Mutex::new(Stripe { accounts: HashMap::new(), tidy_at: 0 });
        Self { stripes: (0..STRIPES).map(stripe).collect(), hasher: RandomState::new(), buckets }
    }

    /// The key's account. It is not forgotten while anyone holds it.
    pub fn get(&self, key: K, now_ns: u64) -> Arc<Account> {
        let mut stripe = lock(&self.stripes[self.hasher.hash_one(&key) as usize % STRIPES]);
        if let Some(account) = stripe.accounts.get(&key) {
            return account.clone();
        }
        if stripe.accounts.len() >= stripe.tidy_at {
            stripe.tidy(now_ns);
        }
        let buckets = (0..self.buckets).map(|_| Bucket::default()).collect();
        let account = Arc::new(Account { buckets, open: Default::default() });
        stripe.accounts.insert(key, account.clone());
        account
    }
}

impl<K> Stripe<K> {
    fn tidy(&mut self, now_ns: u64) {
        let half = ACCOUNTS_IDLE_MAX / STRIPES / 2;
        let mut debtors = 0;
        self.accounts.retain(|_, account| {
            if Arc::strong_count(account) > 1 {
                return true;
            }
            let owes = !account.buckets.iter().all(|bucket| bucket.is_paid_off(now_ns));
            debtors += usize::from(owes);
            owes && debtors <= half
        });
        self.tidy_at = self.accounts.len() + self.accounts.len().clamp(8, half);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_keys_takes_bounded_memory_and_forgives_nobody_who_is_connected() {
        let (accounts, rate) = (Accounts::new(1), "1/h".parse().unwrap());
        let connected = accounts.get(0, 0);
        for key in 0..3 * ACCOUNTS_IDLE_MAX {
            accounts.get(key, 0).buckets[0].take(rate, 1, 0).unwrap();
        }
        let kept: usize = accounts.stripes.iter().map(|s| lock(s).accounts.len()).sum();
        assert!(kept <= ACCOUNTS_IDLE_MAX + 1, "{kept}");
        assert!(Arc::ptr_eq(&connected, &accounts.get(0, 0)));
    }
}
