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
                    Self::Stored(_) | Self::Computed(..) => {}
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
