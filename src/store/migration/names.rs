//! Deciding which old table or column each new one continues.
//!
//! No old one is continued twice. A `renamed_from` acts once: left in the source, it does nothing.

use foldhash::HashMap;

/// Whether the new schema follows the world's, or is the one that came before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    Back,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Named<'a> {
    name: &'a str,
    renamed_from: Option<&'a str>,
}

impl<'a> Named<'a> {
    pub fn new(name: &'a str, renamed_from: &'a Option<String>) -> Self {
        Self { name, renamed_from: renamed_from.as_deref() }
    }
}

/// One pairing, seen from both sides.
pub(super) struct Pairs {
    /// For each new position, the old one.
    pub sources: Vec<Option<usize>>,
    /// For each old position, the new one.
    pub targets: Vec<Option<usize>>,
}

impl Pairs {
    /// The old positions that nothing continues.
    pub fn dropped(&self) -> impl Iterator<Item = usize> {
        (0..self.targets.len()).filter(|&at| self.targets[at].is_none())
    }

    fn join(&mut self, old: usize, new: usize) {
        (self.sources[new], self.targets[old]) = (Some(old), Some(new));
    }
}

/// Pairs two lists of `what`. Going back is the exact inverse of the pairing that went forward.
pub(super) fn pair(
    what: &str,
    old: &[Named<'_>],
    new: &[Named<'_>],
    direction: Direction,
) -> Result<Pairs, String> {
    if direction == Direction::Back {
        let Pairs { sources, targets } = pair(what, new, old, Direction::Forward)?;
        return Ok(Pairs { sources: targets, targets: sources });
    }
    let [old_at, new_at] = [old, new].map(|list| {
        list.iter().enumerate().map(|(at, named)| (named.name, at)).collect::<HashMap<_, _>>()
    });
    let claim = |named: &Named<'_>| {
        let is_published = old_at.get(named.name).is_some_and(|&at| old[at] == *named);
        old_at.get(named.renamed_from?).copied().filter(|_| !is_published)
    };
    let claims: Vec<_> = new.iter().map(claim).collect();
    let mut pairs = Pairs { sources: vec![None; new.len()], targets: vec![None; old.len()] };

    for (at, source) in claims.iter().enumerate().filter_map(|(at, claim)| Some((at, (*claim)?))) {
        let (name, from) = (new[at].name, old[source].name);
        if old_at.get(name).is_some_and(|&same| !claims.contains(&Some(same))) {
            if new_at.get(from).is_some_and(|&stays| claims[stays].is_none()) {
                continue;
            }
            return Err(format!(
                "{what} `{name}` is renamed from `{from}`, but the world has both; remove \
                 `renamed_from` to keep `{name}`, or drop `{name}` in a publish of its own first"
            ));
        }
        if let Some(other) = pairs.targets[source] {
            return Err(format!(
                "{what}s `{}` and `{name}` are both renamed from `{from}`; remove one `renamed_from`",
                new[other].name
            ));
        }
        pairs.join(source, at);
    }
    for (at, named) in new.iter().enumerate() {
        if let Some(&same) = old_at.get(named.name)
            && pairs.sources[at].is_none()
            && pairs.targets[same].is_none()
        {
            pairs.join(same, at);
        }
    }
    // A name that comes back as its successor goes is a rename being undone.
    let unpaired: Vec<_> = pairs.sources.iter().map(Option::is_none).collect();
    for source in pairs.dropped().collect::<Vec<_>>() {
        let back = old[source].renamed_from.and_then(|name| new_at.get(name).copied());
        let Some(at) = back.filter(|&at| unpaired[at]) else { continue };
        if let Some(other) = pairs.sources[at] {
            return Err(format!(
                "{what} `{}` could continue `{}` or `{}`, which were both renamed from it; say \
                 which with `renamed_from`",
                new[at].name, old[other].name, old[source].name
            ));
        }
        pairs.join(source, at);
    }
    Ok(pairs)
}
