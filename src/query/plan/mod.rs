//! A bound statement: what it means, and nothing of how it was written or will be run.
//!
//! A run keeps the current row of each [`SourceId`], and expressions read those. Ids are given out
//! in the order of binding, and a [`Select`] takes its own first. So an expression inside a select
//! reads an enclosing query exactly when it reads an id below that select's.

mod walk;

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use worldkeep_schema::TableId;

use super::value::number::Arithmetic;
use super::{Kind, Value};

/// One use of a relation in a statement, or the groups of one select.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SourceId(pub usize);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Plan {
    Select(Select),
    Insert(Insert),
    /// The select has one table, and an output for each assignment.
    Update(Select, Vec<Target>),
    Delete(Select),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Select {
    /// Also the source of the current group: its aggregates, then its keys.
    pub id: SourceId,
    pub sources: Vec<Source>,
    /// The conjuncts of the inner joins' conditions and of WHERE.
    pub filter: Vec<Expr>,
    /// With this, `outputs` and `order` read the group and not `sources`.
    pub grouping: Option<Grouping>,
    pub outputs: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<Sort>,
    pub limit: Option<Expr>,
    pub offset: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub id: SourceId,
    pub relation: Relation,
    /// If there are any, a row exists only if one of them is true of it. Nothing that can fail may
    /// be evaluated on the row before that is known.
    pub rules: Vec<Expr>,
    /// For the right side of a left join, the conjuncts of its condition.
    pub left_on: Option<Vec<Expr>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Relation {
    Table(TableId),
    Query(Box<Select>),
    Virtual { name: String, columns: Vec<Kind> },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Grouping {
    pub aggregates: Vec<Aggregate>,
    pub keys: Vec<Expr>,
    pub having: Vec<Expr>,
}

/// `count(*)` is a count of a constant.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Aggregate {
    pub fold: Fold,
    pub of: Expr,
    pub distinct: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Fold {
    Count,
    Sum,
    Average,
    Min,
    Max,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Sort {
    pub key: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

/// A column of a stored table, or a field of one that no `Option` or enum encloses.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stored {
    pub source: SourceId,
    pub leaves: Range<usize>,
    pub kind: Kind,
    /// The levels of `Option` around `kind`.
    pub options: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Expr {
    Const(Value),
    Parameter(usize),
    Sender,
    Now,
    Stored(Stored),
    /// A column of a subquery, a virtual table or a group.
    Computed(SourceId, usize),
    /// The slot of a stored table's current row. SQL cannot name it.
    Slot(SourceId),
    Compare(Comparison, Box<[Expr; 2]>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// Conditions and their results in turn, then the result if none holds.
    Case(Vec<Expr>),
    Coalesce(Vec<Expr>),
    In(Box<Expr>, Candidates),
    Call(Function, Vec<Expr>),
    Exists(Box<Select>),
    Scalar(Box<Select>),
    Spatial(Box<Spatial>),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Candidates {
    /// In order, each once, and none NULL.
    Constants(Vec<Value>),
    List(Vec<Expr>),
    Query(Box<Select>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    #[inline]
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    /// The same test with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            symmetric => symmetric,
        }
    }
}

/// An operation that needs all its arguments. Unless noted, a NULL among them makes it NULL.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    /// Takes NULL, as do the next four.
    IsNull,
    /// IS NOT DISTINCT FROM.
    Same,
    NullIf,
    /// The first of the arguments in this order.
    Extreme(Ordering),
    ConcatPresent,
    Not,
    Arithmetic(Arithmetic),
    Cast(Kind),
    Concat,
    Like {
        fold_case: bool,
        escape: Option<char>,
    },
    Field(Arc<str>, Kind),
    /// An enum's fields as a struct, if it is this variant.
    Payload(Arc<str>, Kind),
    Variant,
    Item(Kind),
    Length,
    Abs,
    Sign,
    Round,
    Floor,
    Ceil,
    Truncate,
    Sqrt,
    Power,
    Ln,
    Exp,
    Lower,
    Upper,
    Trim {
        start: bool,
        end: bool,
    },
    Substring,
    Replace,
    Position,
    StartOf(&'static str),
    Extract(&'static str),
}

/// Whether a row of a grid table is in a region.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Spatial {
    /// The row's x, y and space. The space is the constant 0 if the grid has none.
    pub point: [Expr; 3],
    pub region: Region,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Region {
    /// `in_box`: x0, y0, x1, y1, and the space. The edges are inside.
    Box([Expr; 4], Expr),
    /// `within`.
    Circle { radius: Expr, x: Expr, y: Expr, space: Expr },
    /// `near`: around the row of `centre` whose primary key, the column `primary`, equals `key`.
    Near { radius: Expr, centre: Source, primary: Stored, key: Expr },
}

/// What an assignment or an inserted value goes into.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    /// The whole path, for errors.
    pub name: String,
    pub column: Stored,
    /// Fields below `column`, which is then an `Option` or an enum.
    pub fields: Vec<(Arc<str>, Kind)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Insert {
    pub table: TableId,
    /// Each leaf's encoding, unless a target gives it.
    pub defaults: Vec<Vec<u8>>,
    pub targets: Vec<Target>,
    pub rows: Inserted,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Inserted {
    /// `None` is DEFAULT.
    Values(Vec<Vec<Option<Expr>>>),
    Query(Box<Select>),
}

impl Select {
    /// Every row of `sources`, with no outputs.
    pub fn new(id: SourceId, sources: Vec<Source>) -> Self {
        let (filter, outputs, order) = Default::default();
        Self {
            id,
            sources,
            filter,
            grouping: None,
            outputs,
            distinct: false,
            order,
            limit: None,
            offset: None,
        }
    }

    /// Whether it reads a row of an enclosing query.
    pub fn is_correlated(&self) -> bool {
        let mut found = false;
        self.each_expr(&mut |expr| found |= expr.reads(|source| source < self.id));
        found
    }
}

impl Expr {
    /// The source, if this is a column.
    pub fn source(&self) -> Option<SourceId> {
        match *self {
            Self::Stored(Stored { source, .. }) | Self::Computed(source, _) => Some(source),
            _ => None,
        }
    }

    /// Whether it, or a subquery in it, reads a source that passes `test`.
    pub fn reads(&self, test: impl Fn(SourceId) -> bool) -> bool {
        self.any(|expr| expr.source().is_some_and(&test))
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(&self) -> &[Self] {
        if let Self::And(all) = self { all } else { std::slice::from_ref(self) }
    }

    pub fn into_conjuncts(self) -> Vec<Self> {
        if let Self::And(all) = self { all } else { vec![self] }
    }
}
