//! One value as a CSV cell that a spreadsheet opens and saves unchanged.
//!
//! A leading apostrophe marks a cell that the spreadsheet would otherwise run, round or convert.
//! After the mark, text in double quotes is a JSON string. So a cell never holds a control
//! character or starts or ends with a space, and neither padding nor new line ends can alter it.

use worldkeep_schema::{Reader, Type};

use super::error::Fault;
use super::json_output::{STORED, is_unprintable, read_variant, write_text, write_value};
use super::numerals::Numerals;
use super::{json_input, scalars};

const MARK: char = '\'';

/// An absent value, where an empty cell would make the row look blank.
const ABSENT: &str = "\\N";

/// Excel's General format rounds a number that is wider, and saves what it shows.
const NUMBER_CHARS_KEPT: usize = 11;

const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// What Excel saves in place of a formula that has failed.
const FAILED_FORMULAS: [&str; 8] =
    ["#NAME?", "#VALUE!", "#REF!", "#DIV/0!", "#N/A", "#NUM!", "#NULL!", "#SPILL!"];

const TRUTH_WORDS: [&str; 9] =
    ["true", "false", "wahr", "falsch", "vrai", "faux", "verdadero", "vero", "falso"];

const MONTHS: &str = "january february march april may june july august september october \
                      november december januar februar märz mrz mai juni juli oktober dezember";

/// Whether a spreadsheet or [`read`] would take this for anything but the text that it is.
fn needs_mark(text: &str) -> bool {
    if text.starts_with(FORMULA_STARTS) || text.starts_with([MARK, '#']) || text == ABSENT {
        return true;
    }
    if !text.contains(char::is_numeric) {
        return TRUTH_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    }
    let word = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
    word.is_empty() || (word.len() >= 3 && MONTHS.split(' ').any(|month| month.starts_with(&word)))
}

/// Whether a spreadsheet that splits lines at semicolons would find a formula in this text.
fn hides_formula(text: &str) -> bool {
    let mut later_parts = text.split(';').skip(1);
    later_parts.any(|part| part.trim_start_matches([' ', '"']).starts_with(FORMULA_STARTS))
}

fn write_text_cell(text: &str, cell: &mut String) {
    let is_marked = needs_mark(text);
    let is_quoted = text.contains(is_unprintable)
        || text.trim().len() < text.len()
        || hides_formula(text)
        || (is_marked && text.starts_with('"'));
    cell.extend((is_marked || is_quoted).then_some(MARK));
    if is_quoted { write_text(text, cell) } else { cell.push_str(text) }
}

/// Replaces `cell` with a leaf's value.
pub(super) fn write(ty: &Type, value: &[u8], cell: &mut String) {
    cell.clear();
    let mut reader = Reader::new(value);
    match ty {
        Type::Option(_) if value[0] == 0 => {}
        Type::Option(inner) if !matches!(**inner, Type::Option(_)) => {
            write(inner, &value[1..], cell);
            cell.extend(cell.is_empty().then_some(MARK));
        }
        Type::String => write_text_cell(reader.text().expect(STORED), cell),
        Type::Bytes => write_text_cell(&hex::encode(reader.bytes().expect(STORED)), cell),
        Type::Identity => write_text_cell(&hex::encode(value), cell),
        Type::Enum { variants, .. } if value.len() == 2 => {
            write_text_cell(&read_variant(variants, &mut reader).name, cell);
        }
        _ if scalars::is_whole(ty) || scalars::is_float(ty) => {
            let is_kept = if scalars::is_float(ty) {
                scalars::write_float(value, cell) && !cell.contains('e') && cell != "-0.0"
            } else {
                scalars::write_whole(ty, value, cell);
                true
            };
            if !is_kept || cell.trim_start_matches('-').len() > NUMBER_CHARS_KEPT {
                cell.insert(0, MARK);
            }
            return;
        }
        _ => write_value(ty, &mut reader, cell),
    }
    // Only a JSON string can have come this far with such a semicolon.
    if hides_formula(cell) {
        *cell = cell.replace(';', "\\u003b");
    }
}

/// Another spelling of an empty cell, for a row that has no other kind.
pub(super) fn visibly_empty(ty: &Type) -> &'static str {
    if matches!(ty, Type::Option(_)) { ABSENT } else { "'" }
}

/// Appends the encoding of a cell that has no space around it.
pub(super) fn read(
    ty: &Type,
    cell: &str,
    numerals: &mut Numerals,
    out: &mut Vec<u8>,
) -> Result<(), Fault> {
    if let Type::Option(inner) = ty {
        let may_be_a_word = matches!(**inner, Type::String | Type::Enum { .. });
        if matches!(cell, "" | ABSENT) || (!may_be_a_word && cell.eq_ignore_ascii_case("null")) {
            out.push(0);
            return Ok(());
        }
        if !matches!(**inner, Type::Option(_)) {
            out.push(1);
            return read(inner, cell, numerals, out);
        }
    }
    let text = match cell.strip_prefix(MARK) {
        Some(json) if json.starts_with('"') => json_input::read_text(json)?,
        Some(text) => text.into(),
        None if cell == ABSENT => return Err(Fault::new("it is not optional")),
        None if FAILED_FORMULAS.contains(&cell) => {
            return Err(Fault::new(format_args!(
                "`{cell}` is what Excel saves for a formula that failed; put back the value, or \
                 write '{cell} if that is the text"
            )));
        }
        None if scalars::is_whole(ty) || scalars::is_float(ty) => {
            numerals.plain(cell, scalars::is_whole(ty))?
        }
        None => cell.into(),
    };
    match ty {
        Type::Enum { name, variants } if !text.starts_with(['{', '"']) => {
            json_input::read_variant((name, variants), &text, "{}", out)
        }
        Type::Option(_) | Type::Vec(_) | Type::Struct { .. } | Type::Enum { .. } => {
            json_input::read_value(ty, &text, out)
        }
        _ => scalars::read(ty, &text, out),
    }
}
