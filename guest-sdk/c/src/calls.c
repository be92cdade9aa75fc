// Calling operations, and reading their results.

#include <inttypes.h>

#include "internal.h"

static const char *quote_value(const gb_value *value) {
    if (!value) return "null";
    if (value->tag == GARBOARD_WORKFLOW_TYPES_VALUE_SECRET) return gb_quote_secret(value->val.secret);
    return gb_quote_bytes((const char *)value->val.plain.ptr, value->val.plain.len);
}

// NULL if it is left out.
static const char *json_of(const gb_argument *argument) {
    if (argument->text) return gb_quote(argument->text);
    if (argument->integer) return gb_format("%" PRId64, *argument->integer);
    if (argument->number) return gb_format("%.17g", *argument->number);
    if (argument->flag) return *argument->flag ? "true" : "false";
    if (argument->list) return gb_quote_list(argument->list);
    if (argument->value) return quote_value(argument->value);
    if (!argument->variables) return argument->json;
    char *members = NULL;
    EACH (variable, argument->variables) {
        gb_append(&members, "%s:%s", gb_quote(variable->name), quote_value(variable->value));
    }
    return gb_format("{%s}", ITEMS(members));
}

// Text that is not one JSON value could add members to the object that it is put in.
static bool add_member(char **members, const char *key, const char *json) {
    const gb_json *parsed;
    if (!json) return true;
    if (!gb_parse(json, &parsed)) return gb_fail("invalid", "`%s`: %s", key, GB_COPY(gb_error.message));
    gb_append(members, "%s:%s", gb_quote(key), json);
    return true;
}

bool gb_operate(gb_call call, const char *operation, const gb_argument *arguments, const gb_json **result) {
    char *with = NULL, *members = NULL;
    EACH (argument, arguments) GB_TRY(add_member(&with, argument->name, json_of(argument)));
    GB_TRY(add_member(&members, "vars", call.vars));
    gb_append(&members, "\"node\":%s,\"sudo\":%s", gb_quote(call.node), call.sudo ? "true" : "false");
    gb_append(&members, "\"notify\":%s,\"handles\":%s", gb_quote_list(call.notify), gb_quote(call.handles));
    const char *input = gb_format("{%s,\"with\":{%s}}", members, ITEMS(with));
    workflow_string_t output;
    GB_TRY(GB(operations_call)(STRING(operation), STRING(input), &output, &gb_error));
    return !result || gb_parse(GB_COPY(output), result);
}

bool gb_changed(const gb_json *result) {
    const gb_json *changed = gb_at(result, "/changed");
    return changed && changed->kind == GB_BOOLEAN && changed->text[0] == 't';
}

bool gb_result_at(const gb_json *result, const char *pointer, const gb_json **field) {
    // What is withheld is a whole field of the result, however deep the pointer goes.
    const char *first_step = gb_copy(pointer, *pointer ? 1 + strcspn(pointer + 1, "/") : 0);
    if (gb_at(gb_at(result, first_step), "/$withheld")) {
        return gb_fail("withheld", "an operation's %s is known after apply", first_step);
    }
    *field = gb_at(result, pointer);
    return true;
}

bool gb_as_secret(const gb_json *json, gb_secret *secret) {
    const char *handle = gb_text_at(json, "/$secret");
    if (!handle) return gb_fail("invalid", "the value is not a secret");
    workflow_string_set(&secret->handle, handle);
    return true;
}
