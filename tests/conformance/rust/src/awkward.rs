//! The operations of conformance. Made by `garboard inspect --wrappers`: do not edit. Call these by their
//! names: untyped.

#![allow(clippy::should_implement_trait, clippy::too_many_arguments, clippy::wrong_self_convention)]
#![allow(dead_code, rustdoc::all)]
#![cfg_attr(rustfmt, rustfmt::skip)]

use garboard_sdk as sdk;

/// Leaves a mark.
pub fn mark(path: impl Into<String>, token: impl Into<sdk::Secret>) -> MarkArguments {
    MarkArguments(sdk::wrappers::Arguments::default()
        .with("path", path.into())
        .with("token", token.into()))
}

/// What [`mark()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct MarkArguments(sdk::wrappers::Arguments);

impl MarkArguments {
    /// The default is "absent.j2".
    pub fn from(self, value: impl Into<String>) -> Self {
        Self(self.0.with("from", value.into()))
    }

    /// `notify`.
    pub fn notify(self, value: impl Into<String>) -> Self {
        Self(self.0.with("notify", value.into()))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<MarkResult> {
        call.run("conformance/mark", self).map(MarkResult)
    }
}

/// What [`mark()`] gives.
#[derive(Debug, Clone)]
pub struct MarkResult(pub sdk::Json);

impl MarkResult {
    /// `changed`.
    pub fn changed(&self) -> bool {
        self.0["changed"] == true
    }

    /// `said`.
    pub fn said(&self) -> sdk::Result<String> {
        sdk::wrappers::field(&self.0, "said")
    }

    /// `token`.
    pub fn token(&self) -> sdk::Result<sdk::Secret> {
        sdk::wrappers::field(&self.0, "token")
    }
}

/// The words that an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum ImportType {
    /// `self`.
    #[serde(rename = "self")]
    Self_,
    /// `a-b`.
    #[serde(rename = "a-b")]
    AB,
    /// `a_b`.
    #[serde(rename = "a_b")]
    AB2,
    /// `2x`.
    #[serde(rename = "2x")]
    X2x,
}

/// A part of the arguments of `import`.
///
/// `class`: type: broken
pub fn import_self(class: impl Into<String>) -> ImportSelf {
    ImportSelf(sdk::wrappers::Arguments::default()
        .with("class", class.into()))
}

/// What [`import_self()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ImportSelf(sdk::wrappers::Arguments);

impl ImportSelf {
    /// `inner`.
    pub fn inner(self, value: sdk::Json) -> Self {
        Self(self.0.with("inner", value))
    }
}

/// … """ * / broken(); '' ?/ ` broken ` broken() \.
///
/// `type_`: - ** / broken \.
///
/// `self_`: """broken"
pub fn import(type_: ImportType, self_: impl IntoIterator<Item = ImportSelf>) -> ImportArguments {
    ImportArguments(sdk::wrappers::Arguments::default()
        .with("type", type_)
        .with("self", self_.into_iter().collect::<Vec<_>>()))
}

/// What [`import()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ImportArguments(sdk::wrappers::Arguments);

impl ImportArguments {
    /// `2fa`.
    pub fn x2fa(self, value: impl IntoIterator<Item = (impl Into<String>, impl IntoIterator<Item = impl Into<String>>)>) -> Self {
        Self(self.0.with("2fa", value.into_iter().map(|(key, it)| (key.into(), it.into_iter().map(|it| it.into()).collect::<Vec<_>>())).collect::<std::collections::BTreeMap<String, _>>()))
    }

    /// `a-b`.
    pub fn a_b(self, value: f64) -> Self {
        Self(self.0.with("a-b", value))
    }

    /// `a_b`.
    pub fn a_b4(self, value: bool) -> Self {
        Self(self.0.with("a_b", value))
    }

    /// `as`.
    pub fn as_(self, value: i64) -> Self {
        Self(self.0.with("as", value))
    }

    /// `run`.
    pub fn run_(self, value: sdk::Json) -> Self {
        Self(self.0.with("run", value))
    }

    /// `stdin`.
    pub fn stdin(self, value: sdk::Json) -> Self {
        Self(self.0.with("stdin", value))
    }

    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ImportResult10> {
        call.run("conformance/import", self).map(ImportResult10)
    }
}

/// What [`import()`] gives.
#[derive(Debug, Clone)]
pub struct ImportResult10(pub sdk::Json);

impl ImportResult10 {
    /// `parts`.
    pub fn parts(&self) -> sdk::Result<Option<Vec<sdk::Json>>> {
        sdk::wrappers::field(&self.0, "parts")
    }

    /// `str`.
    pub fn str(&self) -> sdk::Result<Option<String>> {
        sdk::wrappers::field(&self.0, "str")
    }
}

/// An operation.
pub fn import_result() -> ImportResultArguments {
    ImportResultArguments(sdk::wrappers::Arguments::default())
}

/// What [`import_result()`] makes.
#[derive(Debug, Clone, serde::Serialize)]
#[must_use]
pub struct ImportResultArguments(sdk::wrappers::Arguments);

impl ImportResultArguments {
    /// Runs the operation.
    pub fn run(&self, call: &sdk::operations::Call) -> sdk::Result<ImportResultResult> {
        call.run("conformance/import-result", self).map(ImportResultResult)
    }
}

/// What [`import_result()`] gives.
#[derive(Debug, Clone)]
pub struct ImportResultResult(pub sdk::Json);

impl ImportResultResult {}
