//! The bank's tables and reducers are those that scripts and benchmarks rely on.

use worldkeep_module::schema::{Access, ColumnDef, Field, IndexId, Type};

#[test]
fn the_schema_is_one_public_table_and_two_reducers() {
    let schema = bank::module().schema().clone();
    assert_eq!(schema.check(), Ok(()));
    let ([account], [seed, transfer]) = (&schema.tables[..], &schema.reducers[..]) else {
        panic!("unexpected schema: {schema:?}");
    };
    assert_eq!((&*account.name, account.public), ("account", true));
    assert_eq!(account.primary_key(), Some(IndexId(0)));
    assert_eq!(
        account.columns,
        [ColumnDef::new("id", Type::U32), ColumnDef::new("balance", Type::I64)]
    );
    assert_eq!((&*seed.name, seed.access), ("seed", Access::Owner));
    assert_eq!(seed.params, [Field::new("count", Type::U32), Field::new("balance", Type::I64)]);
    assert_eq!((&*transfer.name, transfer.access), ("transfer", Access::Anyone));
    let params = [("from", Type::U32), ("to", Type::U32), ("amount", Type::I64)];
    assert_eq!(transfer.params, params.map(|(name, ty)| Field::new(name, ty)));
}
