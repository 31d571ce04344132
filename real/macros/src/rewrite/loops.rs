//! Loops: those that samples leave one by one, and the marks that show a tracer the others.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, ExprWhile};

use super::Rewrite;
use crate::syntax::{block_of, is_compound_assignment, refuse};

/// The flags that keep a sample in a plain loop, if it has any.
fn gate_of(attributes: &mut Vec<Attribute>) -> Option<TokenStream> {
    let gate = attributes.iter().position(|attribute| attribute.path().is_ident("__gate"))?;
    attributes.remove(gate).parse_args().ok()
}

/// Whether an expression has a closure that assigns to something.
fn has_assigning_closure(e: &Expr) -> bool {
    struct Find {
        in_closure: bool,
        found: bool,
    }
    impl Visit<'_> for Find {
        fn visit_expr(&mut self, e: &Expr) {
            let outer = self.in_closure;
            self.in_closure |= matches!(e, Expr::Closure(_));
            self.found |=
                outer && (matches!(e, Expr::Assign(_)) || matches!(e, Expr::Binary(b) if is_compound_assignment(b.op)));
            visit::visit_expr(self, e);
            self.in_closure = outer;
        }
    }
    let mut find = Find { in_closure: false, found: false };
    find.visit_expr(e);
    find.found
}

impl Rewrite<'_> {
    /// A `while` whose condition may be a mask. The condition is evaluated before the first lap and at the end of
    /// each, so that what it changes is merged like the rest of the lap.
    pub(super) fn masked_loop(&mut self, ExprWhile { while_token, cond, mut body, .. }: ExprWhile) -> Expr {
        let on = self.fresh("while");
        let mut first = (*cond).clone();
        let mut next = *cond;
        self.operand(&mut first);
        let arm = self.within(&on, None, true, |rewrite| {
            rewrite.visit_block_mut(&mut body);
            rewrite.operand(&mut next);
        });
        let (saves, merges) = arm.saves_and_merges();
        let carries: TokenStream = arm.writes.iter().map(|write| write.carry(&on.to_token_stream())).collect();
        let (laps, first) =
            (quote_spanned!(while_token.span=> __m::Laps::new()), quote_spanned!(first.span()=> __m::on(#first)));
        finished!({
            let (mut #on, mut __laps) = (#first, #laps);
            if #on.prepare_loop(&__laps) {
                #carries
                #on.open_loop();
            }
            while let Some(__scope) = __laps.enter(#on) {
                #saves
                let () = #body;
                let __next = __m::on(#next);
                #on.leave(__scope);
                #merges
                #on = #on.and(__next);
                if #on.update_loop() {
                    #carries
                    #on.close_loop();
                    break;
                }
            }
        })
    }

    pub(super) fn plain_loop(&mut self, e: &mut Expr) {
        let backend = self.backend;
        let mark = self.fresh("mark");
        let gate = self.fresh("gate");
        let items = self.fresh("items");
        let (span, flags, source, body) = match e {
            Expr::ForLoop(lap) => {
                let flags = gate_of(&mut lap.attrs);
                if flags.is_some() && has_assigning_closure(&lap.expr) {
                    let message =
                        "this would go on assigning for samples that have left the loop; assign in the loop's body";
                    *lap.expr = refuse(&lap.expr, message);
                }
                self.matched(&lap.pat, &mut lap.expr);
                self.visit_pat_mut(&mut lap.pat);
                let source = flags.is_some().then(|| std::mem::replace(&mut *lap.expr, finished!(#items)));
                (lap.for_token.span, flags, source, &mut lap.body)
            }
            Expr::While(lap) => {
                self.visit_expr_mut(&mut lap.cond);
                (lap.while_token.span, gate_of(&mut lap.attrs), None, &mut lap.body)
            }
            Expr::Loop(lap) => (lap.loop_token.span, None, None, &mut lap.body),
            _ => return,
        };
        self.visit_block_mut(body);
        let test = flags.as_ref().map(|flags| quote!(if !#gate.next(#flags) { break; }));
        *body = block_of(finished!(#mark.lap(); let () = #body; #test));
        let begin = quote_spanned!(span=> let #mark = __m::LoopMark::<#backend>::begin(););
        let endless = if source.is_some() { quote!(#items.size_hint().1.is_none()) } else { quote!(true) };
        let gate = flags.map(|_| quote_spanned!(span=> let mut #gate = __m::Gate::<#backend>::new(#endless);));
        *e = match source {
            Some(source) => {
                let source = quote_spanned!(source.span()=> __m::TypeCheck(#source).iterable());
                finished!(match ::core::iter::IntoIterator::into_iter(#source) { #items => { #gate #begin #e } })
            }
            None => finished!({ #gate #begin #e }),
        };
    }
}
