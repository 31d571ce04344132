//! Pass three: replaces each sample-dependent `return`, `break` and `continue` with a flag, and puts what follows it
//! under `if flag`. Jumps that all samples take together stay as they are.

use std::collections::{BTreeSet, HashMap};

use quote::quote;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Label, Pat, Stmt, Type, parse_quote, parse_quote_spanned};

use crate::facts::Facts;
use crate::names::first_in_closure;
use crate::syntax::{binds, block_of, expr_of, ident, is_panic, refuse, rest_attribute, some_pattern, tail, take};

/// Where a jump goes. Each has a flag, which holds for the samples that have not taken such a jump.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Return,
    Break(String),
    Continue(String),
}

impl Target {
    fn of(e: &Expr) -> Option<Self> {
        match e {
            Expr::Return(_) | Expr::Try(_) => Some(Self::Return),
            Expr::Break(jump) => Some(Self::Break(jump.label.as_ref()?.ident.to_string())),
            Expr::Continue(jump) => Some(Self::Continue(jump.label.as_ref()?.ident.to_string())),
            _ => None,
        }
    }

    /// The loop's label, or nothing for the function.
    fn scope(&self) -> &str {
        match self {
            Self::Return => "",
            Self::Break(label) | Self::Continue(label) => label,
        }
    }

    fn flag(&self) -> Ident {
        ident(&format!("__go{}{}", if matches!(self, Self::Continue(_)) { "_on" } else { "" }, self.scope()))
    }

    fn slot(&self) -> Ident {
        ident(&format!("__result{}", self.scope()))
    }
}

fn loop_parts(e: &mut Expr) -> Option<(String, &mut Block)> {
    let name = |label: &Option<Label>| label.as_ref().map(|label| label.name.ident.to_string());
    match e {
        Expr::ForLoop(lap) => Some((name(&lap.label)?, &mut lap.body)),
        Expr::While(lap) => Some((name(&lap.label)?, &mut lap.body)),
        Expr::Loop(lap) => Some((name(&lap.label)?, &mut lap.body)),
        _ => None,
    }
}

pub struct Jumps<'a> {
    pub facts: &'a Facts,
    pub backend: &'a Ident,
    pub first_in_loop: &'a HashMap<String, usize>,
}

/// What a function or a closure returns.
pub enum Output<'a> {
    Nothing,
    Known(&'a Type),
    Inferred,
}

impl Jumps<'_> {
    /// Lowers the jumps of a function or closure whose first variable has the number `first`.
    pub fn lower(&self, body: &mut Block, output: &Output<'_>, first: usize) {
        Prepare(self).visit_block_mut(body);
        self.guards_to_else(body, &Target::Return, first);
        let mut survey = Survey { facts: self.facts, around: Vec::new(), masked: BTreeSet::new() };
        let mut known = usize::MAX;
        while known != survey.masked.len() {
            known = survey.masked.len();
            survey.visit_block(body);
        }
        let mut lower = Lower { jumps: self, masked: survey.masked, output, first, valued: BTreeSet::new() };
        if !lower.masked.contains("") {
            lower.block(body);
            return;
        }
        if !matches!(output, Output::Nothing) {
            return_tail(body);
        }
        lower.block(body);
        let flag = lower.declare(&Target::Return);
        let slot = Target::Return.slot();
        let backend = self.backend;
        let ty = if let Output::Known(ty) = output { quote!(#ty) } else { quote!(_) };
        let finish = quote::quote_spanned!(ty.span()=> __m::finished::<#backend, #ty>);
        *body = if lower.valued.contains("") {
            parse_quote!({ #flag let mut #slot = __m::Slot::<#ty>(None); #body; #finish(#slot) })
        } else {
            parse_quote!({ #flag #body })
        };
    }

    /// `if c { a; jump } rest` becomes `if c { a } else { rest }`, in a block that ends its function or lap. That needs
    /// no flag, and leaves `rest` unmasked if `c` turns out to be plain.
    fn guards_to_else(&self, block: &mut Block, target: &Target, first: usize) {
        let ends_in_jump = |block: &Block| matches!(block.stmts.last(), Some(Stmt::Expr(e @ (Expr::Return(_) | Expr::Continue(_)), _)) if Target::of(e).as_ref() == Some(target));
        let is_guard = |statement: &Stmt| {
            matches!(statement, Stmt::Expr(Expr::If(guard), _)
                if guard.else_branch.is_none() && self.facts.is_masked(&guard.cond) && ends_in_jump(&guard.then_branch))
        };
        if let Some(index) = block.stmts.iter().position(is_guard) {
            let (items, rest): (Vec<_>, Vec<_>) =
                block.stmts.drain(index + 1..).partition(|s| matches!(s, Stmt::Item(_)));
            if let Some(Stmt::Expr(Expr::If(mut guard), _)) = block.stmts.pop() {
                guard.attrs.push(rest_attribute(first));
                guard.else_branch = Some((Default::default(), Box::new(expr_of(Block { stmts: rest, ..*block }))));
                block.stmts.extend(items);
                block.stmts.push(Stmt::Expr(guard.into(), None));
            }
        }
        if ends_in_jump(block)
            && let Some(Stmt::Expr(Expr::Return(syn::ExprReturn { expr: Some(value), .. }), _)) = block.stmts.pop()
        {
            block.stmts.push(Stmt::Expr(*value, None));
        }
        let mut last = tail(block);
        while let Some(Expr::If(syn::ExprIf { then_branch, else_branch: Some((_, other)), .. })) = last {
            self.guards_to_else(then_branch, target, first);
            last = match &mut **other {
                Expr::Block(other) => return self.guards_to_else(&mut other.block, target, first),
                other => Some(other),
            };
        }
    }
}

/// Spells out the `return` of a block's value.
fn return_tail(block: &mut Block) {
    let Some(e) = tail(block) else { return };
    crate::syntax::each_leaf(e, &mut |leaf| {
        let endless = matches!(&*leaf, Expr::Loop(lap) if !breaks(lap));
        if !(endless || is_panic(leaf) || matches!(leaf, Expr::Return(_))) {
            let value = take(leaf);
            *leaf = parse_quote_spanned!(value.span()=> return #value);
        }
    });
}

fn breaks(lap: &syn::ExprLoop) -> bool {
    struct Find(Option<Target>, bool);
    impl Visit<'_> for Find {
        fn visit_expr(&mut self, e: &Expr) {
            self.1 |= Target::of(e) == self.0;
            visit::visit_expr(self, e);
        }
    }
    let mut find = Find(lap.label.as_ref().map(|label| Target::Break(label.name.ident.to_string())), false);
    find.visit_block(&lap.body);
    find.1
}

/// Lowers closures, which have their own `return`, and turns a `match` on an option and a guard in a loop into `if`s.
struct Prepare<'a>(&'a Jumps<'a>);

impl VisitMut for Prepare<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, e: &mut Expr) {
        if let Expr::Closure(closure) = e {
            let mut body = block_of(take(&mut closure.body));
            let output = match &closure.output {
                syn::ReturnType::Type(_, ty) => Output::Known(ty),
                syn::ReturnType::Default if tail(&mut body).is_none() => Output::Nothing,
                syn::ReturnType::Default => Output::Inferred,
            };
            self.0.lower(&mut body, &output, first_in_closure(closure));
            *closure.body = expr_of(body);
            return;
        }
        if let Expr::Match(choice) = e
            && let Some(chain) = crate::patterns::as_ifs(choice, self.0.facts)
        {
            *e = chain;
        }
        if let Expr::Match(choice) = e
            && let [first, second] = &choice.arms[..]
            && self.0.facts.may_be_maybe(&choice.expr)
        {
            let is_none = |arm: &syn::Arm| matches!(&arm.pat, Pat::Ident(name) if name.ident == "None");
            let (some, none) = if is_none(first) { (second, first) } else { (first, second) };
            if some_pattern(&some.pat).is_some()
                && (is_none(none) || matches!(none.pat, Pat::Wild(_)))
                && some.guard.is_none()
                && none.guard.is_none()
            {
                let pattern = &some.pat;
                let value = &choice.expr;
                let (yes, no) = (block_of((*some.body).clone()), block_of((*none.body).clone()));
                *e = parse_quote_spanned!(choice.match_token.span=> if let #pattern = (#value) #yes else #no);
            }
        }
        visit_mut::visit_expr_mut(self, e);
        if let Some((label, body)) = loop_parts(e) {
            self.0.guards_to_else(body, &Target::Continue(label.clone()), self.0.first_in_loop[&label]);
        }
    }
}

/// Finds the loops that samples leave or lap differently, and whether they return differently.
struct Survey<'a> {
    facts: &'a Facts,
    /// The loops and labelled blocks around the code, by label, and `None` for each masked arm.
    around: Vec<Option<String>>,
    masked: BTreeSet<String>,
}

impl Survey<'_> {
    fn within(&mut self, frames: impl IntoIterator<Item = Option<String>>, f: impl FnOnce(&mut Self)) {
        let depth = self.around.len();
        self.around.extend(frames);
        f(self);
        self.around.truncate(depth);
    }
}

impl<'ast> Visit<'ast> for Survey<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_expr(&mut self, e: &'ast Expr) {
        if let Some(target) = Target::of(e) {
            let crossed = || self.around.iter().rev().take_while(|frame| frame.as_deref() != Some(target.scope()));
            let is_masked = |frame: &Option<String>| frame.as_ref().is_none_or(|label| self.masked.contains(label));
            if self.masked.contains(target.scope()) || crossed().any(is_masked) {
                let labels: Vec<_> = crossed().flatten().cloned().collect();
                self.masked.extend(labels.into_iter().chain([target.scope().to_owned()]));
            }
        }
        let (label, masked) = match e {
            Expr::Closure(_) => return,
            Expr::If(branch) => {
                self.visit_expr(&branch.cond);
                return self.within(self.facts.is_masked(&branch.cond).then_some(None), |survey| {
                    survey.visit_block(&branch.then_branch);
                    branch.else_branch.iter().for_each(|(_, other)| survey.visit_expr(other));
                });
            }
            Expr::Binary(both) if matches!(both.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) => {
                (&None, self.facts.is_masked(e))
            }
            Expr::While(lap) => (&lap.label, !binds(&lap.cond) && self.facts.varies(&lap.cond)),
            Expr::ForLoop(lap) => (&lap.label, false),
            Expr::Loop(lap) => (&lap.label, false),
            Expr::Block(block) => (&block.label, false),
            _ => (&None, false),
        };
        let frames = label.iter().map(|label| Some(label.name.ident.to_string())).chain(masked.then_some(None));
        self.within(frames, |survey| visit::visit_expr(survey, e));
    }
}

struct Lower<'a> {
    jumps: &'a Jumps<'a>,
    masked: BTreeSet<String>,
    output: &'a Output<'a>,
    first: usize,
    /// The scopes that are left with a value.
    valued: BTreeSet<String>,
}

/// The flags that a statement may clear, and that outlive it.
type Escapes = BTreeSet<Target>;

impl Lower<'_> {
    fn declare(&self, target: &Target) -> Stmt {
        let flag = target.flag();
        let backend = self.jumps.backend;
        parse_quote!(let mut #flag = __m::Mask::<#backend>::from(true);)
    }

    /// `if flags { body }`.
    fn unless_jumped(&self, escapes: &Escapes, body: &Block, at: proc_macro2::Span) -> Expr {
        let first = |target: &Target| self.jumps.first_in_loop.get(target.scope()).copied().unwrap_or(self.first);
        let flags = escapes.iter().map(Target::flag);
        let rest = escapes.iter().map(first).max().map(rest_attribute);
        parse_quote_spanned!(at=> #rest if #(#flags)&* #body)
    }

    fn block(&mut self, block: &mut Block) -> Escapes {
        for index in 0..block.stmts.len() {
            let (mut escapes, span) = match &mut block.stmts[index] {
                Stmt::Expr(e, _) => (self.statement(e), e.span()),
                other => {
                    self.visit_stmt_mut(other);
                    continue;
                }
            };
            if escapes.is_empty() {
                continue;
            }
            let (items, rest): (Vec<_>, Vec<_>) =
                block.stmts.drain(index + 1..).partition(|s| matches!(s, Stmt::Item(_)));
            if !rest.is_empty() {
                let mut rest = Block { stmts: rest, ..*block };
                let later = self.block(&mut rest);
                block.stmts.push(Stmt::Expr(self.unless_jumped(&escapes, &rest, span), Some(Default::default())));
                escapes.extend(later);
            }
            block.stmts.splice(0..0, items);
            return escapes;
        }
        Escapes::new()
    }

    fn statement(&mut self, e: &mut Expr) -> Escapes {
        match e {
            Expr::Return(syn::ExprReturn { expr, .. }) | Expr::Break(syn::ExprBreak { expr, .. }) => {
                expr.iter_mut().for_each(|value| self.visit_expr_mut(value));
                self.jump(e)
            }
            Expr::Continue(_) => self.jump(e),
            Expr::If(branch) => {
                self.visit_expr_mut(&mut branch.cond);
                let mut escapes = self.block(&mut branch.then_branch);
                branch.else_branch.iter_mut().for_each(|(_, other)| escapes.extend(self.statement(other)));
                escapes
            }
            Expr::Block(syn::ExprBlock { label: Some(label), .. })
                if self.masked.contains(&label.name.ident.to_string()) =>
            {
                *e = refuse(&*label, "samples would leave this block at different points; make it a function");
                Escapes::new()
            }
            Expr::Block(inner) => self.block(&mut inner.block),
            Expr::Match(choice) => {
                self.visit_expr_mut(&mut choice.expr);
                let guards = choice.arms.iter_mut().filter_map(|arm| arm.guard.as_mut());
                guards.for_each(|(_, guard)| self.visit_expr_mut(guard));
                choice.arms.iter_mut().flat_map(|arm| self.statement(&mut arm.body)).collect()
            }
            Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => self.laps(e),
            Expr::Closure(_) => Escapes::new(),
            Expr::Try(question) if self.masked.contains("") => {
                let message =
                    "`?` cannot leave a function that samples leave at different points; use `let .. else`, or `fail`";
                *e = refuse(question.question_token, message);
                Escapes::new()
            }
            _ => {
                visit_mut::visit_expr_mut(self, e);
                Escapes::new()
            }
        }
    }

    fn jump(&mut self, e: &mut Expr) -> Escapes {
        let Some(target) = Target::of(e).filter(|target| self.masked.contains(target.scope())) else {
            return Escapes::new();
        };
        let flag = target.flag();
        let slot = target.slot();
        let backend = self.jumps.backend;
        let span = e.span();
        let value = match take(e) {
            Expr::Return(syn::ExprReturn { expr, .. }) | Expr::Break(syn::ExprBreak { expr, .. }) => expr,
            _ => None,
        };
        let store = value.map(|value| {
            let value = match (&target, self.output) {
                (Target::Return, Output::Nothing) => return quote!(let () = #value;),
                (Target::Return, Output::Known(ty)) => quote!({ let __returned: #ty = #value; __returned }),
                _ => quote::quote_spanned!(span=> __m::Lift::<#backend>::lift(#value)),
            };
            self.valued.insert(target.scope().to_owned());
            let mut slot = slot.clone();
            slot.set_span(slot.span().located_at(span));
            quote::quote_spanned!(span=> #slot = __m::Slot(Some(#value));)
        });
        *e = parse_quote!({ #store #flag = false; });
        Escapes::from([target])
    }

    fn laps(&mut self, e: &mut Expr) -> Escapes {
        let Some((label, _)) = loop_parts(e) else { return Escapes::new() };
        if self.masked.contains(&label) {
            self.mask_header(e);
        }
        match e {
            Expr::ForLoop(lap) => self.visit_expr_mut(&mut lap.expr),
            Expr::While(lap) => self.visit_expr_mut(&mut lap.cond),
            _ => {}
        }
        let span = e.span();
        let Some((_, body)) = loop_parts(e) else { return Escapes::new() };
        let mut escapes = self.block(body);
        let own_break = Target::Break(label.clone());
        let own_continue = Target::Continue(label);
        if escapes.remove(&own_continue) {
            let flag = self.declare(&own_continue);
            *body = parse_quote!({ #flag #body });
        }
        if escapes.is_empty() {
            return escapes;
        }
        let flags: Vec<_> = escapes.iter().map(Target::flag).collect();
        let gated = Block { stmts: vec![Stmt::Expr(self.unless_jumped(&escapes, body, span), None)], ..*body };
        let gate: syn::Attribute = parse_quote!(#[__gate(#(#flags)&*)]);
        match e {
            Expr::ForLoop(lap) => (lap.attrs, lap.body) = (vec![gate], gated),
            Expr::While(lap) if !self.jumps.facts.varies(&lap.cond) && is_pure(&lap.cond) => {
                (lap.attrs, lap.body) = (vec![gate], gated);
            }
            Expr::While(syn::ExprWhile { cond, .. }) => **cond = parse_quote_spanned!(span=> (#(#flags)&*) && (#cond)),
            Expr::Loop(syn::ExprLoop { body, loop_token, .. }) => {
                *e = parse_quote_spanned!(loop_token.span=> while #(#flags)&* #body);
            }
            _ => {}
        }
        if escapes.remove(&own_break) {
            let flag = self.declare(&own_break);
            let slot = own_break.slot();
            let backend = self.jumps.backend;
            *e = if self.valued.contains(own_break.scope()) {
                parse_quote!({ #flag let mut #slot = __m::Slot(None); #e; __m::finished::<#backend, _>(#slot) })
            } else {
                parse_quote!({ #flag #e })
            };
        }
        escapes
    }

    /// Moves into the body whatever a masked loop's header may change, so that it happens under the mask.
    fn mask_header(&self, e: &mut Expr) {
        match e {
            Expr::While(syn::ExprWhile { label: Some(label), cond, body, while_token, .. }) if binds(cond) => {
                let name = &label.name;
                let body = body.clone();
                *e = parse_quote_spanned!(while_token.span=> #label loop { if #cond #body else { break #name; } });
            }
            Expr::While(syn::ExprWhile { label, cond, body, while_token, .. }) if matches!(&**cond, Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(word), .. }) if word.value) =>
            {
                *e = parse_quote_spanned!(while_token.span=> #label loop #body);
            }
            Expr::ForLoop(syn::ExprForLoop { label, pat, expr, body, for_token, .. }) if matches!((&**pat, &**expr), (Pat::Wild(_), Expr::Range(range)) if range.end.is_none()) =>
            {
                *e = parse_quote_spanned!(for_token.span=> #label loop #body);
            }
            _ => {}
        }
    }
}

/// Whether an expression has no call but `len`, and no assignment.
pub fn is_pure(e: &Expr) -> bool {
    match e {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Binary(both) => {
            !crate::syntax::is_compound_assignment(both.op) && is_pure(&both.left) && is_pure(&both.right)
        }
        Expr::Index(index) => is_pure(&index.expr) && is_pure(&index.index),
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Group(syn::ExprGroup { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Cast(syn::ExprCast { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. }) => is_pure(expr),
        Expr::Range(range) => range.start.iter().chain(&range.end).all(|bound| is_pure(bound)),
        Expr::Tuple(tuple) => tuple.elems.iter().all(is_pure),
        Expr::MethodCall(call) => call.method == "len" && is_pure(&call.receiver),
        _ => false,
    }
}

/// Visits expressions whose value is needed, which a flagged jump cannot leave.
impl VisitMut for Lower<'_> {
    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_mut(&mut self, e: &mut Expr) {
        let span = e.span();
        if !self.statement(e).is_empty() {
            let message = "a sample-dependent jump cannot leave an expression whose value is used; \
                           test and jump in a statement of its own, before this one";
            *e = Expr::Verbatim(syn::Error::new(span, message).into_compile_error());
        }
    }
}
