//! Rows, structs and enums, as immutable values that compare by content.

use worldkeep_schema::{Schema, Type, Variant};

use super::names::{Member, Names, columns, is_plain, members, variant_names};
use super::{Code, literal};

pub(super) fn write(code: &mut Code, schema: &Schema, names: &Names) {
    for (table, row) in schema.tables.iter().zip(&names.rows) {
        code.summary(format!("A row of <c>{}</c>.", table.name));
        write_struct(code, names, row, &members(row, &columns(table), &[]));
    }
    for (name, ty) in &names.types {
        code.gap();
        match ty {
            Type::Struct { fields, .. } => {
                write_struct(code, names, name, &members(name, fields, &[]))
            }
            Type::Enum { variants, .. } if is_plain(variants) => {
                code.block(format!("public enum {name} : ushort"), |code| {
                    variant_names(name, variants).iter().for_each(|v| code.line(format!("{v},")))
                })
            }
            Type::Enum { variants, .. } => write_cases(code, names, name, variants),
            _ => unreachable!("only structs and enums have names"),
        }
    }
}

fn write_struct(code: &mut Code, names: &Names, name: &str, members: &[Member]) {
    let head = format!("public readonly partial struct {name} : Sys::IEquatable<{name}>");
    code.block(head, |code| {
        write_members(code, names, name, members, &[]);
        let open = format!("public bool Equals({name} other) => ");
        code.list(&open, &comparisons(members), " &&", ";");
        code.line(format!(
            "public override bool Equals(object? obj) => obj is {name} other && Equals(other);"
        ));
        write_hash_and_text(code, name, members);
        write_operators(code, name, "a.Equals(b)");
    });
}

/// An enum with data: a class for each variant, inside the one that they all extend.
fn write_cases(code: &mut Code, names: &Names, name: &str, variants: &[Variant]) {
    let cases = variant_names(name, variants);
    code.block(format!("public abstract partial class {name}"), |code| {
        code.line(format!("private {name}() {{ }}"));
        code.gap();
        code.line("public abstract override bool Equals(object? obj);");
        code.line("public abstract override int GetHashCode();");
        write_operators(code, &format!("{name}?"), "Equals(a, b)");
        for (case, variant) in cases.iter().zip(variants) {
            let members = members(case, &variant.fields, &cases);
            code.gap();
            code.block(format!("public sealed partial class {case} : {name}"), |code| {
                write_members(code, names, case, &members, &cases);
                let binding = if members.is_empty() { "" } else { " other" };
                let tests = [vec![format!("obj is {case}{binding}")], comparisons(&members)];
                let open = "public override bool Equals(object? obj) => ";
                code.list(open, &tests.concat(), " &&", ";");
                write_hash_and_text(code, case, &members);
            });
        }
    });
}

fn write_members(code: &mut Code, names: &Names, name: &str, all: &[Member], nested: &[String]) {
    if all.is_empty() {
        return;
    }
    for Member { property, ty, .. } in all {
        code.line(format!("public {} {property} {{ get; }}", names.of_type_beside(ty, nested)));
    }
    code.gap();
    code.list(&format!("public {name}("), &names.parameters(all, nested), ",", ")");
    code.line("{");
    all.iter().for_each(|m| code.line(format!("    this.{} = {};", m.property, m.parameter)));
    code.line("}");
    code.gap();
}

fn comparisons(members: &[Member]) -> Vec<String> {
    members.iter().map(|m| format!("Wire::Values.Same({0}, other.{0})", m.property)).collect()
}

fn write_hash_and_text(code: &mut Code, name: &str, members: &[Member]) {
    // `Combine` takes at most eight values, and those are enough to spread a hash.
    let hashed: Vec<_> = members.iter().take(8).map(|m| m.property.clone()).collect();
    match hashed.is_empty() {
        true => code.line("public override int GetHashCode() => 0;"),
        false => code.list(
            "public override int GetHashCode() => Sys::HashCode.Combine(",
            &hashed,
            ",",
            ");",
        ),
    }
    let pairs = members.iter().map(|m| format!("({}, {})", literal(&m.property), m.property));
    let shown: Vec<_> = [literal(name)].into_iter().chain(pairs).collect();
    code.list("public override string ToString() => Wire::Values.Show(", &shown, ",", ");");
}

fn write_operators(code: &mut Code, ty: &str, equal: &str) {
    code.line(format!("public static bool operator ==({ty} a, {ty} b) => {equal};"));
    code.line(format!("public static bool operator !=({ty} a, {ty} b) => !{equal};"));
}
