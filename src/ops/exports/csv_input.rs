//! A CSV file as encoded rows: finding its header and separator, and splitting its lines.
//!
//! Lines are split here because the `csv` crate takes a quote that is never closed to run to the
//! end of the file, which would turn every later row into the text of one cell.

use std::path::Path;

use worldkeep_schema::Leaf;

use super::error::{ExportError, Fault, excerpt};
use super::lines::{Lines, too_long};
use super::numerals::{DecimalMark, Numerals};
use super::rows_input::ReadOptions;
use super::{cells, names};
use crate::limits::{CSV_CELLS_MAX, CSV_HEADER_LINES_MAX, EXPORT_LINE_BYTES_MAX};

const SEPARATORS: [char; 4] = [',', ';', '\t', '|'];

/// No line holds this. A file of one column does not show its separator, so its lines stay whole.
const NO_SEPARATOR: char = '\n';

/// The cells of one row.
#[derive(Default)]
struct Record {
    text: String,
    ends: Vec<usize>,
    /// The last cell's quote is still open, so it goes on in the next line.
    is_open: bool,
}

impl Record {
    fn of(line: &str, separator: char) -> Option<Self> {
        let mut record = Self::default();
        record.add_line(line, separator).ok().filter(|()| !record.is_open).map(|()| record)
    }

    fn add_line(&mut self, mut rest: &str, separator: char) -> Result<(), Fault> {
        let is_padding = |c: char| c != separator && c.is_whitespace();
        if self.is_open {
            self.text.push('\n');
        } else {
            self.text.clear();
            self.ends.clear();
        }
        loop {
            if !self.is_open
                && let Some(quoted) = rest.trim_start_matches(is_padding).strip_prefix('"')
            {
                (self.is_open, rest) = (true, quoted);
            }
            while self.is_open {
                let Some((text, after)) = rest.split_once('"') else {
                    self.text.push_str(rest);
                    return Ok(());
                };
                self.text.push_str(text);
                self.is_open = after.starts_with('"');
                self.text.extend(self.is_open.then_some('"'));
                rest = after.strip_prefix('"').unwrap_or(after.trim_start_matches(is_padding));
                if !self.is_open && !rest.is_empty() && !rest.starts_with(separator) {
                    return Err(Fault::new(format_args!(
                        "`{}` follows a closing quote; put the whole cell in quotes, and double \
                         each quote inside it",
                        excerpt(rest)
                    )));
                }
            }
            let split = rest.split_once(separator);
            self.text.push_str(split.map_or(rest, |(text, _)| text));
            self.ends.push(self.text.len());
            if self.ends.len() > CSV_CELLS_MAX {
                return Err(Fault::new(format_args!("it has more than {CSV_CELLS_MAX} cells")));
            }
            let Some((_, after)) = split else { return Ok(()) };
            rest = after;
        }
    }

    /// A cell without its padding. Those past the row's end are empty.
    fn cell(&self, at: usize) -> &str {
        let Some(&end) = self.ends.get(at) else { return "" };
        self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..end].trim()
    }

    /// The cells that are not empty, with their positions.
    fn filled(&self) -> impl Iterator<Item = (usize, &str)> {
        (0..self.ends.len()).map(|at| (at, self.cell(at))).filter(|(_, cell)| !cell.is_empty())
    }
}

/// Where a file has each leaf.
struct Header<'a> {
    leaves: &'a [Leaf],
    separator: char,
    cell_of_leaf: Vec<usize>,
    leaf_of_cell: Vec<Option<usize>>,
}

impl<'a> Header<'a> {
    /// Reads a line as the header. A failure comes with the number of names that did match.
    fn read(leaves: &'a [Leaf], line: &str, separator: char) -> Result<Self, (usize, Fault)> {
        let names = leaves.iter().map(|leaf| leaf.path.as_str());
        let record = Record::of(line, separator).unwrap_or_default();
        let (mut cell_of_leaf, mut fault) = (vec![None; leaves.len()], None);
        let mut leaf_of_cell = vec![None; record.ends.len()];
        for (at, name) in record.filled() {
            leaf_of_cell[at] = names::find(names.clone(), name);
            let is_repeated = leaf_of_cell[at].map(|leaf| cell_of_leaf[leaf].replace(at).is_some());
            fault = fault.or_else(|| match is_repeated {
                None => Some(Fault::new(names::unknown("column", names.clone(), name))),
                Some(true) => Some(Fault::new("it is in the header twice").inside(name)),
                Some(false) => None,
            });
        }
        let missing = cell_of_leaf.iter().position(Option::is_none);
        let missing = missing.map(|at| Fault::new("the header lacks it").inside(&leaves[at].path));
        let cell_of_leaf: Vec<_> = cell_of_leaf.into_iter().flatten().collect();
        match fault.or(missing) {
            Some(fault) => Err((cell_of_leaf.len(), fault)),
            None => Ok(Self { leaves, separator, cell_of_leaf, leaf_of_cell }),
        }
    }

    /// Reads lines up to the header, and returns it with those above it that say something.
    fn find(
        leaves: &'a [Leaf],
        lines: &mut Lines<'_>,
    ) -> Result<(Self, Vec<(u64, String)>), ExportError> {
        let (mut separators, mut above) = (SEPARATORS.to_vec(), Vec::new());
        let (mut most_matched, mut nearest) = (0, None);
        for number in 1..=CSV_HEADER_LINES_MAX as u64 {
            let Some(line) = lines.next()? else { break };
            let hint = line.trim_start_matches('"').split_at_checked(4);
            if let Some((_, rest)) = hint.filter(|(start, _)| start.eq_ignore_ascii_case("sep=")) {
                separators.splice(..0, rest.chars().next().filter(|&c| c != '"'));
                continue;
            }
            let found = separators.iter().copied().filter(|&separator| line.contains(separator));
            for separator in found.chain([NO_SEPARATOR]) {
                match Self::read(leaves, line, separator) {
                    Ok(header) => return Ok((header, above)),
                    Err((matched, fault)) if matched > most_matched => {
                        (most_matched, nearest) = (matched, Some((fault, number)));
                    }
                    Err(_) => {}
                }
            }
            if line.contains(|c: char| !c.is_whitespace() && !separators.contains(&c)) {
                above.push((number, line.to_owned()));
            }
        }
        let (fault, number) = nearest.unwrap_or_else(|| {
            let names: Vec<_> = leaves.iter().map(|leaf| leaf.path.as_str()).collect();
            let (number, found) = above.first().map_or((1, ""), |(at, line)| (*at, line));
            (Fault::expected(format!("the header `{}`", excerpt(&names.join(","))), found), number)
        });
        Err(fault.at(lines.path, number))
    }

    fn numerals(&self, given: Option<DecimalMark>) -> Numerals {
        Numerals::new(given, matches!(self.separator, ',' | NO_SEPARATOR))
    }

    fn is_short(&self, record: &Record) -> bool {
        self.leaf_of_cell.iter().skip(record.ends.len()).any(Option::is_some)
    }

    fn leaf_at(&self, cell: usize) -> Option<&Leaf> {
        Some(&self.leaves[(*self.leaf_of_cell.get(cell)?)?])
    }

    fn encode(
        &self,
        record: &Record,
        numerals: &mut Numerals,
        row: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        if let Some((at, cell)) = record.filled().find(|(at, _)| self.leaf_at(*at).is_none()) {
            return Err(Fault::new(format_args!(
                "cell {} holds `{}` and is under no column; a value with `{}` in it needs quotes",
                at + 1,
                excerpt(cell),
                self.separator
            )));
        }
        for (at, (leaf, &cell)) in self.leaves.iter().zip(&self.cell_of_leaf).enumerate() {
            numerals.place.1 = at;
            let read = cells::read(&leaf.ty, record.cell(cell), numerals, row);
            read.map_err(|fault| fault.inside(&leaf.path))?;
        }
        Ok(())
    }

    /// Whether a line above the header reads as a row, as when a sort has moved the header down.
    fn fits(&self, line: &str) -> bool {
        let mut numerals = self.numerals(None);
        Record::of(line, self.separator).is_some_and(|record| {
            !self.is_short(&record) && self.encode(&record, &mut numerals, &mut Vec::new()).is_ok()
        })
    }

    /// Reads the next row's cells, and returns the number of its first line.
    fn next_record(
        &self,
        lines: &mut Lines<'_>,
        record: &mut Record,
    ) -> Result<Option<u64>, ExportError> {
        let first = lines.number + 1;
        let fault = loop {
            match lines.next()?.map(|line| record.add_line(line, self.separator)) {
                None if record.is_open => break Fault::new("a quote opens and is never closed"),
                None => return Ok(None),
                Some(Err(fault)) => break fault,
                Some(Ok(())) if !record.is_open => return Ok(Some(first)),
                _ if record.text.len() > EXPORT_LINE_BYTES_MAX => break Fault::new(too_long()),
                _ => {}
            }
        };
        let column = self.leaf_at(record.ends.len()).map_or("", |leaf| &leaf.path);
        Err(fault.inside(column).at(lines.path, first))
    }
}

/// Gives `take` the line and encoding of each row.
pub(super) fn read(
    path: &Path,
    leaves: &[Leaf],
    options: &ReadOptions,
    notes: &mut Vec<String>,
    mut take: impl FnMut(u64, &[u8]) -> Result<(), Fault>,
) -> Result<(), ExportError> {
    let mut lines = Lines::open(path, options.encoding)?;
    let (header, above) = Header::find(leaves, &mut lines)?;
    for (number, line) in above {
        if header.fits(&line) {
            let why = "this could be a row, but is above the header; move it below, or remove it";
            return Err(Fault::new(why).at(path, number));
        }
        notes
            .push(format!("{}, line {number}: skipped, as it is above the header", path.display()));
    }
    let mut numerals = header.numerals(options.decimal);
    let (mut record, mut row, mut first_short) = (Record::default(), Vec::new(), None);
    while let Some(number) = header.next_record(&mut lines, &mut record)? {
        if record.filled().next().is_none() {
            continue;
        }
        // Excel leaves out the last cells where they are empty for some rows on end.
        first_short = first_short.or(header.is_short(&record).then_some(number));
        numerals.place.0 = number;
        row.clear();
        (header.encode(&record, &mut numerals, &mut row).and_then(|()| take(number, &row)))
            .map_err(|fault| fault.at(path, number))?;
    }
    notes.extend(first_short.map(|number| {
        format!(
            "{}, line {number}: where a row ends early, its last cells are empty",
            path.display()
        )
    }));
    match numerals.doubt() {
        Some(((number, leaf), fault)) => Err(fault.inside(&leaves[leaf].path).at(path, number)),
        None => Ok(()),
    }
}
