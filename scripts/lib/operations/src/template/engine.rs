//! Runs a template in minijinja, and finds the files that it includes.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Error, UndefinedBehavior, Value};

use super::errors::{Result, carried, innermost, mistake};
use super::source::{self, Rewritten, Source};
use super::{filters, guards, limits, operators};

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(limits::STEPS));
    environment.set_recursion_limit(limits::RECURSION);
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    operators::add_to(&mut environment);
    filters::add_to(&mut environment);
    environment
});

pub struct Failure {
    pub error: Error,
    pub place: String,
}

/// Text, but for an expression. Secrets in it are sealed.
pub fn run(source: Source, names: Value) -> std::result::Result<Value, Failure> {
    let folder = source.name().rfind('/').map_or("", |end| &source.name()[..=end]);
    let includes = Arc::new(Includes { folder: folder.into(), paths: Mutex::default() });
    evaluate(source, names, includes.clone()).map_err(|error| {
        let inner = innermost(&error);
        let place =
            match inner.name().filter(|name| *name != source.name()).and_then(|name| includes.path(name)) {
                Some(path) => Source::File { path: &path, text: "" }.place(inner.line()),
                None => source.place(inner.line()),
            };
        Failure { error, place }
    })
}

fn evaluate(source: Source, names: Value, includes: Arc<Includes>) -> Result<Value> {
    let text = match source.rewritten()? {
        Rewritten::Expression(expression) => {
            let value = ENVIRONMENT.compile_expression_owned(expression)?.eval(names)?;
            let Some(text) = value.as_str() else { return Ok(value) };
            text.to_owned()
        }
        Rewritten::Template(template) => {
            let mut environment = ENVIRONMENT.clone();
            environment.set_loader(move |name| includes.load(name));
            environment.render_named_str(source.name(), &template, names)?
        }
    };
    guards::fits(text.len())?;
    Ok(source.with_trailing_newlines(text).into())
}

struct Includes {
    /// The first template's, with its slash.
    folder: String,
    /// Where each name was found, if it was.
    paths: Mutex<BTreeMap<String, Option<String>>>,
}

impl Includes {
    fn path(&self, name: &str) -> Option<String> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned().flatten()
    }

    fn load(&self, name: &str) -> Result<Option<String>> {
        let mut paths = self.paths.lock().unwrap_or_else(PoisonError::into_inner);
        if paths.get(name) == Some(&None) {
            return Ok(None);
        } else if paths.len() >= limits::INCLUDES {
            return Err(mistake(format!("a template may include {} files", limits::INCLUDES)));
        }
        paths.insert(name.into(), None);
        let beside =
            (!self.folder.is_empty() && !name.starts_with('/')).then(|| format!("{}{name}", self.folder));
        for path in beside.into_iter().chain([name.into()]) {
            let Some(text) = source::read(&path).map_err(carried)? else { continue };
            let source = Source::File { path: &path, text: &text };
            let located = |error: Error| carried(source.refusal(&error));
            let (Rewritten::Template(rewritten) | Rewritten::Expression(rewritten)) =
                source.rewritten().map_err(located)?;
            paths.insert(name.into(), Some(path));
            return Ok(Some(rewritten));
        }
        Ok(None)
    }
}
