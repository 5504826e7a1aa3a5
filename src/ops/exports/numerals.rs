//! Numbers as spreadsheets save them around the world: `1,5`, `1 234 567`, `1.234,50`.
//!
//! `1,234` has two readings. It is given the likelier one for its column, and the file is refused
//! in the end unless its other numbers bear that out.

use std::borrow::Cow;
use std::str::FromStr;

use super::error::{Fault, excerpt};

/// The digits of a number that Excel keeps. It turns the rest into zeros.
const DIGITS_KEPT: usize = 15;

/// A number with this many digits before its closing zeros is not one that someone chose as round.
const DIGITS_OF_NO_ROUND_NUMBER: usize = 12;

/// Marks that only ever group digits.
const GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// What comes before a number's fraction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DecimalMark {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("expected point or comma"),
        }
    }
}

impl DecimalMark {
    fn of(c: char) -> Self {
        if c == '.' { Self::Point } else { Self::Comma }
    }

    fn char(self) -> char {
        if self == Self::Point { '.' } else { ',' }
    }

    fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }
}

/// A number whose reading rests on the file's decimal mark.
struct Doubt {
    text: String,
    place: (u64, usize),
}

/// What one file has shown of its way of writing numbers.
pub(super) struct Numerals {
    /// The line and the leaf that are being read.
    pub place: (u64, usize),
    given: Option<DecimalMark>,
    /// Commas separate the cells, as in an export, so a point before a fraction is no guess.
    is_as_exported: bool,
    /// For each mark, whether some number can only be read with it.
    proven: [bool; 2],
    /// For each mark, the first number that was read with it and could be read with the other.
    doubts: [Option<Doubt>; 2],
}

impl Numerals {
    pub fn new(given: Option<DecimalMark>, is_as_exported: bool) -> Self {
        let proven = [is_as_exported, false];
        Self { place: (0, 0), given, is_as_exported, proven, doubts: [None, None] }
    }

    /// The number without grouping and with a decimal point. Other text comes back as it is.
    pub fn plain<'a>(&mut self, cell: &'a str, is_whole: bool) -> Result<Cow<'a, str>, Fault> {
        let is_bare = cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        let plain = if is_bare { None } else { self.respell(cell, is_whole) };
        let plain = plain.map_or(Cow::Borrowed(cell), Cow::Owned);
        if is_whole && has_lost_digits(&plain) {
            return Err(Fault::new(format_args!(
                "`{0}` ends in zeros after {DIGITS_KEPT} digits, as Excel leaves a number that it \
                 has rounded; put back the full value, or write '{0} if this is exact",
                excerpt(cell)
            )));
        }
        Ok(plain)
    }

    fn respell(&mut self, cell: &str, is_whole: bool) -> Option<String> {
        if let Some(mark) = self.given {
            return read_with(mark, cell);
        }
        match [DecimalMark::Point, DecimalMark::Comma].map(|mark| read_with(mark, cell)) {
            [Some(point), Some(comma)] if point != comma => {
                let found = DecimalMark::of(cell.chars().find(|c| matches!(c, '.' | ','))?);
                let mark = if is_whole { found.other() } else { found };
                if !(self.is_as_exported && found == DecimalMark::Point && !is_whole) {
                    let doubt = || Doubt { text: cell.into(), place: self.place };
                    self.doubts[mark as usize].get_or_insert_with(doubt);
                }
                Some(if mark == DecimalMark::Point { point } else { comma })
            }
            [Some(either), Some(_)] => Some(either),
            [point, comma] => {
                self.proven[0] |= point.is_some();
                self.proven[1] |= comma.is_some();
                point.or(comma)
            }
        }
    }

    /// The first number, with its line and leaf, whose reading the file has not borne out.
    pub fn doubt(&self) -> Option<((u64, usize), Fault)> {
        let unsettled = (0..2).filter(|&mark| !self.proven[mark] || self.proven[1 - mark]);
        let doubts = unsettled.filter_map(|mark| self.doubts[mark].as_ref());
        let Doubt { text, place } = doubts.min_by_key(|doubt| doubt.place)?;
        let (fraction, whole) = (text.replace(',', "."), text.replace(['.', ','], ""));
        let why = format!(
            "`{text}` could be {whole} or the fraction {fraction}; pass --decimal point or \
             --decimal comma to say which mark comes before a fraction"
        );
        Some((*place, Fault::new(why)))
    }
}

/// The plain spelling of `text`, if it is a number when `mark` is the decimal mark.
fn read_with(mark: DecimalMark, text: &str) -> Option<String> {
    let unsigned = text.strip_prefix(['-', '−', '+']).unwrap_or(text);
    let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
    let (number, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once(mark.char()).unwrap_or((number, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    if !is_digits(fraction) || whole.len() + fraction.len() == 0 {
        return None;
    }
    let groups = || whole.split(|c| c == mark.other().char() || GROUP_MARKS.contains(&c));
    let is_grouped = || {
        let fits = |(at, group): (usize, &str)| match at {
            0 => (1..=3).contains(&group.len()) && !group.starts_with('0'),
            _ => group.len() == 3,
        };
        exponent.is_empty() && groups().all(is_digits) && groups().enumerate().all(fits)
    };
    let point = if fraction.is_empty() { "" } else { "." };
    (is_digits(whole) || is_grouped())
        .then(|| [sign].into_iter().chain(groups()).chain([point, fraction, exponent]).collect())
}

fn has_lost_digits(number: &str) -> bool {
    let digits = number.trim_start_matches(['-', '0']).split('.').next().unwrap_or_default();
    digits.len() > DIGITS_KEPT
        && digits.bytes().all(|byte| byte.is_ascii_digit())
        && (DIGITS_OF_NO_ROUND_NUMBER..=DIGITS_KEPT).contains(&digits.trim_end_matches('0').len())
}
