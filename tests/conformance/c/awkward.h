// The operations of conformance. Made by `garboard inspect --wrappers`: do not edit. Call these by their
// names: untyped.
// An argument that is NULL is left out. Read a result, if you ask for it, by gb_changed and gb_result_at.
// clang-format off
#ifndef CONFORMANCE_OPERATIONS_H
#define CONFORMANCE_OPERATIONS_H

#include <garboard.h>

typedef struct {
    // Required.
    const char *path;
    // Required.
    gb_value *token;
    // The default is "absent.j2".
    const char *from;
    const char *notify;
} conformance_mark_with;

// Leaves a mark. Its result has /changed, /said, /token.
static inline GB_FALLIBLE conformance_mark(gb_call call, conformance_mark_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "token", .value = with.token},
        {.name = "from", .text = with.from},
        {.name = "notify", .text = with.notify},
        {0},
    };
    return gb_operate(call, "conformance/mark", arguments, result);
}

typedef struct {
    // - ** / broken \ One of "self", "a-b", "a_b", "2x". Required.
    const char *type;
    // """broken" Required. As JSON text.
    const char *self;
    // As JSON text.
    const char *x2fa;
    const double *a_b;
    bool a_b4;
    const int64_t *as;
    // As JSON text.
    const char *run;
    // As JSON text.
    const char *stdin_;
} conformance_import_with;

// """ * / broken(); '' ?/ ` broken ` broken() \. Its result has /parts, /str.
static inline GB_FALLIBLE conformance_import(gb_call call, conformance_import_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "type", .text = with.type},
        {.name = "self", .json = with.self},
        {.name = "2fa", .json = with.x2fa},
        {.name = "a-b", .number = with.a_b},
        {.name = "a_b", .flag = &with.a_b4},
        {.name = "as", .integer = with.as},
        {.name = "run", .json = with.run},
        {.name = "stdin", .json = with.stdin_},
        {0},
    };
    return gb_operate(call, "conformance/import", arguments, result);
}

static inline GB_FALLIBLE conformance_import_result(gb_call call, const gb_json **result) {
    const gb_argument arguments[] = {
        {0},
    };
    return gb_operate(call, "conformance/import-result", arguments, result);
}

#endif
