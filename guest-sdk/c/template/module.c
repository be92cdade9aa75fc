#include <garboard.h>

static const char *greeting;

// Runs for each node. It may run again after any interruption, so it changes only what differs.
static bool greet(const char *node) {
    const char *system;
    GB_TRY(gb_run_text((gb_command){.node = node, .observe = GB_LIST("uname", "-s")}, &system));
    gb_file file = {.node = node, .path = "out/greeting.txt"};
    return gb_write(file, gb_plain(gb_format("%s from %s\n", greeting, system)), NULL);
}

const gb_module module = {
    .name = "my-module",
    .version = "0.1.0",
    .settings = GB_SETTINGS({.name = "greeting", .about = "What to say.", .text = &greeting}),
    .wants = {.exec = GB_LIST("all")},
    .actions = GB_ACTIONS({
        .name = "apply",
        .summary = "Leave a greeting",
        .stages = GB_STAGES({.name = "greet", .run = greet, .nodes = GB_LIST("all")}),
    }),
};
