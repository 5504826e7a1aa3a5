//! Kernels and indexes give what the row-by-row path gives, at the edges of every type.
//!
//! A column inside `coalesce` is no longer a column to the planner, so it takes the plain path.

use fastrand::Rng;
use worldkeep_schema::{IndexKind, Type};

use crate::world::{BY_ID, World, option, query, shown, table};

const INTEGERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "5",
    "127",
    "-128",
    "255",
    "256",
    "32767",
    "-32768",
    "65535",
    "2147483647",
    "-2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "18446744073709551616",
];
const FLOATS: &[&str] = &[
    "0.0",
    "'-0'::f64",
    "0.1",
    "-2.5",
    "4.5",
    "1e-45",
    "1e-60",
    "16777217.0",
    "3e38",
    "1e300",
    "'inf'::f64",
    "'-inf'::f64",
    "'NaN'::f64",
    "'-NaN'::f64",
    "0.1::f32 + 0.0",
    "NULL",
];

/// Rows over several pages, with free slots that still hold old values.
fn filled(rng: &mut Rng, ty: &Type, is_indexed: bool) -> World {
    let indexes = [BY_ID, (IndexKind::Ordered, &[2]), (IndexKind::Ordered, &[1, 2])];
    let columns = [("id", Type::U32), ("k", Type::U8), ("v", ty.clone())];
    let mut world = World::new([table("t", &columns, &indexes[..if is_indexed { 3 } else { 1 }])]);
    let fits =
        |value: &&str| world.changes(&format!("INSERT INTO t VALUES (0, 0, {value})")).is_ok();
    let mut values: Vec<_> = INTEGERS.iter().chain(FLOATS).copied().filter(fits).collect();
    values.retain(|value| *value == "0" || rng.u8(..4) > 0);
    let rows = (0..1300)
        .map(|id| format!("({id}, {}, {})", rng.u8(..3), values[rng.usize(..values.len())]));
    world.write(&format!("INSERT INTO t VALUES {}", rows.collect::<Vec<_>>().join(",")));
    world.write("DELETE FROM t WHERE id % 7 = 0 OR id BETWEEN 600 AND 700");
    world
}

#[test]
fn fast_paths_agree_with_the_plain_path() {
    use Type::{F32, F64, I8, I16, I32, I64, I128, U8, U16, U32, U64};
    let types =
        [U8, U16, U32, U64, I8, I16, I32, I64, I128, F32, F64, option(F32), option(I16), F32, F64];
    for seed in 0..4 * types.len() {
        let mut rng = Rng::with_seed(seed as u64);
        let world = filled(&mut rng, &types[seed / 4], seed % 2 == 0);
        for _ in 0..60 {
            let mut test = || {
                let values = if rng.bool() { INTEGERS } else { FLOATS };
                format!(
                    "@ {} {}",
                    ["=", "<>", "<", "<=", ">", ">="][rng.usize(..6)],
                    values[rng.usize(..values.len())]
                )
            };
            let [a, b] = [test(), test()];
            let condition = [
                format!("{a} AND {b}"),
                format!("# = 1 AND {a}"),
                format!("# IN (2, 0) AND {a}"),
                a,
                "true".into(),
            ];
            let condition = &condition[rng.usize(..condition.len())];
            let sql = match rng.u8(..5) {
                0 => format!(
                    "SELECT count(*), min(@) + 0 = max(@), abs(min(@)), abs(max(@)) FROM t WHERE {condition}"
                ),
                1 if seed % 2 == 1 => {
                    format!("SELECT sum(@), avg(@), count(@) FROM t WHERE {condition}")
                }
                2 => format!(
                    "SELECT id FROM t WHERE {condition} ORDER BY @ NULLS FIRST, id LIMIT 90"
                ),
                3 => format!(
                    "SELECT id FROM t WHERE {condition} ORDER BY @ DESC NULLS LAST, id LIMIT 90"
                ),
                _ => format!("SELECT count(*), sum(id) FROM t WHERE {condition}"),
            };
            let [fast, plain] = [["v", "k"], ["coalesce(v)", "coalesce(k)"]].map(|[v, k]| {
                query(&world.context(), &sql.replace('@', v).replace('#', k))
                    .map(|rows| shown(&rows))
            });
            assert!(fast.is_ok() && fast == plain, "seed {seed}: {sql}\n{fast:?}\n{plain:?}");
        }
    }
}

fn scores() -> World {
    let columns = [("id", Type::U32), ("score", Type::I64), ("team", Type::U32)];
    let mut world = World::new([table("t", &columns, &[BY_ID, (IndexKind::Ordered, &[1])])]);
    world.insert(0, (0..5000u32).map(|id| (id, i64::from(id / 2), id % 10)));
    world
}

#[test]
fn explain_shows_the_route() {
    scores().check(
        "EXPLAIN SELECT sum(score) FROM t WHERE team < 3 => scan t (5000 rows), 1 condition, 1 column-wise; aggregate column-wise
        EXPLAIN SELECT * FROM t WHERE id IN (1, 2) => look up t (5000 rows) by index id, 1 condition
        EXPLAIN SELECT * FROM t ORDER BY score DESC LIMIT 3 => look up t (5000 rows) by index score, in order; keep the top rows
        EXPLAIN SELECT 1 FROM t a JOIN t b ON a.id = b.team WHERE b.score = 4 => look up t (5000 rows) by index score, 1 condition; join: look up t (5000 rows) by index id, 1 condition
        EXPLAIN SELECT 1 FROM t a LEFT JOIN t b ON a.team = b.team => scan t (5000 rows); left join: hash t (5000 rows) on 1 key, 1 condition
        EXPLAIN DELETE FROM t WHERE id = 1 => look up t (5000 rows) by index id, 1 condition; delete",
    );
}

#[test]
fn an_ordered_scan_stops_at_its_limit() {
    // The row with id 2000 fails if it is ever reached.
    scores().check(
        "SELECT id FROM t WHERE 1 / (id - 2000) = 0 ORDER BY score DESC, id LIMIT 3 => 4998; 4999; 4996
        SELECT id FROM t WHERE 1 / (id - 2000) = 0 ORDER BY id LIMIT 2 OFFSET 1 => 1; 2
        SELECT id FROM t WHERE 1 / (id - 2000) = 0 ORDER BY team + 0 LIMIT 1 => !division by zero",
    );
}
