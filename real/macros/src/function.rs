//! Running the passes over one function.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::visit::{self, Visit};
use syn::visit_mut::VisitMut;
use syn::{
    Attribute, Block, Expr, FnArg, GenericArgument, Generics, Ident, ItemImpl, PathArguments, ReturnType, Signature,
    Stmt, Type, parse_quote,
};

use crate::facts::Facts;
use crate::jumps::{Jumps, Output};
use crate::names::Names;
use crate::rewrite::Rewrite;
use crate::syntax::{backend, mentions, runtime};

/// A function of at most this many tokens and without a loop melts into its caller. Forcing that on larger ones
/// gains nothing, and can make a build take minutes.
const SMALL: usize = 400;

/// The `impl` block around a method.
pub struct Owner {
    generics: Generics,
    is_trait: bool,
}

impl Owner {
    pub fn of(block: &ItemImpl) -> Self {
        Self { generics: block.generics.clone(), is_trait: block.trait_.is_some() }
    }
}

/// Rewrites one function, or returns false if it has no back end.
pub fn rewrite(
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    body: &mut Block,
    owner: Option<&Owner>,
) -> bool {
    let owners_backend = owner.and_then(|owner| backend(&owner.generics));
    let Some(backend) = backend(&signature.generics).or(owners_backend.clone()) else { return false };
    let parameters =
        signature.generics.type_params().chain(owner.iter().flat_map(|owner| owner.generics.type_params()));
    let generics =
        parameters.map(|parameter| parameter.ident.to_string()).chain(owners_backend.map(|_| "Self".to_owned()));
    let mut facts = Facts::new(generics.collect());
    let is_small = size(body.to_token_stream()) <= SMALL
        && !mentions(&*body, &|word| word == "for" || word == "while" || word == "loop");

    let mut names = Names::new();
    for input in &signature.inputs {
        match input {
            FnArg::Receiver(receiver) => facts.declare_receiver(receiver),
            FnArg::Typed(typed) => {
                let mut pattern = (*typed.pat).clone();
                names.visit_pat_mut(&mut pattern);
                facts.declare_typed(&pattern, &typed.ty);
            }
        }
    }
    let mut renamed = body.clone();
    names.visit_block_mut(&mut renamed);

    learn_all(&mut facts, &renamed);
    if let ReturnType::Type(_, ty) = &mut signature.output
        && !owner.is_some_and(|owner| owner.is_trait)
        && branches(&facts, &renamed)
    {
        widen_option(ty, &backend, &facts);
    }
    let output = match &signature.output {
        ReturnType::Default => Output::Nothing,
        ReturnType::Type(_, ty) if mentions(ty, &|word| word == "impl") => Output::Inferred,
        ReturnType::Type(_, ty) => Output::Known(ty),
    };
    let mut lowered = loop {
        let mut lowered = renamed.clone();
        Jumps { facts: &facts, backend: &backend, first_in_loop: &names.first_in_loop }.lower(&mut lowered, &output, 0);
        if !learn_all(&mut facts, &lowered) {
            break lowered;
        }
    };
    Rewrite::new(&facts, &backend).function(&mut lowered, if let Output::Known(ty) = output { Some(ty) } else { None });

    let runtime = runtime();
    let errors = &names.errors;
    let braces = body.brace_token.span;
    let first = quote_spanned!(braces.open()=> line!());
    let last = quote_spanned!(braces.close()=> line!());
    let mut code = names.restore(lowered.into_token_stream());
    let inline = attributes.iter().find(|attribute| attribute.path().is_ident("inline"));
    // A function either melts into its caller's CPU features, or sets up its own.
    if !inline.map_or(is_small, |attribute| mentions(attribute, &|word| word == "always")) {
        code = quote!(__m::vectorize::<#backend, _>(#[inline(always)] move || #code));
    }
    if inline.is_none() {
        // On scalars nothing but this attribute stands between a large body and its callers.
        attributes.push(if is_small {
            parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))])
        } else {
            parse_quote!(#[cfg_attr(not(debug_assertions), inline)])
        });
    }
    attributes.push(parse_quote!(#[allow(
        non_shorthand_field_patterns, unreachable_code, unused_assignments, unused_braces, unused_imports, unused_labels,
        unused_mut, unused_parens, clippy::all, clippy::pedantic, reason = "code that #[branchy] wrote"
    )]));
    body.stmts = vec![Stmt::Expr(
        Expr::Verbatim(quote! {
            #errors
            use #runtime::{self as __m, choices::*};
            __m::annotated::<#backend>(file!(), #first, #last);
            // The code that the macro writes is placed at the attribute's own line.
            __m::annotated::<#backend>(file!(), line!(), line!());
            #code
        }),
        None,
    )];
    true
}

fn size(tokens: TokenStream) -> usize {
    tokens.into_iter().map(|token| if let TokenTree::Group(group) = token { 1 + size(group.stream()) } else { 1 }).sum()
}

/// Learns until nothing is new, and returns whether anything was.
fn learn_all(facts: &mut Facts, body: &Block) -> bool {
    let start = facts.clone();
    loop {
        let before = facts.clone();
        facts.learn(body);
        if *facts == before {
            return *facts != start;
        }
    }
}

/// Whether a body has an arm that may be masked.
fn branches(facts: &Facts, body: &Block) -> bool {
    struct Find<'a>(&'a Facts, bool);
    impl Visit<'_> for Find<'_> {
        fn visit_expr(&mut self, e: &Expr) {
            self.1 |= match e {
                Expr::If(syn::ExprIf { cond, .. }) | Expr::While(syn::ExprWhile { cond, .. }) => self.0.is_masked(cond),
                Expr::Match(choice) => self.0.may_be_maybe(&choice.expr),
                _ => false,
            };
            visit::visit_expr(self, e);
        }
    }
    let mut find = Find(facts, false);
    find.visit_block(body);
    find.1
}

/// Turns `Option<T>`, for a per-sample `T`, into `Maybe<B, T>`.
pub fn widen_option(ty: &mut Type, backend: &Ident, facts: &Facts) {
    if let Type::Path(path) = &*ty
        && let Some(last) = path.path.segments.last().filter(|last| last.ident == "Option")
        && let PathArguments::AngleBracketed(arguments) = &last.arguments
        && let Some(GenericArgument::Type(inner)) = arguments.args.first()
        && facts.type_varies(inner)
        && !inner.to_token_stream().to_string().contains('&')
    {
        let runtime = runtime();
        *ty = parse_quote!(#runtime::Maybe<#backend, #inner>);
    }
}
