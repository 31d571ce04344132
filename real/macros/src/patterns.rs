//! Tests that Rust spells without a comparison, as the comparisons that they are.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprMatch, ExprRange, Lit, Pat, RangeLimits, parse_quote_spanned};

use crate::facts::Facts;
use crate::jumps::is_pure;
use crate::syntax::{bare, block_of, ident, is_binding, is_one_of};

fn within(range: &ExprRange, value: &TokenStream) -> TokenStream {
    let span = range.span();
    let below =
        if let RangeLimits::Closed(_) = range.limits { quote_spanned!(span=> <=) } else { quote_spanned!(span=> <) };
    let low = range.start.iter().map(|start| quote_spanned!(span=> (#value) >= (#start)));
    let tests: Vec<_> = low.chain(range.end.iter().map(|end| quote_spanned!(span=> (#value) #below (#end)))).collect();
    quote_spanned!(span=> (#(#tests &&)* true))
}

/// `(a..b).contains(&x)` as two comparisons, and `f64::max(a, b)` as a method call.
pub fn simpler_call(e: &Expr) -> Option<Expr> {
    match e {
        Expr::MethodCall(call) if call.method == "contains" && is_pure(&call.receiver) => {
            let (Expr::Range(range), Expr::Reference(value)) = (bare(&call.receiver), call.args.first()?) else {
                return None;
            };
            is_pure(&value.expr).then(|| syn::parse2(within(range, &value.expr.to_token_stream())).ok())?
        }
        Expr::Call(call) if call.args.len() == 2 => {
            let Expr::Path(callee) = &*call.func else { return None };
            let (method, (a, b)) = (&callee.path.segments.get(1)?.ident, (&call.args[0], &call.args[1]));
            let is_extreme = callee.path.segments[0].ident == "f64" && is_one_of(method, "min max");
            // An untyped literal has no methods.
            let first = if crate::syntax::untyped_literal(a).is_some() { quote!((#a as f64)) } else { quote!((#a)) };
            is_extreme.then(|| parse_quote_spanned!(call.span()=> #first.#method(#b)))
        }
        _ => None,
    }
}

/// The test that `value` matches a pattern of numbers and truth values. Its variables go into `bindings`.
fn test(pattern: &Pat, value: &TokenStream, bindings: &mut TokenStream) -> Option<TokenStream> {
    let span = pattern.span();
    Some(match pattern {
        Pat::Wild(_) => quote!(true),
        Pat::Ident(name) if is_binding(name) && name.by_ref.is_none() && name.subpat.is_none() => {
            bindings.extend(quote_spanned!(span=> #[allow(unused_variables)] let #name = #value;));
            quote!(true)
        }
        Pat::Lit(literal) if matches!(literal.lit, Lit::Int(_) | Lit::Bool(_)) => {
            quote_spanned!(span=> (#value == #literal))
        }
        Pat::Range(range) => within(range, value),
        Pat::Or(cases) => {
            let mut own = TokenStream::new();
            let tests = cases.cases.iter().map(|case| test(case, value, &mut own)).collect::<Option<Vec<_>>>()?;
            own.is_empty().then(|| quote_spanned!(span=> (#(#tests)||*)))?
        }
        Pat::Tuple(parts) => {
            let part = |(i, part)| {
                let i = syn::Index::from(i);
                test(part, &quote!(#value.#i), bindings)
            };
            let tests = parts.elems.iter().enumerate().map(part).collect::<Option<Vec<_>>>()?;
            quote_spanned!(span=> (#(#tests &&)* true))
        }
        _ => return None,
    })
}

/// A `match` on counts and flags that may differ from sample to sample, as a chain of `if`s.
pub fn as_ifs(choice: &ExprMatch, facts: &Facts) -> Option<Expr> {
    let value = ident("__go_matched");
    let scrutinee = &choice.expr;
    let span = choice.match_token.span;
    if !facts.varies(scrutinee) || choice.arms.len() < 2 || choice.arms.last()?.guard.is_some() {
        return None;
    }
    let mut chain = TokenStream::new();
    let mut skeleton = TokenStream::new();
    for (i, arm) in choice.arms.iter().enumerate() {
        let mut bindings = TokenStream::new();
        let body = block_of((*arm.body).clone());
        let pattern = &arm.pat;
        let mut condition = test(pattern, &value.to_token_stream(), &mut bindings)?;
        match &arm.guard {
            Some((_, guard)) => condition.extend(quote!(&& { #bindings #guard })),
            None => skeleton.extend(quote!(#[allow(unused_variables)] #pattern => {})),
        }
        let body = if bindings.is_empty() { quote!(#body) } else { quote!({ #bindings #body }) };
        chain.extend(if i + 1 == choice.arms.len() { body } else { quote_spanned!(span=> if #condition #body else) });
    }
    // The last arm takes whatever is left, so the compiler must still see that nothing else is.
    let is_open = matches!(choice.arms.last()?.pat, Pat::Wild(_) | Pat::Ident(_));
    let check = (!is_open).then(|| quote_spanned!(span=> if false { match __m::unreachable_value() { #skeleton } }));
    Some(parse_quote_spanned!(span=> { let #value = #scrutinee; #check #chain }))
}
