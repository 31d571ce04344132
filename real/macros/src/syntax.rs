//! Small questions about syntax that several passes ask.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Attribute, BinOp, Block, Error, Expr, Generics, Ident, Member, Pat, PatIdent, Stmt, Type, TypeParamBound, UnOp,
    WherePredicate, parse_quote,
};

/// The path of the runtime, from the crate that is being compiled.
pub fn runtime() -> TokenStream {
    let found = ["mollifier-real", "mollifier"].into_iter().find_map(|package| match crate_name(package).ok()? {
        FoundCrate::Itself => Some(package.replace('-', "_")),
        FoundCrate::Name(name) => Some(name),
    });
    let name = ident(found.as_deref().unwrap_or("mollifier"));
    quote!(::#name::runtime)
}

pub fn ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

/// The type parameter that is bounded by `Backend` or `Scalar`.
pub fn backend(generics: &Generics) -> Option<Ident> {
    let is_backend = |bound: &TypeParamBound| {
        matches!(bound, TypeParamBound::Trait(bound)
            if bound.path.segments.last().is_some_and(|last| last.ident == "Backend" || last.ident == "Scalar"))
    };
    let inline = generics.type_params().find(|parameter| parameter.bounds.iter().any(is_backend));
    let mut predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    inline.map(|parameter| parameter.ident.clone()).or_else(|| {
        predicates.find_map(|predicate| match predicate {
            WherePredicate::Type(bounded) if bounded.bounds.iter().any(is_backend) => match &bounded.bounded_ty {
                Type::Path(ty) => ty.path.get_ident().cloned(),
                _ => None,
            },
            _ => None,
        })
    })
}

/// Whether any identifier in `tokens` passes `test`.
pub fn mentions(tokens: impl ToTokens, test: &impl Fn(&Ident) -> bool) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(name) => test(&name),
        TokenTree::Group(group) => mentions(group.stream(), test),
        _ => false,
    })
}

pub fn is_one_of(name: &Ident, names: &str) -> bool {
    names.split_whitespace().any(|known| name == known)
}

pub fn refuse(at: impl ToTokens, message: &str) -> Expr {
    Expr::Verbatim(Error::new_spanned(at, message).into_compile_error())
}

/// Moves an expression out, and leaves an empty one.
pub fn take(e: &mut Expr) -> Expr {
    std::mem::replace(e, Expr::PLACEHOLDER)
}

/// The expression without its parentheses.
pub fn bare(e: &Expr) -> &Expr {
    match e {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => e,
    }
}

pub fn block_of(e: Expr) -> Block {
    match e {
        Expr::Block(inner) if inner.label.is_none() => inner.block,
        _ => Block { brace_token: syn::token::Brace(e.span()), stmts: vec![Stmt::Expr(e, None)] },
    }
}

pub fn expr_of(block: Block) -> Expr {
    Expr::Block(syn::ExprBlock { attrs: Vec::new(), label: None, block })
}

/// The expression that gives a block its value.
pub fn tail(block: &mut Block) -> Option<&mut Expr> {
    match block.stmts.last_mut()? {
        Stmt::Expr(e, None) => Some(e),
        _ => None,
    }
}

/// Calls `f` on each expression that can give `e` its value.
pub fn each_leaf(e: &mut Expr, f: &mut impl FnMut(&mut Expr)) {
    match e {
        Expr::If(syn::ExprIf { then_branch, else_branch: Some((_, other)), .. }) => {
            if let Some(e) = tail(then_branch) {
                each_leaf(e, f);
            }
            each_leaf(other, f);
        }
        Expr::Block(inner) if inner.label.is_none() => {
            if let Some(e) = tail(&mut inner.block) {
                each_leaf(e, f);
            }
        }
        Expr::Match(choice) => choice.arms.iter_mut().for_each(|arm| each_leaf(&mut arm.body, f)),
        _ => f(e),
    }
}

pub fn is_none(e: &Expr) -> bool {
    matches!(bare(e), Expr::Path(path) if path.path.is_ident("None"))
}

pub fn is_panic(e: &Expr) -> bool {
    let name = if let Expr::Macro(call) = e { call.mac.path.segments.last() } else { None };
    name.is_some_and(|last| is_one_of(&last.ident, "panic unreachable todo unimplemented"))
}

/// A literal without a suffix, with or without a minus sign.
pub fn untyped_literal(e: &Expr) -> Option<&syn::Lit> {
    match bare(e) {
        Expr::Unary(minus) if matches!(minus.op, UnOp::Neg(_)) => untyped_literal(&minus.expr),
        Expr::Lit(literal) if literal.lit.suffix().is_empty() => Some(&literal.lit),
        _ => None,
    }
}

pub fn is_compound_assignment(op: BinOp) -> bool {
    use BinOp::*;
    matches!(
        op,
        AddAssign(_)
            | SubAssign(_)
            | MulAssign(_)
            | DivAssign(_)
            | RemAssign(_)
            | BitAndAssign(_)
            | BitOrAssign(_)
            | BitXorAssign(_)
            | ShlAssign(_)
            | ShrAssign(_)
    )
}

/// Whether a condition is a `let`, or a chain with one.
pub fn binds(e: &Expr) -> bool {
    matches!(e, Expr::Let(_)) || matches!(e, Expr::Binary(chain) if binds(&chain.left) || binds(&chain.right))
}

/// Whether a name in a pattern is a new variable, and not a constant or a variant.
pub fn is_binding(pattern: &PatIdent) -> bool {
    !pattern.ident.to_string().starts_with(char::is_uppercase)
}

pub fn bindings(pattern: &Pat) -> Vec<&PatIdent> {
    struct Collect<'a>(Vec<&'a PatIdent>);
    impl<'a> Visit<'a> for Collect<'a> {
        fn visit_pat_ident(&mut self, pattern: &'a PatIdent) {
            self.0.extend(is_binding(pattern).then_some(pattern));
            visit::visit_pat_ident(self, pattern);
        }
    }
    let mut found = Collect(Vec::new());
    found.visit_pat(pattern);
    found.0
}

/// The `p` of a pattern `Some(p)` that matches every `Some` and takes no reference.
pub fn some_pattern(pattern: &Pat) -> Option<&Pat> {
    fn always_matches(pattern: &Pat) -> bool {
        match pattern {
            Pat::Ident(name) => is_binding(name) && name.by_ref.is_none() && name.subpat.is_none(),
            Pat::Tuple(tuple) => tuple.elems.iter().all(always_matches),
            Pat::Struct(fields) => fields.fields.iter().all(|field| always_matches(&field.pat)),
            Pat::Wild(_) | Pat::Rest(_) => true,
            _ => false,
        }
    }
    let Pat::TupleStruct(some) = pattern else { return None };
    some.elems.first().filter(|inner| some.path.is_ident("Some") && always_matches(inner))
}

/// Marks an `if` whose last arm holds all that is left of a function or a lap. The variables from number `first` on
/// die with it, so the samples that skip the arm do not need theirs back.
pub fn rest_attribute(first: usize) -> Attribute {
    parse_quote!(#[__rest(#first)])
}

pub fn rest_of(attributes: &[Attribute]) -> Option<usize> {
    let attribute = attributes.iter().find(|attribute| attribute.path().is_ident("__rest"))?;
    attribute.parse_args::<syn::LitInt>().ok()?.base10_parse().ok()
}

#[derive(Clone)]
pub enum Step {
    Field(Member),
    Index(Expr),
    Deref,
}

/// A variable, or a part of one.
#[derive(Clone)]
pub struct Place {
    pub root: Ident,
    pub steps: Vec<Step>,
    pub span: Span,
}

impl Place {
    pub fn parse(e: &Expr) -> Option<Self> {
        let (base, step) = match bare(e) {
            Expr::Path(path) => {
                return Some(Self { root: path.path.get_ident()?.clone(), steps: vec![], span: e.span() });
            }
            Expr::Field(field) => (&field.base, Step::Field(field.member.clone())),
            Expr::Index(index) => (&index.expr, Step::Index((*index.index).clone())),
            Expr::Unary(deref) if matches!(deref.op, UnOp::Deref(_)) => (&deref.expr, Step::Deref),
            _ => return None,
        };
        let mut place = Self::parse(base)?;
        place.steps.push(step);
        Some(place)
    }

    pub fn indices(&self) -> impl Iterator<Item = &Expr> {
        self.steps.iter().filter_map(|step| if let Step::Index(index) = step { Some(index) } else { None })
    }

    pub fn prefix(&self, steps: usize) -> Self {
        Self { steps: self.steps[..steps].to_vec(), ..self.clone() }
    }

    /// The place up to its first index.
    pub fn container(&self) -> Self {
        self.prefix(self.steps.iter().take_while(|step| !matches!(step, Step::Index(_))).count())
    }

    /// Whether `other` is this place or a part of it. Neither may have an index.
    pub fn covers(&self, other: &Self) -> bool {
        let fields = |place: &Self| -> Vec<String> {
            let field = |step: &Step| if let Step::Field(name) = step { Some(quote!(#name).to_string()) } else { None };
            place.steps.iter().filter_map(field).collect()
        };
        self.root == other.root && fields(other).starts_with(&fields(self))
    }
}

impl ToTokens for Place {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let mut place = self.root.to_token_stream();
        let span = self.span;
        for step in &self.steps {
            place = match step {
                Step::Field(name) => quote::quote_spanned!(span=> #place.#name),
                Step::Index(index) => quote::quote_spanned!(span=> #place[#index]),
                Step::Deref => quote::quote_spanned!(span=> (*#place)),
            };
        }
        tokens.extend(place);
    }
}
