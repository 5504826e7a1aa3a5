//! Names that Rust, TypeScript, C# or an SDK keeps for itself, and names that collide once their
//! case is changed. Generated code must compile with all of them.

#![allow(non_snake_case, clippy::enum_variant_names, clippy::too_many_arguments)]

use worldkeep_module::prelude::*;

#[derive(Data, Clone, Debug, PartialEq)]
struct Object {
    object: u8,
    __proto__: u8,
    constructor: u8,
    to_string: u8,
    equals: u8,
    r#async: u8,
    hit_points: u8,
    hitPoints: u8,
    größe: u8,
    _1st: u8,
    kinds: Vec<Type>,
    first: first::Map,
    second: second::Map,
}

#[derive(Data, Clone, Debug, PartialEq)]
enum Type {
    None,
    Type,
    Default { tag: u8, kind: u8, value: u8, r#type: u8 },
    Class(first::Class),
    Self_(second::Error),
    ToString,
}

mod first {
    use worldkeep_module::Data;

    #[derive(Data, Clone, Debug, PartialEq)]
    pub struct Map {
        pub size: u8,
    }

    /// It has the name of a table's row.
    #[derive(Data, Clone, Debug, PartialEq)]
    pub struct Class {
        pub this: u8,
    }
}

mod second {
    use worldkeep_module::Data;

    #[derive(Data, Clone, Debug, PartialEq)]
    pub struct Map {
        pub string: String,
    }

    #[derive(Data, Clone, Debug, PartialEq)]
    pub enum Error {
        Ok,
        Error,
    }
}

#[table(public, index(name = default, columns = [namespace, r#in]))]
struct Class {
    #[primary_key]
    class: u32,
    #[unique]
    r#type: String,
    object: Object,
    #[index]
    namespace: u8,
    r#in: u8,
    self_: u8,
    get_hash_code: u8,
    __proto__: u8,
}

#[table(public)]
struct Client {
    #[primary_key]
    key: u8,
    #[unique]
    on_insert: u8,
    #[index]
    size: u8,
}

#[table(public, name = "string")]
struct Text {
    string: String,
}

#[table(public, name = "option")]
struct Choice {
    option: Option<u8>,
}

#[table(public, event)]
struct Event {
    event: u8,
}

fn class() -> Class {
    let object = Object {
        object: 1,
        __proto__: 2,
        constructor: 3,
        to_string: 4,
        equals: 5,
        r#async: 6,
        hit_points: 7,
        hitPoints: 8,
        größe: 9,
        _1st: 10,
        kinds: vec![
            Type::None,
            Type::Type,
            Type::Default { tag: 11, kind: 12, value: 13, r#type: 14 },
            Type::Class(first::Class { this: 15 }),
            Type::Self_(second::Error::Ok),
            Type::Self_(second::Error::Error),
            Type::ToString,
        ],
        first: first::Map { size: 16 },
        second: second::Map { string: "map".into() },
    };
    let r#type = "type".into();
    Class {
        class: 1,
        r#type,
        object,
        namespace: 2,
        r#in: 3,
        self_: 4,
        get_hash_code: 5,
        __proto__: 6,
    }
}

pub(crate) fn insert(ctx: &Context) -> Result<()> {
    ctx.db.class().insert(class()).map(drop)
}

/// Fails unless the arguments are the first three columns of the row in `class`.
#[reducer]
fn new(_: &Context, class: u32, r#type: String, object: Object) -> Result<()> {
    let given = Class { class, r#type, object, ..self::class() };
    ensure!(given == self::class(), "the row came back changed: {given:?}");
    Ok(())
}

/// Reducers that exist only for their names and those of their parameters.
macro_rules! named {
    ($($name:ident($($param:ident),*))*) => {$(
        #[reducer]
        fn $name(ctx: &Context, $($param: u8),*) -> Result<()> {
            ctx.db.event().insert(Event { event: 0 $(^ $param)* }).map(drop)
        }
    )*};
}

named! {
    r#match(r#fn, function, params, arguments, r#await, this, base, out, self_)
    delete(client, writer, args, callback, options, input, value)
    do_it(max_hp, maxHp)
    doIt()
    constructor()
    to_string()
    then()
    close()
    poll()
    call()
}
