//! A header of inline functions that take a call and a struct. What C has no type for is JSON text.

use super::{
    model::{Field, Kind, Module, Operation},
    text::{Names, comment, sentence, snake},
};

/// With the lower-case macros of the standard headers.
const RESERVED: &str = "alignas alignof asm auto bool break case char complex const constexpr continue default do \
    double else enum errno extern false float for goto if inline int linux long noreturn nullptr register restrict \
    return short signed sizeof static static_assert stderr stdin stdout struct switch thread_local true typedef \
    typeof typeof_unqual union unix unsigned void volatile while";

pub fn write(module: &Module) -> String {
    let stem = snake(module.stem());
    let prefix = if module.is_bundled() { format!("gb_{stem}") } else { stem };
    let guard = format!("{}_OPERATIONS_H", prefix.to_ascii_uppercase());
    let mut file = format!(
        "{}// An argument that is NULL is left out. Read a result, if you ask for it, by gb_changed and gb_result_at.\n\
         // clang-format off\n#ifndef {guard}\n#define {guard}\n\n#include <garboard.h>\n",
        comment("// ", &module.heading())
    );
    let mut names = Names::besides(RESERVED);
    for operation in &module.operations {
        let function = names.take(format!("{prefix}_{}", snake(&operation.name)));
        file += &wrapper(&module.owner, &function, &names.take(format!("{function}_with")), operation);
    }
    file + "\n#endif\n"
}

fn wrapper(owner: &str, function: &str, arguments: &str, operation: &Operation) -> String {
    let (mut names, mut members, mut table) = (Names::besides(RESERVED), String::new(), String::new());
    for field in &operation.arguments.fields {
        let (name, (kind, slot)) = (names.take(snake(&field.key)), member(field));
        let json = if slot == "json" { " As JSON text." } else { "" };
        let about = comment("    // ", &(field.about_in_full() + json));
        members += &format!("{about}    {kind}{name};\n");
        let address = if kind.ends_with('*') || slot == "list" { "" } else { "&" };
        table += &format!("        {{.name = \"{}\", .{slot} = {address}with.{name}}},\n", field.key);
    }
    let keys: Vec<_> = operation.result.fields.iter().map(|field| format!("/{}", field.key)).collect();
    let gives = if keys.is_empty() { String::new() } else { format!(" Its result has {}.", keys.join(", ")) };
    let (definition, parameter) = match members.as_str() {
        "" => Default::default(),
        _ => (format!("\ntypedef struct {{\n{members}}} {arguments};\n"), format!("{arguments} with, ")),
    };
    format!(
        "{definition}\n{}static inline GB_FALLIBLE {function}(gb_call call, {parameter}const gb_json **result) {{\n    \
         const gb_argument arguments[] = {{\n{table}        {{0}},\n    }};\n    \
         return gb_operate(call, \"{owner}/{}\", arguments, result);\n}}\n",
        comment("// ", &(sentence(&operation.summary) + &gives)),
        operation.name,
    )
}

/// Its C type, and its place in a `gb_argument`.
fn member(field: &Field) -> (&'static str, &'static str) {
    let is_always_sent = field.is_required || field.defaults_to_zero;
    match &field.kind {
        Kind::Text | Kind::Words { .. } => ("const char *", "text"),
        Kind::Whole => (if is_always_sent { "int64_t " } else { "const int64_t *" }, "integer"),
        Kind::Number => (if is_always_sent { "double " } else { "const double *" }, "number"),
        Kind::Flag => (if is_always_sent { "bool " } else { "const bool *" }, "flag"),
        Kind::Secret | Kind::Value => ("gb_value *", "value"),
        Kind::List(item) | Kind::OneOrMany(item) if matches!(**item, Kind::Text | Kind::Words { .. }) => {
            ("gb_list ", "list")
        }
        Kind::Map(item) if matches!(**item, Kind::Text | Kind::Secret | Kind::Value) => {
            ("const gb_variable *", "variables")
        }
        _ => ("const char *", "json"),
    }
}
