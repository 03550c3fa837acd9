//! One parameter of a tool's function: what it stands for, and the code that supplies it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::{Attribute, Ident, LitStr, Pat, PatType, Type};

use crate::borrow::{Loan, is_named, ungrouped};
use crate::definition::{Variables, check_parameter_name, docs, private};
use crate::function::cfg_attributes;
use crate::injected::{Injected, mark};
use crate::options::check_credential;
use crate::report::Report;
use crate::tokens::mentions;

pub struct Param {
    pub role: Role,
    cfg: TokenStream,
    /// The `&` or `&mut` in front of the argument.
    reference: TokenStream,
    index: usize,
}

pub enum Role {
    Context,
    Credential(LitStr, Box<Type>),
    Injected(Box<Injected>),
    Argument(Box<Argument>),
}

pub struct Argument {
    name: Ident,
    loan: Loan,
    /// Doc comments, and the attributes for serde and schemars.
    attrs: Vec<Attribute>,
}

impl Param {
    /// Removes the attributes that mean something to us and nothing to the compiler.
    pub fn take(input: &mut PatType, index: usize, report: &mut Report) -> Option<Self> {
        let is_any =
            |attribute: &Attribute, names: &[&str]| names.iter().any(|name| attribute.path().is_ident(name));
        let marks: Vec<_> = input.attrs.extract_if(.., |attribute| mark(attribute).is_some()).collect();
        let attrs: Vec<_> = input
            .attrs
            .extract_if(.., |attribute| is_any(attribute, &["doc", "serde", "schemars"]))
            .collect();
        let (target, mut reference) = match ungrouped(&input.ty) {
            Type::Reference(borrowed) => {
                (&*borrowed.elem, borrowed.mutability.map_or(quote!(&), |_| quote!(&mut)))
            }
            other => (other, TokenStream::new()),
        };
        if let Some(second) = marks.get(1) {
            report.error(
                second,
                "a parameter has one source; keep one of `#[credential]`, `#[provided]` and `#[state]`",
            );
            return None;
        }
        let role = if let Some(attribute) = marks.first().filter(|mark| is_any(mark, &["credential"])) {
            let Ok(name) = attribute.parse_args::<LitStr>() else {
                report.error(attribute, r#"name the credential, as in `#[credential("GITHUB_TOKEN")]`"#);
                return None;
            };
            check_credential(&name, report);
            Role::Credential(name, Box::new(target.clone()))
        } else if let Some(attribute) = marks.first() {
            let injected = Injected::new(attribute, &input.ty, &attrs, report)?;
            reference = injected.reference();
            Role::Injected(Box::new(injected))
        } else if is_named(target, "ToolContext") {
            Role::Context
        } else {
            let argument = Argument::new(input, attrs, report)?;
            reference = argument.loan.reference.clone();
            Role::Argument(Box::new(argument))
        };
        Some(Self { role, cfg: cfg_attributes(&input.attrs), reference, index })
    }

    /// Adds it to the schema, or to what the tool needs. `outer` are the names that a nested item cannot use.
    pub fn declare(&self, outer: &[Ident]) -> Option<TokenStream> {
        let (cfg, handle, params, private) =
            (&self.cfg, self.variable("param"), Variables::new().params, private());
        let argument = match &self.role {
            Role::Argument(argument) => argument,
            Role::Injected(injected) => {
                let declaration = injected.declare(&params);
                return Some(quote!(#cfg let #handle = #declaration;));
            }
            Role::Context | Role::Credential(..) => return None,
        };
        let Argument { name, loan: Loan { owned, .. }, attrs } = &**argument;
        if !argument.needs_derives() {
            let (name, docs) = (name.unraw().to_string(), docs(attrs));
            return Some(quote!(#cfg let #handle = #params.add::<#owned>(#name, &[#(#docs),*]);));
        }
        let wrapper = format_ident!("__ConductorParam{}", self.index);
        let (serde, schemars) = (quote!(#private::serde).to_string(), quote!(#private::schemars).to_string());
        let (generics, field, arguments) = if mentions(owned.to_token_stream(), outer) {
            let has_default = mentions(quote!(#(#attrs)*), &[format_ident!("default")]);
            let bound = has_default.then(|| quote!(: ::core::default::Default));
            (quote!(<T #bound>), quote!(T), quote!(<#owned>))
        } else {
            (TokenStream::new(), owned.to_token_stream(), TokenStream::new())
        };
        Some(quote! {
            #cfg
            #[derive(#private::serde::Deserialize, #private::schemars::JsonSchema)]
            #[serde(crate = #serde)]
            #[schemars(crate = #schemars)]
            struct #wrapper #generics { #(#attrs)* #name: #field }
            #cfg let #handle = #params.add_fields::<#wrapper #arguments>();
        })
    }

    /// The statements that get its value for one call.
    pub fn prepare(&self) -> TokenStream {
        let Variables { arguments, context, .. } = Variables::new();
        let (cfg, value, handle, private) =
            (&self.cfg, self.variable("value"), self.variable("param"), private());
        match &self.role {
            Role::Context => quote!(#cfg let mut #value = ::core::clone::Clone::clone(&#context);),
            Role::Credential(name, ty) => {
                quote!(#cfg let mut #value = #private::credential::<#ty>(&#context, #name)?;)
            }
            Role::Injected(injected) => {
                let lend = injected.lend(&value).map(|lend| quote!(#cfg #lend));
                quote!(#cfg let mut #value = #handle.take(&#context)?; #lend)
            }
            Role::Argument(argument) => {
                let name = &argument.name;
                let field = argument.needs_derives().then(|| quote!(.#name));
                let lend = argument.loan.lend(&value).map(|lend| quote!(#cfg #lend));
                quote!(#cfg let mut #value = #handle.take(&#arguments)? #field; #lend)
            }
        }
    }

    /// The argument in the call of the function.
    pub fn pass(&self) -> TokenStream {
        let (cfg, reference, value) = (&self.cfg, &self.reference, self.variable("value"));
        quote!(#cfg #reference #value)
    }

    fn variable(&self, purpose: &str) -> Ident {
        format_ident!("__{purpose}{}", self.index, span = Span::mixed_site())
    }
}

impl Argument {
    fn new(input: &PatType, attrs: Vec<Attribute>, report: &mut Report) -> Option<Self> {
        if mentions(input.ty.to_token_stream(), &[format_ident!("impl")]) {
            report.error(&input.ty, "a tool's schema needs a concrete type; name one, such as `String`");
            return None;
        }
        let Pat::Ident(pattern) = &*input.pat else {
            report.error(&input.pat, "the model needs a name for this parameter; write `name: Type`, and take it apart in the body");
            return None;
        };
        check_parameter_name(&pattern.ident, report);
        let serde = attrs.iter().filter(|attribute| attribute.path().is_ident("serde"));
        for attribute in
            serde.filter(|attribute| mentions(attribute.meta.to_token_stream(), &[format_ident!("alias")]))
        {
            report.error(
                attribute,
                "the schema has no place for an alias, so no model would use it; write `rename`",
            );
        }
        for attribute in attrs.iter().filter(|attribute| !attribute.path().is_ident("doc")) {
            if attribute.meta.to_token_stream().to_string().replace(' ', "").contains("Self::") {
                report.error(
                    attribute,
                    "`Self` cannot be used in a parameter's attribute; write the type's name",
                );
            }
        }
        Some(Self { name: pattern.ident.clone(), loan: Loan::of(&input.ty, report), attrs })
    }

    fn needs_derives(&self) -> bool {
        self.attrs.iter().any(|attribute| !attribute.path().is_ident("doc"))
    }
}
