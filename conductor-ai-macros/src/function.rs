//! A function as the user wrote it, with or without a body.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Signature, Token, Visibility};

pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    /// Left unparsed, so that a half-typed body does not take the tool with it.
    pub body: Option<TokenTree>,
}

impl Parse for Function {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (attrs, vis, sig) = (input.call(Attribute::parse_outer)?, input.parse()?, input.parse()?);
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(input.parse()?),
        };
        Ok(Self { attrs, vis, sig, body })
    }
}

/// A signature without a body is no Rust item, and emits nothing.
impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Self { attrs, vis, sig, body } = self;
        if body.is_some() {
            // `async` chooses where a tool runs, and its arguments are decoded for it alone.
            let lint = quote!(#[allow(clippy::unused_async, clippy::needless_pass_by_value)]);
            tokens.extend(quote!(#(#attrs)* #lint #vis #sig #body));
        }
    }
}

pub fn cfg_attributes(attributes: &[Attribute]) -> TokenStream {
    attributes
        .iter()
        .filter(|attribute| attribute.path().is_ident("cfg"))
        .map(ToTokens::to_token_stream)
        .collect()
}
