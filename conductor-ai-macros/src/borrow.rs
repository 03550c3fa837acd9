//! Parameters that borrow: the owned type that is decoded, and how it is lent to the function.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{GenericArgument, Ident, Lifetime, PathArguments, Type, TypeReference, parse_quote_spanned};

use crate::report::Report;

pub struct Loan {
    pub owned: Type,
    /// Makes the view, from a reference to the owned value. `None` if that is passed as it is.
    view: Option<TokenStream>,
    /// The `&` or `&mut` in front of the argument.
    pub reference: TokenStream,
}

impl Loan {
    pub fn of(ty: &Type, report: &mut Report) -> Self {
        let (target, reference) = match ungrouped(ty) {
            Type::Reference(TypeReference { elem, mutability, .. }) if !is_static(ty) => {
                (&**elem, quote!(&#mutability))
            }
            other => (other, TokenStream::new()),
        };
        let (mut owned, view) = match ungrouped(target) {
            Type::Slice(slice) if borrows(&slice.elem) => list(&slice.elem),
            _ if !reference.is_empty() && !borrows(target) => (referent(target).0, None),
            _ => viewed(target),
        };
        let mut leftovers = Borrows::default();
        leftovers.visit_type_mut(&mut owned);
        for leftover in leftovers.0 {
            report
                .error(leftover, "an argument cannot be borrowed here; take an owned type, such as `String`");
        }
        Self { owned, view, reference }
    }

    /// The statement that turns the owned value in `variable` into what the function takes.
    pub fn lend(&self, variable: &Ident) -> Option<TokenStream> {
        let item = item();
        self.view.as_ref().map(|view| quote!(let mut #variable = { let #item = &#variable; #view };))
    }
}

/// Looks through the invisible group that `macro_rules!` puts around a type.
pub fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => ungrouped(&group.elem),
        Type::Paren(paren) => ungrouped(&paren.elem),
        other => other,
    }
}

pub fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ungrouped(ty), Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn item() -> Ident {
    Ident::new("__item", Span::mixed_site())
}

fn viewed(ty: &Type) -> (Type, Option<TokenStream>) {
    let item = item();
    match (ungrouped(ty), argument_of(ty, "Option"), argument_of(ty, "Vec")) {
        (Type::Reference(reference), ..) if reference.mutability.is_none() && !is_static(ty) => {
            let (owned, method) = referent(&reference.elem);
            (owned, Some(quote!(#item #method)))
        }
        (_, Some(inner), _) if borrows(inner) => {
            let (owned, view) = viewed(inner);
            (
                parse_quote_spanned!(ty.span()=> ::core::option::Option<#owned>),
                Some(quote!(#item.as_ref().map(|#item| #view))),
            )
        }
        (.., Some(inner)) if borrows(inner) => list(inner),
        _ => (ty.clone(), None),
    }
}

fn list(element: &Type) -> (Type, Option<TokenStream>) {
    let item = item();
    let (owned, view) = viewed(element);
    let view = quote!(#item.iter().map(|#item| #view).collect::<::std::vec::Vec<_>>());
    (parse_quote_spanned!(element.span()=> ::std::vec::Vec<#owned>), Some(view))
}

/// The owned form of what a reference points to, and the call that borrows it back.
fn referent(ty: &Type) -> (Type, TokenStream) {
    let span = ty.span();
    let (owned, method) = match ungrouped(ty) {
        Type::Slice(syn::TypeSlice { elem, .. }) => {
            (quote_spanned!(span=> ::std::vec::Vec<#elem>), quote!(.as_slice()))
        }
        _ if is_named(ty, "str") => (quote_spanned!(span=> ::std::string::String), quote!(.as_str())),
        // A user's own `Path` is its own `ToOwned::Owned`.
        _ if is_named(ty, "Path") => {
            (quote_spanned!(span=> <#ty as ::std::borrow::ToOwned>::Owned), quote!(.as_path()))
        }
        _ => return (ty.clone(), TokenStream::new()),
    };
    (syn::parse_quote!(#owned), method)
}

fn argument_of<'a>(ty: &'a Type, wrapper: &str) -> Option<&'a Type> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    match &path.path.segments.last().filter(|last| last.ident == wrapper)?.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first()? {
            GenericArgument::Type(argument) => Some(argument),
            _ => None,
        },
        _ => None,
    }
}

pub fn is_static(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Reference(TypeReference { lifetime: Some(lifetime), .. }) if lifetime.ident == "static")
}

fn borrows(ty: &Type) -> bool {
    !references(ty).is_empty()
}

pub fn references(ty: &Type) -> Vec<Type> {
    let mut borrows = Borrows::default();
    borrows.visit_type_mut(&mut ty.clone());
    borrows.0.into_iter().map(Type::Reference).collect()
}

/// Finds the references in a type, and makes its other lifetimes, such as a `Cow`'s, static.
#[derive(Default)]
struct Borrows(Vec<TypeReference>);

impl VisitMut for Borrows {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        self.0.push(reference.clone());
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        *lifetime = Lifetime::new("'static", lifetime.span());
    }
}
