//! `#[tools]` on an impl block.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Ident, ImplItem, ItemImpl, parse_quote};

use crate::definition::{Variables, allowed_lints, private, root};
use crate::function::{Function, cfg_attributes};
use crate::options::Options;
use crate::report::Report;
use crate::tool_fn::ToolFn;

pub fn expand(options: &TokenStream, mut block: ItemImpl) -> TokenStream {
    let mut report = Report::default();
    if !options.is_empty() {
        report.error(options, "an impl block takes no options; put them on each method's `#[tool(..)]`");
    }
    let tools: Vec<_> = block.items.iter_mut().filter_map(|item| take_tool(item, &mut report)).collect();
    if tools.is_empty() {
        report
            .error(&block.self_ty, "this impl block has no tools; put `#[tool]` on each method that is one");
    }
    check_names(&tools, &mut report);
    let set = emit(&block, &tools);
    let errors = report.into_tokens();
    quote!(#errors #block #set)
}

/// The tool, with its `#[cfg]` attributes.
fn take_tool(item: &mut ImplItem, report: &mut Report) -> Option<(TokenStream, ToolFn)> {
    let mut function: Function = syn::parse2(item.to_token_stream()).ok()?;
    let mut own_report = Report::default();
    let options = Options::take(&mut function.attrs, &mut own_report)?;
    let tool = ToolFn::take(&mut function, options, &mut own_report);
    report.absorb(own_report);
    *item = ImplItem::Verbatim(function.to_token_stream());
    Some((cfg_attributes(&function.attrs), tool))
}

fn check_names(tools: &[(TokenStream, ToolFn)], report: &mut Report) {
    for (index, (cfg, tool)) in tools.iter().enumerate() {
        let name = &tool.definition.name;
        // Under different conditions they may never meet; `build()` sees the ones that do.
        let meets =
            |other: &TokenStream| cfg.is_empty() || other.is_empty() || cfg.to_string() == other.to_string();
        if tools[..index]
            .iter()
            .any(|(other, earlier)| meets(other) && earlier.definition.name.value() == name.value())
        {
            report.error(
                name,
                format!(
                    r#"there is a tool named `{}` above; give this one another `name = ".."`"#,
                    name.value()
                ),
            );
        }
    }
}

fn emit(block: &ItemImpl, tools: &[(TokenStream, ToolFn)]) -> TokenStream {
    let (root, private, lints, instance) = (root(), private(), allowed_lints(), Variables::new().instance);
    let (self_ty, cfg, list) =
        (&block.self_ty, cfg_attributes(&block.attrs), Ident::new("__tools", Span::mixed_site()));
    let mut generics = block.generics.clone();
    if !generics.params.is_empty() {
        generics
            .make_where_clause()
            .predicates
            .push(parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static));
    }
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let type_names = generics
        .type_params()
        .map(|param| &param.ident)
        .chain(generics.const_params().map(|param| &param.ident));
    let outer_names: Vec<Ident> = type_names.cloned().chain([format_ident!("Self")]).collect();
    let owner = block.trait_.as_ref().map_or(quote!(Self::), |(path, _)| quote!(<Self as #path>::));
    let additions = tools.iter().map(|(cfg, tool)| {
        let tool = tool.emit(&owner, &outer_names);
        quote!(#cfg #list.push(#tool);)
    });
    quote! {
        #cfg
        #lints
        #[automatically_derived]
        impl #impl_generics #private::ToolSet for #self_ty #where_clause {
            fn tools(self: ::std::sync::Arc<Self>) -> ::std::vec::Vec<#root::ToolDef> {
                let #instance = &self;
                let mut #list = ::std::vec::Vec::new();
                #(#additions)*
                #list
            }
        }
    }
}
