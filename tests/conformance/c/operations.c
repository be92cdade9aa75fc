#include "awkward.h"
#include "conformance.h"

static const char *path, *from, *notify = "", *said;
static gb_secret given;

const gb_setting mark_arguments[] = {
    {.name = "path", .text = &path},
    {.name = "token", .secret = &given},
    {.name = "from", .about = "The template.", .text = &from},
    {.name = "notify", .text = &notify, .optional = true},
    {0},
};
const gb_setting mark_result[] = {{.name = "said", .text = &said}, {.name = "token", .secret = &given}, {0}};

bool check_mark(void) {
    return *path || gb_bad_setting("/path", "the path is empty");
}

bool mark(gb_call call, bool *changed) {
    const gb_json *user, *file;
    GB_TRY(gb_ops_read(call, (gb_ops_read_with){.script = "id -u"}, &user));
    GB_TRY(gb_ops_file(call, (gb_ops_file_with){.path = path, .template = from}, &file));
    *changed = gb_changed(file);
    said = gb_format("%s%s", notify, gb_text_at(user, "/stdout"));
    gb_file copy = {
        .node = call.node, .path = gb_format("%s.token", path), .sudo = call.sudo, .owes = call.notify};
    return gb_write(copy, gb_secret_value(given), NULL);
}

static bool is_token(const gb_json *json, bool *same) {
    gb_secret secret;
    return gb_as_secret(json, &secret) && GB(secrets_equal)(&secret, &token, same, &gb_error);
}

bool calls(const char *node) {
    gb_call plain = {.node = node};
    gb_value *secret = gb_secret_value(token);
    const gb_json *result;
    bool yes;
    gb_ops_read_with read = {
        .script = "echo $A; exit 3", .env = GB_VARIABLES({"A", gb_plain("one")}), .status = "3"};
    GB_TRY(gb_ops_read(plain, read, &result));
    SAY("call", "%s %s", gb_text_at(result, "/stdout"), gb_text_at(result, "/status"));
    gb_ops_read_with kept = {
        .script = "echo \"$A\"", .env = GB_VARIABLES({"A", secret}), .secret_output = true};
    GB_TRY(gb_ops_read(plain, kept, &result) && is_token(gb_at(result, "/stdout"), &yes));
    SAY("call", "%s", truth(yes));

    conformance_mark_with with = {
        .path = "mark", .token = secret, .from = "local/mark.j2", .notify = "user "};
    const gb_argument *mistyped =
        GB_ARGUMENTS({"path", .integer = GB_INTEGER(7)}, {"token", .value = secret}, {"from", .text = ""});
    SAY("call", "%s %s %s %s %s", code(gb_ops_read(plain, (gb_ops_read_with){.script = "false"}, NULL)),
        code(gb_operate(plain, "builtin:steps/absent", NULL, NULL)),
        code(gb_operate(plain, "conformance/mark", mistyped, NULL)),
        code(conformance_mark(plain, (conformance_mark_with){.path = "", .token = secret, .from = ""}, NULL)),
        code(conformance_mark((gb_call){0}, with, NULL)));

    gb_call first = {.node = node, .sudo = true, .notify = GB_LIST("marked"), .vars = "{\"word\": \"one\"}"};
    GB_TRY(conformance_mark(first, with, &result) && is_token(gb_at(result, "/token"), &yes));
    SAY("call answer", "%s %s %s", truth(gb_changed(result)), gb_text_at(result, "/said"), truth(yes));
    for (gb_list follow_up = GB_LIST("other", "marked"); *follow_up; follow_up++) {
        gb_call handler = {.node = node, .sudo = true, .handles = *follow_up, .vars = "{\"word\": \"two\"}"};
        GB_TRY(conformance_mark(handler, with, &result) && gb_is_owed(node, "marked", &yes));
        SAY("call answer", "%s %s", truth(gb_changed(result)), truth(yes));
    }
    GB_TRY(gb_ops_read((gb_call){.node = node, .sudo = true}, (gb_ops_read_with){.script = "cat mark"},
                       &result));
    SAY("call", "%s", gb_text_at(result, "/stdout"));
    return true;
}
