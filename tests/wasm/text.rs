//! Small modules in WebAssembly's text format, for what no compiler would produce.

/// Every import, and its parameters and result.
const IMPORTS: [(&str, &str, &str); 18] = [
    ("get", "i32 i32 i32 i32 i32 i32 i32", "i64"),
    ("insert", "i32 i32 i32", "i64"),
    ("update", "i32 i32 i32 i32", "i64"),
    ("set", "i32 i32 i32 i32 i32 i32 i32", "i64"),
    ("delete", "i32 i32 i32 i32", "i64"),
    ("select", "i32 i32 i32 i32 i32", "i64"),
    ("delete_where", "i32 i32 i32", "i64"),
    ("count", "i32", "i64"),
    ("sweep", "i32 i32 i32 i32 i32 i32", "i64"),
    ("schedule", "i32 i32 i32 i64 i32 i64", "i64"),
    ("cancel", "i64", "i64"),
    ("read_previous", "i32 i32 i32 i32 i32 i32 i32 i32", "i64"),
    ("log", "i32 i32 i32", ""),
    ("begin_span", "", "i32"),
    ("end_span", "i32 i32 i32", ""),
    ("take", "i32 i32", "i32"),
    ("reply", "i32 i32", ""),
    ("panic", "i32 i32 i32 i32", ""),
];

/// The parts of a module with one page of memory. By default it is valid and does nothing.
#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub schema: &'a str,
    /// Fields that come straight after the imports.
    pub fields: &'a str,
    pub start: &'a str,
    pub describe: &'a str,
    pub reserve: &'a str,
    /// The reducer `run`, whose arguments are at address 8240. The reducer `rest` does nothing.
    pub run: &'a str,
    pub kernel: &'a str,
}

pub const PLAIN: Text<'static> = Text {
    schema: r#"{"reducers":[{"name":"rest"},{"name":"run"}],"tables":[{"name":"thing",
        "columns":[{"name":"id","type":"u32"},{"name":"n","type":"u32"}],
        "indexes":[{"name":"id","kind":"primary","columns":[0]}]}]}"#,
    fields: "",
    start: "",
    describe: "",
    reserve: "(i32.const 8192)",
    run: "",
    kernel: "",
};

impl Text<'_> {
    pub fn source(self) -> String {
        let Self { schema, fields, start, describe, reserve, run, kernel } = self;
        let imports = IMPORTS.map(|(name, params, result)| {
            format!(r#"(import "worldkeep" "wk_{name}" (func ${name} (param {params}) (result {result})))"#)
        });
        let (imports, len) = (imports.concat(), schema.len());
        format!(
            r#"(module {imports} {fields}
            (memory (export "memory") 1)
            (data (i32.const 4096) {schema:?})
            (func (export "worldkeep_start_v1") {start})
            (func (export "worldkeep_describe")
                {describe} (call $reply (i32.const 4096) (i32.const {len})))
            (func (export "worldkeep_reserve") (param i32) (result i32) {reserve})
            (func (export "worldkeep_kernel") (param i32 i32) {kernel})
            (func (export "worldkeep_call") (param i32) (result i32) (local $n i32)
                (if (i32.load offset=40 (local.get 0)) (then {run}))
                (i32.const 0)))"#
        )
    }

    pub fn wasm(self) -> Vec<u8> {
        wat::parse_str(self.source()).unwrap()
    }
}

/// A call of an import. An argument is a number, or `@N` for the reducer's Nth `u32` argument.
pub fn invoke(call: &str) -> String {
    let mut words = call.split_whitespace();
    let name = words.next().unwrap();
    let (_, params, result) = IMPORTS.iter().find(|import| import.0 == name).unwrap();
    let args =
        params.split_whitespace().zip(words).map(|(ty, word)| match word.strip_prefix('@') {
            Some(at) => format!("(i32.load (i32.const {}))", 8240 + 4 * at.parse::<u32>().unwrap()),
            None => format!("({ty}.const {word})"),
        });
    let end = if result.is_empty() { "" } else { "(drop)" };
    format!("(call ${name} {}) {end}", args.collect::<String>())
}
