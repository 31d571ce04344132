//! `#[derive(Select)]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Result, Type, parse_quote};

use crate::syntax::{backend, mentions, runtime};

pub fn select(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else {
        let message = "only a struct can differ from sample to sample; hold a mode as a `Mask<B>` or a `Count<B>`";
        return Err(Error::new_spanned(&input.ident, message));
    };
    let Some(backend) = backend(&input.generics) else {
        return Err(Error::new_spanned(&input.ident, "`Select` needs a type parameter `B: Backend`"));
    };
    let m = runtime();
    let name = &input.ident;
    let mut generics = input.generics.clone();
    let mut copies = Vec::new();
    let mut blends = Vec::new();
    let mut visits = Vec::new();
    let mut blanks = Some(Vec::new());
    // These names must keep the hygiene of the derive, inside code that points at a field.
    let this = quote!(self);
    let other = quote!(other);
    let on = quote!(on);
    let visitor = quote!(visitor);
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        let ty = &field.ty;
        let span = field.ty.span();
        let is_other_parameter =
            |word: &syn::Ident| *word != backend && input.generics.type_params().any(|p| p.ident == *word);
        if matches!(ty, Type::Reference(_)) {
            copies.push(quote_spanned!(span=> #member: #this.#member));
            blends.push(quote_spanned!(span=> ::core::ptr::eq(#this.#member, #other.#member)));
            blanks = None;
        } else if mentions(ty, &|word| *word == backend || is_other_parameter(word))
            && !mentions(ty, &|word| word == "PhantomData")
        {
            if mentions(ty, &is_other_parameter) {
                generics.make_where_clause().predicates.push(parse_quote!(#ty: #m::Select<#backend>));
            }
            let select = quote_spanned!(span=> <#ty as #m::Select<#backend>>);
            copies.push(quote_spanned!(span=> #member: #select::duplicate(&#this.#member)));
            blends.push(quote_spanned!(span=> #select::blend(&mut #this.#member, #on, &mut #other.#member)));
            visits.push(quote_spanned!(span=> #select::visit(&mut #this.#member, #visitor);));
            blanks.iter_mut().for_each(|blanks| blanks.push(quote_spanned!(span=> #member: #select::blank()?)));
        } else {
            copies.push(quote_spanned!(span=> #member: ::core::clone::Clone::clone(&#this.#member)));
            blends.push(quote_spanned!(span=> #m::same_plain(&#this.#member, &#other.#member)));
            blanks = None;
        }
    }
    let blank = blanks.map(|blanks| quote!(fn blank() -> Option<Self> { Some(Self { #(#blanks),* }) }));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let inline = quote!(#[cfg_attr(not(debug_assertions), inline(always))]);
    Ok(quote! {
        #[automatically_derived]
        #[allow(clippy::all, unused_variables, reason = "derived")]
        impl #parameters #m::Select<#backend> for #name #arguments #bounds {
            #inline
            fn duplicate(&self) -> Self {
                Self { #(#copies),* }
            }
            #inline
            fn blend(&mut self, on: #m::Mask<#backend>, other: &mut Self) -> bool {
                true #(& #blends)*
            }
            fn visit(&mut self, visitor: &mut impl #m::Visitor<#backend>) {
                #(#visits)*
            }
            #blank
        }

        #[automatically_derived]
        impl #parameters #m::Lift<#backend> for #name #arguments #bounds {
            type Lifted = Self;

            #inline
            fn lift(self) -> Self {
                self
            }
        }
    })
}
