// From the table of settings to their schema, and from a request to their variables.

#include <errno.h>
#include <inttypes.h>

#include "internal.h"

static const char *type_of(const gb_setting *setting) {
    int variables = !!setting->text + !!setting->integer + !!setting->flag + !!setting->list +
                    !!setting->secret + !!setting->json;
    if (variables != 1) GB_PANIC("the setting `%s` must point to exactly one variable", setting->name);
    if (setting->text) return "\"type\":\"string\"";
    if (setting->integer) return "\"type\":\"integer\"";
    if (setting->flag) return "\"type\":\"boolean\"";
    if (setting->list) return "\"type\":\"array\",\"items\":{\"type\":\"string\"}";
    if (setting->json) return NULL;
    return "\"type\":\"object\",\"properties\":{\"secret\":{\"type\":\"string\"}},"
           "\"required\":[\"secret\"],\"additionalProperties\":false";
}

static const char *default_of(const gb_setting *setting) {
    if (setting->text && *setting->text) return gb_quote(*setting->text);
    if (setting->integer) return gb_format("%" PRId64, *setting->integer);
    if (setting->flag) return *setting->flag ? "true" : "false";
    return setting->list ? gb_quote_list(*setting->list) : NULL;
}

const char *gb_setting_json(const gb_setting *setting) {
    if (setting->secret) return setting->secret->handle.len ? gb_quote_secret(*setting->secret) : NULL;
    if (setting->json) return *setting->json ? gb_print(*setting->json) : NULL;
    return default_of(setting);
}

char *gb_settings_schema(const gb_setting *settings, const char *example) {
    char *properties = NULL, *required = NULL;
    EACH (setting, settings) {
        char *schema = NULL;
        const char *type = type_of(setting), *fallback = setting->optional ? default_of(setting) : NULL;
        if (type) gb_append(&schema, "%s", type);
        if (fallback) gb_append(&schema, "\"default\":%s", fallback);
        if (setting->about) gb_append(&schema, "\"description\":%s", gb_quote(setting->about));
        if (setting->keywords) gb_append(&schema, "%s", setting->keywords);
        const gb_json *parsed;
        if (!gb_parse(gb_format("{%s}", ITEMS(schema)), &parsed)) {
            GB_PANIC("the keywords of the setting `%s` are not members of a JSON object", setting->name);
        }
        gb_append(&properties, "%s:{%s}", gb_quote(setting->name), ITEMS(schema));
        if (!setting->optional) gb_append(&required, "%s", gb_quote(setting->name));
    }
    const char *examples = example ? gb_format(",\"examples\":[%s]", example) : "";
    return gb_format("{\"type\":\"object\",\"properties\":{%s},\"required\":[%s],"
                     "\"additionalProperties\":false%s}",
                     ITEMS(properties), ITEMS(required), examples);
}

// These give what is wrong with a value, or NULL. The host has checked it against the schema.

static const char *load_text(const gb_json *json, const char **text) {
    if (json->kind != GB_STRING || strlen(json->text) != json->length) return "must be text with no NUL";
    *text = json->text;
    return NULL;
}

static const char *load_integer(const gb_json *json, int64_t *integer) {
    static const char mistake[] = "must be a whole number that fits in 64 bits";
    if (json->kind != GB_NUMBER) return mistake;
    char *rest;
    errno = 0;
    *integer = strtoll(json->text, &rest, 10);
    // To a schema, 3.0 is an integer.
    return errno || rest[strspn(rest, ".0")] ? mistake : NULL;
}

static const char *load_list(const gb_json *json, gb_list *list) {
    size_t count = 0;
    for (const gb_json *item = json->first; item; item = item->next) count++;
    const char **items = gb_allocate(count + 1, sizeof *items);
    *list = items;
    for (const gb_json *item = json->first; item; item = item->next) {
        if (load_text(item, items++)) return "must hold only text with no NUL";
    }
    return NULL;
}

static const char *load(const gb_setting *setting, const gb_json *json) {
    if (setting->text) return load_text(json, setting->text);
    if (setting->integer) return load_integer(json, setting->integer);
    if (setting->list) return load_list(json, setting->list);
    if (setting->json) *setting->json = json;
    if (setting->flag) {
        if (json->kind != GB_BOOLEAN) return "must be true or false";
        *setting->flag = json->text[0] == 't';
    }
    if (setting->secret) {
        const char *handle = gb_text_at(json, "/$secret");
        if (!handle) return "must be a secret: { secret: NAME }";
        workflow_string_set(&setting->secret->handle, handle);
    }
    return NULL;
}

static char *pointer_to(const char *name) {
    char *pointer = gb_allocate(strlen(name) + 1, 2), *out = pointer;
    *out++ = '/';
    for (; *name; name++) {
        if (*name == '~' || *name == '/') *out++ = '~';
        *out++ = *name == '~' ? '0' : *name == '/' ? '1' : *name;
    }
    return pointer;
}

bool gb_load_settings(const gb_setting *settings, const gb_json *part, const char *part_pointer) {
    EACH (setting, settings) {
        const char *pointer = pointer_to(setting->name);
        if (*part_pointer && strcmp(pointer, part_pointer) != 0) continue;
        const gb_json *json = gb_at(part, pointer + strlen(part_pointer));
        const char *mistake = json ? load(setting, json) : setting->optional ? NULL : "is missing";
        if (mistake) return gb_bad_setting(pointer, "`%s` %s", setting->name, mistake);
    }
    return true;
}
