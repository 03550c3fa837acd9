//! `#[callbacks]` on an `impl CallbackHandler`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{ImplItem, ItemImpl, ReturnType, Type, parse_quote};

use crate::definition::private;
use crate::function::cfg_attributes;
use crate::report::Report;

pub const MISPLACED: &str = "`#[callbacks]` goes on `impl CallbackHandler for YourType`";

const HOOKS: [(&str, &str); 6] = [
    ("on_agent_start", "BeforeAgent"),
    ("on_model_start", "BeforeModel"),
    ("on_model_end", "AfterModel"),
    ("on_tool_start", "BeforeTool"),
    ("on_tool_end", "AfterTool"),
    ("on_agent_end", "AfterAgent"),
];

pub fn expand(options: &TokenStream, mut block: ItemImpl) -> TokenStream {
    let mut report = Report::default();
    if !options.is_empty() {
        report.error(options, "`#[callbacks]` takes no options; remove them");
    }
    if block.trait_.is_none() {
        report.error(&block.self_ty, MISPLACED);
    } else {
        if block.items.is_empty() {
            report.error(
                &block.self_ty,
                format!("this handler has no hooks; write any of {}", HOOKS.map(|(hook, _)| hook).join(", ")),
            );
        }
        let private = private();
        let positions: Vec<_> =
            block.items.iter_mut().filter_map(|item| position(item, &mut report)).collect();
        block.items.push(parse_quote! {
            const PUT_THE_CALLBACKS_ATTRIBUTE_ON_THIS_IMPL: &'static [#private::Position] = &[#(#positions),*];
        });
    }
    let errors = report.into_tokens();
    quote!(#errors #block)
}

/// A misspelt hook is left to the compiler, which suggests the right one.
fn position(item: &mut ImplItem, report: &mut Report) -> Option<TokenStream> {
    let ImplItem::Fn(method) = item else { return None };
    let (hook, position) = HOOKS.into_iter().find(|(hook, _)| method.sig.ident == hook)?;
    let returns_future =
        matches!(&method.sig.output, ReturnType::Type(_, ty) if matches!(**ty, Type::ImplTrait(_)));
    if method.sig.asyncness.is_none() && !returns_future {
        report.error(method.sig.fn_token, format!("hooks are async; write `async fn {hook}`"));
        method.sig.asyncness = Some(parse_quote!(async));
    }
    let (cfg, private, position) = (cfg_attributes(&method.attrs), private(), format_ident!("{position}"));
    Some(quote!(#cfg #private::Position::#position))
}
