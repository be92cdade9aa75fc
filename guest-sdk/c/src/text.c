// Strings and values.

#include "internal.h"

void *gb_allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size);
    if (!memory) GB_PANIC("out of memory");
    return memory;
}

char *gb_format_list(const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    if (length < 0) GB_PANIC("can't format \"%s\"", format);
    char *text = gb_allocate((size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *gb_format(const char *format, ...) {
    FORMATTED(text, format);
    return text;
}

char *gb_copy(const void *bytes, size_t length) {
    char *text = gb_allocate(length + 1, 1);
    return length ? memcpy(text, bytes, length) : text;
}

size_t gb_count(gb_list list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

bool gb_contains(gb_list list, const char *text) {
    for (; list && *list; list++) {
        if (strcmp(*list, text) == 0) return true;
    }
    return false;
}

workflow_string_t *gb_string(const char *text) {
    if (!text) return NULL;
    workflow_string_t *string = gb_allocate(1, sizeof *string);
    workflow_string_set(string, text);
    return string;
}

workflow_list_string_t *gb_strings(gb_list list) {
    workflow_list_string_t *strings = gb_allocate(1, sizeof *strings);
    strings->len = gb_count(list);
    strings->ptr = gb_allocate(strings->len, sizeof *strings->ptr);
    for (size_t i = 0; i < strings->len; i++) workflow_string_set(&strings->ptr[i], list[i]);
    return strings;
}

gb_value *gb_bytes(const void *bytes, size_t length) {
    gb_value *value = gb_allocate(1, sizeof *value);
    *value = (gb_value){GARBOARD_WORKFLOW_TYPES_VALUE_PLAIN, {.plain = {(uint8_t *)bytes, length}}};
    return value;
}

gb_value *gb_plain(const char *text) {
    return text ? gb_bytes(text, strlen(text)) : NULL;
}

gb_value *gb_secret_value(gb_secret secret) {
    gb_value *value = gb_allocate(1, sizeof *value);
    *value = (gb_value){GARBOARD_WORKFLOW_TYPES_VALUE_SECRET, {.secret = secret}};
    return value;
}

bool gb_value_text(const gb_value *value, const char **text) {
    if (value->tag == GARBOARD_WORKFLOW_TYPES_VALUE_SECRET) {
        return gb_fail("invalid", "a secret can't be read as text");
    }
    if (memchr(value->val.plain.ptr, 0, value->val.plain.len)) {
        return gb_fail("failed", "it has a NUL byte, so it can't be read as text");
    }
    *text = GB_COPY(value->val.plain);
    return true;
}
