//! Pass one: a name of its own for every variable and loop, and less syntax for the later passes to know.
//!
//! Variable number 7, `x`, becomes `x__7`, with its span. [`restore`] undoes that at the end.

use std::collections::HashMap;

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Block, Error, Expr, Ident, Item, Label, Lifetime, Pat, Stmt, Token, parse_quote, parse_quote_spanned,
};

use crate::syntax::{block_of, ident, is_binding, is_one_of, refuse, take};

/// Macros that hide neither a jump nor a store.
const HARMLESS_MACROS: &str = "panic unreachable todo unimplemented assert_eq assert_ne debug_assert_eq debug_assert_ne matches format format_args cfg";

#[derive(Default)]
pub struct Names {
    /// The names that the user wrote, by number.
    originals: Vec<Ident>,
    /// The variables in scope, by number.
    scope: Vec<usize>,
    /// The enclosing loops: the user's label, and ours.
    loops: Vec<(Option<Lifetime>, Lifetime)>,
    /// The number of the first variable inside each loop.
    pub first_in_loop: HashMap<String, usize>,
    /// Where the pattern being visited starts in `scope`, so that the sides of `a | b` share their variables.
    pattern_start: Option<usize>,
    pub errors: TokenStream,
}

/// The number of a renamed variable. `self` comes first.
pub fn number(name: &Ident) -> Option<usize> {
    if name == "self" {
        Some(0)
    } else {
        name.to_string().rsplit_once("__").filter(|(x, _)| !x.is_empty())?.1.parse().ok()
    }
}

/// The number of the first variable of a closure.
pub fn first_in_closure(closure: &syn::ExprClosure) -> usize {
    crate::syntax::rest_of(&closure.attrs).unwrap_or(usize::MAX)
}

impl Names {
    pub fn new() -> Self {
        Self { originals: vec![ident("self")], ..Self::default() }
    }

    fn rename(&self, name: &mut Ident, number: usize) {
        *name = Ident::new(&format!("{}__{number}", name.unraw()), name.span());
    }

    fn scoped(&mut self, f: impl FnOnce(&mut Self)) {
        let depth = self.scope.len();
        f(self);
        self.scope.truncate(depth);
    }

    fn in_loop(&mut self, label: &mut Option<Label>, f: impl FnOnce(&mut Self)) {
        let name = Lifetime::new(&format!("'__loop{}", self.first_in_loop.len()), proc_macro2::Span::call_site());
        self.first_in_loop.insert(name.ident.to_string(), self.originals.len());
        self.loops.push((label.take().map(|label| label.name), name.clone()));
        *label = Some(parse_quote!(#name:));
        self.scoped(f);
        self.loops.pop();
    }

    fn resolve(&self, label: &mut Option<Lifetime>) {
        let target = |(own, _): &&(Option<Lifetime>, _)| {
            label.as_ref().is_none_or(|label| own.as_ref().is_some_and(|own| own.ident == label.ident))
        };
        if let Some((_, name)) = self.loops.iter().rev().find(target) {
            *label = Some(name.clone());
        }
    }

    /// Gives the user's names back, and turns `__vec([..])` back into `vec![..]`.
    pub fn restore(&self, tokens: TokenStream) -> TokenStream {
        let mut restored = TokenStream::new();
        let mut tokens = tokens.into_iter();
        while let Some(token) = tokens.next() {
            restored.extend(match token {
                TokenTree::Ident(name) if name == "__vec" => {
                    let Some(TokenTree::Group(arguments)) = tokens.next() else { continue };
                    let array = self.restore(arguments.stream());
                    quote_spanned!(name.span()=> ::std::vec!#array)
                }
                TokenTree::Ident(name) => {
                    let renamed = |original: &&Ident| name.to_string().starts_with(&format!("{}__", original.unraw()));
                    let mut original =
                        number(&name).and_then(|i| self.originals.get(i)).filter(renamed).unwrap_or(&name).clone();
                    original.set_span(name.span());
                    original.into_token_stream()
                }
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.restore(group.stream()));
                    inner.set_span(group.span());
                    inner.into_token_stream()
                }
                other => other.into_token_stream(),
            });
        }
        restored
    }
}

/// An expression that means the same as a macro call and that the passes can see into, if one is needed.
fn open_macro(call: &syn::Macro) -> Option<Expr> {
    let name = &call.path.segments.last()?.ident;
    let tokens = &call.tokens;
    let span = call.path.span();
    if name == "vec" {
        return Some(
            syn::parse2(quote_spanned!(span=> __vec([#tokens]))).unwrap_or_else(|e| refuse(call, &e.to_string())),
        );
    }
    if name == "assert" || name == "debug_assert" {
        let split = |input: syn::parse::ParseStream<'_>| {
            Ok((input.parse::<Expr>()?, input.parse::<Option<Token![,]>>()?, input.parse::<TokenStream>()?))
        };
        let (condition, _, mut message) = split.parse2(tokens.clone()).ok()?;
        if message.is_empty() {
            message = quote_spanned!(span=> "assertion failed: {}", ::core::stringify!(#condition));
        }
        let check: Expr = parse_quote_spanned!(span=> if !(#condition) { panic!(#message); });
        return Some(if name == "assert" {
            check
        } else {
            parse_quote_spanned!(span=> if cfg!(debug_assertions) { #check })
        });
    }
    (!is_one_of(name, HARMLESS_MACROS)).then(|| {
        refuse(
            &call.path,
            "#[branchy] cannot see inside this macro; move it to a function, which runs once for many samples",
        )
    })
}

/// `(a, b) = value` as one assignment for each place.
fn split_assignment(left: &Expr, value: Expr) -> Expr {
    fn pattern(left: &Expr, stores: &mut Vec<Stmt>) -> Pat {
        let mut parts = |parts: &syn::punctuated::Punctuated<Expr, Token![,]>| -> Vec<Pat> {
            parts.iter().map(|part| pattern(part, stores)).collect()
        };
        match left {
            Expr::Tuple(tuple) => {
                let parts = parts(&tuple.elems);
                parse_quote!((#(#parts,)*))
            }
            Expr::Array(array) => {
                let parts = parts(&array.elems);
                parse_quote!([#(#parts),*])
            }
            Expr::Infer(_) => parse_quote!(_),
            Expr::Range(_) => parse_quote!(..),
            place => {
                let name = ident(&format!("part{}_", stores.len()));
                stores.push(parse_quote_spanned!(place.span()=> #place = #name;));
                parse_quote!(#name)
            }
        }
    }
    let mut stores = Vec::new();
    let pattern = pattern(left, &mut stores);
    parse_quote!({ let #pattern = #value; #(#stores)* })
}

/// `if a && b { .. } else { .. }` as two `if`s, for a chain with a `let`.
fn split_chain(branch: &syn::ExprIf) -> Option<Expr> {
    let Expr::Binary(syn::ExprBinary { left, right, .. }) = &*branch.cond else { return None };
    let (then, other) = (&branch.then_branch, branch.else_branch.as_ref().map(|(word, e)| quote::quote!(#word #e)));
    crate::syntax::binds(&branch.cond)
        .then(|| parse_quote_spanned!(branch.if_token.span=> if #left { if #right #then #other } #other))
}

impl VisitMut for Names {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        // The passes rebuild expressions without their attributes, which would switch on what `cfg` switched off.
        if attribute.path().is_ident("cfg") {
            let message = "#[cfg] is not supported inside #[branchy]; write `if cfg!(..)`";
            self.errors.extend(Error::new_spanned(attribute, message).into_compile_error());
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        let has_else = |s: &Stmt| matches!(s, Stmt::Local(l) if l.init.as_ref().is_some_and(|i| i.diverge.is_some()));
        if let Some(index) = block.stmts.iter().position(has_else) {
            // Items are visible in the whole block, so they stay out of the new one.
            let (items, rest): (Vec<_>, Vec<_>) =
                block.stmts.drain(index + 1..).partition(|s| matches!(s, Stmt::Item(_)));
            if let Some(Stmt::Local(syn::Local { attrs, pat, init: Some(init), let_token, .. })) = block.stmts.pop() {
                let value = init.expr;
                let other = init.diverge.map(|(_, e)| block_of(*e));
                attrs.into_iter().for_each(|mut attribute| self.visit_attribute_mut(&mut attribute));
                block.stmts.extend(items);
                let branch = parse_quote_spanned!(let_token.span=> if let #pat = (#value) { #(#rest)* } else #other);
                block.stmts.push(Stmt::Expr(branch, None));
            }
        }
        self.scoped(|names| visit_mut::visit_block_mut(names, block));
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        if let Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) = statement {
            *statement =
                Stmt::Expr(Expr::Macro(syn::ExprMacro { attrs: attrs.clone(), mac: mac.clone() }), *semi_token);
        }
        visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.attrs.iter_mut().for_each(|attribute| self.visit_attribute_mut(attribute));
        local.init.iter_mut().for_each(|init| self.visit_expr_mut(&mut init.expr));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_mut(&mut self, pattern: &mut Pat) {
        let outer = self.pattern_start;
        let start = *self.pattern_start.get_or_insert(self.scope.len());
        if let Pat::Ident(binding) = pattern
            && is_binding(binding)
        {
            let again = self.scope[start..].iter().copied().find(|&i| self.originals[i] == binding.ident);
            let number = again.unwrap_or_else(|| {
                self.scope.push(self.originals.len());
                self.originals.push(binding.ident.clone());
                self.originals.len() - 1
            });
            self.rename(&mut binding.ident, number);
        }
        visit_mut::visit_pat_mut(self, pattern);
        self.pattern_start = outer;
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_pat_mut(self, field);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        field.colon_token.get_or_insert_default();
        visit_mut::visit_field_value_mut(self, field);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        arm.comma.get_or_insert_default();
        self.scoped(|names| visit_mut::visit_arm_mut(names, arm));
    }

    fn visit_expr_mut(&mut self, e: &mut Expr) {
        let attributes = match e {
            Expr::Macro(e) => &mut e.attrs[..],
            Expr::If(e) => &mut e.attrs,
            Expr::ForLoop(e) => &mut e.attrs,
            Expr::While(e) => &mut e.attrs,
            Expr::Loop(e) => &mut e.attrs,
            Expr::Assign(e) => &mut e.attrs,
            _ => &mut [],
        };
        attributes.iter_mut().for_each(|attribute| self.visit_attribute_mut(attribute));
        let simpler = match e {
            Expr::Macro(call) => open_macro(&call.mac),
            Expr::Assign(store) if matches!(*store.left, Expr::Tuple(_) | Expr::Array(_)) => {
                Some(split_assignment(&store.left, take(&mut store.right)))
            }
            Expr::If(branch) => split_chain(branch),
            Expr::Call(_) | Expr::MethodCall(_) => crate::patterns::simpler_call(e),
            Expr::Unsafe(_) | Expr::Async(_) | Expr::RawAddr(_) => {
                Some(refuse(&*e, "#[branchy] cannot follow what this changes; move it to a function"))
            }
            _ => None,
        };
        if let Some(simpler) = simpler {
            *e = simpler;
            return self.visit_expr_mut(e);
        }
        match e {
            Expr::Path(syn::ExprPath { path, qself: None, .. }) if path.get_ident().is_some() => {
                let name = &mut path.segments[0].ident;
                if let Some(&number) = self.scope.iter().rev().find(|&&i| self.originals[i] == *name) {
                    self.rename(name, number);
                }
            }
            Expr::Let(test) => {
                self.visit_expr_mut(&mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::If(branch) => {
                self.scoped(|names| {
                    names.visit_expr_mut(&mut branch.cond);
                    names.visit_block_mut(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, other)| self.visit_expr_mut(other));
            }
            Expr::ForLoop(syn::ExprForLoop { label, pat, expr, body, .. }) => {
                self.visit_expr_mut(expr);
                self.in_loop(label, |names| {
                    names.visit_pat_mut(pat);
                    names.visit_block_mut(body);
                });
            }
            Expr::While(syn::ExprWhile { label, cond, body, .. }) => self.in_loop(label, |names| {
                names.visit_expr_mut(cond);
                names.visit_block_mut(body);
            }),
            Expr::Loop(syn::ExprLoop { label, body, .. }) => self.in_loop(label, |names| names.visit_block_mut(body)),
            Expr::Break(jump) => {
                self.resolve(&mut jump.label);
                jump.expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
            }
            Expr::Continue(jump) => self.resolve(&mut jump.label),
            Expr::Closure(closure) => {
                closure.attrs.push(crate::syntax::rest_attribute(self.originals.len()));
                self.scoped(|names| visit_mut::visit_expr_closure_mut(names, closure));
            }
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, e),
        }
    }
}
