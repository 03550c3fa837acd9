//! `#[derive(Tool)]` on a struct.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Attribute, Data, DataStruct, DeriveInput, Fields, Ident};

use crate::definition::{
    Body, Definition, RuleArguments, Variables, check_parameter_name, constructor, invalid, private,
};
use crate::injected::mark;
use crate::options::Options;
use crate::report::Report;

pub fn expand(input: &DeriveInput) -> TokenStream {
    let mut report = Report::default();
    let options = Options::take(&mut input.attrs.clone(), &mut report);
    let options = options.unwrap_or_else(|| Options::parse(TokenStream::new(), &mut report));
    let definition = Definition::new(&input.ident, &input.attrs, options, &mut report);
    check(input, &mut report);
    let tool = if report.is_clean() { emit(&input.ident, &definition) } else { invalid() };
    let (impl_generics, type_generics, where_clause) = input.generics.split_for_impl();
    let name = &input.ident;
    let constructor =
        constructor(&quote!(#impl_generics #name #type_generics #where_clause), &input.vis, &tool);
    let errors = report.into_tokens();
    quote!(#errors #constructor)
}

fn check(input: &DeriveInput, report: &mut Report) {
    const NAMED: &str = "a tool's arguments need names; write a struct with named fields";
    check_unmarked(&input.attrs, report);
    match &input.data {
        Data::Struct(DataStruct { fields: Fields::Unnamed(fields), .. }) => report.error(fields, NAMED),
        Data::Struct(data) => {
            for field in &data.fields {
                check_unmarked(&field.attrs, report);
                field.ident.iter().for_each(|name| check_parameter_name(name, report));
                for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("tool")) {
                    report.error(
                        attribute,
                        "`#[tool(..)]` goes on the struct; describe a field with a doc comment",
                    );
                }
            }
        }
        Data::Enum(data) => report.error(data.enum_token, format!("{NAMED}, one of which may be this enum")),
        Data::Union(data) => report.error(data.union_token, NAMED),
    }
    if let Some(generic) = input.generics.params.first() {
        report.error(generic, "a tool cannot be generic, since it has one schema; use concrete, owned types");
    }
}

fn check_unmarked(attributes: &[Attribute], report: &mut Report) {
    for attribute in attributes {
        let call = match mark(attribute) {
            None => continue,
            Some("credential") => "ctx.credential(..)",
            Some("provided") => "ctx.value()",
            Some(_) => "ctx.state().get(..)",
        };
        report.error(
            attribute,
            format!("the model gives every field; call `{call}` in `run`, or write the tool as a `#[tool]` function"),
        );
    }
}

fn emit(name: &Ident, definition: &Definition) -> TokenStream {
    let Variables { params, arguments, context, output, .. } = Variables::new();
    let (private, fields) = (private(), Ident::new("__fields", Span::mixed_site()));
    // With one span throughout, a missing `RunTool` is one error.
    let call = quote_spanned!(name.span()=> __run::<#name>(#fields.take(&#arguments)?, &#context).await);
    let body = Body {
        has_instance: false,
        async_span: Some(name.span()),
        statements: quote!(use #private::run as __run; let #output = #call;),
        output: name.to_token_stream(),
    };
    let declaration = quote!(let #fields = #params.add_fields::<#name>(););
    let given = RuleArguments {
        has_instance: false,
        preparations: quote!(let #fields = #fields.take(&#arguments)?;),
        passed: vec![quote!(&#fields)],
    };
    definition.emit(&declaration, (!definition.options.external).then_some(body), &given)
}
