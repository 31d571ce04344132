//! Pass two: which variables may depend on the sample, and which may hold a `&mut`.

use std::collections::HashMap;

use syn::visit::{self, Visit};
use syn::{BinOp, Expr, ExprIf, Ident, Item, Pat, Stmt, Type};

use crate::names::number;
use crate::syntax::{
    Place, bare, bindings, binds, is_compound_assignment, is_none, is_one_of, mentions, rest_of, some_pattern,
};

/// Methods whose result is the same for all samples, whatever they are called on.
const PLAIN_METHODS: &str = "len is_empty rows columns might_hold";
/// Methods that give a std `Option`, even of per-sample values.
const OPTION_METHODS: &str = "get get_mut first last first_mut last_mut pop next peek split_first split_last nth take as_ref as_mut copied cloned";
/// Calls whose type comes from later use.
const INFERRED: &str = "into default collect sum product parse new with_capacity";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Variable {
    /// It may differ from sample to sample.
    pub varies: bool,
    /// Its type is written out, so `varies` is final.
    typed: bool,
    pub is_mut: bool,
    /// It may be, or hold, a `&mut`.
    pub lends: bool,
    /// Its fields can certainly be borrowed mutably.
    pub owns_fields: bool,
    /// It is declared without a value.
    pub deferred: bool,
    /// It is assigned, as a whole, something that varies.
    pub assigned: bool,
    /// A part of it is.
    assigned_in_part: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Facts {
    variables: HashMap<String, Variable>,
    /// The type names that make a type vary: the back end, the other type parameters, and perhaps `Self`.
    generics: Vec<String>,
}

impl Facts {
    pub fn new(generics: Vec<String>) -> Self {
        Self { variables: HashMap::new(), generics }
    }

    pub fn of(&self, name: &Ident) -> Variable {
        let flag = name.to_string().starts_with("__go");
        let generated = Variable { varies: flag, ..Variable::default() };
        self.variables.get(&name.to_string()).copied().filter(|_| !flag).unwrap_or(generated)
    }

    fn entry(&mut self, name: &Ident) -> &mut Variable {
        self.variables.entry(name.to_string()).or_default()
    }

    pub fn type_varies(&self, ty: impl quote::ToTokens) -> bool {
        mentions(ty, &|name| self.generics.iter().any(|generic| name == generic) || name == "_")
    }

    pub fn declare_receiver(&mut self, receiver: &syn::Receiver) {
        let varies = self.type_varies(&receiver.ty);
        let by_reference = receiver.reference.is_some();
        let mutable = receiver.mutability.is_some();
        *self.entry(&crate::syntax::ident("self")) = Variable {
            varies,
            typed: true,
            is_mut: mutable && !by_reference,
            lends: mutable && by_reference,
            owns_fields: mutable,
            ..Variable::default()
        };
    }

    /// Declares the variables of a pattern that is matched against a value of which little is known.
    pub fn declare(&mut self, pattern: &Pat, varies: bool, lends: bool) {
        if let Pat::Type(typed) = pattern {
            return self.declare_typed(&typed.pat, &typed.ty);
        }
        for binding in bindings(pattern) {
            let by_mut = binding.mutability.is_some();
            let variable = self.entry(&binding.ident);
            variable.varies |= varies;
            variable.is_mut = by_mut && binding.by_ref.is_none();
            variable.lends |= if binding.by_ref.is_some() { by_mut } else { lends };
        }
    }

    pub fn declare_typed(&mut self, pattern: &Pat, ty: &Type) {
        if let (Pat::Tuple(parts), Type::Tuple(types)) = (pattern, ty)
            && parts.elems.len() == types.elems.len()
        {
            return parts.elems.iter().zip(&types.elems).for_each(|(part, ty)| self.declare_typed(part, ty));
        }
        self.declare(pattern, self.type_varies(ty), mentions(ty, &|name| name == "mut"));
        for binding in bindings(pattern) {
            let variable = self.entry(&binding.ident);
            variable.typed = true;
            variable.owns_fields = matches!(pattern, Pat::Ident(_))
                && if let Type::Reference(reference) = ty { reference.mutability.is_some() } else { variable.is_mut };
        }
    }

    fn declare_from(&mut self, pattern: &Pat, value: &Expr) {
        match (pattern, bare(value)) {
            (Pat::Tuple(parts), Expr::Tuple(values)) if parts.elems.len() == values.elems.len() => {
                parts.elems.iter().zip(&values.elems).for_each(|(part, value)| self.declare_from(part, value));
            }
            (_, value) => {
                self.declare(pattern, self.varies(value), self.lends(value));
                if let Pat::Ident(binding) = pattern {
                    let made = matches!(value, Expr::Struct(_))
                        || matches!(value, Expr::Call(call) if is_associated(&call.func));
                    let borrowed = matches!(value, Expr::Reference(reference) if reference.mutability.is_some());
                    self.entry(&binding.ident).owns_fields = borrowed || (made && binding.mutability.is_some());
                }
            }
        }
    }

    /// Declares the pattern of a loop, or of a closure, over the items of `source`.
    fn declare_items(&mut self, pattern: &Pat, source: &Expr) {
        match (pattern, bare(source)) {
            (_, Expr::Range(_)) => self.declare(pattern, false, false),
            (Pat::Tuple(pair), Expr::MethodCall(call)) if pair.elems.len() == 2 && call.method == "enumerate" => {
                self.declare(&pair.elems[0], false, false);
                self.declare_items(&pair.elems[1], &call.receiver);
            }
            (Pat::Tuple(pair), Expr::MethodCall(call)) if pair.elems.len() == 2 && call.method == "zip" => {
                self.declare_items(&pair.elems[0], &call.receiver);
                call.args.iter().for_each(|other| self.declare_items(&pair.elems[1], other));
            }
            (_, Expr::MethodCall(call)) if is_one_of(&call.method, "rev skip take step_by") => {
                self.declare_items(pattern, &call.receiver);
            }
            _ => self.declare(pattern, self.varies(source), self.lends(source)),
        }
    }

    /// Whether an expression may differ from sample to sample.
    pub fn varies(&self, e: &Expr) -> bool {
        let mut search = Search { facts: self, found: false };
        search.visit_expr(e);
        search.found
    }

    /// Whether an expression may be, or hold, a `&mut`.
    pub fn lends(&self, e: &Expr) -> bool {
        let in_block = |block: &syn::Block| matches!(block.stmts.last(), Some(Stmt::Expr(e, None)) if self.lends(e));
        match bare(e) {
            Expr::Reference(reference) => reference.mutability.is_some(),
            Expr::Path(path) => path.path.get_ident().is_some_and(|name| self.of(name).lends),
            Expr::MethodCall(call) => {
                let adapts = Place::parse(&call.receiver).is_none() || call.method == "into_iter";
                call.method.to_string().contains("_mut")
                    || (adapts && self.lends(&call.receiver))
                    || (is_one_of(&call.method, "zip chain") && call.args.iter().any(|e| self.lends(e)))
            }
            Expr::Tuple(tuple) => tuple.elems.iter().any(|e| self.lends(e)),
            Expr::Array(array) => array.elems.iter().any(|e| self.lends(e)),
            Expr::Struct(value) => value.fields.iter().any(|field| self.lends(&field.expr)),
            Expr::If(branch) => in_block(&branch.then_branch),
            Expr::Block(inner) => in_block(&inner.block),
            Expr::Match(choice) => choice.arms.iter().any(|arm| self.lends(&arm.body)),
            _ => false,
        }
    }

    /// Whether an `if` or `while` with this condition must run under a mask.
    pub fn is_masked(&self, condition: &Expr) -> bool {
        match condition {
            Expr::Let(test) => some_pattern(&test.pat).is_some() && self.may_be_maybe(&test.expr),
            _ => !binds(condition) && self.varies(condition),
        }
    }

    pub fn may_be_maybe(&self, e: &Expr) -> bool {
        self.varies(e) && !matches!(bare(e), Expr::MethodCall(call) if is_one_of(&call.method, OPTION_METHODS))
    }

    /// Whether a variable that starts as `value` must be made per-sample from the start.
    pub fn needs_lifting(&self, name: &Ident, value: Option<&Expr>) -> bool {
        let variable = self.of(name);
        let inferred = |e: &Expr| match bare(e) {
            Expr::MethodCall(call) => is_one_of(&call.method, INFERRED) && call.turbofish.is_none(),
            Expr::Call(call) => is_associated(&call.func),
            _ => false,
        };
        let plain = value.is_some_and(|e| !self.varies(e));
        variable.is_mut
            && !(variable.typed || variable.lends || value.is_some_and(inferred))
            && (variable.assigned || (variable.assigned_in_part && plain && !value.is_some_and(is_none)))
    }

    /// Whether the samples that skip an arm marked `rest` no longer need this variable.
    pub fn dies(&self, name: &Ident, rest: Option<usize>) -> bool {
        let variable = self.of(name);
        variable.is_mut && !variable.lends && rest.zip(number(name)).is_some_and(|(first, number)| number >= first)
    }

    /// Learns what follows from one walk over `body`.
    pub fn learn(&mut self, body: &syn::Block) {
        Learn { facts: self, arms: Vec::new(), depths: HashMap::new() }.visit_block(body);
    }
}

/// Whether a callee is `Type::function`, for a type that is not a primitive or a variant.
fn is_associated(callee: &Expr) -> bool {
    let Expr::Path(path) = callee else { return false };
    let mut capitals =
        path.path.segments.iter().rev().map(|part| part.ident.to_string().starts_with(char::is_uppercase));
    capitals.next() == Some(false) && capitals.next() == Some(true)
}

struct Search<'a> {
    facts: &'a Facts,
    found: bool,
}

impl<'ast> Visit<'ast> for Search<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_type(&mut self, ty: &Type) {
        self.found |= self.facts.type_varies(ty) && !matches!(ty, Type::Infer(_));
    }

    fn visit_expr(&mut self, e: &'ast Expr) {
        match e {
            Expr::Path(path) if let Some(name) = path.path.get_ident() => self.found |= self.facts.of(name).varies,
            Expr::MethodCall(call) if is_one_of(&call.method, PLAIN_METHODS) && call.args.is_empty() => {}
            Expr::MethodCall(call) if call.method == "into" => self.found = true,
            // The back end of `Ball::new(1.0)` or `Ball { .. }` is inferred.
            Expr::Call(call) if is_associated(&call.func) => self.found = true,
            Expr::Struct(_) => self.found = true,
            Expr::Range(_) => {}
            Expr::Index(index) => self.visit_expr(&index.expr),
            _ => visit::visit_expr(self, e),
        }
    }
}

struct Learn<'a> {
    facts: &'a mut Facts,
    /// The masked arms around the code, each with its `rest` mark.
    arms: Vec<Option<usize>>,
    /// How many arms were around each variable's declaration.
    depths: HashMap<String, usize>,
}

impl Learn<'_> {
    fn arm(&mut self, masked: bool, rest: Option<usize>, f: impl FnOnce(&mut Self)) {
        let depth = self.arms.len();
        self.arms.extend(masked.then_some(rest));
        f(self);
        self.arms.truncate(depth);
    }

    fn store(&mut self, left: &Expr, right: &Expr) {
        let Some(place) = Place::parse(left) else { return };
        let depth = self.depths.get(&place.root.to_string()).copied().unwrap_or(0).min(self.arms.len());
        if self.facts.varies(right) || self.arms[depth..].iter().any(|&rest| !self.facts.dies(&place.root, rest)) {
            self.touch(left);
            let variable = self.facts.entry(&place.root);
            *if place.steps.is_empty() { &mut variable.assigned } else { &mut variable.assigned_in_part } = true;
        }
    }

    /// Notes that something sample-dependent may have got into a place.
    fn touch(&mut self, e: &Expr) {
        if let Some(place) = Place::parse(e) {
            let variable = self.facts.entry(&place.root);
            variable.varies |= !variable.typed && (variable.is_mut || variable.lends || variable.deferred);
        }
    }

    fn call<'a>(&mut self, whole: &Expr, arguments: impl Iterator<Item = &'a Expr>) {
        if self.facts.varies(whole) {
            for argument in arguments {
                if let Expr::Reference(syn::ExprReference { mutability: Some(_), expr, .. }) = argument {
                    self.touch(expr);
                }
            }
        }
    }

    fn branch(&mut self, ExprIf { attrs, cond, then_branch, else_branch, .. }: &ExprIf) {
        self.visit_expr(cond);
        let masked = self.facts.is_masked(cond);
        let rest = rest_of(attrs);
        self.arm(masked, rest.filter(|_| else_branch.is_none()), |learn| learn.visit_block(then_branch));
        else_branch.iter().for_each(|(_, other)| self.arm(masked, rest, |learn| learn.visit_expr(other)));
    }
}

impl<'ast> Visit<'ast> for Learn<'_> {
    fn visit_item(&mut self, _: &Item) {}

    fn visit_pat_ident(&mut self, binding: &'ast syn::PatIdent) {
        self.depths.insert(binding.ident.to_string(), self.arms.len());
    }

    fn visit_local(&mut self, local: &'ast syn::Local) {
        visit::visit_local(self, local);
        if let Some(init) = &local.init {
            return self.facts.declare_from(&local.pat, &init.expr);
        }
        self.facts.declare(&local.pat, false, false);
        bindings(&local.pat).into_iter().for_each(|binding| self.facts.entry(&binding.ident).deferred = true);
    }

    fn visit_expr(&mut self, e: &'ast Expr) {
        match e {
            Expr::If(branch) => return self.branch(branch),
            Expr::While(lap) => {
                let masked = !binds(&lap.cond) && self.facts.varies(&lap.cond);
                return self.arm(masked, None, |learn| visit::visit_expr_while(learn, lap));
            }
            Expr::Binary(both) if matches!(both.op, BinOp::And(_) | BinOp::Or(_)) => {
                self.visit_expr(&both.left);
                return self.arm(self.facts.is_masked(&both.left), None, |learn| learn.visit_expr(&both.right));
            }
            Expr::Assign(store) => self.store(&store.left, &store.right),
            Expr::Binary(store) if is_compound_assignment(store.op) => self.store(&store.left, &store.right),
            Expr::Let(test) => self.facts.declare_from(&test.pat, &test.expr),
            Expr::Match(choice) => choice.arms.iter().for_each(|arm| self.facts.declare_from(&arm.pat, &choice.expr)),
            Expr::ForLoop(lap) => self.facts.declare_items(&lap.pat, &lap.expr),
            Expr::Closure(closure) => closure.inputs.iter().for_each(|input| self.facts.declare(input, true, false)),
            Expr::Call(call) => self.call(e, call.args.iter()),
            Expr::MethodCall(call) => {
                self.call(e, call.args.iter());
                if call.args.iter().any(|argument| self.facts.varies(argument))
                    && !is_one_of(&call.method, "min max clamp")
                {
                    self.touch(&call.receiver);
                }
                self.visit_expr(&call.receiver);
                for argument in &call.args {
                    // A closure that is handed to a method most likely takes the receiver's items.
                    match argument {
                        Expr::Closure(closure)
                            if closure.inputs.len() == 1 && Place::parse(&call.receiver).is_none() =>
                        {
                            self.facts.declare_items(&closure.inputs[0], &call.receiver);
                            visit::visit_expr_closure(self, closure);
                        }
                        _ => self.visit_expr(argument),
                    }
                }
                return;
            }
            _ => {}
        }
        visit::visit_expr(self, e);
    }
}
