//! A point in a world's history, as people name it.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use worldkeep_schema::{Timestamp, TxnId};

/// A point in a world's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Moment {
    /// The earliest that is still kept.
    Oldest,
    /// Just after this transaction.
    Txn(TxnId),
    /// Just after the last transaction at or before this time.
    Time(Timestamp),
    /// After the last transaction.
    Latest,
}

/// Text that names no moment.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct UnknownMoment(String);

/// A time in RFC 3339 and UTC, which [`Moment`] reads back.
pub fn format_time(time: Timestamp) -> String {
    jiff::Timestamp::from_microsecond(time.0).map_or(format!("{} µs", time.0), |at| at.to_string())
}

impl Moment {
    /// Whether a transaction with this number and time is at or before the moment.
    pub fn includes(self, txn: TxnId, time: Timestamp) -> bool {
        match self {
            Self::Oldest => false,
            Self::Txn(last) => txn <= last,
            Self::Time(last) => time <= last,
            Self::Latest => true,
        }
    }
}

impl FromStr for Moment {
    type Err = UnknownMoment;

    fn from_str(text: &str) -> Result<Self, UnknownMoment> {
        let text = text.trim();
        let ago = || {
            let span: Span = text.parse().ok().filter(|span: &Span| span.is_negative())?;
            let back: SignedDuration =
                span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
            jiff::Timestamp::now().checked_add(back).ok()
        };
        match text.to_ascii_lowercase().as_str() {
            "oldest" => return Ok(Self::Oldest),
            "latest" | "now" => return Ok(Self::Latest),
            _ => {}
        }
        if let Ok(txn) = text.parse() {
            return Ok(Self::Txn(TxnId(txn)));
        }
        if let Some(time) = text.parse::<jiff::Timestamp>().ok().or_else(ago) {
            return Ok(Self::Time(Timestamp(time.as_microsecond())));
        }
        Err(UnknownMoment(match text.parse::<jiff::civil::DateTime>() {
            Ok(local) => {
                format!("`{text}` has no time zone; write {local}Z for UTC, or {local}+01:00")
            }
            Err(_) => format!(
                "`{text:.80}` is not a transaction number, a time such as 2026-03-01T18:30:00Z or \
                 \"10m ago\", `oldest` or `latest`"
            ),
        }))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Oldest => f.write_str("oldest"),
            Self::Txn(txn) => txn.fmt(f),
            Self::Time(time) => f.write_str(&format_time(*time)),
            Self::Latest => f.write_str("latest"),
        }
    }
}
