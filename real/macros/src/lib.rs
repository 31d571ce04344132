//! `#[branchy]` and `#[derive(Select)]`. This crate is a part of `mollifier`, which re-exports them.
//!
//! `#[branchy]` rewrites a body in four passes:
//!
//! 1. `names` gives every variable and loop a name of its own, and removes syntax that has a simpler equal.
//! 2. `facts` finds what may depend on the sample. Everything else stays plain Rust.
//! 3. `jumps` turns sample-dependent `return`, `break` and `continue` into flags. That can make more variables depend
//!    on the sample, so 2 and 3 repeat until nothing changes.
//! 4. `rewrite` runs each arm if any sample takes it, and afterwards undoes its writes for the samples that did not.
//!
//! The facts are guesses, and no result rests on them: a wrong guess ends in a type error, or in a slower path.

mod derive;
mod facts;
mod function;
mod jumps;
mod names;
mod patterns;
mod rewrite;
mod syntax;

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::{DeriveInput, Error, ImplItem, Item, ItemImpl, parse_macro_input, parse_quote};

/// Lets a function, or each method of an `impl` block, branch on comparisons of `Real<B>`, for any `B: Backend`.
///
/// A pure function under `#[branchy]` means what the same plain Rust means, or it does not compile. Put it on every
/// function that computes with `Real`s, even one that does not branch: it also lets the function use SIMD instructions.
///
/// The page `docs/rust.md` lists what works under a sample-dependent condition, and what to write instead of the rest.
#[proc_macro_attribute]
pub fn branchy(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    if !arguments.is_empty() {
        let arguments = proc_macro2::TokenStream::from(arguments);
        return Error::new_spanned(arguments, "#[branchy] takes no arguments").into_compile_error().into();
    }
    let mut rewritten = false;
    match &mut item {
        Item::Fn(f) => rewritten = function::rewrite(&mut f.attrs, &mut f.sig, &mut f.block, None),
        Item::Impl(block) => {
            let owner = function::Owner::of(block);
            for member in &mut block.items {
                if let ImplItem::Fn(f) = member {
                    rewritten |= function::rewrite(&mut f.attrs, &mut f.sig, &mut f.block, Some(&owner));
                }
            }
        }
        _ => {}
    }
    let mut tokens = item.to_token_stream();
    if !rewritten {
        let message = "#[branchy] goes on a function or an `impl` block that is generic over `B: Backend`";
        tokens.extend(Error::new(proc_macro2::Span::call_site(), message).into_compile_error());
    }
    tokens.into()
}

/// Lets a struct change under a sample-dependent condition. It must be generic over `B: Backend`.
#[proc_macro_derive(Select)]
pub fn select(item: TokenStream) -> TokenStream {
    derive::select(&parse_macro_input!(item as DeriveInput)).unwrap_or_else(Error::into_compile_error).into()
}

/// Forces the inlining of each method of an `impl` block, except in debug builds, which that would slow.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn inlined(_: TokenStream, item: TokenStream) -> TokenStream {
    let mut block = parse_macro_input!(item as ItemImpl);
    for member in &mut block.items {
        if let ImplItem::Fn(f) = member {
            f.attrs.push(parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))]));
            f.attrs.push(parse_quote!(#[cfg_attr(debug_assertions, inline)]));
        }
    }
    block.into_token_stream().into()
}
