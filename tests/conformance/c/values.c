#include "conformance.h"

typedef GB(state_borrow_store_t) store;

static bool set(store it, const char *key, gb_value *value) {
    return GB(state_method_store_set)(it, gb_string(key), value, &gb_error);
}

static bool say_stored(const char *functions, store it, const char *key) {
    GB(state_option_value_t) found;
    const char *text = "none";
    GB_TRY(GB(state_method_store_get)(it, gb_string(key), &found, &gb_error));
    if (found.is_some) GB_TRY(gb_value_text(&found.val, &text));
    gb_note("%s = %s", functions, text);
    return true;
}

static bool swap(store it, workflow_list_u8_t *expected, bool *swapped) {
    return GB(state_method_store_swap)(it, gb_string("a/2"), expected, gb_plain("two"), swapped, &gb_error);
}

static store outputs_of(const char *workflow) {
    return GB(state_borrow_store)(GB(state_static_store_outputs)(gb_string(workflow)));
}

bool state(const char *node) {
    (void)node;
    store kept = GB(state_borrow_store)(GB(state_static_store_durable)());
    GB_TRY(set(kept, "a/1", gb_plain("one")) && say_stored("store.durable store.set store.get", kept, "a/1"));
    bool one, two, three;
    GB_TRY(swap(kept, NULL, &one) && swap(kept, NULL, &two) &&
           swap(kept, &gb_plain("two")->val.plain, &three));
    SAY("store.swap", "%s %s %s", truth(one), truth(two), truth(three));
    workflow_list_string_t keys;
    GB_TRY(set(kept, "b", gb_plain("")) &&
           GB(state_method_store_keys)(kept, gb_string("a/"), &keys, &gb_error));
    SAY("store.keys", "%s", joined(keys));
    GB_TRY(set(kept, "a/1", NULL) && say_stored("store.set", kept, "a/1"));
    SAY("store.set", "%s", code(set(kept, "secret", gb_secret_value(token))));

    gb_value found;
    if (gb_this_run_get("secret", &found) || !gb_error_is("not-found")) GB_PANIC("a missing key was read");
    GB_TRY(gb_this_run_set("secret", gb_secret_value(token)) && gb_this_run_get("secret", &found));
    GB_TRY(say_if_token("store.this-run", found.val.secret));
    GB_TRY(set(outputs_of(NULL), "offer", gb_plain("three")));
    GB_TRY(say_stored("store.outputs", outputs_of("conformance"), "offer"));
    SAY("store.outputs", "%s", code(set(outputs_of("other"), "offer", gb_plain("four"))));
    return true;
}

static bool generate(gb_secret *secret) {
    return GB(secrets_generate)(16, gb_string("hex"), secret, &gb_error);
}

static bool join(gb_value *first, gb_value *second, gb_value *whole) {
    return GB(secrets_join)(&(GB(secrets_list_value_t)){(gb_value[]){*first, *second}, 2}, whole, &gb_error);
}

static const char *transformed(const char *input, const char *how) {
    gb_value value;
    const char *text;
    bool done = GB(secrets_transform)(gb_plain(input), gb_string(how), &value, &gb_error);
    return done && gb_value_text(&value, &text) ? text : code(false);
}

static bool documents(gb_secret one) {
    const gb_json *list;
    GB_TRY(gb_yaml_documents("a: 1\n---\n---\nb\n", &list));
    SAY("transform", "[{\"a\":%s},%s]", gb_text_at(list, "/0/a"), gb_quote(gb_text_at(list, "/1")));
    SAY("check", "%s", code(GB(secrets_check)(&token, &gb_error)));
    gb_value value;
    const char *text;
    GB_TRY(GB(secrets_fill)(gb_string("{\"a\": \"b\"}"), &value, &gb_error) && gb_value_text(&value, &text));
    SAY("fill", "%s", text);
    GB_TRY(GB(secrets_fill)(gb_string(gb_format("{\"a\": %s}", gb_quote_secret(one))), &value, &gb_error));
    SAY("fill equal", "%s", code(say_if_token("fill equal", value.val.secret)));
    GB_TRY(GB(secrets_merge)(gb_plain("a: 1\n"), gb_string("{\"b\": 2}"), &value, &gb_error));
    const char *first = strtok(GB_COPY(value.val.plain), "\n");
    SAY("merge", "%s, %s", first, strtok(NULL, "\n"));
    return true;
}

bool secrets(const char *node) {
    (void)node;
    gb_secret one, other;
    bool itself, another;
    GB_TRY(generate(&one) && generate(&other));
    GB_TRY(GB(secrets_equal)(&one, &one, &itself, &gb_error));
    GB_TRY(GB(secrets_equal)(&one, &other, &another, &gb_error));
    SAY("generate equal", "%s %s", truth(itself), truth(another));
    gb_value whole;
    const char *text;
    GB_TRY(join(gb_plain("a"), gb_plain("b"), &whole) && gb_value_text(&whole, &text));
    SAY("join", "%s", text);
    GB_TRY(join(gb_plain("open "), gb_secret_value(one), &whole));
    SAY("join equal", "%s", code(say_if_token("join equal", whole.val.secret)));
    SAY("transform", "%s", transformed("hi", "base64"));
    SAY("transform", "%s", transformed("{\"a\": [\"x\"]}", "pointer:/a/0"));
    SAY("transform", "%s", transformed("{}", "pointer:/absent"));
    return documents(one);
}

bool reveal(const char *node) {
    (void)node;
    workflow_list_u8_t text;
    gb_secret generated;
    GB_TRY(GB(reveal_text)(&token, &text, &gb_error) && generate(&generated));
    SAY("text", "%zu", text.len);
    SAY("text", "%s", code(GB(reveal_text)(&generated, &text, &gb_error)));
    return true;
}

bool inventory(const char *node) {
    (void)node;
    GB(inventory_list_json_t) nodes;
    const gb_json *it;
    GB_TRY(GB(inventory_nodes)(gb_string("all"), &nodes, &gb_error));
    for (size_t i = 0; i < nodes.len; i++) {
        GB_TRY(gb_parse(GB_COPY(nodes.ptr[i]), &it));
        nodes.ptr[i] = *gb_string(gb_text_at(it, "/name"));
    }
    SAY("nodes", "%s", joined((workflow_list_string_t){nodes.ptr, nodes.len}));
    GB_TRY(GB(inventory_nodes)(gb_string("worker"), &nodes, &gb_error) && nodes.len);
    GB_TRY(gb_parse(GB_COPY(nodes.ptr[0]), &it));
    SAY("nodes", "%s %s %s %s", gb_text_at(it, "/cluster_address"), gb_text_at(it, "/groups/0"),
        gb_text_at(it, "/labels/disk"), gb_text_at(it, "/vars/rack"));
    return true;
}

bool report(const char *node) {
    gb_step("a step");
    GB(report_progress)(1, 3);
    gb_warn("a warning");
    workflow_list_list_string_t rows = {gb_strings(GB_LIST(node, "1T")), 1};
    GB(report_table)(gb_string("Disks"), gb_strings(GB_LIST("node", "size")), &rows);
    puts("a printed line");
    SAY("step progress warn table note", "%s %s %s", gb_text_at(gb_request, "/environment"),
        gb_text_at(gb_request, "/action"), gb_text_at(gb_request, "/plan"));
    int looks = 0;
    gb_wait wait = gb_begin_wait("the third look", 60000, 10);
    while (++looks < 3) GB_TRY(gb_again(wait, "not yet"));
    wait = gb_begin_wait("the tide", 50, 10);
    while (gb_again(wait, "not yet")) continue;
    SAY("wait wait.again", "%d %s", looks, code(false));
    return true;
}

bool care(const char *node) {
    SAY("disrupt", "%s", code(GB(care_disrupt)(gb_string(node), &gb_error)));
    SAY("destroy", "%s", code(GB(care_destroy)(gb_string("the old disk"), &gb_error)));
    return true;
}
