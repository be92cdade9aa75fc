// What the conformance module leaves out: JSON, each kind of setting, and errors.

#include <assert.h>
#include <garboard.h>
#include <stdlib.h>
#include <string.h>

static const char *text = "unset", *kept = "a \"default\"";
static int64_t integer = 7;
static bool flag = true;
static gb_list list;
static const gb_json *json;

static bool is(const char *found, const char *expected) {
    return found && strcmp(found, expected) == 0;
}

static bool settings(const char *node) {
    assert(!node);
    assert(is(text, "é\t😀") && is(kept, "a \"default\"") && integer == INT64_MIN && !flag);
    assert(gb_count(list) == 2 && is(list[0], "a") && is(list[1], ""));
    assert(is(gb_text_at(json, "/a~1b/1/~0"), "2.5"));
    return true;
}

static bool part(const char *node) {
    (void)node;
    assert(is(text, "unset") && is(gb_text_at(json, "/a~1b/0"), "1"));
    assert(gb_at(gb_request, "/settings") == json);
    return true;
}

static bool parses(const char *document) {
    const gb_json *parsed;
    return gb_parse(document, &parsed);
}

static bool documents(const char *node) {
    (void)node;
    const char *whole =
        "{ \"a\": [-0.5e+3, true, null, {}],\r\n\"\": \"\\u00e9\\u20ac\\ud83d\\ude00\\/\\n\" }";
    const gb_json *it;
    GB_TRY(gb_parse(gb_format("\xef\xbb\xbf%s\n", whole), &it));
    assert(is(gb_text_at(it, "/a/0"), "-0.5e+3") && is(gb_text_at(it, "/"), "é€😀/\n"));
    assert(gb_at(it, "/a/1")->kind == GB_BOOLEAN && gb_at(it, "/a/3")->kind == GB_OBJECT);
    for (gb_list absent = GB_LIST("/b", "/ab", "/a/2", "/a/4", "/a/", "/a/x", "/a/0/0"); *absent; absent++) {
        assert(!gb_at(it, *absent));
    }
    for (size_t length = 0; length < strlen(whole); length++) assert(!parses(gb_copy(whole, length)));
    gb_list bad = GB_LIST("01", "1.", "-", "1e", "[1,]", "{1:2}", "1 2", "\"\\x\"", "\"\n\"", "\"\\ud83d\"",
                          "\"\\ude00\"", "\"\\u12\"", "{\"\\u0000\":1}");
    for (; *bad; bad++) assert(!parses(*bad));
    for (size_t depth = 200; depth <= 201; depth++) {
        char *nested = memset(gb_allocate(depth + 1, 2), ']', 2 * depth);
        assert(parses(memset(nested, '[', depth)) == (depth == 200));
    }
    srand(1);
    for (int round = 0; round < 500; round++) {
        char random[24] = {0};
        for (int length = rand() % 24; length--;) random[length] = (char)(1 + rand() % 255);
        GB_TRY(gb_parse(gb_format("{%s:%s}", gb_quote(random), gb_quote(random)), &it));
        assert(is(it->first->key, random) && is(it->first->text, random));
    }
    return true;
}

static bool start(const char *node) {
    return gb_run((gb_command){.node = node, .change = GB_LIST("start")});
}

static bool service(const char *node) {
    GB_TRY(gb_write((gb_file){.node = node, .path = "config", .owes = GB_LIST("start")}, gb_plain(""), NULL));
    GB_TRY(gb_if_owed(node, "start", start));
    gb_wait wait = gb_begin_wait("the service", 60000, 1000);
    for (bool up;;) {
        GB_TRY(gb_succeeds((gb_command){.node = node, .observe = GB_LIST("is-up")}, &up));
        if (up) break;
        GB_TRY(gb_again(wait, "it is down"));
    }
    const char *output;
    assert(!gb_run_text((gb_command){.node = node, .observe = GB_LIST("binary")}, &output));
    assert(!gb_run((gb_command){.node = node, .observe = GB_LIST("slow")}));
    assert(gb_error_is("timeout") && gb_error_may_pass());
    assert(!gb_fail("denied", "no") && !gb_context("try %d", 1) && !gb_error_may_pass());
    assert(is(GB_COPY(gb_error.message), "try 1: no") && !gb_error_is("failed"));
    assert(!gb_fail("of-a-later-host", "no") && gb_error_is("failed") && gb_error_may_pass());
    return true;
}

static const gb_setting declared[] = {
    {.name = "text", .text = &text},
    {.name = "kept", .text = &kept, .optional = true},
    {.name = "integer", .integer = &integer, .optional = true, .keywords = "\"maximum\": 9"},
    {.name = "flag", .flag = &flag, .optional = true},
    {.name = "list", .list = &list, .optional = true},
    {.name = "any/json", .json = &json, .optional = true},
    {0},
};

static const gb_stage stages[] = {
    {.name = "settings", .run = settings, .summary = "Each kind", .timeout = "5m"},
    {.name = "part", .run = part, .settings_at = "/any~1json"},
    {.name = "documents", .run = documents, .retries = 1, .retry_delay = "1s"},
    {.name = "service",
     .run = service,
     .nodes = GB_LIST("all"),
     .group = "roll",
     .rolling = 2,
     .concurrency = 1},
    {0},
};

const gb_module module = {
    .name = "c-sdk",
    .version = "1.0.0",
    .settings = declared,
    .example = "{\"text\": \"\"}",
    .wants = {.exec = GB_LIST(GB_FROM_SETTING("/list/0"))},
    .actions = GB_ACTIONS({.name = "apply", .stages = stages}),
};
