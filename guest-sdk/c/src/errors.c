// Errors and panics.

#include "internal.h"

#define PASSING "failed", "exited", "not-found", "conflict", "busy", "unreachable", "timeout", "unknown"
#define LASTING "invalid", "denied", "withheld", "waiting", "limit", "stopped"

GB(types_error_t) gb_error;

// The bindings free what a module returns, so an error's strings are all on the heap.
bool gb_fail(const char *code, const char *format, ...) {
    FORMATTED(message, format);
    workflow_string_dup(&gb_error.code, code);
    workflow_string_set(&gb_error.message, message);
    gb_error.details.is_some = false;
    return false;
}

bool gb_bad_setting(const char *pointer, const char *format, ...) {
    FORMATTED(message, format);
    workflow_string_dup(&gb_error.code, "invalid");
    workflow_string_set(&gb_error.message, message);
    workflow_string_set(&gb_error.details.val, gb_format("{\"pointer\":%s}", gb_quote(pointer)));
    gb_error.details.is_some = true;
    return false;
}

bool gb_context(const char *format, ...) {
    FORMATTED(attempt, format);
    workflow_string_set(&gb_error.message, gb_format("%s: %s", attempt, GB_COPY(gb_error.message)));
    return false;
}

static bool is_among(gb_list codes) {
    for (; *codes; codes++) {
        size_t length = strlen(*codes);
        if (gb_error.code.len == length && memcmp(gb_error.code.ptr, *codes, length) == 0) return true;
    }
    return false;
}

bool gb_error_is(const char *code) {
    bool is_new = gb_error.code.len && !is_among(GB_LIST(PASSING, LASTING));
    return is_among(GB_LIST(code)) || (is_new && strcmp(code, "failed") == 0);
}

bool gb_error_may_pass(void) {
    return !is_among(GB_LIST(LASTING));
}

// It takes no memory, which may be what ran out.
void gb_panic_at(const char *file, int line, const char *format, ...) {
    fflush(stdout);
    fprintf(stderr, "panic at %s:%d: ", file, line);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    abort();
}
