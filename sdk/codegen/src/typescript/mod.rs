//! TypeScript: a world's types, and the description by which the package `worldkeep` reads it.

mod description;
mod names;
mod types;

use worldkeep_schema::Schema;

use crate::named::{Named, Scope};
use crate::{File, HEADER};

const IMPORT: &str = "import * as wk from \"worldkeep\";";
const ABOUT_CONNECT: &str = "/** Starts connecting, and gives the client at once. */";
const CONNECT: &str = "function connect(options: wk.Options): wk.Client<World>";

pub(crate) fn files(schema: &Schema) -> Vec<File> {
    let named = name_types(schema);
    let text = format!(
        "{}{}{ABOUT_CONNECT}\nexport {CONNECT} {{\n  return wk.connect<World>(options, schema);\n}}\n",
        types::declarations(schema, &named),
        description::constants(schema, &named, true),
    );
    vec![file("world.ts", &text)]
}

pub(crate) fn files_without_build_step(schema: &Schema) -> Vec<File> {
    let named = name_types(schema);
    let code = format!(
        "{}{ABOUT_CONNECT}\nexport function connect(options) {{\n  return wk.connect(options, schema);\n}}\n",
        description::constants(schema, &named, false),
    );
    let types = format!(
        "{}export declare const schema: wk.Schema;\n\n{ABOUT_CONNECT}\nexport declare {CONNECT};\n",
        types::declarations(schema, &named),
    );
    vec![file("world.js", &code), file("world.d.ts", &types)]
}

fn name_types(schema: &Schema) -> Named<'_> {
    Named::of(schema, &mut Scope::reserving(&["World", "Record", "Uint8Array"]))
}

fn file(name: &str, body: &str) -> File {
    File { name: name.into(), text: format!("// {HEADER}\n\n{IMPORT}\n\n{body}") }
}

/// Items in brackets: on one line if that is short, and otherwise one to a line.
fn list(brackets: &str, items: impl IntoIterator<Item = String>, separator: char) -> String {
    const LINE_BYTES_MAX: usize = 72;
    let ((open, close), items) = (brackets.split_at(1), Vec::from_iter(items));
    let line = items.join(&format!("{separator} "));
    if line.len() <= LINE_BYTES_MAX && !line.contains('\n') {
        let gap = if open == "{" && !line.is_empty() { " " } else { "" };
        return format!("{open}{gap}{line}{gap}{close}");
    }
    let lines = items.iter().map(|item| format!("  {}{separator}\n", item.replace('\n', "\n  ")));
    format!("{open}\n{}{close}", String::from_iter(lines))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
