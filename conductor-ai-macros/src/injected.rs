//! A parameter that the program fills in: `#[provided]` or `#[state("key")]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Ident, LitStr, Meta, Type, TypeReference};

use crate::borrow::{Loan, is_named, is_static, references, ungrouped};
use crate::report::Report;
use crate::tokens::mentions;

/// The attributes that keep a parameter out of the schema.
const MARKS: [&str; 3] = ["credential", "provided", "state"];

pub enum Injected {
    Provided { ty: Type, is_borrowed: bool },
    State { key: LitStr, loan: Loan },
}

/// The name of `attribute`, if it is one of those.
pub fn mark(attribute: &Attribute) -> Option<&'static str> {
    MARKS.into_iter().find(|name| attribute.path().is_ident(name))
}

impl Injected {
    /// `notes` are the parameter's doc comments, and its attributes for serde and schemars.
    pub fn new(mark: &Attribute, ty: &Type, notes: &[Attribute], report: &mut Report) -> Option<Self> {
        let mut own = Report::default();
        check_notes(notes, &mut own);
        if mentions(ty.to_token_stream(), &[format_ident!("impl")]) {
            own.error(ty, "this parameter is filled in by its type; name a concrete one");
        }
        let injected = if mark.path().is_ident("provided") {
            Some(Self::provided(mark, ty, &mut own))
        } else {
            Self::state(mark, ty, &mut own)
        };
        let injected = injected.filter(|_| own.is_clean());
        report.absorb(own);
        injected
    }

    fn provided(mark: &Attribute, ty: &Type, report: &mut Report) -> Self {
        if !matches!(mark.meta, Meta::Path(_)) {
            report.error(
                mark,
                "a provided value is found by its type alone; write `#[provided]`, and tell two of one type apart with a newtype",
            );
        }
        let (target, is_borrowed) = match ungrouped(ty) {
            Type::Reference(reference) if !is_static(ty) => (&*reference.elem, true),
            other => (other, false),
        };
        if is_mutable(ty) {
            report.error(ty, "all calls share a provided value; take `&`, and put what changes in a `Mutex`");
        } else if is_named(target, "ToolContext") {
            report.error(mark, "a tool gets its context by the type alone; remove this");
        } else if is_named(ty, "Option") {
            report.error(
                ty,
                "a provided value is never absent; for one that may be, provide an `Option<T>` and take `&Option<T>`",
            );
        } else if !references(target).iter().all(is_static) {
            report.error(
                ty,
                "a provided value cannot borrow; take `&T` or `T`, where `T` is the type that is provided",
            );
        }
        Self::Provided { ty: target.clone(), is_borrowed }
    }

    fn state(mark: &Attribute, ty: &Type, report: &mut Report) -> Option<Self> {
        let key = mark.parse_args::<LitStr>().ok();
        match &key {
            None => report.error(mark, r#"name the key of the state, as in `#[state("user")]`"#),
            Some(key) if key.value().trim().is_empty() => {
                report.error(
                    key,
                    r#"the key is empty; write the one that `RunInput::state` is given, such as "user""#,
                );
            }
            Some(_) => {}
        }
        if is_mutable(ty) {
            report.error(ty, "a change to this copy would be lost; take `&` or the value, and write with `ctx.state().set(..)`");
        }
        let loan = Loan::of(ty, report);
        Some(Self::State { key: key?, loan })
    }

    /// The call that records it in `params`, and gives what gets its value.
    pub fn declare(&self, params: &Ident) -> TokenStream {
        match self {
            Self::Provided { ty, is_borrowed: true } => quote!(#params.add_provided::<#ty>()),
            Self::Provided { ty, is_borrowed: false } => quote!(#params.add_cloned::<#ty>()),
            Self::State { key, loan: Loan { owned, .. } } => quote!(#params.add_state::<#owned>(#key)),
        }
    }

    /// The statement that turns the value in `variable` into what the function takes.
    pub fn lend(&self, variable: &Ident) -> Option<TokenStream> {
        if let Self::State { loan, .. } = self { loan.lend(variable) } else { None }
    }

    /// What stands in front of the argument.
    pub fn reference(&self) -> TokenStream {
        match self {
            Self::Provided { is_borrowed, .. } => is_borrowed.then(|| quote!(&*)).unwrap_or_default(),
            Self::State { loan, .. } => loan.reference.clone(),
        }
    }
}

fn check_notes(notes: &[Attribute], report: &mut Report) {
    let (docs, others): (Vec<_>, Vec<_>) = notes.iter().partition(|note| note.path().is_ident("doc"));
    if let Some(doc) = docs.first() {
        report.error(
            doc,
            "the model is not shown this parameter, nor its description; write a plain `//` comment",
        );
    }
    for other in others {
        report.error(
            other,
            "this parameter is not in the schema, so this would have no effect; remove it, and take an `Option` for state that may be absent",
        );
    }
}

fn is_mutable(ty: &Type) -> bool {
    matches!(ungrouped(ty), Type::Reference(TypeReference { mutability: Some(_), .. }))
}
