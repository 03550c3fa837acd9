//! `#[tool]` on a function.

use proc_macro2::TokenStream;
use quote::quote;

use crate::definition::constructor;
use crate::function::{Function, cfg_attributes};
use crate::options::Options;
use crate::report::{Report, misplaced};
use crate::tool_fn::ToolFn;

pub fn expand(options: TokenStream, item: &TokenStream) -> TokenStream {
    let Ok(mut function) = syn::parse2::<Function>(item.clone()) else {
        return misplaced(
            item,
            "`#[tool]` goes on a function; for a struct, write `#[derive(Tool)]` above it",
        );
    };
    let mut report = Report::default();
    let options = Options::parse(options, &mut report);
    if Options::take(&mut function.attrs, &mut report).is_some() {
        report.error(&function.sig.ident, "this function has `#[tool]` twice; put all options in one");
    }
    let tool = ToolFn::take(&mut function, options, &mut report);
    let definition = if let Some(receiver) = function.sig.receiver() {
        report.error(receiver, "a method is a tool of its type; put `#[tools]` on the impl block");
        TokenStream::new()
    } else {
        let Function { attrs, vis, sig, .. } = &function;
        let (name, cfg) = (&sig.ident, cfg_attributes(attrs));
        let constructor = constructor(name, vis, &tool.emit(&TokenStream::new(), &[]));
        // With braces it takes only the type namespace, so one `use` imports it and the function.
        quote! {
            #cfg
            /// Holds the tool that is made from the function of this name.
            #[allow(non_camel_case_types, dead_code, missing_debug_implementations, missing_copy_implementations)]
            #vis struct #name {}
            #cfg #constructor
        }
    };
    // With an error nothing calls it, which is no mistake of its own.
    let lint = (!report.is_clean() && function.body.is_some()).then(|| quote!(#[allow(dead_code)]));
    let errors = report.into_tokens();
    quote!(#errors #lint #function #definition)
}
