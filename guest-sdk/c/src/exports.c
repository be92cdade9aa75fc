// The host's three calls, answered from the module's tables.

#include "internal.h"

#define FORMAT "1"

const gb_json *gb_request;

static void add_text(char **members, const char *key, const char *text) {
    if (text) gb_append(members, "\"%s\":%s", key, gb_quote(text));
}

static void add_number(char **members, const char *key, unsigned number) {
    if (number) gb_append(members, "\"%s\":%u", key, number);
}

static void add_flag(char **members, const char *key, bool flag) {
    if (flag) gb_append(members, "\"%s\":true", key);
}

static void add_permission(char **members, const char *key, gb_list entries) {
    char *items = NULL;
    for (; entries && *entries; entries++) {
        if (**entries == *GB_FROM_SETTING("")) {
            gb_append(&items, "{\"setting\":%s}", gb_quote(*entries + 1));
        } else {
            gb_append(&items, "%s", gb_quote(*entries));
        }
    }
    if (items) gb_append(members, "\"%s\":[%s]", key, items);
}

static const char *permissions(void) {
    char *members = NULL;
    add_permission(&members, "exec", module.wants.exec);
    add_permission(&members, "sudo", module.wants.sudo);
    add_permission(&members, "commands", module.wants.commands);
    add_permission(&members, "paths", module.wants.paths);
    add_permission(&members, "kubectl", module.wants.kubectl);
    add_permission(&members, "cluster_kinds", module.wants.cluster_kinds);
    add_permission(&members, "http", module.wants.http);
    add_permission(&members, "process", module.wants.process);
    add_permission(&members, "read", module.wants.read);
    add_permission(&members, "write", module.wants.write);
    add_permission(&members, "reveal", module.wants.reveal);
    return ITEMS(members);
}

void exports_garboard_workflow_module_describe(workflow_string_t *answer) {
    char *description = NULL, *actions = NULL, *operations = NULL;
    EACH (action, module.actions) {
        char *members = NULL;
        add_text(&members, "name", action->name);
        add_text(&members, "summary", action->summary);
        add_flag(&members, "needs_nodes", action->needs_nodes);
        gb_append(&actions, "{%s}", members);
    }
    add_text(&description, "name", module.name);
    add_text(&description, "version", module.version);
    add_text(&description, "summary", module.summary);
    gb_append(&description, "\"settings\":%s", gb_settings_schema(module.settings, module.example));
    gb_append(&description, "\"actions\":[%s],\"permissions\":{%s}", ITEMS(actions), permissions());
    EACH (operation, module.operations.all) gb_append(&operations, "%s", gb_describe_operation(operation));
    if (operations) gb_append(&description, "\"operations\":[%s]", operations);
    workflow_string_set(answer, gb_format("{\"format\":" FORMAT ",%s}", description));
}

static bool is_requested(const char *pointer, const char *text) {
    const char *requested = gb_text_at(gb_request, pointer);
    return requested && strcmp(requested, text) == 0;
}

static bool read_request(const workflow_string_t *request) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!gb_parse(GB_COPY(*request), &gb_request)) return gb_context("read the request");
    if (!is_requested("/format", FORMAT)) {
        return gb_fail("invalid", "the host speaks another format than this module; rebuild it");
    }
    return true;
}

static bool find_stages(const gb_stage **stages) {
    const gb_action *found = NULL;
    EACH (action, module.actions) {
        if (is_requested("/action", action->name) || (!found && !strcmp(action->name, "*"))) found = action;
    }
    if (!found) {
        return gb_fail("invalid", "%s has no action `%s`", module.name, gb_text_at(gb_request, "/action"));
    }
    *stages = found->stages;
    return true;
}

static bool end(bool succeeded, GB(types_error_t) *error) {
    fflush(stdout);
    if (succeeded) return true;
    if (!gb_error.code.len) (void)gb_fail("failed", "the module returned false with no error; see gb_fail");
    *error = gb_error;
    return false;
}

static char *describe_stage(const gb_stage *stage) {
    char *members = NULL;
    add_text(&members, "name", stage->name);
    add_text(&members, "summary", stage->summary);
    add_text(&members, "group", stage->group);
    if (stage->nodes) gb_append(&members, "\"nodes\":%s", gb_quote_list(stage->nodes));
    add_text(&members, "nodes_from", stage->nodes_from);
    add_text(&members, "settings_at", stage->settings_at);
    add_text(&members, "timeout", stage->timeout);
    add_text(&members, "retry_delay", stage->retry_delay);
    add_number(&members, "concurrency", stage->concurrency);
    add_number(&members, "retries", stage->retries);
    add_flag(&members, "disruptive", stage->disruptive);
    add_flag(&members, "destructive", stage->destructive);
    add_flag(&members, "keep_going", stage->keep_going);
    return members;
}

static bool list_stages(const workflow_string_t *request, workflow_string_t *answer) {
    const gb_stage *stages = NULL;
    GB_TRY(read_request(request) && find_stages(&stages));
    GB_TRY(gb_load_settings(module.settings, gb_at(gb_request, "/settings"), ""));
    if (module.check) GB_TRY(module.check());
    char *listed = NULL, *rolling = NULL;
    EACH (stage, stages) {
        if (!stage->run) return gb_fail("invalid", "the stage `%s` has no `run`", stage->name);
        gb_append(&listed, "{%s}", describe_stage(stage));
        if (!stage->rolling) continue;
        if (!stage->group) return gb_fail("invalid", "the rolling stage `%s` has no `group`", stage->name);
        gb_append(&rolling, "{\"group\":%s,\"batch\":%u}", gb_quote(stage->group), stage->rolling);
    }
    workflow_string_set(answer, gb_format("{\"format\":" FORMAT ",\"stages\":[%s],\"rolling\":[%s]}",
                                          ITEMS(listed), ITEMS(rolling)));
    return true;
}

static bool run_stage(void) {
    const gb_stage *stages = NULL;
    GB_TRY(find_stages(&stages));
    EACH (stage, stages) {
        if (!is_requested("/stage", stage->name)) continue;
        GB_TRY(gb_load_settings(module.settings, gb_at(gb_request, "/settings"),
                                stage->settings_at ? stage->settings_at : ""));
        return stage->run(gb_text_at(gb_request, "/node/name"));
    }
    return gb_fail("invalid", "%s has no stage `%s`", module.name, gb_text_at(gb_request, "/stage"));
}

static bool run(const workflow_string_t *request) {
    GB_TRY(read_request(request));
    const char *name = gb_text_at(gb_request, "/operation");
    if (!name) return run_stage();
    EACH (operation, module.operations.all) {
        if (strcmp(operation->name, name) == 0) return module.operations.answer(operation);
    }
    return gb_fail("invalid", "%s has no operation `%s`", module.name, name);
}

bool exports_garboard_workflow_module_stages(workflow_string_t *request, workflow_string_t *answer,
                                             GB(types_error_t) *error) {
    return end(list_stages(request, answer), error);
}

bool exports_garboard_workflow_module_run(workflow_string_t *request, GB(types_error_t) *error) {
    return end(run(request), error);
}

// The bindings name this to pull in an object file with the world's type. `garboard build` adds that itself.
void __component_type_object_force_link_workflow(void) {
}
