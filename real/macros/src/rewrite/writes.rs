//! Finding what an arm may change.
//!
//! An arm saves each outer place that it may write, and merges it on exit. An indexed place, such as `balls[i]`, is
//! instead saved and merged around the one statement or call that writes it, which spares copying all of `balls`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, Ident, Pat};

use super::Rewrite;
use super::values::adapt_literal;
use crate::facts::Variable;
use crate::jumps::is_pure;
use crate::names::number;
use crate::syntax::{Place, Step, bindings, is_one_of, mentions, take};

/// Methods that most likely only read. Their receiver is passed immutably, so a wrong guess does not compile.
const READING: &str = "len is_empty iter get first last contains windows chunks chunks_exact to_vec as_slice as_ref \
    is_some is_none rows columns row dot cross norm norm_squared detach mul_vector transpose_mul_vector mul_matrix \
    sqrt exp ln powi powf sin cos sin_cos tan atan2 tanh abs recip floor ceil round signum";
/// Methods that change a length.
const RESIZING: &str = "push pop insert remove swap_remove clear truncate resize extend extend_from_slice append drain \
    retain push_back push_front pop_back pop_front";
/// Other methods that certainly write.
const WRITING: &str =
    "fill swap reverse copy_from_slice clone_from_slice rotate_left rotate_right add_scaled rank_update";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    /// A method may write the place, or what it refers to.
    Possible,
    /// Something writes the place, or what it refers to.
    Certain,
    /// Something writes the place itself.
    Exact,
}

#[derive(Clone)]
pub struct Write {
    place: Place,
    access: Access,
    root: Variable,
}

impl Write {
    /// A `Reach` to the place.
    fn reach(&self, on: &TokenStream) -> TokenStream {
        let place = &self.place;
        let span = self.place.span;
        // Borrowing less than the whole variable leaves its other fields free for the code around the arm.
        let direct = match place.steps.first() {
            Some(_) if self.access == Access::Certain => place.steps.len(),
            Some(_) if self.root.owns_fields => 1,
            _ => 0,
        };
        let start = place.prefix(direct);
        let mut reach = if direct > 0 || self.root.is_mut {
            quote_spanned!(span=> __m::Reach(#on, Some(&mut #start)).open())
        } else {
            quote_spanned!(span=> #start.__reach(#on))
        };
        for step in &place.steps[direct..] {
            let part = Place { root: Ident::new("__whole", span), steps: vec![step.clone()], span };
            if !matches!(step, Step::Deref) {
                reach = quote_spanned!(span=> #reach.step(|__whole| &mut #part).open());
            }
        }
        reach
    }

    pub fn save_and_merge(&self, on: &TokenStream, saved: &Ident) -> (TokenStream, TokenStream) {
        let place = &self.place;
        let span = self.place.span;
        let reach = self.reach(on);
        let (save, merge) = match self.access {
            Access::Exact => {
                (quote_spanned!(span=> #on.save(&mut #place)), quote_spanned!(span=> #on.restore(&mut #place, #saved)))
            }
            Access::Certain => {
                (quote_spanned!(span=> #reach.save_written()), quote_spanned!(span=> #reach.restore_written(#saved)))
            }
            Access::Possible => (quote_spanned!(span=> #reach.save()), quote_spanned!(span=> #reach.restore(#saved))),
        };
        (quote!(let #saved = #save;), quote!(#merge;))
    }

    pub fn carry(&self, on: &TokenStream) -> TokenStream {
        let place = &self.place;
        let span = self.place.span;
        let reach = self.reach(on);
        if self.access == Access::Exact {
            quote_spanned!(span=> #on.carry(&mut #place);)
        } else {
            quote_spanned!(span=> #reach.carry();)
        }
    }
}

/// What one call or store adds around itself.
#[derive(Default)]
struct Around {
    before: TokenStream,
    after: TokenStream,
}

impl Around {
    fn wrap(self, e: &mut Expr) {
        let Self { before, after } = self;
        if !before.is_empty() {
            *e = finished!(({ #before let __value = #e; #after __value }));
        }
    }
}

impl Rewrite<'_> {
    /// The first of the arms that were entered since a variable was declared.
    fn first_arm(&self, name: &Ident) -> usize {
        let declared = self.depths.get(&name.to_string()).copied().or(number(name).map(|_| 0));
        declared.unwrap_or(usize::MAX).min(self.arms.len())
    }

    /// The conjunction of the conditions of some arms.
    fn conjunction(&self, arms: impl Iterator<Item = usize>) -> Option<TokenStream> {
        arms.map(|i| self.arms[i].on.to_token_stream()).reduce(|all, on| quote!(#all.and(#on)))
    }

    /// Has the innermost arm check, in code that never runs, that a value offers no way to change anything.
    fn check_inert(&mut self, place: &Place) {
        let place = place.container();
        if let Some(on) = self.conjunction(self.first_arm(&place.root)..self.arms.len())
            && let Some(arm) = self.arms.last_mut()
        {
            arm.checks.extend(quote_spanned!(place.span=> __m::Inert(#on, &#place).check();));
        }
    }

    /// Notes a write. If it is `brief`, it ends with the current call or store, whose `around` may then take care of it.
    fn write(&mut self, place: &Place, access: Access, around: Option<&mut Around>) {
        let root = self.facts.of(&place.root);
        let stable =
            |index: &Expr| is_pure(index) && !self.facts.varies(index) && !mentions(index, &|name| *name == place.root);
        let brief = around.is_some() && place.indices().next().is_some() && place.indices().all(stable);
        let innermost_loop = self.arms.iter().rposition(|arm| arm.is_loop).map_or(0, |i| i + 1);
        let mut nearby = Vec::new();
        for i in self.first_arm(&place.root)..self.arms.len() {
            if self.facts.dies(&place.root, self.arms[i].rest) {
                let on = self.arms[i].on.clone();
                let name = &place.root;
                self.arms[i].checks.extend(quote_spanned!(place.span=> __m::Inert(#on, &#name).check();));
            } else if brief && i >= innermost_loop.max(self.closure_depth) {
                nearby.push(i);
            } else {
                let whole = place.container();
                let access = if whole.steps.len() < place.steps.len() { access.min(Access::Certain) } else { access };
                let writes = &mut self.arms[i].writes;
                match writes.iter_mut().find(|write| write.place.covers(&whole)) {
                    Some(write) if whole.covers(&write.place) && access > write.access => {
                        *write = Write { place: whole, access, root }
                    }
                    Some(_) => {}
                    None => {
                        writes.retain(|write| !whole.covers(&write.place));
                        writes.push(Write { place: whole, access, root });
                    }
                }
            }
        }
        if let (Some(on), Some(around)) = (self.conjunction(nearby.into_iter()), around) {
            let (save, merge) = Write { place: place.clone(), access, root }.save_and_merge(&on, &self.fresh("saved"));
            around.before.extend(save);
            around.after.extend(merge);
        }
    }

    /// Visits the indices of a place, which is itself only read.
    pub(super) fn place(&mut self, e: &mut Expr) {
        match e {
            Expr::Index(index) => {
                self.place(&mut index.expr);
                self.index(&mut index.index);
            }
            Expr::Field(syn::ExprField { base: inner, .. })
            | Expr::Unary(syn::ExprUnary { expr: inner, .. })
            | Expr::Paren(syn::ExprParen { expr: inner, .. })
            | Expr::Group(syn::ExprGroup { expr: inner, .. }) => self.place(inner),
            _ => {}
        }
    }

    /// Visits a value that is only computed with.
    pub(super) fn operand(&mut self, e: &mut Expr) {
        if Place::parse(e).is_some() { self.place(e) } else { self.visit_expr_mut(e) }
    }

    /// Notes a place whose value goes somewhere that we cannot follow. If it is a `&mut`, that may write through it.
    pub(super) fn passed_on(&mut self, place: &Place) {
        if place.steps.is_empty() && self.facts.of(&place.root).lends {
            self.may_write(place, None);
        } else if self.facts.of(&place.root).lends && place.indices().next().is_some() {
            // An element of a `&mut` slice is a copy.
        } else if !place.root.to_string().starts_with("__") {
            self.check_inert(place);
        }
    }

    fn may_write(&mut self, place: &Place, around: Option<&mut Around>) {
        let root = self.facts.of(&place.root);
        if !root.is_mut && !root.lends {
            return self.check_inert(place);
        }
        self.write(place, Access::Possible, around);
        if !root.is_mut && !root.owns_fields {
            // If it is no `&mut` after all, it may still hold one.
            let name = &place.root;
            if let (Some(on), Some(arm)) =
                (self.conjunction(self.first_arm(name)..self.arms.len()), self.arms.last_mut())
            {
                arm.checks.extend(quote_spanned!(place.span=> __m::Inert(#on, &#name).unless_mut().check();));
            }
        }
    }

    /// Visits a value that is matched against `pattern`.
    pub(super) fn matched(&mut self, pattern: &Pat, value: &mut Expr) {
        let borrows = bindings(pattern).iter().any(|name| name.by_ref.is_some() && name.mutability.is_some());
        match Place::parse(value) {
            Some(place) if borrows => {
                self.write(&place, Access::Certain, None);
                self.place(value);
            }
            _ => self.visit_expr_mut(value),
        }
    }

    pub(super) fn borrow(&mut self, e: &mut Expr) {
        self.borrow_for(e, None);
    }

    fn borrow_for(&mut self, e: &mut Expr, around: Option<&mut Around>) {
        let Expr::Reference(reference) = e else { return self.visit_expr_mut(e) };
        let Some(place) = Place::parse(&reference.expr) else { return self.visit_expr_mut(&mut reference.expr) };
        if reference.mutability.is_some() {
            self.write(&place, Access::Exact, around);
        } else if let Some(on) = self.conjunction(self.first_arm(&place.root)..self.arms.len())
            && let Some(arm) = self.arms.last_mut()
        {
            let whole = place.container();
            arm.checks.extend(quote_spanned!(place.span=> __m::Inert(#on, &&#whole).check();));
        }
        self.place(&mut reference.expr);
    }

    pub(super) fn store(&mut self, e: &mut Expr) {
        let is_plain = matches!(e, Expr::Assign(_));
        let (Expr::Assign(syn::ExprAssign { left, right, .. }) | Expr::Binary(syn::ExprBinary { left, right, .. })) = e
        else {
            return;
        };
        let place = Place::parse(left);
        let deferred = place.as_ref().is_some_and(|place| self.facts.of(&place.root).deferred);
        if is_plain && !deferred && self.facts.varies(left) {
            self.convert_to_place(right, left);
        }
        if is_plain {
            self.visit_expr_mut(right)
        } else {
            self.operand(right)
        }
        let Some(place) = place else { return self.visit_expr_mut(left) };
        let mut around = Around::default();
        self.write(&place, Access::Exact, Some(&mut around));
        self.place(left);
        if !around.before.is_empty() {
            let (value, Around { before, after }) = (std::mem::replace(&mut **right, finished!(__stored)), around);
            *e = finished!({ let __stored = #value; #before #e; #after });
        }
    }

    pub(super) fn call(&mut self, e: &mut Expr) {
        if self.special_call(e) {
            return;
        }
        let mut around = Around::default();
        let melts =
            matches!(e, Expr::Call(call) if mentions(&call.func, &|name| is_one_of(name, "steps Vector Matrix")));
        let (arguments, brief) = match e {
            Expr::MethodCall(call) => {
                self.receiver(&call.method, call.args.len(), &mut call.receiver, &mut around);
                if call.method == "fill" {
                    call.args.iter_mut().for_each(adapt_literal);
                }
                (&mut call.args, !is_one_of(&call.method, "zip chain"))
            }
            Expr::Call(call) => {
                match Place::parse(&call.func) {
                    // Only a closure that is declared `mut`, or lent, can change what it has captured.
                    Some(callee) if callee.steps.is_empty() => {
                        let variable = self.facts.of(&callee.root);
                        if variable.is_mut || variable.lends {
                            self.write(&callee, Access::Certain, None);
                        }
                    }
                    _ => self.visit_expr_mut(&mut call.func),
                }
                let keeps = mentions(&call.func, &|name| is_one_of(name, "Some zip new"));
                (&mut call.args, !keeps)
            }
            _ => return,
        };
        for argument in arguments {
            match argument {
                Expr::Closure(_) => self.closure(argument, melts),
                _ => self.borrow_for(argument, brief.then_some(&mut around)),
            }
        }
        around.wrap(e);
    }

    fn receiver(&mut self, method: &Ident, arguments: usize, receiver: &mut Expr, around: &mut Around) {
        let Some(place) = Place::parse(receiver) else { return self.visit_expr_mut(receiver) };
        let name = method.to_string();
        let root = self.facts.of(&place.root);
        let first = self.first_arm(&place.root);
        self.place(receiver);
        if first == self.arms.len() {
            return;
        }
        let reads = is_one_of(method, READING) || (arguments > 0 && is_one_of(method, "min max clamp"));
        if reads && (root.is_mut || root.lends) {
            let place = take(receiver);
            *receiver = finished!(at place.span()=> (*&#place));
        } else if name.starts_with("into") {
            self.passed_on(&place);
        } else if is_one_of(method, RESIZING) && (root.is_mut || root.lends) {
            let arms = (first..self.arms.len()).filter(|&i| !self.facts.dies(&place.root, self.arms[i].rest));
            if let Some(on) = self.conjunction(arms) {
                let check = Ident::new("__check", method.span());
                around.before.extend(quote_spanned!(method.span()=> let #check = #on; __m::keeps_length(#check);));
            }
            self.may_write(&place, None);
        } else if name.contains("_mut") {
            self.write(&place, Access::Certain, None);
        } else if is_one_of(method, WRITING) && (root.is_mut || root.lends) {
            self.write(&place, Access::Certain, Some(around));
        } else {
            self.may_write(&place, Some(around));
        }
    }
}
