// The conformance module in C. ../README.md has the rules.

#include "conformance.h"

const char *site, *mutual, *open_site, *namespace;
gb_secret token;

const char *code(bool succeeded) {
    return succeeded ? "no error" : GB_COPY(gb_error.code);
}

const char *truth(bool yes) {
    return yes ? "true" : "false";
}

const char *joined(workflow_list_string_t strings) {
    const char *text = "";
    for (size_t i = 0; i < strings.len; i++) {
        text = gb_format("%s%s%s", text, i ? " " : "", GB_COPY(strings.ptr[i]));
    }
    return text;
}

bool say_if_token(const char *functions, gb_secret secret) {
    bool same;
    GB_TRY(GB(secrets_equal)(&secret, &token, &same, &gb_error));
    gb_note("%s = %s", functions, truth(same));
    return true;
}

static bool host_error(const char *node) {
    return gb_run((gb_command){.node = node, .observe = GB_LIST("sh", "-c", "echo why >&2; exit 3")});
}

static bool own_error(const char *node) {
    (void)node;
    return gb_fail("waiting", "ask a person");
}

static bool crash(const char *node) {
    (void)node;
    GB_PANIC("the disk is on %s", "fire");
}

// A plan withholds the change, and so can't know its output.
static bool need(const char *node) {
    gb_command echo = {.node = node, .change = GB_LIST("echo", "made")};
    gb_output output;
    const char *text;
    GB_TRY(GB(exec_method_command_run)(gb_open_command(echo), &output, &gb_error));
    SAY("withheld", "%s", truth(output.withheld));
    const gb_json *result;
    GB_TRY(gb_ops_run((gb_call){.node = node}, (gb_ops_run_with){.script = "echo made"}, &result));
    SAY("result", "%s", code(gb_result_at(result, "/stdout", &result)));
    GB_TRY(gb_output_text(&output, &text));
    SAY("output", "%s", text);
    return true;
}

#define ONCE(function) {.name = #function, .run = function}
#define ON_N1(stage, function) {.name = stage, .run = function, .nodes = GB_LIST("n1")}

static const gb_setting settings[] = {
    {.name = "site", .about = "A plain server.", .text = &site},
    {.name = "mutual", .about = "A server that asks for a client's certificate.", .text = &mutual},
    {.name = "open", .about = "A server whose certificate nobody trusts.", .text = &open_site},
    {.name = "namespace", .about = "A namespace of the module's own.", .text = &namespace},
    {.name = "token", .about = "Its text is `open sesame`.", .secret = &token},
    {0},
};

static const gb_action actions[] = {
    {.name = "apply",
     .summary = "Call everything",
     .stages = GB_STAGES(ON_N1("exec", exec), ON_N1("files", files), ON_N1("kubectl", kubectl),
                         ON_N1("process", process), ONCE(http), ONCE(state), ONCE(secrets), ONCE(reveal),
                         ONCE(inventory), ON_N1("report", report), ON_N1("care", care),
                         ON_N1("operations", calls))},
    {.name = "end",
     .summary = "End badly",
     .stages =
         GB_STAGES(ON_N1("host-error", host_error), ON_N1("own-error", own_error), ON_N1("crash", crash))},
    {.name = "withhold", .summary = "Need a change's output", .stages = GB_STAGES(ON_N1("need", need))},
    {0},
};

const gb_module module = {
    .name = "conformance",
    .version = "1.0.0",
    .settings = settings,
    .wants.exec = GB_LIST("*"),
    .wants.sudo = GB_LIST("*"),
    .wants.kubectl = GB_LIST("*"),
    .wants.cluster_kinds = GB_LIST("*"),
    .wants.http = GB_LIST("*"),
    .wants.process = GB_LIST("printenv", "rev"),
    .wants.write = GB_LIST("local"),
    .wants.reveal = GB_LIST("token"),
    .actions = actions,
    .operations = GB_OPERATIONS({.name = "mark",
                                 .summary = "Leaves a mark",
                                 .arguments = mark_arguments,
                                 .result = mark_result,
                                 .check = check_mark,
                                 .run = mark}),
};
