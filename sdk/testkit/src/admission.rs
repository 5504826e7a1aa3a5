//! Who a test's callers are, and which of their calls a server would let in.

use worldkeep_module::{Result, bail, ensure};
use worldkeep_schema::{Access, Data, Identity, ReducerId, Schema, Trigger, Type};

/// The wire protocol's limit on a call's arguments.
const ARGS_BYTES_MAX: usize = 512 << 10;

/// The owner of the server: the one sender who may call `owner` reducers.
pub const OWNER: Identity = Identity([0xff; 16]);

/// A player's identity. Different numbers give different players.
pub const fn player(number: u32) -> Identity {
    Identity((1 << 64 | number as u128).to_be_bytes())
}

/// The reducer and its encoded arguments, if the call may go ahead.
pub(crate) fn admit<A: Data>(
    schema: &Schema,
    sender: Identity,
    name: &str,
    arguments: &A,
) -> Result<(ReducerId, Vec<u8>)> {
    let Some(id) = schema.reducer_id(name) else { bail!("the world has no reducer `{name}`") };
    let def = &schema.reducers[id.index()];
    ensure!(def.trigger == Trigger::Call, "`{name}` is run by the server, and cannot be called");
    ensure!(def.access != Access::Owner || sender == OWNER, "only the owner may call `{name}`");
    ensure!(def.access == Access::Anyone || sender == OWNER, "only a service may call `{name}`");

    // Types are compared, and not only sizes: an `i32` would otherwise pass for an `f32`.
    let given = match A::data_type() {
        Type::Struct { name, fields } if name == "Tuple" => fields,
        other => bail!("give the arguments as a tuple, such as `(value,)`, and not as {other}"),
    };
    if !given.iter().map(|field| &field.ty).eq(def.params.iter().map(|param| &param.ty)) {
        let wanted: Vec<_> = def.params.iter().map(|p| format!("{}: {}", p.name, p.ty)).collect();
        let given: Vec<_> = given.iter().map(|field| field.ty.to_string()).collect();
        bail!("the arguments do not fit {name}({}): got ({})", wanted.join(", "), given.join(", "));
    }
    let bytes = arguments.to_bytes();
    let size = bytes.len();
    ensure!(
        size <= ARGS_BYTES_MAX,
        "the arguments take {size} bytes; the limit is {ARGS_BYTES_MAX}"
    );
    Ok((id, bytes))
}
