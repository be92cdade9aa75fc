// Reading JSON into a tree, and quoting for it.

#include <ctype.h>

#include "internal.h"

enum { MOST_DEPTH = 200 };

static const char DIGITS[] = "0123456789";

// Each reader below moves `*at` past what it reads, or returns false with it at the mistake.

static bool take(const char **at, const char *word) {
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0) return false;
    *at += length;
    return true;
}

static bool take_any(const char **at, const char *characters) {
    size_t length = strspn(*at, characters);
    *at += length;
    return length > 0;
}

static void skip_space(const char **at) {
    take_any(at, " \t\r\n");
}

static bool read_number(const char **at) {
    take(at, "-");
    GB_TRY(take(at, "0") || take_any(at, DIGITS));
    if (take(at, ".")) GB_TRY(take_any(at, DIGITS));
    if (!take(at, "e") && !take(at, "E")) return true;
    if (!take(at, "+")) take(at, "-");
    return take_any(at, DIGITS);
}

static bool read_unit(const char **at, uint32_t *unit) {
    GB_TRY(take(at, "\\u"));
    char digits[5] = {0};
    for (int i = 0; i < 4; i++) {
        GB_TRY(isxdigit((unsigned char)**at));
        digits[i] = *(*at)++;
    }
    *unit = strtoul(digits, NULL, 16);
    return true;
}

static bool read_escape(const char **at, char **out) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, (*at)[1], sizeof letters - 1);
    if (letter) {
        *(*out)++ = meanings[letter - letters];
        *at += 2;
        return true;
    }
    uint32_t point, low;
    GB_TRY(read_unit(at, &point));
    if (point >= 0xd800 && point < 0xe000) {
        GB_TRY(point < 0xdc00 && read_unit(at, &low) && low >= 0xdc00 && low < 0xe000);
        point = 0x10000 + ((point - 0xd800) << 10) + (low - 0xdc00);
    }
    static const uint8_t utf8_leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *(*out)++ = (char)(utf8_leads[more] | point >> (6 * more));
    while (more--) *(*out)++ = (char)(0x80 | (point >> (6 * more) & 0x3f));
    return true;
}

static bool read_string(const char **at, const char **text, size_t *length) {
    GB_TRY(take(at, "\""));
    const char *end = *at;
    while (*end && *end != '"') end += end[0] == '\\' && end[1] ? 2 : 1;
    // No escape is shorter than what it stands for.
    char *out = gb_allocate((size_t)(end - *at) + 1, 1);
    *text = out;
    while (*at < end) {
        GB_TRY((unsigned char)**at >= ' ');
        if (**at == '\\') {
            GB_TRY(read_escape(at, &out));
        } else {
            *out++ = *(*at)++;
        }
    }
    *length = (size_t)(out - *text);
    return take(at, "\"");
}

static bool read_value(const char **at, gb_json *json, int depth);

static bool read_children(const char **at, gb_json *json, const char *closer, int depth) {
    GB_TRY(depth < MOST_DEPTH);
    skip_space(at);
    if (take(at, closer)) return true;
    const gb_json **link = &json->first;
    do {
        gb_json *child = gb_allocate(1, sizeof *child);
        *link = child;
        link = &child->next;
        if (json->kind == GB_OBJECT) {
            size_t length;
            skip_space(at);
            GB_TRY(read_string(at, &child->key, &length) && strlen(child->key) == length);
            skip_space(at);
            GB_TRY(take(at, ":"));
        }
        GB_TRY(read_value(at, child, depth + 1));
        skip_space(at);
    } while (take(at, ","));
    return take(at, closer);
}

static bool read_value(const char **at, gb_json *json, int depth) {
    skip_space(at);
    const char *start = *at;
    if (take(at, "null")) return true;
    if (*start == '"') {
        json->kind = GB_STRING;
        return read_string(at, &json->text, &json->length);
    }
    if (take(at, "[") || take(at, "{")) {
        json->kind = *start == '[' ? GB_ARRAY : GB_OBJECT;
        return read_children(at, json, *start == '[' ? "]" : "}", depth);
    }
    json->kind = take(at, "true") || take(at, "false") ? GB_BOOLEAN : GB_NUMBER;
    if (json->kind == GB_NUMBER) GB_TRY(read_number(at));
    json->length = (size_t)(*at - start);
    json->text = gb_copy(start, json->length);
    return true;
}

bool gb_parse(const char *text, const gb_json **json) {
    gb_json *root = gb_allocate(1, sizeof *root);
    const char *at = text;
    take(&at, "\xef\xbb\xbf");
    bool is_whole = read_value(&at, root, 0);
    if (is_whole) skip_space(&at);
    if (!is_whole || *at) {
        return gb_fail("failed", "it is not JSON, or nests over %d deep, at byte %td", MOST_DEPTH, at - text);
    }
    *json = root;
    return true;
}

bool gb_yaml_documents(const char *text, const gb_json **list) {
    gb_value json;
    GB_TRY(GB(secrets_transform)(gb_plain(text), STRING("documents"), &json, &gb_error));
    return gb_parse(GB_COPY(json.val.plain), list);
}

// In a pointer's step, ~0 stands for ~ and ~1 for /.
static bool is_named(const char *key, const char *step, const char *end) {
    for (; step < end; step++, key++) {
        char wanted = *step;
        if (wanted == '~' && step + 1 < end) wanted = *++step == '1' ? '/' : '~';
        if (*key != wanted) return false;
    }
    return !*key;
}

static const gb_json *child_at(const gb_json *json, const char *step, const char *end) {
    const gb_json *child = json->first;
    if (json->kind == GB_OBJECT) {
        while (child && !is_named(child->key, step, end)) child = child->next;
        return child;
    }
    if (step == end || step + strspn(step, DIGITS) != end) return NULL;
    for (unsigned long index = strtoul(step, NULL, 10); child && index; index--) child = child->next;
    return child;
}

const gb_json *gb_at(const gb_json *json, const char *pointer) {
    if (*pointer && *pointer != '/') GB_PANIC("the JSON pointer \"%s\" must start with /", pointer);
    while (json && *pointer) {
        const char *step = pointer + 1;
        pointer = step + strcspn(step, "/");
        json = child_at(json, step, pointer);
    }
    return json && json->kind != GB_NULL ? json : NULL;
}

const char *gb_text_at(const gb_json *json, const char *pointer) {
    json = gb_at(json, pointer);
    return json ? json->text : NULL;
}

char *gb_quote(const char *text) {
    return text ? gb_quote_bytes(text, strlen(text)) : gb_format("null");
}

char *gb_quote_bytes(const char *text, size_t length) {
    const char *end = text + length;
    size_t size = sizeof "\"\"";
    for (const char *at = text; at < end; at++)
        size += (unsigned char)*at < ' ' ? 6 : strchr("\"\\", *at) ? 2 : 1;
    char *quoted = gb_allocate(size, 1), *out = quoted;
    *out++ = '"';
    for (; text < end; text++) {
        if ((unsigned char)*text < ' ') {
            out += snprintf(out, sizeof "\\u0000", "\\u%04x", (unsigned)*text);
            continue;
        }
        if (strchr("\"\\", *text)) *out++ = '\\';
        *out++ = *text;
    }
    *out = '"';
    return quoted;
}

char *gb_quote_secret(gb_secret secret) {
    return gb_format("{\"$secret\":%s}", gb_quote(GB_COPY(secret.handle)));
}

char *gb_quote_list(gb_list list) {
    char *items = NULL;
    for (; list && *list; list++) gb_append(&items, "%s", gb_quote(*list));
    return gb_format("[%s]", ITEMS(items));
}

char *gb_print(const gb_json *json) {
    if (!json || json->kind == GB_NULL) return gb_format("null");
    if (json->kind == GB_STRING) return gb_quote_bytes(json->text, json->length);
    if (json->text) return gb_copy(json->text, json->length);
    char *items = NULL;
    for (const gb_json *child = json->first; child; child = child->next) {
        if (json->kind == GB_OBJECT) {
            gb_append(&items, "%s:%s", gb_quote(child->key), gb_print(child));
        } else {
            gb_append(&items, "%s", gb_print(child));
        }
    }
    return gb_format(json->kind == GB_OBJECT ? "{%s}" : "[%s]", ITEMS(items));
}

void gb_append(char **items, const char *format, ...) {
    FORMATTED(item, format);
    char *longer = gb_format("%s%s%s", ITEMS(*items), *items ? "," : "", item);
    free(*items);
    free(item);
    *items = longer;
}
