//! One input as several messages, frames or files.
//!
//! Parts are separated and not counted, so a mutation can grow one without shifting the rest.

const SEPARATOR: &[u8; 4] = b"\xfe<>\xfe";

pub fn join<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Vec<u8> {
    let parts: Vec<_> = parts.into_iter().map(|part| part.as_ref().to_vec()).collect();
    parts.join(&SEPARATOR[..])
}

pub fn split(input: &[u8]) -> Vec<&[u8]> {
    split_at(SEPARATOR, input)
}

pub fn split_at<'a>(separator: &[u8; 4], mut rest: &'a [u8]) -> Vec<&'a [u8]> {
    let mut parts = Vec::new();
    while let Some(at) = find(separator, rest) {
        parts.push(&rest[..at]);
        rest = &rest[at + separator.len()..];
    }
    parts.push(rest);
    parts
}

/// Skips ahead with the standard library's search, which is not instrumented and so is far faster
/// under the fuzzer than a loop here.
fn find(separator: &[u8; 4], bytes: &[u8]) -> Option<usize> {
    let mut rest = bytes;
    while !rest.is_empty() {
        std::io::BufRead::skip_until(&mut rest, separator[0]).ok()?;
        if rest.starts_with(&separator[1..]) {
            return Some(bytes.len() - rest.len() - 1);
        }
    }
    None
}
