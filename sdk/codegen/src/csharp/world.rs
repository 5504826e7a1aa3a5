//! What a game holds: the client, a class for each table, and a method for each reducer.

use worldkeep_schema::{Field, IndexDef, IndexKind, Schema, TableDef, TableKind};

use super::names::{Member, Names, columns, members, members_of, pascal};
use super::wire::{get, put};
use super::{Code, literal};
use crate::named::callable;

pub(super) fn write(code: &mut Code, schema: &Schema, names: &Names) {
    code.summary("A connection to the world. Call <c>Poll</c> once a frame.");
    code.block("public sealed partial class World : Wk::Client", |code| {
        code.block("public World(Wk::ClientOptions options) : base(options)", |code| {
            code.line("Tables = new WorldTables(this);");
            code.line("Calls = new WorldCalls(Wire::Caller.OfCalls(this));");
            code.line("Inputs = new WorldCalls(Wire::Caller.OfInputs(this));");
        });
        code.summary("The cache.");
        code.line("public WorldTables Tables { get; }");
        code.summary("Reducers, run at most once and in order, even across a lost link.");
        code.line("public WorldCalls Calls { get; }");
        code.summary("The same reducers, for calls that are not worth repeating.");
        code.line("public WorldCalls Inputs { get; }");
    });
    write_tables(code, schema, names);
    write_calls(code, schema, names);
    for (at, table) in schema.tables.iter().enumerate() {
        write_table(code, names, at, table);
    }
}

fn write_tables(code: &mut Code, schema: &Schema, names: &Names) {
    let mut scope = members_of("WorldTables", &[]);
    let properties: Vec<_> = schema.tables.iter().map(|t| scope.take(&pascal(&t.name))).collect();
    code.block("public sealed class WorldTables", |code| {
        for (property, class) in properties.iter().zip(&names.tables) {
            code.line(format!("public {class} {property} {{ get; }}"));
        }
        code.gap();
        code.block("internal WorldTables(Wk::Client client)", |code| {
            for (property, class) in properties.iter().zip(&names.tables) {
                code.line(format!("{property} = new {class}(client);"));
            }
        });
    });
}

fn write_calls(code: &mut Code, schema: &Schema, names: &Names) {
    let mut scope = members_of("WorldCalls", &[]);
    code.block("public sealed class WorldCalls", |code| {
        code.line("private readonly Wire::Caller caller;");
        code.gap();
        code.line("internal WorldCalls(Wire::Caller caller) => this.caller = caller;");
        for (at, reducer) in callable(schema).enumerate() {
            code.summary(format!("Calls <c>{}</c>.", reducer.name));
            let head = format!("Wk::Call {}", scope.take(&pascal(&reducer.name)));
            let name = literal(&reducer.name);
            let send = format!("this.caller.Send({name}, WorldWire.Signatures[{at}], w)");
            let params = members("", &reducer.params, &[]);
            write_method(code, names, &head, &params, ("this.caller.Arguments()", &send));
        }
    });
}

fn write_table(code: &mut Code, names: &Names, at: usize, table: &TableDef) {
    let (class, row) = (&names.tables[at], &names.rows[at]);
    let is_event = table.kind == TableKind::Event;
    let base = if is_event { "EventTable" } else { "Table" };
    let privacy = if table.public { "" } else { " It is private, so players cannot subscribe." };
    code.summary(format!("The table <c>{}</c>.{privacy}", table.name));
    code.block(format!("public sealed partial class {class} : Wk::{base}<{row}>"), |code| {
        code.line(format!(
            "internal {class}(Wk::Client client) : base(client, {}, WorldWire.Tables[{at}]) {{ }}",
            literal(&table.name)
        ));
        write_look_ups(code, names, at, table);
        code.gap();
        code.line(format!(
            "protected override {row} Read(Wire::Reader r) => WorldWire.Read{row}(r);"
        ));
        if is_event {
            return;
        }
        code.line(format!(
            "protected override void Write(Wire::Writer w, {row} row) => WorldWire.Write(w, row);"
        ));
        if table.columns.iter().any(|column| column.latest.is_some()) {
            let fields = columns(table);
            let values = members(row, &fields, &[]).into_iter().zip(&table.columns);
            let values = values.map(|(member, column)| match column.latest {
                Some(_) => get(names, member.ty),
                None => format!("row.{}", member.property),
            });
            let open = format!(
                "protected override {row} ReadLatest(Wire::Reader r, {row} row) => new {row}("
            );
            code.list(&open, &values.collect::<Vec<_>>(), ",", ");");
        }
    });
}

fn write_look_ups(code: &mut Code, names: &Names, at: usize, table: &TableDef) {
    let (row, fields) = (&names.rows[at], columns(table));
    let mut scope = members_of(&names.tables[at], &[]);
    let key_of = |index: &IndexDef| -> Vec<Field> {
        index.columns.iter().map(|column| fields[column.index()].clone()).collect()
    };
    for (number, index) in table.indexes.iter().enumerate() {
        let (key, name) = (key_of(index), pascal(index.name.trim_start_matches("by_")));
        let key = members("", &key, &[]);
        if index.kind == IndexKind::Ordered {
            let method = scope.take(&format!("FilterBy{name}"));
            let head = format!("Sys::Collections.Generic.List<{row}> {method}");
            for count in 1..=key.len() {
                code.summary("The cached rows with these values, in the order of the index.");
                let filter = format!("Filter({number}, w)");
                write_method(code, names, &head, &key[..count], ("Key()", &filter));
            }
            continue;
        }
        code.summary("The cached row with this key, if there is one.");
        let head = format!("{row}? {}", scope.take(&format!("FindBy{name}")));
        write_method(code, names, &head, &key, ("Key()", &format!("Find({number}, w)")));
        if index.kind == IndexKind::Primary && table.grid.is_some() {
            code.summary("A focus that makes an area follow this row.");
            let head = format!("Wk::Focus {}", scope.take("FocusOn"));
            write_method(code, names, &head, &key, ("Key()", "Follow(w)"));
        }
    }
}

/// A method that writes its parameters to the writer that `begin` gives, and returns `end`.
fn write_method(
    code: &mut Code,
    names: &Names,
    head: &str,
    params: &[Member],
    (begin, end): (&str, &str),
) {
    code.list(&format!("public {head}("), &names.parameters(params, &[]), ",", ")");
    code.line("{");
    code.line(format!("    var w = {begin};"));
    params.iter().for_each(|param| code.line(format!("    {};", put(param.ty, &param.parameter))));
    code.line(format!("    return {end};"));
    code.line("}");
}
