// The operations that the module offers.

#include "internal.h"

static bool changed;

// `changed`, and then the operation's own.
static const gb_setting *fields_of(const gb_operation *operation) {
    size_t count = 0;
    EACH (field, operation->result) count++;
    gb_setting *fields = gb_allocate(count + 2, sizeof *fields);
    fields[0] = (gb_setting){.name = "changed", .about = "Whether anything differed.", .flag = &changed};
    for (size_t i = 0; i < count; i++) fields[i + 1] = operation->result[i];
    return fields;
}

char *gb_describe_operation(const gb_operation *operation) {
    if (!operation->run) GB_PANIC("the operation `%s` has no `run`", operation->name);
    return gb_format("{\"name\":%s,\"summary\":%s,\"needs_node\":%s,\"arguments\":%s,\"result\":%s}",
                     gb_quote(operation->name), gb_quote(operation->summary ? operation->summary : ""),
                     operation->without_node ? "false" : "true",
                     gb_settings_schema(operation->arguments, NULL),
                     gb_settings_schema(fields_of(operation), NULL));
}

static bool is_true(const char *pointer) {
    const char *text = gb_text_at(gb_request, pointer);
    return text && strcmp(text, "true") == 0;
}

// Without `handles`, or else the first operation that `run` calls would clear the follow-up.
static bool read_call(gb_call *call) {
    const gb_json *vars = gb_at(gb_request, "/input/vars");
    *call = (gb_call){.node = gb_text_at(gb_request, "/input/node"),
                      .sudo = is_true("/input/sudo"),
                      .vars = vars ? gb_print(vars) : NULL};
    const gb_setting *notify = GB_SETTINGS({.name = "notify", .list = &call->notify, .optional = true});
    return gb_load_settings(notify, gb_at(gb_request, "/input"), "");
}

static const char *result_of(const gb_operation *operation) {
    char *members = NULL;
    EACH (field, fields_of(operation)) {
        const char *json = gb_setting_json(field);
        if (json) gb_append(&members, "%s:%s", gb_quote(field->name), json);
    }
    return gb_format("{%s}", members);
}

bool gb_answer_operation(const gb_operation *operation) {
    gb_call call;
    GB_TRY(read_call(&call));
    const char *handles = gb_text_at(gb_request, "/input/handles");
    if (!operation->without_node && !call.node)
        return gb_fail("invalid", "`%s` needs a node", operation->name);
    if (operation->without_node && (gb_count(call.notify) || (handles && !call.node))) {
        return gb_fail("invalid", "`%s` changes no node, and follow-ups are kept on nodes", operation->name);
    }
    GB_TRY(gb_load_settings(operation->arguments, gb_at(gb_request, "/input/with"), ""));
    if (operation->check) GB_TRY(operation->check());
    if (is_true("/check_only")) return true;

    bool is_due = true;
    if (handles) GB_TRY(gb_is_owed(call.node, handles, &is_due));
    if (is_due) GB_TRY(operation->run(call, &changed));
    if (is_due && handles) GB_TRY(GB(exec_settle)(STRING(call.node), STRING(handles), &gb_error));
    const char *result = is_due ? result_of(operation) : "{\"changed\":false}";
    GB(operations_answer)(STRING(result));
    return true;
}
