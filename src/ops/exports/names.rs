//! Matching the name of a table, column or variant as someone has typed it.

use super::error::excerpt;

/// The position of the name that `given` is, or else of the only one that it is but for case,
/// padding, and spaces or hyphens for `_`.
pub(super) fn find<'a>(names: impl Iterator<Item = &'a str> + Clone, given: &str) -> Option<usize> {
    names.clone().position(|name| name == given).or_else(|| {
        let given = given.trim();
        let mut alike = names.enumerate().filter(|(_, name)| folded(name).eq(folded(given)));
        alike.next().filter(|_| alike.next().is_none()).map(|(at, _)| at)
    })
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().map(|c| if c == ' ' || c == '-' { '_' } else { c }).flat_map(char::to_lowercase)
}

/// Says that there is no `what` of this name, and what may have been meant.
pub(super) fn unknown<'a>(
    what: &str,
    names: impl Iterator<Item = &'a str> + Clone,
    given: &str,
) -> String {
    let given = excerpt(given);
    let scored = names.clone().map(|name| (strsim::jaro_winkler(name, &given), name));
    let hint = match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        None => "there are none".into(),
        Some((score, name)) if score > 0.85 => format!("did you mean `{name}`?"),
        Some(_) => format!("expected one of {}", excerpt(&names.collect::<Vec<_>>().join(", "))),
    };
    format!("there is no {what} `{given}`; {hint}")
}
