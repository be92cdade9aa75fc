// Hardens each node's kernel, now and at every boot. It leaves forwarding and reverse-path filters to the
// CNI.

#include <garboard.h>
#include <string.h>

#define CONFIG "/etc/sysctl.d/90-hardening.conf"

static const struct {
    const char *key, *value;
} parameters[] = {
    {"fs.protected_hardlinks", "1"},
    {"fs.protected_symlinks", "1"},
    {"fs.suid_dumpable", "0"},
    {"kernel.dmesg_restrict", "1"},
    {"kernel.kptr_restrict", "1"},
    {"kernel.randomize_va_space", "2"},
    {"net.ipv4.conf.all.accept_source_route", "0"},
    {"net.ipv4.tcp_syncookies", "1"},
};
enum { COUNT = sizeof parameters / sizeof *parameters };

static gb_list leave;

static bool check(void) {
    const char *keys[COUNT + 1] = {0};
    for (size_t i = 0; i < COUNT; i++) keys[i] = parameters[i].key;
    for (size_t i = 0; i < gb_count(leave); i++) {
        if (gb_contains(keys, leave[i])) continue;
        return gb_bad_setting(gb_format("/leave/%zu", i), "%s is not set by this module; remove it",
                              leave[i]);
    }
    return true;
}

static bool harden(const char *node) {
    const char *wanted = "", *look[COUNT + 2] = {"sysctl"};
    for (size_t i = 0; i < COUNT; i++) {
        if (gb_contains(leave, parameters[i].key)) continue;
        look[gb_count(look)] = parameters[i].key;
        wanted = gb_format("%s%s = %s\n", wanted, parameters[i].key, parameters[i].value);
    }
    gb_file config = {.node = node, .path = CONFIG, .sudo = true, .mode = 0644};
    if (!*wanted) return gb_remove(config, NULL);

    // Looking first leaves no file on a kernel that lacks a parameter. sysctl prints in the file's own
    // format.
    const char *running;
    GB_TRY(gb_run_text((gb_command){.node = node, .observe = look, .sudo = true}, &running));
    GB_TRY(gb_write(config, gb_plain(wanted), NULL));
    if (strcmp(gb_format("%s\n", running), wanted) == 0) return true;
    return gb_run((gb_command){.node = node, .change = GB_LIST("sysctl", "-p", CONFIG), .sudo = true});
}

const gb_module module = {
    .name = "sysctl-hardening",
    .version = "1.0.0",
    .summary = "Hardens the nodes' kernel parameters",
    .settings =
        GB_SETTINGS({.name = "leave", .about = "Parameters not to set.", .list = &leave, .optional = true}),
    .wants = {.exec = GB_LIST("all"), .sudo = GB_LIST("all")},
    .check = check,
    .actions = GB_ACTIONS({
        .name = "apply",
        .summary = "Set the parameters, now and at boot",
        .stages = GB_STAGES({.name = "harden", .run = harden, .nodes = GB_LIST("all")}),
    }),
};
