//! A seed's draws never change, and each kind of draw covers its range and no more.

use std::collections::BTreeSet;

use worldkeep_module::Rng;

fn seen<T: Ord>(draw: impl Fn(&Rng) -> T) -> Vec<T> {
    let rng = Rng::new(1);
    Vec::from_iter((0..1000).map(|_| draw(&rng)).collect::<BTreeSet<_>>())
}

#[test]
fn the_bits_are_splitmix64() {
    let rng = Rng::new(0);
    assert_eq!([rng.bits(), rng.bits()], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
}

#[test]
fn draws_cover_their_range_and_stay_in_it() {
    assert_eq!(seen(|rng| rng.below(3)), [0, 1, 2]);
    assert_eq!(seen(|rng| rng.below(0)), [0]);
    assert_eq!(seen(|rng| rng.between(1, -1)), [-1, 0, 1]);
    assert_eq!(seen(|rng| rng.between(i32::MIN, i32::MAX) < 0), [false, true]);
    assert_eq!(seen(|rng| (rng.fraction() * 4.0).floor() as i32), [0, 1, 2, 3]);
    assert_eq!(seen(|rng| (rng.chance(0.0), rng.chance(1.0))), [(false, true)]);
    assert_eq!(seen(|rng| rng.pick(&['a', 'b'])), [Some(&'a'), Some(&'b')]);
    assert_eq!(seen(|rng| rng.pick::<u8>(&[])), [None]);
}

#[test]
fn a_shuffle_reaches_every_order() {
    let orders = seen(|rng| {
        let mut items = [1, 2, 3, 4];
        rng.shuffle(&mut items);
        items
    });
    assert_eq!(orders.len(), 24);
}
