//! Reads a table's options and field attributes, and refuses those that cannot work together.

use heck::ToSnakeCase;
use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Expr, Fields, Ident, ItemStruct, LitStr, Meta, Result, Token, Type, Visibility,
};

use crate::require;

/// Columns in a key, which is the longest tuple that implements `Data`.
const KEY_COLUMNS_MAX: usize = 8;
/// Methods of every table, which an index's accessor would hide.
const TABLE_METHODS: [&str; 8] =
    ["insert", "count", "iter", "delete", "clear", "sweep", "within", "nearest"];

/// A field, or a path into one such as `position.x`.
pub type FieldPath = Punctuated<Ident, Token![.]>;

#[derive(Clone, Copy, PartialEq)]
pub enum TableKind {
    Durable,
    Transient,
    Event,
}

#[derive(Clone, Copy, PartialEq)]
pub enum IndexKind {
    Primary,
    Unique,
    Ordered,
}

pub struct Column {
    pub ident: Ident,
    pub ty: Type,
    pub auto_increment: bool,
    pub latest: bool,
    pub quantum: Option<Expr>,
    pub default: Option<Expr>,
    pub renamed_from: Option<LitStr>,
}

pub struct Index {
    pub ident: Ident,
    pub kind: IndexKind,
    /// Positions in [`Declaration::columns`].
    pub columns: Vec<usize>,
}

pub struct Grid {
    pub x: FieldPath,
    pub y: FieldPath,
    pub space: Option<FieldPath>,
    pub cell: Expr,
}

pub struct Declaration {
    pub row: Ident,
    pub visibility: Visibility,
    pub name: String,
    pub public: bool,
    pub row_rules: Vec<LitStr>,
    pub kind: TableKind,
    pub columns: Vec<Column>,
    pub indexes: Vec<Index>,
    pub grid: Option<Grid>,
    pub renamed_from: Option<LitStr>,
}

fn index_kind(word: &str) -> Option<IndexKind> {
    match word {
        "primary_key" => Some(IndexKind::Primary),
        "unique" => Some(IndexKind::Unique),
        "index" => Some(IndexKind::Ordered),
        _ => None,
    }
}

fn word_of(path: &syn::Path) -> String {
    path.get_ident().map(Ident::to_string).unwrap_or_default()
}

pub fn is_column_attribute(attribute: &Attribute) -> bool {
    let word = word_of(attribute.path());
    index_kind(&word).is_some()
        || ["auto_increment", "latest", "default", "renamed_from"].contains(&word.as_str())
}

impl Declaration {
    pub fn parse(options: TokenStream, row: &ItemStruct) -> Result<Self> {
        require!(
            matches!(row.fields, Fields::Named(_)),
            &row.ident,
            "a table's fields are its columns, so give them names"
        );
        require!(
            row.generics.params.is_empty(),
            &row.generics,
            "a table cannot be generic; name the type of each column"
        );
        let mut table = Self {
            row: row.ident.clone(),
            visibility: row.vis.clone(),
            name: row.ident.unraw().to_string().to_snake_case(),
            public: false,
            row_rules: Vec::new(),
            kind: TableKind::Durable,
            columns: Vec::new(),
            indexes: Vec::new(),
            grid: None,
            renamed_from: None,
        };
        row.fields.iter().try_for_each(|field| table.add_column(field))?;
        syn::meta::parser(|meta| table.add_option(&meta)).parse2(options)?;
        table.check()?;
        Ok(table)
    }

    /// The method of `ctx.db`, which is raw if the name is a keyword.
    pub fn accessor(&self) -> Result<Ident> {
        let name = &self.name;
        syn::parse_str(name).or_else(|_| syn::parse_str(&format!("r#{name}"))).map_err(|_| {
            let message = format!("{name:?} cannot name a method; choose another `name = \"..\"`");
            syn::Error::new_spanned(&self.row, message)
        })
    }

    fn add_column(&mut self, field: &syn::Field) -> Result<()> {
        let ident = field.ident.clone().expect("the fields are named");
        let ty = field.ty.clone();
        let mut column = Column {
            ident,
            ty,
            auto_increment: false,
            latest: false,
            quantum: None,
            default: None,
            renamed_from: None,
        };
        for attribute in field.attrs.iter().filter(|attribute| is_column_attribute(attribute)) {
            let word = word_of(attribute.path());
            let misuse = |usage: &str| Err(syn::Error::new_spanned(attribute, usage));
            match (word.as_str(), &attribute.meta) {
                ("default", Meta::List(value)) => column.default = Some(value.parse_args()?),
                ("default", _) => return misuse("write `#[default(100)]`"),
                ("renamed_from", Meta::NameValue(pair)) => {
                    column.renamed_from = Some(syn::parse2(pair.value.to_token_stream())?);
                }
                ("renamed_from", _) => return misuse("write `#[renamed_from = \"old_name\"]`"),
                ("latest", Meta::List(options)) => options.parse_nested_meta(|meta| {
                    require!(meta.path.is_ident("quantum"), &meta.path, "write `quantum = 0.02`");
                    column.quantum = Some(meta.value()?.parse()?);
                    Ok(())
                })?,
                (_, Meta::Path(_)) => {}
                _ => return misuse(&format!("write `#[{word}]` with no options")),
            }
            if let Some(kind) = index_kind(&word) {
                let columns = vec![self.columns.len()];
                self.indexes.push(Index { ident: column.ident.clone(), kind, columns });
            }
            column.auto_increment |= word == "auto_increment";
            column.latest |= word == "latest";
        }
        self.columns.push(column);
        Ok(())
    }

    fn add_option(&mut self, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let word = word_of(&meta.path);
        if let Some(kind) = index_kind(&word) {
            return self.add_index(kind, meta);
        }
        match word.as_str() {
            "public" => self.public = true,
            "visible" => self.row_rules.push(meta.value()?.parse()?),
            "transient" | "event" if self.kind != TableKind::Durable => {
                return Err(meta.error("choose one of `transient` and `event`"));
            }
            "transient" => self.kind = TableKind::Transient,
            "event" => self.kind = TableKind::Event,
            "name" => self.name = meta.value()?.parse::<LitStr>()?.value(),
            "renamed_from" => self.renamed_from = Some(meta.value()?.parse()?),
            "grid" if self.grid.is_some() => return Err(meta.error("a table has at most one grid")),
            "grid" => self.grid = Some(self.parse_grid(meta)?),
            _ => {
                return Err(meta.error(
                    "a table takes `public`, `visible = \"..\"`, `transient`, `event`, \
                     `name = \"..\"`, `grid(..)`, `index(..)`, `unique(..)`, `primary_key(..)` or \
                     `renamed_from = \"..\"`",
                ));
            }
        }
        Ok(())
    }

    fn add_index(&mut self, kind: IndexKind, meta: &ParseNestedMeta<'_>) -> Result<()> {
        let usage = format!("write `{}(name = by_a_b, columns = [a, b])`", word_of(&meta.path));
        require!(meta.input.peek(syn::token::Paren), &meta.path, "{usage}");
        let (mut ident, mut columns) = (None, Vec::new());
        meta.parse_nested_meta(|part| {
            match word_of(&part.path).as_str() {
                "name" => ident = Some(part.value()?.parse()?),
                "columns" => {
                    let list;
                    let value = part.value()?;
                    syn::bracketed!(list in value);
                    for name in Punctuated::<Ident, Token![,]>::parse_terminated(&list)? {
                        let at = self.position(&name)?;
                        require!(!columns.contains(&at), &name, "name each column once");
                        columns.push(at);
                    }
                }
                _ => return Err(part.error(&usage)),
            }
            Ok(())
        })?;
        let Some(ident) = ident.filter(|_| !columns.is_empty()) else {
            return Err(meta.error(usage));
        };
        require!(columns.len() <= KEY_COLUMNS_MAX, ident, "use at most {KEY_COLUMNS_MAX} columns");
        self.indexes.push(Index { ident, kind, columns });
        Ok(())
    }

    fn parse_grid(&self, meta: &ParseNestedMeta<'_>) -> Result<Grid> {
        let usage =
            || meta.error("write `grid(x, y, cell = 32.0)`, with `space = field` if needed");
        let (mut axes, mut space, mut cell) = (Vec::new(), None, None);
        if !meta.input.peek(syn::token::Paren) {
            return Err(usage());
        }
        let input;
        syn::parenthesized!(input in meta.input);
        while !input.is_empty() {
            let path = FieldPath::parse_separated_nonempty(&input)?;
            if input.parse::<Option<Token![=]>>()?.is_none() {
                axes.push(path);
            } else if path[0] == "cell" {
                cell = Some(input.parse()?);
            } else if path[0] == "space" {
                space = Some(FieldPath::parse_separated_nonempty(&input)?);
            } else {
                return Err(usage());
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        for path in axes.iter().chain(&space) {
            self.position(&path[0])?;
        }
        match (<[FieldPath; 2]>::try_from(axes), cell) {
            (Ok([x, y]), Some(cell)) => Ok(Grid { x, y, space, cell }),
            _ => Err(usage()),
        }
    }

    pub fn position(&self, name: &Ident) -> Result<usize> {
        self.columns.iter().position(|column| column.ident == *name).ok_or_else(|| {
            let known: Vec<_> = self.columns.iter().map(|c| format!("`{}`", c.ident)).collect();
            let message = format!("there is no column `{name}`; use one of {}", known.join(", "));
            syn::Error::new_spanned(name, message)
        })
    }

    fn check(&self) -> Result<()> {
        self.accessor()?;
        require!(
            self.public || self.row_rules.is_empty(),
            &self.row_rules[0],
            "players see no row of a private table; add `public`, or remove `visible`"
        );
        let numbered = self.columns.iter().any(|column| column.auto_increment);
        require!(
            self.kind != TableKind::Event || (self.indexes.is_empty() && !numbered),
            &self.row,
            "an event table keeps no rows; remove its keys, indexes and `#[auto_increment]`"
        );
        for (at, Index { ident, kind, columns }) in self.indexes.iter().enumerate() {
            let earlier = &self.indexes[..at];
            let rename =
                "name the index in `#[table(..)]`, as in `index(name = by_a, columns = [a])`";
            require!(
                earlier.iter().all(|other| other.ident != *ident),
                ident,
                "two indexes are called `{ident}`; {rename}"
            );
            require!(
                !TABLE_METHODS.iter().any(|method| ident == method),
                ident,
                "this index would hide the table's own `{ident}()`; {rename}"
            );
            if *kind == IndexKind::Primary {
                require!(
                    earlier.iter().all(|other| other.kind != IndexKind::Primary),
                    ident,
                    "a table has one primary key; mark this `#[unique]`, or join columns with \
                     `#[table(primary_key(name = key, columns = [a, b]))]`"
                );
                require!(
                    columns.iter().all(|&at| !self.columns[at].latest),
                    ident,
                    "a primary key never changes; remove `#[latest]` from it"
                );
            }
        }
        Ok(())
    }
}
