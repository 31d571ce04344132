//! Comparisons, casts, and the places where a plain value becomes a per-sample one.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Expr, Ident, Lit, Local, Pat, Stmt, Type, parse_quote, parse_quote_spanned};

use super::Rewrite;
use crate::syntax::{bare, bindings, each_leaf, is_none, is_one_of, is_panic, mentions, take, untyped_literal};

const INTEGERS: &str = "u8 u16 u32 u64 usize i8 i16 i32 i64 isize";

/// The `x` of `Some(x)`.
fn in_some(e: &Expr) -> Option<&Expr> {
    let Expr::Call(call) = e else { return None };
    call.args.first().filter(|_| matches!(&*call.func, Expr::Path(name) if name.path.is_ident("Some")))
}

/// Whether it is `x.into()`, whose type must come from elsewhere.
fn is_conversion(e: &Expr) -> bool {
    matches!(bare(e), Expr::MethodCall(call) if call.method == "into")
}

/// Lets `None` or `Some(..)` stand for a `Maybe` too.
fn adapt_option(e: &mut Expr) {
    if let Expr::Call(some) = e {
        some.args.iter_mut().for_each(adapt_literal);
    }
    let mut call: syn::ExprCall = parse_quote_spanned!(e.span()=> __m::option_of(__m::PhantomData));
    call.args.push(take(e));
    *e = call.into();
}

/// Lets a literal stand for a per-sample value too, where the type is known from elsewhere.
pub fn adapt_literal(e: &mut Expr) {
    match e {
        Expr::Repeat(array) => return adapt_literal(&mut array.expr),
        Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
            return elems.iter_mut().for_each(adapt_literal);
        }
        Expr::Call(call) if mentions(&call.func, &|name| name == "__vec") => {
            return call.args.iter_mut().for_each(adapt_literal);
        }
        _ => {}
    }
    if is_none(e) || in_some(e).is_some_and(|inner| untyped_literal(inner).is_some() || is_conversion(inner)) {
        return adapt_option(e);
    }
    let ty = match untyped_literal(e) {
        Some(Lit::Float(_)) => quote!(f64),
        Some(Lit::Bool(_)) => quote!(bool),
        Some(Lit::Int(whole)) if whole.base10_parse::<i8>().is_ok() => quote!(i8),
        _ => return,
    };
    *e = parse_quote_spanned!(e.span()=> __m::Literal::<#ty>::literal(#e));
}

/// Converts each value that `e` can yield to the type that `witness`, a `PhantomData`, names.
fn convert(e: &mut Expr, witness: &TokenStream) {
    each_leaf(e, &mut |leaf| {
        let span = leaf.span();
        let skipped = matches!(
            bare(leaf),
            Expr::Return(_)
                | Expr::Break(_)
                | Expr::Continue(_)
                | Expr::Reference(_)
                | Expr::Closure(_)
                | Expr::Verbatim(_)
        );
        if is_none(leaf) || in_some(leaf).is_some_and(is_conversion) {
            let mut call: syn::ExprCall = parse_quote_spanned!(span=> __m::option_of());
            call.args.extend([Expr::Verbatim(witness.clone()), take(leaf)]);
            *leaf = call.into();
        } else if !skipped && !is_panic(leaf) {
            let mut call: syn::ExprCall = parse_quote_spanned!(span=> __m::Store());
            call.args.extend([Expr::Verbatim(witness.clone()), take(leaf)]);
            let mut converted: syn::ExprMethodCall = parse_quote_spanned!(span=> __call.convert());
            *converted.receiver = call.into();
            *leaf = converted.into();
        }
    });
}

/// The variables of a pattern, each with the expression that is its first value, if there is one.
fn first_values<'a>(pattern: &'a Pat, value: &'a Expr) -> Vec<(&'a Ident, Option<&'a Expr>)> {
    match (pattern, bare(value)) {
        (Pat::Tuple(parts), Expr::Tuple(values)) if parts.elems.len() == values.elems.len() => {
            parts.elems.iter().zip(&values.elems).flat_map(|(part, value)| first_values(part, value)).collect()
        }
        (Pat::Ident(binding), _) => vec![(&binding.ident, Some(value))],
        _ => bindings(pattern).into_iter().map(|binding| (&binding.ident, None)).collect(),
    }
}

impl Rewrite<'_> {
    pub(super) fn convert_to_type(&self, e: &mut Expr, ty: &Type) {
        let is_reference = ty.to_token_stream().to_string().contains('&');
        // A plain number is converted only for the sake of the message.
        let is_refused =
            matches!(ty, Type::Path(path) if path.path.get_ident().is_some_and(|name| is_one_of(name, "bool f64")));
        if (self.facts.type_varies(ty) || is_refused && self.facts.varies(e))
            && !is_reference
            && !mentions(ty, &|word| word == "dyn" || word == "_")
        {
            convert(e, &quote_spanned!(ty.span()=> __m::PhantomData::<#ty>));
        }
    }

    pub(super) fn convert_to_place(&self, e: &mut Expr, place: &Expr) {
        if crate::jumps::is_pure(place) {
            let witness = quote_spanned!(place.span()=> __m::type_of(&#place));
            convert(e, &quote!(if false { __m::unreachable(); #witness } else { __m::PhantomData }));
        }
    }

    /// Rewrites the value of a field in a struct expression.
    pub(super) fn field(&mut self, e: &mut Expr) {
        let may_be_maybe = in_some(e).is_some_and(|inner| {
            self.facts.varies(inner) && !matches!(bare(inner), Expr::Reference(_) | Expr::Closure(_))
        });
        self.visit_expr_mut(e);
        if may_be_maybe { adapt_option(e) } else { adapt_literal(e) }
    }

    /// Rewrites a `let`, and returns the statements that lift its variables.
    pub(super) fn local(&mut self, local: &mut Local) -> Vec<Stmt> {
        let mut lifts = Vec::new();
        let backend = self.backend;
        if let Some(init) = &mut local.init {
            if let Pat::Type(typed) = &mut local.pat {
                self.widen_option(&typed.pat, &mut typed.ty);
                self.convert_to_type(&mut init.expr, &typed.ty);
            }
            for (name, whole) in first_values(&local.pat, &init.expr) {
                if !self.facts.needs_lifting(name, whole) {
                    continue;
                }
                lifts.push(if whole.is_some_and(is_none) {
                    parse_quote_spanned!(name.span()=> let mut #name = __m::Maybe::<#backend, _>::from(#name);)
                } else {
                    parse_quote_spanned!(name.span()=> let mut #name = __m::Lifter(__m::PhantomData::<#backend>, #name).lift();)
                });
            }
            self.matched(&local.pat, &mut init.expr);
        }
        self.visit_pat_mut(&mut local.pat);
        lifts
    }

    /// Turns the type of `let mut best: Option<Real<B>>` into a `Maybe`, if a branch may assign it.
    fn widen_option(&self, pattern: &Pat, ty: &mut Type) {
        if matches!(pattern, Pat::Ident(binding) if self.facts.of(&binding.ident).assigned) {
            crate::function::widen_option(ty, self.backend, self.facts);
        }
    }

    /// An `if` or `match` on plain data.
    pub(super) fn plain_choice(&mut self, e: &mut Expr) {
        let mut varies = false;
        each_leaf(e, &mut |leaf| varies |= self.facts.varies(leaf));
        if varies {
            each_leaf(e, &mut |leaf| {
                if matches!(untyped_literal(leaf), Some(Lit::Float(_) | Lit::Bool(_))) {
                    adapt_literal(leaf);
                }
            });
        }
        match e {
            Expr::If(branch) => {
                branch.attrs.clear();
                self.operand(&mut branch.cond);
                self.visit_block_mut(&mut branch.then_branch);
                branch.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::Match(choice) => {
                let patterns = choice.arms.iter().map(|arm| &arm.pat);
                self.matched(&parse_quote!((#(#patterns,)*)), &mut choice.expr);
                for arm in &mut choice.arms {
                    self.visit_pat_mut(&mut arm.pat);
                    if let Some((_, guard)) = &mut arm.guard {
                        let varies = self.facts.is_masked(guard) && !crate::syntax::binds(guard);
                        let span = guard.span();
                        self.operand(guard);
                        if varies {
                            **guard = finished!(at span=> __m::plain_condition(#guard));
                        }
                    }
                    self.visit_expr_mut(&mut arm.body);
                }
            }
            _ => {}
        }
    }

    /// A binary operator that neither assigns nor short-circuits.
    pub(super) fn operator(&mut self, e: &mut Expr) {
        let varies = self.facts.varies(e);
        let Expr::Binary(syn::ExprBinary { left, op, right, .. }) = e else { return };
        self.operand(left);
        self.operand(right);
        let name = match op {
            _ if !varies => return,
            BinOp::Add(_) | BinOp::Sub(_) | BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_)
                if matches!(untyped_literal(left), Some(Lit::Int(_))) =>
            {
                let span = op.span();
                let value = Ident::new("__right", op.span());
                return *e =
                    finished!(at span=> (match #right { #value => __m::TypeCheck(&#value).beside(#left) #op #value }));
            }
            BinOp::Lt(_) => "less",
            BinOp::Le(_) => "less_eq",
            BinOp::Gt(_) => "greater",
            BinOp::Ge(_) => "greater_eq",
            BinOp::Eq(_) => "equal",
            BinOp::Ne(_) => "unequal",
            _ => return,
        };
        // The operator's span is what `Location::caller` reports.
        let span = op.span();
        let name = Ident::new(name, op.span());
        *e = finished!(at span=> __m::Pair(&(#left), &(#right)).#name());
    }

    /// An index, or a bound of a range, which must be the same for all samples.
    pub(super) fn index(&mut self, e: &mut Expr) {
        let varies = self.facts.varies(e);
        let span = e.span();
        self.operand(e);
        if varies {
            *e = finished!(at span=> __m::TypeCheck(#e).index());
        }
    }

    pub(super) fn cast(&mut self, e: &mut Expr) {
        let Expr::Cast(syn::ExprCast { expr, as_token, ty, .. }) = e else { return };
        let varies = self.facts.varies(expr);
        self.operand(expr);
        let method = match &**ty {
            Type::Path(path) if varies && path.path.is_ident("f64") => "to_float",
            Type::Path(path) if varies && path.path.get_ident().is_some_and(|name| is_one_of(name, INTEGERS)) => {
                "to_integer"
            }
            _ => return,
        };
        let span = as_token.span;
        let method = Ident::new(method, as_token.span);
        *e = finished!(at span=> __m::Cast(#expr).#method(|__number| __number as #ty));
    }

    /// Rewrites the calls that take or give a plain value where a per-sample one is meant. Returns whether it is done.
    pub(super) fn special_call(&mut self, e: &mut Expr) -> bool {
        let backend = self.backend;
        let span = e.span();
        let varies = self.facts.varies(e);
        match e {
            Expr::MethodCall(call) if varies && is_one_of(&call.method, "any all") && call.args.len() == 1 => {
                self.visit_expr_mut(&mut call.receiver);
                match &mut call.args[0] {
                    test @ Expr::Closure(_) => self.closure(test, true),
                    test => self.visit_expr_mut(test),
                }
                let method = &call.method;
                let items = &call.receiver;
                let test = &call.args[0];
                *e = finished!(at method.span()=> __m::#method::<#backend, _, _>(#items, #test));
                true
            }
            Expr::MethodCall(call) if varies && call.method == "fold" && call.args.len() == 2 => {
                let start = &mut call.args[0];
                if matches!(untyped_literal(start), Some(Lit::Float(_)))
                    || matches!(start, Expr::Path(path) if path.path.segments[0].ident == "f64")
                {
                    *start = finished!(at start.span()=> __m::Lift::<#backend>::lift(#start));
                }
                false
            }
            Expr::MethodCall(call)
                if varies && is_one_of(&call.method, "filter take_while skip_while find position") =>
            {
                if let Some(Expr::Closure(test)) = call.args.first_mut() {
                    let body = &test.body;
                    *test.body = parse_quote_spanned!(body.span()=> __m::plain_condition(#body));
                }
                false
            }
            Expr::MethodCall(call) if varies && is_one_of(&call.method, "min max clamp powf atan2 hypot") => {
                if !call.args.is_empty() && !self.facts.varies(&call.receiver) {
                    self.operand(&mut call.receiver);
                    call.args.iter_mut().for_each(|argument| self.operand(argument));
                    let receiver = &call.receiver;
                    let first = &call.args[0];
                    let witness =
                        quote!(if false { __m::unreachable(); __m::type_of(&#first) } else { __m::PhantomData });
                    *call.receiver = finished!(at span=> __m::Store(#witness, #receiver).convert());
                    return true;
                }
                false
            }
            Expr::Call(call)
                if varies && call.args.len() == 1 && call.func.to_token_stream().to_string() == "f64 :: from" =>
            {
                self.operand(&mut call.args[0]);
                let value = &call.args[0];
                *e = finished!(at span=> __m::Cast(#value).to_float(f64::from));
                true
            }
            _ => false,
        }
    }
}
