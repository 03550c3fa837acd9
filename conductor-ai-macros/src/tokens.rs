//! Looks into tokens that are not parsed.

use proc_macro2::{TokenStream, TokenTree};
use syn::Ident;

pub fn mentions(tokens: TokenStream, names: &[Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => names.contains(&ident),
        TokenTree::Group(group) => mentions(group.stream(), names),
        _ => false,
    })
}
