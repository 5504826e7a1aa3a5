//! Numbers, bytes and identities as text, spelled the same in both formats.

use std::fmt::Write;

use worldkeep_schema::{Identity, Type, put_bytes};

use super::error::{Fault, excerpt};

/// Starts a NaN other than the usual one. Its bits follow.
const NAN_BITS: &str = "NaN:0x";
const USUAL_NAN_32: u32 = 0x7fc0_0000;
const USUAL_NAN_64: u64 = 0x7ff8_0000_0000_0000;

pub(super) fn is_whole(ty: &Type) -> bool {
    ty.is_integer() || matches!(ty, Type::Timestamp | Type::Duration)
}

pub(super) fn is_float(ty: &Type) -> bool {
    matches!(ty, Type::F32 | Type::F64)
}

fn is_signed(ty: &Type) -> bool {
    ty.is_signed_integer() || !ty.is_integer()
}

/// Appends a value for which [`is_whole`] holds, and returns its magnitude.
pub(super) fn write_whole(ty: &Type, value: &[u8], out: &mut String) -> u128 {
    let negative = is_signed(ty) && value[value.len() - 1] >= 0x80;
    let mut wide = [if negative { 0xff } else { 0 }; 16];
    wide[..value.len()].copy_from_slice(value);
    let bits = u128::from_le_bytes(wide);
    let magnitude = if negative { bits.wrapping_neg() } else { bits };
    out.extend(negative.then_some('-'));
    _ = write!(out, "{magnitude}");
    magnitude
}

/// Appends the shortest text that reads back as these bits, and returns whether they are finite.
pub(super) fn write_float(value: &[u8], out: &mut String) -> bool {
    macro_rules! write_as {
        ($float:ty, $usual_nan:expr) => {{
            let float = <$float>::from_le_bytes(value.try_into().expect("a float's width"));
            _ = match float.to_bits() {
                bits if float.is_nan() && bits != $usual_nan => write!(out, "{NAN_BITS}{bits:x}"),
                _ => write!(out, "{float:?}"),
            };
            float.is_finite()
        }};
    }
    if value.len() == 4 { write_as!(f32, USUAL_NAN_32) } else { write_as!(f64, USUAL_NAN_64) }
}

/// Appends the encoding of a value that is not made of others.
pub(super) fn read(ty: &Type, text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    if *ty == Type::String {
        put_bytes(out, text.as_bytes());
        return Ok(());
    }
    let text = text.trim();
    let is_any = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match ty {
        Type::Bool if is_any(["true", "yes", "1"]) => out.push(1),
        Type::Bool if is_any(["false", "no", "0"]) => out.push(0),
        Type::Bool => return Err(Fault::expected("true or false", text)),
        Type::Bytes => {
            let refusal = |_| misfit("pairs of hexadecimal digits", text);
            put_bytes(out, &hex::decode(text).map_err(refusal)?);
        }
        Type::Identity => {
            let refusal = |_| misfit("an identity of 32 hexadecimal digits", text);
            out.extend(text.parse::<Identity>().map_err(refusal)?.0);
        }
        Type::F32 | Type::F64 => return read_float(ty, text, out),
        Type::Timestamp if text.contains(':') => {
            let time = text.parse::<jiff::Timestamp>().ok();
            let time = time.filter(|time| time.subsec_nanosecond() % 1000 == 0);
            out.extend(time.ok_or_else(|| not_whole(ty, text))?.as_microsecond().to_le_bytes());
        }
        _ => return read_whole(ty, text, out),
    }
    Ok(())
}

fn misfit(what: &str, text: &str) -> Fault {
    let is_scientific = text.contains(['e', 'E'])
        && text.contains(['.', ',', '+'])
        && text.replace(',', ".").parse::<f64>().is_ok();
    if !is_scientific {
        return Fault::expected(what, text);
    }
    Fault::new(format_args!(
        "`{}` has been rounded, as Excel does to long numbers, and its digits are lost; put back \
         the full value, in a spreadsheet as text",
        excerpt(text)
    ))
}

fn not_whole(ty: &Type, text: &str) -> Fault {
    match ty {
        Type::Timestamp => misfit("microseconds, or a time like 2026-01-31T18:00:00Z", text),
        Type::Duration => misfit("a whole number of microseconds", text),
        _ => misfit(&format!("a whole number ({ty})"), text),
    }
}

fn read_whole(ty: &Type, text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    let negative = text.starts_with('-');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    if digits.is_empty()
        || !digits.bytes().all(|byte| byte.is_ascii_digit())
        || fraction.bytes().any(|byte| byte != b'0')
    {
        return Err(not_whole(ty, text));
    }
    let width = ty.plain_width().expect("an integer has a width");
    let most = u128::MAX >> (128 - 8 * width + usize::from(is_signed(ty)));
    let most_below_zero = if is_signed(ty) { most + 1 } else { 0 };
    let bound = if negative { most_below_zero } else { most };
    let Some(magnitude) = digits.parse::<u128>().ok().filter(|&magnitude| magnitude <= bound)
    else {
        let (text, least) = (excerpt(text), most_below_zero.wrapping_neg().cast_signed());
        return Err(Fault::new(format_args!("{text} is outside {ty}'s range, {least} to {most}")));
    };
    let bits = if negative { magnitude.wrapping_neg() } else { magnitude };
    out.extend_from_slice(&bits.to_le_bytes()[..width]);
    Ok(())
}

fn read_float(ty: &Type, text: &str, out: &mut Vec<u8>) -> Result<(), Fault> {
    let refusal = || Fault::expected(format_args!("a number ({ty})"), text);
    macro_rules! read_as {
        ($float:ty, $bits:ty, $usual_nan:expr) => {{
            let float = match text.strip_prefix(NAN_BITS) {
                Some(bits) => (<$bits>::from_str_radix(bits, 16).ok().map(<$float>::from_bits))
                    .filter(|float| float.is_nan()),
                None if text.eq_ignore_ascii_case("nan") => Some(<$float>::from_bits($usual_nan)),
                None => text.parse().ok(),
            };
            let float = float.ok_or_else(refusal)?;
            out.extend(float.to_le_bytes());
            float.is_infinite() || float == 0.0
        }};
    }
    let is_extreme = match ty {
        Type::F32 => read_as!(f32, u32, USUAL_NAN_32),
        _ => read_as!(f64, u64, USUAL_NAN_64),
    };
    let mut mantissa = text.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    if is_extreme && mantissa.any(|byte| matches!(byte, b'1'..=b'9')) {
        return Err(Fault::new(format_args!("{} is outside {ty}'s range", excerpt(text))));
    }
    Ok(())
}
