//! A function or method that is a tool: its checks, and the call of it.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{
    FnArg, GenericParam, Ident, Receiver, ReceiverKind, ReturnType, Safety, Signature, Type, TypeReference,
};

use crate::borrow::{is_named, ungrouped};
use crate::definition::{Body, Definition, RuleArguments, Variables, invalid};
use crate::function::Function;
use crate::options::Options;
use crate::param::{Param, Role};
use crate::report::Report;
use crate::tokens::mentions;

pub struct ToolFn {
    pub definition: Definition,
    sig: Signature,
    params: Vec<Param>,
    is_valid: bool,
}

impl ToolFn {
    /// Checks `function`, and removes the attributes on its parameters that are ours.
    pub fn take(function: &mut Function, mut options: Options, report: &mut Report) -> Self {
        check_signature(&function.sig, report);
        match &function.body {
            Some(body) if options.external => {
                report
                    .error(body, "another process serves an external tool; write `;` in place of this body");
            }
            None if !options.external && !options.may_have("external") => {
                report.error(
                    &function.sig.ident,
                    "this tool has no body; write one, or add the option `external`",
                );
            }
            _ => {}
        }
        let mut params: Vec<Param> = Vec::new();
        for (index, input) in function.sig.inputs.iter_mut().enumerate() {
            let FnArg::Typed(input) = input else { continue };
            let Some(param) = Param::take(input, index, report) else { continue };
            match &param.role {
                Role::Argument(_) => {}
                _ if options.external => {
                    report.error(&input.ty, "an external tool has only the model's arguments; remove this");
                }
                Role::Context if params.iter().any(|earlier| matches!(earlier.role, Role::Context)) => {
                    report.error(&input.ty, "a tool takes one context; remove this one");
                }
                Role::Context | Role::Injected(_) => {}
                Role::Credential(name, _) => options.credentials.push(name.clone()),
            }
            params.push(param);
        }
        let definition = Definition::new(&function.sig.ident, &function.attrs, options, report);
        Self { definition, sig: function.sig.clone(), params, is_valid: report.is_clean() }
    }

    /// An expression for the `ToolDef`, which calls the function as `#owner name(..)`.
    pub fn emit(&self, owner: &TokenStream, outer_names: &[Ident]) -> TokenStream {
        let Variables { instance, output, .. } = Variables::new();
        let name = &self.sig.ident;
        if !self.is_valid {
            return invalid();
        }
        let mut declarations: TokenStream =
            self.params.iter().filter_map(|param| param.declare(outer_names)).collect();
        let returned = match &self.sig.output {
            ReturnType::Type(_, ty) => ty.to_token_stream(),
            ReturnType::Default => TokenStream::new(),
        };
        let of_model = || self.params.iter().filter(|param| matches!(param.role, Role::Argument(_)));
        let given = RuleArguments {
            has_instance: self.sig.receiver().is_some(),
            preparations: of_model().map(Param::prepare).collect(),
            passed: of_model().map(Param::pass).collect(),
        };
        if self.definition.options.external {
            // Nothing else uses the return type, whose import would be reported as unused.
            if !returned.is_empty() && !mentions(returned.clone(), &[format_ident!("impl")]) {
                declarations.extend(quote!(let _ = ::core::marker::PhantomData::<#returned>;));
            }
            return self.definition.emit(&declarations, None, &given);
        }
        let receiver = self.sig.receiver().map(|receiver| match &receiver.kind {
            ReceiverKind::Typed(_, ty) if is_named(ty, "Arc") => quote!(#instance),
            _ => quote!(&#instance),
        });
        let has_instance = receiver.is_some();
        let arguments = receiver.into_iter().chain(self.params.iter().map(Param::pass));
        let preparations = self.params.iter().map(Param::prepare);
        let wait = self.sig.asyncness.map(|_| quote!(.await));
        let statements = quote!(#(#preparations)* let #output = #owner #name(#(#arguments),*) #wait;);
        let async_span = self.sig.asyncness.map(|_| name.span());
        self.definition.emit(
            &declarations,
            Some(Body { has_instance, async_span, statements, output: returned }),
            &given,
        )
    }
}

fn check_signature(sig: &Signature, report: &mut Report) {
    if let Some(generic) =
        sig.generics.params.iter().find(|param| !matches!(param, GenericParam::Lifetime(_)))
    {
        report.error(generic, "a tool cannot be generic, since it has one schema; use a concrete type");
    }
    if let Safety::Unsafe(keyword) = &sig.safety {
        report
            .error(keyword, "a model cannot uphold an `unsafe` contract; put an `unsafe` block in the body");
    }
    if let Some(receiver) = sig.receiver() {
        check_receiver(receiver, report);
    }
}

fn check_receiver(receiver: &Receiver, report: &mut Report) {
    let is_mutable = match &receiver.kind {
        ReceiverKind::Reference(_, _, mutability) => Some(mutability.is_some()),
        ReceiverKind::Typed(_, ty) => match ungrouped(ty) {
            Type::Reference(TypeReference { mutability, .. }) => Some(mutability.is_some()),
            other => is_named(other, "Arc").then_some(false),
        },
        _ => None,
    };
    match is_mutable {
        Some(false) => {}
        Some(true) => report.error(
            receiver,
            "calls run in parallel on one instance; take `&self`, and put what changes in a `Mutex`",
        ),
        None => report.error(receiver, "all calls share one instance; take `&self` or `self: Arc<Self>`"),
    }
}
