//! Conditions and aggregates that work on a page of a column at a time.
//!
//! A kernel cannot fail, so it may run on rows before their rules have.

use worldkeep_schema::Type;
use worldkeep_simd as simd;

use super::Run;
use super::route::Step;
use super::terms::{Term, Test};
use crate::limits::PAGE_ROWS;
use crate::query::Value;
use crate::query::error::Result;
use crate::query::plan::{Comparison, Expr, Stored};
use crate::query::value::Class;
use crate::query::value::number::float;
use crate::store::{Pages, Slots};

/// A column whose pages are arrays of numbers of up to 64 bits.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    leaf: usize,
    width: usize,
    signed: bool,
    pub is_float: bool,
}

/// A page's integers. Narrow ones are widened to 32 bits.
enum Words<'p> {
    Short(&'p [u32]),
    Long(&'p [u64]),
}

impl Lanes {
    pub fn of(column: &Stored) -> Option<Self> {
        let ty = column.kind.ty().filter(|_| column.options == 0)?;
        let width =
            if *ty == Type::Bool { 1 } else { ty.plain_width().filter(|width| *width <= 8)? };
        let signed = column.kind.limits().is_some_and(|(least, _)| least < 0);
        Some(Self {
            leaf: column.leaves.start,
            width,
            signed,
            is_float: column.kind.class() == Class::Float,
        })
    }

    fn with_words<T>(self, pages: Pages<'_>, work: impl FnOnce(Words<'_>) -> T) -> T {
        fn widen<N: bytemuck::Pod + Into<i32>>(values: &[N]) -> [u32; PAGE_ROWS] {
            std::array::from_fn(|at| values[at].into() as u32)
        }
        let widened = match (self.width, self.signed) {
            (8, _) => return work(Words::Long(pages.values(self.leaf))),
            (4, _) => return work(Words::Short(pages.values(self.leaf))),
            (2, true) => widen::<i16>(pages.values(self.leaf)),
            (2, false) => widen::<u16>(pages.values(self.leaf)),
            (_, true) => widen::<i8>(pages.values(self.leaf)),
            (_, false) => widen::<u8>(pages.values(self.leaf)),
        };
        work(Words::Short(&widened))
    }

    pub fn sum(self, pages: Pages<'_>, slots: &Slots) -> i128 {
        self.with_words(pages, |words| match words {
            Words::Short(values) => simd::sum_32(values, self.signed, slots),
            Words::Long(values) => simd::sum_64(values, self.signed, slots),
        })
    }

    /// Adds floats to `sum` one by one, so that it rounds as it would row by row.
    pub fn add_floats(self, pages: Pages<'_>, slots: &Slots, sum: f64) -> f64 {
        let slots = pages.rows(*slots).map(|row| row.id.slot());
        if self.width == 4 {
            let values = pages.values::<f32>(self.leaf);
            return slots.fold(sum, |sum, slot| sum + f64::from(values[slot]));
        }
        let values = pages.values::<f64>(self.leaf);
        slots.fold(sum, |sum, slot| sum + values[slot])
    }
}

/// One comparison of a column with a value.
pub(super) struct Kernel {
    lanes: Lanes,
    keep: Keep,
}

enum Keep {
    Nothing,
    /// From the first, as many more as the second. It may wrap.
    Range(u64, u64),
    /// Floats above the first, NaN among them, and up to the second.
    Floats(Option<f64>, Option<f64>),
}

impl Kernel {
    /// `None` if only a comparison row by row would be exact.
    pub fn new(column: &Stored, comparison: Comparison, value: &Value) -> Option<Self> {
        let lanes = Lanes::of(column)?;
        let number = match *value {
            Value::Null => return Some(Self { lanes, keep: Keep::Nothing }),
            _ if lanes.is_float => {
                return Some(Self { lanes, keep: floats(column, comparison, value)? });
            }
            Value::Int(number) => number.clamp(-(1 << 65), 1 << 65),
            Value::Bool(flag) => flag.into(),
            Value::Timestamp(moment) => moment.0.into(),
            Value::Duration(span) => span.0.into(),
            _ => return None,
        };
        let (least, most) = column.kind.limits().map(|(least, most)| (least, most as i128))?;
        let (low, high) = match comparison {
            Comparison::NotEqual if (least..=most).contains(&number) => {
                return Some(Self { lanes, keep: Keep::Range((number + 1) as u64, u64::MAX - 1) });
            }
            Comparison::NotEqual => (least, most),
            Comparison::Equal => (number, number),
            Comparison::Less => (least, number - 1),
            Comparison::AtMost => (least, number),
            Comparison::Greater => (number + 1, most),
            Comparison::AtLeast => (number, most),
        };
        let (low, high) = (low.max(least), high.min(most));
        Some(Self {
            lanes,
            keep: if low > high {
                Keep::Nothing
            } else {
                Keep::Range(low as u64, (high - low) as u64)
            },
        })
    }

    /// Clears the slots whose values fail.
    pub fn narrow(&self, pages: Pages<'_>, slots: &mut Slots) {
        let Lanes { leaf, width, .. } = self.lanes;
        match self.keep {
            Keep::Nothing => *slots = Slots::default(),
            Keep::Range(low, span) => self.lanes.with_words(pages, |words| match words {
                Words::Short(values) => simd::keep_range_32(values, low as u32, span as u32, slots),
                Words::Long(values) => simd::keep_range_64(values, low, span, slots),
            }),
            Keep::Floats(above, up_to) => {
                for (bound, above) in [(above, true), (up_to, false)] {
                    match bound {
                        Some(bound) if width == 4 => {
                            simd::keep_side_f32(pages.values(leaf), bound as f32, above, slots)
                        }
                        Some(bound) => simd::keep_side_f64(pages.values(leaf), bound, above, slots),
                        None => {}
                    }
                }
            }
        }
    }
}

fn floats(column: &Stored, comparison: Comparison, value: &Value) -> Option<Keep> {
    let stored = value.cast(&column.kind).ok().filter(|stored| stored.compare(value).is_eq())?;
    let at = Some(float(&stored)).filter(|at| at.is_finite())?;
    let below = if let Value::F32(at) = stored { at.next_down().into() } else { at.next_down() };
    Some(match comparison {
        Comparison::NotEqual => return None,
        Comparison::Equal => Keep::Floats(Some(below), Some(at)),
        Comparison::Less => Keep::Floats(None, Some(below)),
        Comparison::AtMost => Keep::Floats(None, Some(at)),
        Comparison::Greater => Keep::Floats(Some(at), None),
        Comparison::AtLeast => Keep::Floats(Some(below), None),
    })
}

impl Term<'_> {
    pub fn suits_kernel(&self) -> bool {
        matches!(self.test, Test::Compare(..)) && self.stored().and_then(Lanes::of).is_some()
    }
}

impl<'a> Run<'a> {
    /// The kernels for a step's terms, and those of `conditions` that they leave undecided.
    #[inline(never)]
    pub(super) fn kernels(
        &mut self,
        step: &Step<'a>,
        conditions: &[&'a Expr],
    ) -> Result<(Vec<Kernel>, Vec<&'a Expr>)> {
        let (mut kernels, mut rest) = (Vec::new(), Vec::new());
        let mut terms = step.terms.iter();
        for &condition in conditions {
            // Terms are in the order of their conditions.
            let mut ahead = terms.clone();
            let term = ahead.find(|term| std::ptr::eq(term.condition, condition));
            self.meter.step(1 + terms.len() - ahead.len())?;
            terms = if term.is_some() { ahead } else { terms };
            let mut kernel = None;
            if let Some(term @ Term { test: Test::Compare(comparison, other), .. }) =
                term.filter(|term| term.suits_kernel())
            {
                let value = self.try_eval(other)?;
                kernel = term
                    .stored()
                    .zip(value)
                    .and_then(|(column, value)| Kernel::new(column, *comparison, &value));
            }
            match kernel {
                Some(kernel) => kernels.push(kernel),
                None => rest.push(condition),
            }
        }
        Ok((kernels, rest))
    }

    /// The live slots of `pages` that pass every kernel.
    #[inline]
    pub(super) fn passing(&mut self, kernels: &[Kernel], pages: Pages<'_>) -> Result<Slots> {
        self.meter.step(16 * (1 + kernels.len()))?;
        let mut slots = pages.live();
        kernels.iter().for_each(|kernel| kernel.narrow(pages, &mut slots));
        Ok(slots)
    }
}
