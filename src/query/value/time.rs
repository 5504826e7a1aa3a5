//! Reading moments and spans from text, and taking them apart. The calendar is that of UTC.

use jiff::civil::{Date, DateTime};
use jiff::tz::Offset;
use jiff::{Span, SpanRelativeTo};
use worldkeep_schema::{Duration, Timestamp};

use super::Value;
use super::number::overflow;
use crate::query::error::{Result, fault};

const SECOND: i64 = 1_000_000;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
const DAY: i64 = 24 * HOUR;

/// What [`truncate`] takes.
pub const UNITS: &[&str] = &[
    "microsecond",
    "millisecond",
    "second",
    "minute",
    "hour",
    "day",
    "week",
    "month",
    "quarter",
    "year",
];

/// What [`extract`] takes of a moment.
pub const MOMENT_PARTS: &[&str] = &[
    "epoch", "second", "minute", "hour", "day", "dow", "isodow", "doy", "week", "month", "quarter",
    "year",
];

/// What [`extract`] takes of a span.
pub const SPAN_PARTS: &[&str] = &["epoch", "second", "minute", "hour", "day"];

/// RFC 3339, the same without an offset or a time, or microseconds.
pub fn parse_timestamp(text: &str) -> Option<Timestamp> {
    let in_utc = || Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let moment = || text.parse::<jiff::Timestamp>().ok().or_else(in_utc);
    text.parse().ok().or_else(|| Some(moment()?.as_microsecond())).map(Timestamp)
}

/// `1 hour 30 minutes`, `90s`, `01:30:00`, ISO 8601, or microseconds.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let span = || {
        let span: Span = text.parse().or_else(|_| text.to_lowercase().parse()).ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_micros().try_into().ok()
    };
    text.parse().ok().or_else(span).map(Duration)
}

fn date(moment: Timestamp) -> Result<Date> {
    let moment = jiff::Timestamp::from_microsecond(moment.0)
        .map_err(|_| fault!(Value, "the timestamp {} is outside the calendar", moment.0))?;
    Ok(Offset::UTC.to_datetime(moment).date())
}

/// The start of the `unit` that holds `moment`.
pub fn truncate(unit: &str, moment: Timestamp) -> Result<Value> {
    let (step, days_back) = match unit {
        "microsecond" => (1, 0),
        "millisecond" => (1000, 0),
        "second" => (SECOND, 0),
        "minute" => (MINUTE, 0),
        "hour" => (HOUR, 0),
        "day" => (DAY, 0),
        "week" => (DAY, date(moment)?.weekday().to_monday_zero_offset().into()),
        _ => {
            let date = date(moment)?;
            let months = match unit {
                "month" => 1,
                "quarter" => 3,
                _ => 12,
            };
            let first = Date::new(date.year(), (date.month() - 1) / months * months + 1, 1);
            (DAY, date.day_of_year() - first.map_err(|_| overflow())?.day_of_year())
        }
    };
    let start = moment.0.checked_sub(moment.0.rem_euclid(step) + i64::from(days_back) * DAY);
    start.map(|start| Value::Timestamp(Timestamp(start))).ok_or_else(overflow)
}

/// One part of a moment or span. `epoch` and `second` are floats, and the others integers.
pub fn extract(part: &str, value: &Value) -> Result<Value> {
    let (micros, in_day) = match *value {
        Value::Timestamp(Timestamp(micros)) => (micros, micros.rem_euclid(DAY)),
        Value::Duration(Duration(micros)) => (micros, micros % DAY),
        _ => return Ok(Value::Null),
    };
    let date = || date(Timestamp(micros));
    let number: i64 = match part {
        "epoch" => return Ok(Value::F64(micros as f64 / SECOND as f64)),
        "second" => return Ok(Value::F64((in_day % MINUTE) as f64 / SECOND as f64)),
        "minute" => in_day % HOUR / MINUTE,
        "hour" => in_day / HOUR,
        "day" if matches!(value, Value::Duration(_)) => micros / DAY,
        "day" => date()?.day().into(),
        "dow" => date()?.weekday().to_sunday_zero_offset().into(),
        "isodow" => date()?.weekday().to_monday_one_offset().into(),
        "doy" => date()?.day_of_year().into(),
        "week" => date()?.iso_week_date().week().into(),
        "month" => date()?.month().into(),
        "quarter" => ((date()?.month() + 2) / 3).into(),
        _ => date()?.year().into(),
    };
    Ok(Value::Int(number.into()))
}
