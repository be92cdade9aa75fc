// Telling the operator what is going on, and waits.

#include "internal.h"

static void report(void (*tell)(workflow_string_t *), char *text) {
    tell(STRING(text));
    free(text);
}

void gb_step(const char *format, ...) {
    FORMATTED(text, format);
    report(GB(report_step), text);
}

void gb_note(const char *format, ...) {
    FORMATTED(text, format);
    report(GB(report_note), text);
}

void gb_warn(const char *format, ...) {
    FORMATTED(text, format);
    report(GB(report_warn), text);
}

gb_wait gb_begin_wait(const char *what, uint64_t timeout_ms, uint64_t interval_ms) {
    return GB(report_borrow_wait)(GB(report_constructor_wait)(STRING(what), timeout_ms, interval_ms));
}

bool gb_again(gb_wait wait, const char *last_seen) {
    return GB(report_method_wait_again)(wait, STRING(last_seen), &gb_error);
}
