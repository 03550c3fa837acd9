//! What functions, methods and structs share: a name, a description, options, and the code that
//! turns them into a `ToolDef`.

use heck::{ToSnakeCase, ToUpperCamelCase};
use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, LitStr, Meta, Path};

use crate::options::{NAME_RULE, Options, is_tool_name};
use crate::report::Report;

pub struct Definition {
    pub name: LitStr,
    pub options: Options,
    docs: Vec<Expr>,
}

/// The local variables of generated code, which the user's code can neither see nor shadow.
pub struct Variables {
    pub params: Ident,
    pub arguments: Ident,
    pub context: Ident,
    pub instance: Ident,
    pub output: Ident,
}

/// The body of a tool that our worker runs.
pub struct Body {
    pub has_instance: bool,
    /// Where the error about a future that is not `Send` goes. `None` for a plain `fn`.
    pub async_span: Option<Span>,
    /// Statements that leave the function's return value in [`Variables::output`].
    pub statements: TokenStream,
    /// The return type, for errors about it.
    pub output: TokenStream,
}

/// What the function of `approval_when` is given before the context.
pub struct RuleArguments {
    /// Whether a method of `Self` gets the instance first.
    pub has_instance: bool,
    pub preparations: TokenStream,
    pub passed: Vec<TokenStream>,
}

impl Variables {
    pub fn new() -> Self {
        let [params, arguments, context, instance, output] =
            ["__params", "__arguments", "__context", "__instance", "__output"]
                .map(|name| Ident::new(name, Span::mixed_site()));
        Self { params, arguments, context, instance, output }
    }
}

impl Definition {
    pub fn new(item: &Ident, attributes: &[Attribute], options: Options, report: &mut Report) -> Self {
        let docs = docs(attributes);
        let is_blank = |text: &Expr| matches!(text, Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) if text.value().trim().is_empty());
        match &options.description {
            Some(description) if is_blank(description) => {
                report.error(description, "tell the model what the tool does");
            }
            None if docs.iter().all(is_blank) && !options.may_have("description") => {
                report.error(
                    item,
                    r#"the model needs a description; add a doc comment, or `description = ".."`"#,
                );
            }
            _ => {}
        }
        let name = options.name.clone().unwrap_or_else(|| {
            let written = item.unraw().to_string();
            let name =
                if written.chars().any(char::is_uppercase) { written.to_snake_case() } else { written };
            if !is_tool_name(&name) && !options.may_have("name") {
                report.error(item, format!(r#"{NAME_RULE}; add `name = ".."`"#));
            }
            LitStr::new(&name, item.span())
        });
        Self { name, options, docs }
    }

    /// An expression for the `ToolDef`. The `declarations` add to [`Variables::params`].
    pub fn emit(&self, declarations: &TokenStream, body: Option<Body>, given: &RuleArguments) -> TokenStream {
        let Self { name, options, docs } = self;
        let (root, private, params) = (root(), private(), Variables::new().params);
        let handler = body.map(|body| body.emit()).map_or(quote!(None), |handler| quote!(Some(#handler)));
        let seconds = |seconds| quote!(::core::time::Duration::from_secs(#seconds));
        let credentials = &options.credentials;
        let policy = options
            .retry_policy
            .as_ref()
            .map(|policy| format_ident!("{}", policy.value().to_upper_camel_case()));
        let setters = [
            options.description.as_ref().map(|text| quote!(.with_description(#text))),
            (!credentials.is_empty()).then(|| quote!(.with_credentials([#(#credentials),*]))),
            options.approval_required.then(|| quote!(.with_approval_required())),
            options.sequential.then(|| quote!(.with_sequential())),
            options.stateful.then(|| quote!(.with_stateful())),
            options.timeout_seconds.map(seconds).map(|timeout| quote!(.with_timeout(#timeout))),
            options.retry_count.map(|count| quote!(.with_retry_count(#count))),
            options.retry_delay_seconds.map(seconds).map(|delay| quote!(.with_retry_delay(#delay))),
            policy.map(|policy| quote!(.with_retry_policy(#root::RetryPolicy::#policy))),
        ];
        let tool = quote!(#private::define(#name, &[#(#docs),*], #params, ::core::option::Option::#handler) #(#setters)*);
        let tool = options.approval_when.iter().fold(tool, |tool, rule| given.emit(&tool, rule));
        quote!({
            let mut #params = <#private::Params as ::core::default::Default>::default();
            #declarations
            #tool
        })
    }
}

impl RuleArguments {
    /// An expression for `tool` with this `approval_when`.
    fn emit(&self, tool: &TokenStream, rule: &Path) -> TokenStream {
        let Variables { arguments, context, instance, output, .. } = Variables::new();
        let Self { preparations, passed, .. } = self;
        let is_method = self.has_instance && rule.segments.first().is_some_and(|first| first.ident == "Self");
        let (private, (address, share)) = (private(), sharing(is_method));
        let receiver = is_method.then(|| quote!(&#instance,));
        let call = quote_spanned!(at(rule.span())=> __settle(#rule(#receiver #(#passed,)* &#context)));
        let body = quote!(use #private::settle as __settle; #preparations let #output = #call; #output.await);
        quote!(#private::approval_when(#tool, #address, {
            #share
            move |#arguments, #context| { #share ::std::boxed::Box::pin(async move { #body }) }
        }))
    }
}

/// The address of the instance, and the statement that gives a closure its own reference to it.
fn sharing(has_instance: bool) -> (TokenStream, TokenStream) {
    let (private, instance) = (private(), Variables::new().instance);
    if has_instance {
        (quote!(#private::address(&self)), quote!(let #instance = ::std::sync::Arc::clone(&#instance);))
    } else {
        (quote!(0), TokenStream::new())
    }
}

impl Body {
    fn emit(&self) -> TokenStream {
        let Variables { arguments, context, output, .. } = Variables::new();
        let (private, statements) = (private(), &self.statements);
        // The result's bounds are checked at this argument, so it is made to cover the return type.
        let spans: Vec<Span> = self.output.clone().into_iter().map(|token| token.span()).collect();
        let [first, last] =
            [spans.first(), spans.last()].map(|span| at(span.copied().unwrap_or_else(Span::call_site)));
        let (wrap, method) = (quote_spanned!(first=> __Wrap), quote_spanned!(last=> .__into_result()));
        let body = quote!({
            use #private::{NotAResult as _, Wrap as __Wrap};
            #statements
            #private::finish(#wrap(#output) #method)
        });
        let work = if let Some(span) = self.async_span {
            let future = quote_spanned!(at(span)=> ::std::boxed::Box::pin(async move { #body }));
            quote!(#private::Work::Async(#future))
        } else {
            quote!(#private::Work::Blocking(::std::boxed::Box::new(move || #body)))
        };
        let (address, share) = sharing(self.has_instance);
        quote!(#private::handler(#address, { #share move |#arguments, #context| { #share #work } }))
    }
}

/// A span that errors show at `span`, and that lints still know for generated code.
fn at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// `conductor-ai`, under the name that the user's crate has for it.
pub fn root() -> TokenStream {
    let name = match crate_name("conductor-ai") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("conductor_ai"),
    };
    quote!(::#name)
}

pub fn private() -> TokenStream {
    let root = root();
    quote!(#root::__private)
}

/// What stands in for a tool that has errors, so that the code that uses it still compiles.
pub fn invalid() -> TokenStream {
    let private = private();
    quote!(#private::invalid())
}

/// The lints that generated code cannot avoid for every signature.
pub fn allowed_lints() -> TokenStream {
    quote!(#[allow(deprecated, unreachable_code, unused_imports, unused_mut, unused_qualifications, unused_variables)])
}

/// `impl Type { fn tool() }`.
pub fn constructor(owner: &impl ToTokens, vis: &syn::Visibility, tool: &TokenStream) -> TokenStream {
    let (root, lints) = (root(), allowed_lints());
    quote! {
        #lints
        impl #owner {
            /// The tool, to give to an agent.
            #vis fn tool() -> #root::ToolDef { #tool }
        }
    }
}

/// The text of each doc comment. It may be a macro call, such as `include_str!`.
pub fn docs(attributes: &[Attribute]) -> Vec<Expr> {
    let text = |attribute: &Attribute| match &attribute.meta {
        Meta::NameValue(entry) if entry.path.is_ident("doc") => Some(entry.value.clone()),
        _ => None,
    };
    attributes.iter().filter_map(text).collect()
}

pub fn check_parameter_name(name: &Ident, report: &mut Report) {
    let text = name.to_token_stream().to_string();
    if text.starts_with("_agent_") || text == "_allowed_commands" {
        report.error(
            name,
            format!(
                "the server reserves this name; rename it, such as to `{}`",
                text.trim_start_matches('_')
            ),
        );
    }
}
