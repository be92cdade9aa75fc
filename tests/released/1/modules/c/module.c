#include <garboard.h>

static const char *server;

static bool restart(const char *node) {
    return gb_run((gb_command){.node = node, .change = GB_LIST("systemctl", "restart", "chrony"), .sudo = true});
}

static bool time_sync(const char *node) {
    gb_file config = {.node = node, .path = "/etc/chrony/conf.d/site.conf", .sudo = true, .owes = GB_LIST("restart")};
    GB_TRY(gb_write(config, gb_plain(gb_format("server %s iburst\n", server)), NULL));
    GB_TRY(gb_if_owed(node, "restart", restart));
    gb_wait wait = gb_begin_wait("clock in sync", 60000, 1000);
    for (bool synced;;) {
        GB_TRY(gb_succeeds((gb_command){.node = node, .observe = GB_LIST("chronyc", "waitsync", "1")}, &synced));
        if (synced) return true;
        GB_TRY(gb_again(wait, "not yet"));
    }
}

const gb_module module = {
    .name = "clock",
    .version = "1.0.0",
    .settings = GB_SETTINGS({.name = "server", .about = "The time server.", .text = &server}),
    .wants = {.exec = GB_LIST("all"), .sudo = GB_LIST("all")},
    .actions = GB_ACTIONS({
        .name = "apply",
        .stages = GB_STAGES({.name = "time-sync", .run = time_sync, .nodes = GB_LIST("all")}),
    }),
};
