//! Pass four: runs each arm in place if any sample takes it, and then undoes its writes for the others.

/// Finished code. Parsing it again at every level of nesting would take quadratic time, and a deep stack.
macro_rules! finished {
    (at $span:expr=> $($tokens:tt)*) => { syn::Expr::Verbatim(quote::quote_spanned!($span=> $($tokens)*)) };
    ($($tokens:tt)*) => { syn::Expr::Verbatim(quote::quote!($($tokens)*)) };
}

mod arms;
mod loops;
mod values;
mod writes;

use std::collections::HashMap;

use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Block, Expr, Ident, Item, Stmt, Type, parse_quote};

use crate::facts::Facts;
use crate::syntax::{Place, binds, expr_of, ident, is_compound_assignment, tail, take};
use arms::Arm;

pub struct Rewrite<'a> {
    facts: &'a Facts,
    backend: &'a Ident,
    /// The masked arms around the code, from the outermost.
    arms: Vec<Arm>,
    /// How many arms were around each variable's declaration. Parameters have none.
    depths: HashMap<String, usize>,
    /// How many arms were around the innermost closure. It may run at any time, so those cannot save per statement.
    closure_depth: usize,
    /// What `return` converts its value to.
    output: Option<Type>,
    counter: usize,
}

impl<'a> Rewrite<'a> {
    pub fn new(facts: &'a Facts, backend: &'a Ident) -> Self {
        Self { facts, backend, arms: Vec::new(), depths: HashMap::new(), closure_depth: 0, output: None, counter: 0 }
    }

    pub fn function(&mut self, body: &mut Block, output: Option<&Type>) {
        let outer = std::mem::replace(&mut self.output, output.cloned());
        if let (Some(ty), Some(value)) = (output, tail(body)) {
            self.convert_to_type(value, ty);
        }
        self.visit_block_mut(body);
        self.output = outer;
    }

    fn fresh(&mut self, stem: &str) -> Ident {
        self.counter += 1;
        ident(&format!("__{stem}{}", self.counter))
    }

    /// Rewrites a closure. If its caller is known to have our CPU features, it `melts` into that.
    fn closure(&mut self, e: &mut Expr, melts: bool) {
        let varies = self.facts.varies(e) && !melts;
        let span = syn::spanned::Spanned::span(e);
        let Expr::Closure(closure) = e else { return };
        closure.attrs.retain(|attribute| !attribute.path().is_ident("__rest"));
        if melts && closure.attrs.is_empty() {
            closure.attrs.push(parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))]));
        }
        closure.inputs.iter_mut().for_each(|input| self.visit_pat_mut(input));
        let output = if let syn::ReturnType::Type(_, ty) = &closure.output { Some(&**ty) } else { None };
        let mut body = crate::syntax::block_of(take(&mut closure.body));
        let backend = self.backend;
        let outer = std::mem::replace(&mut self.closure_depth, self.arms.len());
        self.function(&mut body, output);
        self.closure_depth = outer;
        // Its caller may be library code without our CPU features.
        *closure.body = if varies {
            finished!(at span=> { __m::vectorize::<#backend, _>(#[inline(always)] || #body) })
        } else {
            expr_of(body)
        };
    }
}

impl VisitMut for Rewrite<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}

    fn visit_pat_mut(&mut self, pattern: &mut syn::Pat) {
        for binding in crate::syntax::bindings(pattern) {
            self.depths.insert(binding.ident.to_string(), self.arms.len());
        }
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let lifts = if let Stmt::Local(local) = &mut statement {
                self.local(local)
            } else {
                self.visit_stmt_mut(&mut statement);
                Vec::new()
            };
            block.stmts.push(statement);
            block.stmts.extend(lifts);
        }
    }

    fn visit_expr_mut(&mut self, e: &mut Expr) {
        if let Some(place) = Place::parse(e) {
            self.passed_on(&place);
            return self.place(e);
        }
        match e {
            Expr::If(branch) if self.facts.is_masked(&branch.cond) => *e = self.branch(branch.clone()),
            Expr::If(_) | Expr::Match(_) => self.plain_choice(e),
            Expr::While(lap) if !binds(&lap.cond) && self.facts.varies(&lap.cond) => *e = self.masked_loop(lap.clone()),
            Expr::While(_) | Expr::ForLoop(_) | Expr::Loop(_) => self.plain_loop(e),
            Expr::Assign(_) => self.store(e),
            Expr::Binary(store) if is_compound_assignment(store.op) => self.store(e),
            Expr::Binary(both) if matches!(both.op, BinOp::And(_) | BinOp::Or(_)) => {
                if !binds(&both.left) && !binds(&both.right) && self.facts.varies(&Expr::Binary(both.clone())) {
                    *e = self.short_circuit(both.clone());
                } else {
                    visit_mut::visit_expr_binary_mut(self, both);
                }
            }
            Expr::Binary(_) => self.operator(e),
            Expr::Unary(unary) => self.operand(&mut unary.expr),
            Expr::Cast(_) => self.cast(e),
            Expr::Reference(_) => self.borrow(e),
            Expr::Call(_) | Expr::MethodCall(_) => self.call(e),
            Expr::Let(test) => {
                self.matched(&test.pat, &mut test.expr);
                self.visit_pat_mut(&mut test.pat);
            }
            Expr::Index(index) => {
                self.visit_expr_mut(&mut index.expr);
                self.index(&mut index.index);
            }
            Expr::Range(range) => range.start.iter_mut().chain(&mut range.end).for_each(|bound| self.index(bound)),
            Expr::Struct(value) => {
                value.fields.iter_mut().for_each(|field| self.field(&mut field.expr));
                value.rest.iter_mut().for_each(|rest| self.visit_expr_mut(rest));
            }
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => {
                self.output.clone().iter().for_each(|ty| self.convert_to_type(value, ty));
                self.visit_expr_mut(value);
            }
            Expr::Closure(_) => self.closure(e, false),
            Expr::Const(_) => {}
            _ => visit_mut::visit_expr_mut(self, e),
        }
    }
}
