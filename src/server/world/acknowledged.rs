//! The newest acknowledged state of a world: a version, and perhaps some frames that follow it.
//!
//! Once the executor gives out a version, it must copy each page that it writes next. For small
//! transactions on scattered rows that costs more than running them, so under such load it gives
//! out a version only now and then. Whoever reads in between applies the frames since, once for all
//! readers, and never waits for the executor.

use std::sync::{Arc, OnceLock};

use worldkeep_schema::{Timestamp, TxnId};

use crate::store::Version;
use crate::txn::apply_frame;

#[derive(Clone)]
pub(super) struct Acknowledged {
    /// The last version that the executor gave out. The schema has not changed since.
    pub base: Version,
    last: Option<Arc<Link>>,
}

/// One group of batches, whose frames hold all that they changed.
struct Link {
    earlier: Option<Arc<Link>>,
    frames: Vec<Vec<u8>>,
    txn: TxnId,
    time: Timestamp,
    after: OnceLock<Version>,
}

impl From<Version> for Acknowledged {
    fn from(base: Version) -> Self {
        Self { base, last: None }
    }
}

impl Acknowledged {
    /// The state after some more frames, which lead to this transaction and time.
    pub fn followed_by(self, frames: Vec<Vec<u8>>, (txn, time): (TxnId, Timestamp)) -> Self {
        let link = Link { earlier: self.last, frames, txn, time, after: OnceLock::new() };
        Self { base: self.base, last: Some(Arc::new(link)) }
    }

    pub fn txn(&self) -> TxnId {
        self.last.as_ref().map_or(self.base.txn(), |link| link.txn)
    }

    pub fn time(&self) -> Timestamp {
        self.last.as_ref().map_or(self.base.time(), |link| link.time)
    }

    pub fn into_version(self) -> Version {
        let Some(last) = &self.last else { return self.base };
        last.after.get_or_init(|| last.catch_up(self.base)).clone()
    }
}

impl Link {
    /// Applies the frames since the newest version that anyone has worked out.
    fn catch_up(&self, base: Version) -> Version {
        let chain = || std::iter::successors(Some(self), |link| link.earlier.as_deref());
        let known =
            chain().enumerate().find_map(|(at, link)| Some((at, link.after.get()?.clone())));
        let (count, mut version) = known.unwrap_or((usize::MAX, base));
        let links: Vec<_> = chain().take(count).collect();
        for frame in links.iter().rev().flat_map(|link| &link.frames) {
            apply_frame(&mut version, frame).expect("the executor wrote this frame");
        }
        assert_eq!(version.txn(), self.txn, "no frame is missing");
        version.time = self.time;
        version
    }
}
