//! Jinja's and Ansible's filters and tests, each behind the guard that its arguments need.

mod conditions;
mod encodings;
mod json;
mod lists;
mod maps;
mod numbers;
mod patterns;
mod table;
mod text;
mod yaml;

use minijinja::value::{Rest, ValueOrKwargs};
use minijinja::{Environment, ErrorKind, State, Value, filters as jinja};

use self::table::{Entry, Needs};
use super::errors::{Result, mistake};
use super::objects::Missing;
use super::{guards, sealed};

pub fn add_to(environment: &mut Environment<'static>) {
    let own = [text::FILTERS, encodings::FILTERS, json::FILTERS, yaml::FILTERS, patterns::FILTERS];
    let own = own.into_iter().chain([numbers::FILTERS, lists::FILTERS, maps::FILTERS, conditions::FILTERS]);
    for (name, needs, filter) in own.flat_map(callable).chain(of_minijinja()) {
        environment.add_filter(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            call(state, name, needs, &filter, &arguments.into_values())
        });
    }
    for (name, needs, test) in [conditions::TESTS, patterns::TESTS].into_iter().flat_map(callable) {
        environment.add_test(name, move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            call(state, name, needs, &test, &arguments.into_values())
        });
    }
}

type Callable = (&'static str, Needs, Value);

fn callable(table: &'static [Entry]) -> impl Iterator<Item = Callable> {
    table.iter().flat_map(|&(names, needs, function)| {
        let function = Value::from_function(move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            function(state, &arguments.into_values())
        });
        names.split(' ').map(move |name| (name, needs, function.clone()))
    })
}

fn of_minijinja() -> Vec<Callable> {
    use Needs::{Content, Keys, Shape};
    vec![
        ("abs", Content, Value::from_function(jinja::abs)),
        ("batch", Shape, Value::from_function(jinja::batch)),
        ("capitalize", Content, Value::from_function(jinja::capitalize)),
        ("count", Shape, Value::from_function(jinja::length)),
        ("first", Shape, Value::from_function(jinja::first)),
        ("format", Content, Value::from_function(jinja::format)),
        ("groupby", Keys, Value::from_function(jinja::groupby)),
        ("items", Shape, Value::from_function(jinja::items)),
        ("last", Shape, Value::from_function(jinja::last)),
        ("length", Shape, Value::from_function(jinja::length)),
        ("lower", Content, Value::from_function(jinja::lower)),
        ("max", Keys, Value::from_function(jinja::max)),
        ("min", Keys, Value::from_function(jinja::min)),
        ("reverse", Shape, Value::from_function(jinja::reverse)),
        ("round", Content, Value::from_function(jinja::round)),
        ("slice", Shape, Value::from_function(jinja::slice)),
        ("sort", Keys, Value::from_function(jinja::sort)),
        ("split", Content, Value::from_function(jinja::split)),
        ("sum", Keys, Value::from_function(jinja::sum)),
        ("title", Content, Value::from_function(jinja::title)),
        ("unique", Keys, Value::from_function(jinja::unique)),
        ("upper", Content, Value::from_function(jinja::upper)),
        ("zip", Shape, Value::from_function(jinja::zip)),
    ]
}

fn call(state: &mut State, name: &str, needs: Needs, function: &Value, arguments: &[Value]) -> Result<Value> {
    for argument in arguments {
        match needs {
            Needs::Nothing => _ = guards::valid(argument)?,
            Needs::Shape | Needs::Keys if !argument.is_kwargs() => _ = guards::readable(argument)?,
            _ => _ = guards::readable_throughout(state, argument)?,
        }
    }
    if needs == Needs::Keys {
        lists::check_keys(state, name, arguments)?;
    }
    let result = function.call(state, arguments).map_err(|error| {
        let is_vague = matches!(error.kind(), ErrorKind::MissingArgument | ErrorKind::TooManyArguments);
        if is_vague { mistake(format!("`{name}`: {error}")) } else { error }
    })?;
    if let Some(text) = result.as_str() {
        guards::fits(text.len())?;
        if needs == Needs::Content {
            sealed::admit(text)?;
        }
    }
    Ok(if result.is_undefined() { Missing::because(format!("`{name}` found nothing")) } else { result })
}
