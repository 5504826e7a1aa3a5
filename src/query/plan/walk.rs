//! Visiting every expression of a plan, to read it or to rewrite it. Subqueries and row rules are
//! visited too.

use super::{Candidates, Expr, Region, Relation, Select, Source, Spatial};

macro_rules! visitors {
    ($each_expr:ident, $each_child:ident, $walk:ident, $iter:ident, [$($life:lifetime)?] $(, $mut:tt)?) => {
        impl Select {
            /// Visits the outermost expressions.
            pub fn $each_expr<$($life)?>(&$($life)? $($mut)? self, visit: &mut dyn FnMut(&$($life)? $($mut)? Expr)) {
                let Self { id: _, sources, filter, grouping, outputs, distinct: _, order, limit, offset } = self;
                sources.$iter().for_each(|source| source.$each_expr(visit));
                filter.$iter().for_each(&mut *visit);
                if let Some(grouping) = grouping {
                    grouping.aggregates.$iter().for_each(|aggregate| visit(&$($mut)? aggregate.of));
                    grouping.keys.$iter().chain(grouping.having.$iter()).for_each(&mut *visit);
                }
                order.$iter().for_each(|sort| visit(&$($mut)? sort.key));
                outputs.$iter().chain(limit).chain(offset).for_each(visit);
            }
        }

        impl Source {
            fn $each_expr<$($life)?>(&$($life)? $($mut)? self, visit: &mut dyn FnMut(&$($life)? $($mut)? Expr)) {
                let Self { id: _, relation, rules, left_on } = self;
                if let Relation::Query(select) = relation {
                    select.$each_expr(visit);
                }
                rules.$iter().chain(left_on.$iter().flatten()).for_each(visit);
            }
        }

        impl Expr {
            /// Visits the expressions directly below this one.
            pub fn $each_child<$($life)?>(&$($life)? $($mut)? self, visit: &mut dyn FnMut(&$($life)? $($mut)? Expr)) {
                match self {
                    Self::Const(_) | Self::Parameter(_) | Self::Sender | Self::Now => {}
                    Self::Stored(_) | Self::Computed(..) | Self::Slot(_) => {}
                    Self::Compare(_, sides) => sides.$iter().for_each(visit),
                    Self::And(all) | Self::Or(all) | Self::Case(all) | Self::Coalesce(all)
                    | Self::Call(_, all) => all.$iter().for_each(visit),
                    Self::In(sought, candidates) => {
                        visit(sought);
                        match candidates {
                            Candidates::Constants(_) => {}
                            Candidates::List(all) => all.$iter().for_each(visit),
                            Candidates::Query(select) => select.$each_expr(visit),
                        }
                    }
                    Self::Exists(select) | Self::Scalar(select) => select.$each_expr(visit),
                    Self::Spatial(spatial) => {
                        let Spatial { point, region } = &$($mut)? **spatial;
                        point.$iter().for_each(&mut *visit);
                        match region {
                            Region::Box(corners, space) => corners.$iter().chain([space]).for_each(visit),
                            Region::Circle { radius, x, y, space } => {
                                [radius, x, y, space].into_iter().for_each(visit);
                            }
                            Region::Near { radius, centre, primary: _, key } => {
                                centre.$each_expr(visit);
                                [radius, key].into_iter().for_each(visit);
                            }
                        }
                    }
                }
            }

            /// Visits this expression, and then all below it.
            pub fn $walk<$($life)?>(&$($life)? $($mut)? self, visit: &mut dyn FnMut(&$($life)? $($mut)? Expr)) {
                visit(self);
                self.$each_child(&mut |child| child.$walk(visit));
            }
        }
    };
}

visitors!(each_expr, each_child, walk, iter, ['e]);
visitors!(each_expr_mut, each_child_mut, walk_mut, iter_mut, [], mut);

impl Select {
    /// Visits every expression, at any depth.
    pub fn walk<'e>(&'e self, visit: &mut dyn FnMut(&'e Expr)) {
        self.each_expr(&mut |expr| expr.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.each_expr_mut(&mut |expr| expr.walk_mut(visit));
    }

    /// Every use of a relation, at any depth.
    pub fn all_sources(&self) -> Vec<&Source> {
        let mut all: Vec<_> = self.sources.iter().collect();
        self.walk(&mut |expr| {
            all.extend(expr.subquery().into_iter().flat_map(|select| &select.sources));
            all.extend(expr.centre());
        });
        let mut next = 0;
        while let Some(&source) = all.get(next) {
            if let Relation::Query(select) = &source.relation {
                all.extend(&select.sources);
            }
            next += 1;
        }
        all
    }
}

impl Expr {
    /// The select directly inside this expression.
    pub fn subquery(&self) -> Option<&Select> {
        match self {
            Self::Exists(select) | Self::Scalar(select) => Some(select),
            Self::In(_, Candidates::Query(select)) => Some(select),
            _ => None,
        }
    }

    /// The row at the centre, if this is `near`.
    pub fn centre(&self) -> Option<&Source> {
        let Self::Spatial(spatial) = self else { return None };
        if let Region::Near { centre, .. } = &spatial.region { Some(centre) } else { None }
    }

    /// Whether it, or any expression in it, passes `test`.
    pub fn any(&self, test: impl Fn(&Self) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    /// Whether it looks at rows of its own, besides the current ones.
    pub fn is_nested(&self) -> bool {
        self.any(|expr| expr.subquery().is_some() || expr.centre().is_some())
    }
}
