//! `if`, `&&` and `||` under a condition that may be a mask.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{BinOp, Block, Expr, ExprBinary, ExprIf, Ident, Stmt, parse_quote, parse_quote_spanned};

use super::Rewrite;
use super::writes::Write;
use crate::syntax::{block_of, ident, is_none, is_panic, rest_of, tail};

/// An arm that is being rewritten.
pub struct Arm {
    /// The variable that holds its condition.
    pub on: Ident,
    /// See `rest_attribute`.
    pub rest: Option<usize>,
    /// Whether it is the body of a `while`, which must know all that it writes before it starts.
    pub is_loop: bool,
    /// What it saves on entry and merges on exit.
    pub writes: Vec<Write>,
    /// Statements that are only there to be type-checked.
    pub checks: TokenStream,
}

/// What an arm yields, if that takes its type from the other arm.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Yield {
    Value,
    None,
    Panic,
}

impl Arm {
    /// The statements that save, and those that merge.
    pub fn saves_and_merges(&self) -> (TokenStream, TokenStream) {
        let on = self.on.to_token_stream();
        let writes = self.writes.iter().enumerate();
        let (mut saves, merges): (TokenStream, TokenStream) =
            writes.map(|(i, write)| write.save_and_merge(&on, &ident(&format!("__saved{i}_")))).unzip();
        if !self.checks.is_empty() {
            let checks = &self.checks;
            saves.extend(quote!(if false { __m::unreachable(); #checks }));
        }
        (saves, merges)
    }
}

impl Rewrite<'_> {
    /// Rewrites the code of an arm, and returns what it writes.
    pub(super) fn within(&mut self, on: &Ident, rest: Option<usize>, is_loop: bool, f: impl FnOnce(&mut Self)) -> Arm {
        self.arms.push(Arm { on: on.clone(), rest, is_loop, writes: Vec::new(), checks: TokenStream::new() });
        f(self);
        self.arms.pop().expect("pushed above")
    }

    /// `Some(body)` if any running sample satisfies `on`, else `None`.
    fn arm(&mut self, on: &Ident, rest: Option<usize>, mut body: Block) -> Expr {
        let arm = self.within(on, rest, false, |rewrite| rewrite.visit_block_mut(&mut body));
        let (saves, merges) = arm.saves_and_merges();
        Expr::Verbatim(quote!(
            if let Some(__scope) = #on.enter() {
                #saves
                let __value = #body;
                #on.leave(__scope);
                #merges
                Some(__value)
            } else {
                None
            }
        ))
    }

    /// Makes an arm that ends in `None` or in a panic yield `()`. A tracer enters every arm, so it must not panic.
    fn weaken(&self, body: &mut Block, may_be_none: bool) -> Yield {
        let backend = self.backend;
        if let Some(Stmt::Expr(last, _)) = body.stmts.last_mut()
            && is_panic(last)
            && let Expr::Macro(call) = &*last
        {
            let span = call.mac.path.span();
            let text = format!("it reached `{}`", call.to_token_stream());
            *last = finished!(at span=> if __m::tracing::<#backend>() { __m::fail::<#backend>(#text) } else { #last });
            return Yield::Panic;
        }
        match tail(body) {
            Some(value) if may_be_none && is_none(value) => {
                *value = parse_quote!(());
                Yield::None
            }
            _ => Yield::Value,
        }
    }

    pub(super) fn branch(&mut self, branch: ExprIf) -> Expr {
        let ExprIf { attrs, if_token, cond, then_branch: mut yes, else_branch } = branch;
        let on = self.fresh("if");
        let off = self.fresh("else");
        let span = if_token.span;
        let rest = rest_of(&attrs);
        let mut no = else_branch.map(|(_, other)| block_of(*other));
        let both_none =
            [Some(&mut yes), no.as_mut()].into_iter().all(|arm| arm.and_then(tail).is_some_and(|e| is_none(e)));
        let yields = (self.weaken(&mut yes, !both_none), no.as_mut().map(|no| self.weaken(no, !both_none)));
        let rest_of_yes = rest.filter(|_| no.is_none());
        let (test, yes) = match *cond {
            Expr::Let(syn::ExprLet { mut pat, expr: mut value, .. }) => {
                self.matched(&pat, &mut value);
                self.visit_pat_mut(&mut pat);
                let (arm, split) = (self.arm(&on, rest_of_yes, yes), quote_spanned!(span=> __m::Split::split(#value)));
                let test = quote!(let (__test, __inner) = #split; let #on = __m::on(__test););
                (test, Expr::Verbatim(quote!(if let #pat = __inner { #arm } else { None })))
            }
            mut cond => {
                self.operand(&mut cond);
                (quote_spanned!(cond.span()=> let #on = __m::on(#cond);), self.arm(&on, rest_of_yes, yes))
            }
        };
        let Some(no) = no else { return finished!({ #test let _: Option<()> = #yes; }) };
        let no = self.arm(&off, rest, no);
        let joined = join(&on, yields, span);
        finished!({ #test let __yes = #yes; let #off = #on.negated(); let __no = #no; #joined })
    }

    pub(super) fn short_circuit(&mut self, ExprBinary { mut left, op, right, .. }: ExprBinary) -> Expr {
        self.operand(&mut left);
        let on = self.fresh("if");
        let span = op.span();
        let not = matches!(op, BinOp::Or(_)).then(|| quote_spanned!(span=> !));
        let right = self.arm(&on, None, parse_quote_spanned!(span=> { #not(#right) }));
        finished!(at span=> ({ let #on = __m::on(#not(#left)); #not(#on.and_then(#right)) }))
    }
}

/// The value of an `if`, from `__yes` and `__no`.
fn join(on: &Ident, yields: (Yield, Option<Yield>), span: Span) -> TokenStream {
    let at = |name: &str| Ident::new(name, Span::call_site().located_at(span));
    let (yes, no) = (at("__yes"), at("__no"));
    match (yields.0, yields.1.unwrap_or(Yield::Value)) {
        (Yield::Value, Yield::Panic) => quote_spanned!(span=> __m::Arms(#on, #yes, #no).survivor()),
        (Yield::Panic, Yield::Value) => quote_spanned!(span=> __m::Arms(#on, #no, #yes).survivor()),
        (Yield::None, Yield::Panic) | (Yield::Panic, Yield::None) => quote!(None),
        (Yield::Value, Yield::None) => {
            quote_spanned!(span=> { let #no = __m::none_like(&#yes, #no); __m::Arms(#on, #yes, #no).join() })
        }
        (Yield::None, Yield::Value) => {
            quote_spanned!(span=> { let #yes = __m::none_like(&#no, #yes); __m::Arms(#on, #yes, #no).join() })
        }
        _ => quote_spanned!(span=> __m::Arms(#on, #yes, #no).join()),
    }
}
