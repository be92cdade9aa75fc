// The operations of builtin:steps. Made by `garboard inspect --wrappers`: do not edit.
// An argument that is NULL is left out. Read a result, if you ask for it, by gb_changed and gb_result_at.
// clang-format off
#ifndef GB_OPS_OPERATIONS_H
#define GB_OPS_OPERATIONS_H

#include <garboard.h>

typedef struct {
    // A relative path starts in the login user's home. Required.
    const char *path;
    // Removes the file.
    bool absent;
    // Text, or a secret.
    gb_value *content;
    // A group's name [as it is].
    const char *group;
    // Makes the file private, whatever its mode. It outranks `show_diff`.
    bool hide_diff;
    // In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source].
    // Written like "0644".
    const char *mode;
    // A user's name [as it is].
    const char *owner;
    // Shows the content in plans, and keeps it in recordings, although the file is private.
    bool show_diff;
    // A local file to upload.
    const char *source;
    // A local Jinja template to render.
    const char *template;
    // Shell that must accept new content before it is written. `%s` is a file that holds it.
    const char *validate;
} gb_ops_file_with;

// Sets a file's content, mode and owner. Its result has /changed.
static inline GB_FALLIBLE gb_ops_file(gb_call call, gb_ops_file_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "absent", .flag = &with.absent},
        {.name = "content", .value = with.content},
        {.name = "group", .text = with.group},
        {.name = "hide_diff", .flag = &with.hide_diff},
        {.name = "mode", .text = with.mode},
        {.name = "owner", .text = with.owner},
        {.name = "show_diff", .flag = &with.show_diff},
        {.name = "source", .text = with.source},
        {.name = "template", .text = with.template},
        {.name = "validate", .text = with.validate},
        {0},
    };
    return gb_operate(call, "builtin:steps/file", arguments, result);
}

typedef struct {
    // A relative path starts in the login user's home. Missing folders above it are made. Required.
    const char *path;
    // Removes the folder, which must be empty unless `recursive`.
    bool absent;
    // Of the copied files [as it is, or 0644; executable if its source is; closed to others for a private
    // source]. Written like "0644".
    const char *file_mode;
    // A group's name, likewise [as it is].
    const char *group;
    // Of the folder, and of those copied into it. In quotes, such as "0755" [as it is, or 0755]. Written like
    // "0644".
    const char *mode;
    // A user's name, for the folder and all that is copied [as it is].
    const char *owner;
    // Removes what `source` doesn't have.
    bool prune;
    // Lets `absent` remove the folder's content too.
    bool recursive;
    // A local folder, whose content is copied into it.
    const char *source;
} gb_ops_folder_with;

// Makes a folder, or copies a local one. Its result has /changed.
static inline GB_FALLIBLE gb_ops_folder(gb_call call, gb_ops_folder_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "absent", .flag = &with.absent},
        {.name = "file_mode", .text = with.file_mode},
        {.name = "group", .text = with.group},
        {.name = "mode", .text = with.mode},
        {.name = "owner", .text = with.owner},
        {.name = "prune", .flag = &with.prune},
        {.name = "recursive", .flag = &with.recursive},
        {.name = "source", .text = with.source},
        {0},
    };
    return gb_operate(call, "builtin:steps/folder", arguments, result);
}

typedef struct {
    // The symlink. A relative path starts in the login user's home. Required.
    const char *path;
    // Removes the symlink.
    bool absent;
    // Replaces a regular file that stands at the path.
    bool force;
    // What it points to, which need not exist. A relative target starts in the symlink's folder.
    const char *target;
} gb_ops_link_with;

// Makes a symlink. Its result has /changed.
static inline GB_FALLIBLE gb_ops_link(gb_call call, gb_ops_link_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "absent", .flag = &with.absent},
        {.name = "force", .flag = &with.force},
        {.name = "target", .text = with.target},
        {0},
    };
    return gb_operate(call, "builtin:steps/link", arguments, result);
}

typedef struct {
    // A relative path starts in the login user's home. Required.
    const char *path;
    // Removes every line that matches, or without `match` that is `text`.
    bool absent;
    // A regular expression. A new line goes after the last one that matches [the end].
    const char *after;
    // A regular expression. A new line goes before the last one that matches; `BOF` is the file's start.
    const char *before;
    // Makes the file if it is missing.
    bool create;
    // A group's name [as it is].
    const char *group;
    // Makes the file private, whatever its mode. It outranks `show_diff`.
    bool hide_diff;
    // A regular expression. `text` replaces the last line that matches, or each one if `text` itself doesn't.
    const char *match;
    // In quotes, such as "0644" [as it is, or 0644]. Written like "0644".
    const char *mode;
    // A user's name [as it is].
    const char *owner;
    // Shows the edit in plans, although the file is private.
    bool show_diff;
    // The whole line, without its ending.
    gb_value *text;
    // Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    const char *validate;
} gb_ops_line_with;

// Sets or removes one line of a file. Its result has /changed.
static inline GB_FALLIBLE gb_ops_line(gb_call call, gb_ops_line_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "absent", .flag = &with.absent},
        {.name = "after", .text = with.after},
        {.name = "before", .text = with.before},
        {.name = "create", .flag = &with.create},
        {.name = "group", .text = with.group},
        {.name = "hide_diff", .flag = &with.hide_diff},
        {.name = "match", .text = with.match},
        {.name = "mode", .text = with.mode},
        {.name = "owner", .text = with.owner},
        {.name = "show_diff", .flag = &with.show_diff},
        {.name = "text", .value = with.text},
        {.name = "validate", .text = with.validate},
        {0},
    };
    return gb_operate(call, "builtin:steps/line", arguments, result);
}

typedef struct {
    // A relative path starts in the login user's home. Required.
    const char *path;
    // Removes the block and its markers.
    bool absent;
    // A regular expression. A new block goes after the last line that matches [the end].
    const char *after;
    // A regular expression. A new block goes before the last line that matches; `BOF` is the file's start.
    const char *before;
    // Makes the file if it is missing.
    bool create;
    // A group's name [as it is].
    const char *group;
    // Makes the file private, whatever its mode. It outranks `show_diff`.
    bool hide_diff;
    // The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK].
    const char *marker;
    // In quotes, such as "0644" [as it is, or 0644]. Written like "0644".
    const char *mode;
    // A user's name [as it is].
    const char *owner;
    // Shows the edit in plans, although the file is private.
    bool show_diff;
    // The lines between the markers.
    gb_value *text;
    // Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    const char *validate;
} gb_ops_block_with;

// Keeps lines between two markers in a file. Its result has /changed.
static inline GB_FALLIBLE gb_ops_block(gb_call call, gb_ops_block_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "absent", .flag = &with.absent},
        {.name = "after", .text = with.after},
        {.name = "before", .text = with.before},
        {.name = "create", .flag = &with.create},
        {.name = "group", .text = with.group},
        {.name = "hide_diff", .flag = &with.hide_diff},
        {.name = "marker", .text = with.marker},
        {.name = "mode", .text = with.mode},
        {.name = "owner", .text = with.owner},
        {.name = "show_diff", .flag = &with.show_diff},
        {.name = "text", .value = with.text},
        {.name = "validate", .text = with.validate},
        {0},
    };
    return gb_operate(call, "builtin:steps/block", arguments, result);
}

typedef struct {
    // An http or https URL, which may be a secret. Required.
    gb_value *url;
    // The content's SHA-256, in hex. Required.
    const char *sha256;
    // The file. A relative path starts in the login user's home. Required.
    const char *path;
    // A group's name [as it is].
    const char *group;
    // In quotes, such as "0755" [as it is, or 0644]. Written like "0644".
    const char *mode;
    // A user's name [as it is].
    const char *owner;
} gb_ops_download_with;

// Fetches a file with a known digest. Its result has /changed.
static inline GB_FALLIBLE gb_ops_download(gb_call call, gb_ops_download_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "url", .value = with.url},
        {.name = "sha256", .text = with.sha256},
        {.name = "path", .text = with.path},
        {.name = "group", .text = with.group},
        {.name = "mode", .text = with.mode},
        {.name = "owner", .text = with.owner},
        {0},
    };
    return gb_operate(call, "builtin:steps/download", arguments, result);
}

typedef struct {
    // The folder. A relative path starts in the login user's home. Required.
    const char *path;
    // A group's name, likewise [that user's].
    const char *group;
    // A user's name, for all that is unpacked [the user who unpacks].
    const char *owner;
    // The archive's SHA-256, in hex. A `url` needs it.
    const char *sha256;
    // A local archive to upload.
    const char *source;
    // How many leading folders to drop from each name [0]. The default is 0.
    int64_t strip_components;
    // An http or https URL for the node to fetch, which may be a secret.
    gb_value *url;
} gb_ops_unpack_with;

// Unpacks a tar or zip archive. Its result has /changed.
static inline GB_FALLIBLE gb_ops_unpack(gb_call call, gb_ops_unpack_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "group", .text = with.group},
        {.name = "owner", .text = with.owner},
        {.name = "sha256", .text = with.sha256},
        {.name = "source", .text = with.source},
        {.name = "strip_components", .integer = &with.strip_components},
        {.name = "url", .value = with.url},
        {0},
    };
    return gb_operate(call, "builtin:steps/unpack", arguments, result);
}

typedef struct {
    // Each is `NAME` or `NAME=VERSION`, and a version may end with `*`. Required.
    gb_list names;
    // Removes them.
    bool absent;
    // Lets a version be older than the installed one.
    bool allow_downgrade;
    // Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is].
    const bool *hold;
    // Also installs what they recommend [as the node's package manager is set].
    const bool *install_recommends;
    // The package manager [that of the node's distribution]. One of "apt", "dnf".
    const char *manager;
    // With `absent` and apt, removes their configuration files too.
    bool purge;
    // With `absent`, also removes the packages that need them, which is otherwise refused.
    bool remove_dependents;
    // For each command of the package manager [30m]. Written like "5m".
    const char *timeout;
} gb_ops_packages_with;

// Installs, holds or removes packages, by apt or dnf. Its result has /changed.
static inline GB_FALLIBLE gb_ops_packages(gb_call call, gb_ops_packages_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "names", .list = with.names},
        {.name = "absent", .flag = &with.absent},
        {.name = "allow_downgrade", .flag = &with.allow_downgrade},
        {.name = "hold", .flag = with.hold},
        {.name = "install_recommends", .flag = with.install_recommends},
        {.name = "manager", .text = with.manager},
        {.name = "purge", .flag = &with.purge},
        {.name = "remove_dependents", .flag = &with.remove_dependents},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/packages", arguments, result);
}

typedef struct {
    // Its files on the node are named `garboard-NAME`. Required.
    const char *name;
    // Removes it and its key. Its packages stay.
    bool absent;
    // For apt [`main`, and none for a flat repository].
    gb_list components;
    // Its OpenPGP public key, on the operator's machine.
    const char *key_file;
    // Or where the node fetches the key from, by HTTPS. For apt, it needs curl.
    const char *key_url;
    // The package manager [that of the node's distribution]. One of "apt", "dnf".
    const char *manager;
    // For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`].
    const char *suite;
    // Where it is. dnf fills in `$releasever` and `$basearch`.
    const char *url;
} gb_ops_repository_with;

// Adds or removes a signed repository of apt or dnf. Its result has /changed.
static inline GB_FALLIBLE gb_ops_repository(gb_call call, gb_ops_repository_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "name", .text = with.name},
        {.name = "absent", .flag = &with.absent},
        {.name = "components", .list = with.components},
        {.name = "key_file", .text = with.key_file},
        {.name = "key_url", .text = with.key_url},
        {.name = "manager", .text = with.manager},
        {.name = "suite", .text = with.suite},
        {.name = "url", .text = with.url},
        {0},
    };
    return gb_operate(call, "builtin:steps/repository", arguments, result);
}

typedef struct {
    // The unit, such as `nginx` or `backup.timer`. Required.
    const char *name;
    // Whether it starts at boot [as it is].
    const bool *enabled;
    // Whether nothing can start it [as it is].
    const bool *masked;
    // `restarted` and `reloaded` are a change each time, so they belong in a handler [as it is]. One of
    // "running", "stopped", "restarted", "reloaded".
    const char *state;
    // How long it may take to start or stop [5m]. Written like "5m".
    const char *timeout;
} gb_ops_service_with;

// Starts, stops, enables or masks a systemd unit. Its result has /changed.
static inline GB_FALLIBLE gb_ops_service(gb_call call, gb_ops_service_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "name", .text = with.name},
        {.name = "enabled", .flag = with.enabled},
        {.name = "masked", .flag = with.masked},
        {.name = "state", .text = with.state},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/service", arguments, result);
}

typedef struct {
    // The login name. Required.
    const char *name;
    // Removes the user. Its files stay.
    bool absent;
    // Allows a change that could keep Garboard from logging in or becoming root.
    bool allow_lockout;
    // Its full name, or what it is for.
    const char *comment;
    // Makes the home folder if it is missing [true for a new user, and with `home`].
    const bool *create_home;
    // Takes it out of the groups that `groups` doesn't name.
    bool exact_groups;
    // Its primary group, which must exist [a new one of its own name; the system's default if that name is
    // taken].
    const char *group;
    // Further groups, which must exist. It stays in any others.
    gb_list groups;
    // Its home folder [the system's choice].
    const char *home;
    // Moves the old home's content when `home` changes.
    bool move_home;
    // The hash of its password, as a secret; or `!` or `*` for none.
    gb_value *password;
    // Locks or unlocks the password [as it is].
    const bool *password_lock;
    // With `absent`, deletes its home folder and mail too.
    bool remove_home;
    // Its login shell [the system's choice].
    const char *shell;
    // Gives a new user a number from the system's range.
    bool system;
    // Its number [a free one].
    const int64_t *uid;
} gb_ops_user_with;

// Makes, changes or removes a user. Its result has /changed, /group, /home, /shell, /uid.
static inline GB_FALLIBLE gb_ops_user(gb_call call, gb_ops_user_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "name", .text = with.name},
        {.name = "absent", .flag = &with.absent},
        {.name = "allow_lockout", .flag = &with.allow_lockout},
        {.name = "comment", .text = with.comment},
        {.name = "create_home", .flag = with.create_home},
        {.name = "exact_groups", .flag = &with.exact_groups},
        {.name = "group", .text = with.group},
        {.name = "groups", .list = with.groups},
        {.name = "home", .text = with.home},
        {.name = "move_home", .flag = &with.move_home},
        {.name = "password", .value = with.password},
        {.name = "password_lock", .flag = with.password_lock},
        {.name = "remove_home", .flag = &with.remove_home},
        {.name = "shell", .text = with.shell},
        {.name = "system", .flag = &with.system},
        {.name = "uid", .integer = with.uid},
        {0},
    };
    return gb_operate(call, "builtin:steps/user", arguments, result);
}

typedef struct {
    // The group's name. Required.
    const char *name;
    // Removes the group.
    bool absent;
    // Allows removing a group of the user that Garboard logs in as.
    bool allow_lockout;
    // Its number [a free one].
    const int64_t *gid;
    // Gives a new group a number from the system's range.
    bool system;
} gb_ops_user_group_with;

// Makes or removes a group of users. Its result has /changed, /gid.
static inline GB_FALLIBLE gb_ops_user_group(gb_call call, gb_ops_user_group_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "name", .text = with.name},
        {.name = "absent", .flag = &with.absent},
        {.name = "allow_lockout", .flag = &with.allow_lockout},
        {.name = "gid", .integer = with.gid},
        {.name = "system", .flag = &with.system},
        {0},
    };
    return gb_operate(call, "builtin:steps/user_group", arguments, result);
}

typedef struct {
    // Whose ~/.ssh/authorized_keys it is. Required.
    const char *user;
    // Removes these keys.
    bool absent;
    // Allows removing or restricting keys of the user that Garboard logs in as.
    bool allow_lockout;
    // Removes all other keys.
    bool exclusive;
    // Public keys, each as a line of that file.
    gb_list key;
    // A file of such lines, on the operator's machine.
    const char *key_file;
    // Options for each key in place of its own, such as `from="10.0.0.0/8",no-pty`.
    const char *key_options;
} gb_ops_authorized_key_with;

// Lets SSH keys log in as a user. Its result has /changed.
static inline GB_FALLIBLE gb_ops_authorized_key(gb_call call, gb_ops_authorized_key_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "user", .text = with.user},
        {.name = "absent", .flag = &with.absent},
        {.name = "allow_lockout", .flag = &with.allow_lockout},
        {.name = "exclusive", .flag = &with.exclusive},
        {.name = "key", .list = with.key},
        {.name = "key_file", .text = with.key_file},
        {.name = "key_options", .text = with.key_options},
        {0},
    };
    return gb_operate(call, "builtin:steps/authorized_key", arguments, result);
}

typedef struct {
    // Such as `vm.swappiness: 10`. Required.
    const gb_variable *values;
    // Takes these keys out of the file. The kernel keeps its values until a reboot.
    bool absent;
    // The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf].
    const char *path;
} gb_ops_sysctl_with;

// Sets the kernel's settings, now and after a reboot. Its result has /changed.
static inline GB_FALLIBLE gb_ops_sysctl(gb_call call, gb_ops_sysctl_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "values", .variables = with.values},
        {.name = "absent", .flag = &with.absent},
        {.name = "path", .text = with.path},
        {0},
    };
    return gb_operate(call, "builtin:steps/sysctl", arguments, result);
}

typedef struct {
    // Only if the node's updates ask for it, by /run/reboot-required or `dnf needs-restarting`.
    bool if_needed;
    // How long it may take to come back [10m]. Written like "5m".
    const char *timeout;
} gb_ops_reboot_with;

// Reboots the node, and waits until it is back. Its result has /changed.
static inline GB_FALLIBLE gb_ops_reboot(gb_call call, gb_ops_reboot_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "if_needed", .flag = &with.if_needed},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/reboot", arguments, result);
}

typedef struct {
    // POSIX shell, which stops at its first failing command. Required.
    const char *script;
    // Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    bool capture;
    // Variables: text or secrets.
    const gb_variable *env;
    // Keeps stdout as a secret, without the white space at its ends.
    bool secret_output;
    // Shows all of the output as it comes.
    bool show_output;
    // The exit statuses that count as success [0]. As JSON text.
    const char *status;
    // Ends the command after this long [none]. Written like "5m".
    const char *timeout;
} gb_ops_run_with;

// Runs shell that changes something. Its result has /changed, /status, /rc, /stdout, /stdout_lines, /stderr.
static inline GB_FALLIBLE gb_ops_run(gb_call call, gb_ops_run_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "script", .text = with.script},
        {.name = "capture", .flag = &with.capture},
        {.name = "env", .variables = with.env},
        {.name = "secret_output", .flag = &with.secret_output},
        {.name = "show_output", .flag = &with.show_output},
        {.name = "status", .json = with.status},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/run", arguments, result);
}

typedef struct {
    // POSIX shell, which stops at its first failing command. Required.
    const char *script;
    // Keeps all of stdout for the result, where `run` keeps its last 16 KiB.
    bool capture;
    // Variables: text or secrets.
    const gb_variable *env;
    // Keeps stdout as a secret, without the white space at its ends.
    bool secret_output;
    // Shows all of the output as it comes.
    bool show_output;
    // The exit statuses that count as success [0]. As JSON text.
    const char *status;
    // Ends the command after this long [none]. Written like "5m".
    const char *timeout;
} gb_ops_read_with;

// Runs shell that only looks, also in a plan. Its result has /changed, /status, /rc, /stdout, /stdout_lines, /stderr.
static inline GB_FALLIBLE gb_ops_read(gb_call call, gb_ops_read_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "script", .text = with.script},
        {.name = "capture", .flag = &with.capture},
        {.name = "env", .variables = with.env},
        {.name = "secret_output", .flag = &with.secret_output},
        {.name = "show_output", .flag = &with.show_output},
        {.name = "status", .json = with.status},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/read", arguments, result);
}

typedef struct {
    // Manifests: files, or folders of .yaml, .yml and .json files. Required.
    gb_list paths;
    // Fields that are set when their object is created, then left as the cluster has them:
    // `[KIND[/NAME]:]/json/pointer`.
    gb_list ignore_fields;
    // For objects that name none [default].
    const char *namespace;
    // Deletes the objects that have left the set.
    bool prune;
    // Takes the folders below a folder too.
    bool recursive;
    // The name under which the workflow remembers these objects [the stage's].
    const char *set;
} gb_ops_apply_with;

// Applies local manifests. Its result has /changed, /pruned.
static inline GB_FALLIBLE gb_ops_apply(gb_call call, gb_ops_apply_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "paths", .list = with.paths},
        {.name = "ignore_fields", .list = with.ignore_fields},
        {.name = "namespace", .text = with.namespace},
        {.name = "prune", .flag = &with.prune},
        {.name = "recursive", .flag = &with.recursive},
        {.name = "set", .text = with.set},
        {0},
    };
    return gb_operate(call, "builtin:steps/apply", arguments, result);
}

typedef struct {
    // The objects. A secret may stand wherever a string does. Required. As JSON text.
    const char *items;
    // Fields that are set when their object is created, then left as the cluster has them:
    // `[KIND[/NAME]:]/json/pointer`.
    gb_list ignore_fields;
    // For objects that name none [default].
    const char *namespace;
    // Deletes the objects that have left the set. With no `items`, that is all of them.
    bool prune;
    // The name under which the workflow remembers these objects [the stage's].
    const char *set;
} gb_ops_objects_with;

// Applies objects that are written in place. Its result has /changed, /pruned.
static inline GB_FALLIBLE gb_ops_objects(gb_call call, gb_ops_objects_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "items", .json = with.items},
        {.name = "ignore_fields", .list = with.ignore_fields},
        {.name = "namespace", .text = with.namespace},
        {.name = "prune", .flag = &with.prune},
        {.name = "set", .text = with.set},
        {0},
    };
    return gb_operate(call, "builtin:steps/objects", arguments, result);
}

typedef struct {
    // The folder that holds the kustomization. Required.
    const char *path;
    // Fields that are set when their object is created, then left as the cluster has them:
    // `[KIND[/NAME]:]/json/pointer`.
    gb_list ignore_fields;
    // For objects that name none [default].
    const char *namespace;
    // Deletes the objects that have left the set.
    bool prune;
    // The name under which the workflow remembers these objects [the stage's].
    const char *set;
} gb_ops_kustomize_with;

// Applies what kustomize builds. Its result has /changed, /pruned.
static inline GB_FALLIBLE gb_ops_kustomize(gb_call call, gb_ops_kustomize_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "path", .text = with.path},
        {.name = "ignore_fields", .list = with.ignore_fields},
        {.name = "namespace", .text = with.namespace},
        {.name = "prune", .flag = &with.prune},
        {.name = "set", .text = with.set},
        {0},
    };
    return gb_operate(call, "builtin:steps/kustomize", arguments, result);
}

typedef struct {
    // The release's name. Required.
    const char *name;
    // Uninstalls the release, which needs consent.
    bool absent;
    // A name in `repository`, a URL such as `oci://…`, or a local folder or archive. Only `absent` needs
    // none.
    const char *chart;
    // The release's namespace, which is made if it is missing [default].
    const char *namespace;
    // The repository's URL.
    const char *repository;
    // For that wait, and for each hook [5m]. Written like "5m".
    const char *timeout;
    // Values, merged over those. A secret may stand wherever a string does. As JSON text.
    const char *values;
    // Files of values, merged in order.
    gb_list values_files;
    // The chart's version [the newest, whenever anything else differs].
    const char *version;
    // Whether a change lasts until the workloads are ready [true].
    const bool *wait;
} gb_ops_helm_with;

// Installs, upgrades or uninstalls a chart. Its result has /changed.
static inline GB_FALLIBLE gb_ops_helm(gb_call call, gb_ops_helm_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "name", .text = with.name},
        {.name = "absent", .flag = &with.absent},
        {.name = "chart", .text = with.chart},
        {.name = "namespace", .text = with.namespace},
        {.name = "repository", .text = with.repository},
        {.name = "timeout", .text = with.timeout},
        {.name = "values", .json = with.values},
        {.name = "values_files", .list = with.values_files},
        {.name = "version", .text = with.version},
        {.name = "wait", .flag = with.wait},
        {0},
    };
    return gb_operate(call, "builtin:steps/helm", arguments, result);
}

typedef struct {
    // Such as `Deployment`. Required.
    const char *kind;
    // Such as `cert-manager.io/v1` [that of the built-in kind].
    const char *api_version;
    // The object's name [all that match, of which there must be one].
    const char *name;
    // Where the objects are [default].
    const char *namespace;
    // Labels, such as `app=web,tier!=db`.
    const char *selector;
    // How long to wait [5m]. Written like "5m".
    const char *timeout;
    // `exists`, `deleted`, `rollout`, or `condition=TYPE` with an optional `=STATUS` [`rollout` for a
    // Deployment, DaemonSet or StatefulSet; `condition=Complete` for a Job; `condition=Ready` for a Pod or
    // Node; `condition=Established` for a definition; or else `exists`].
    const char *until;
} gb_ops_wait_with;

// Waits until objects are in some state. Its result has /changed.
static inline GB_FALLIBLE gb_ops_wait(gb_call call, gb_ops_wait_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "kind", .text = with.kind},
        {.name = "api_version", .text = with.api_version},
        {.name = "name", .text = with.name},
        {.name = "namespace", .text = with.namespace},
        {.name = "selector", .text = with.selector},
        {.name = "timeout", .text = with.timeout},
        {.name = "until", .text = with.until},
        {0},
    };
    return gb_operate(call, "builtin:steps/wait", arguments, result);
}

typedef struct {
    // Evicts pods with `emptyDir` volumes too, which loses what is in them.
    bool delete_emptydir_data;
    // Evicts pods that no controller would make again.
    bool force;
    // What the node should be [drained]. The default is "drained". One of "drained", "cordoned",
    // "uncordoned".
    const char *state;
    // How long disruption budgets and the pods' ends are waited for [10m]. Written like "5m".
    const char *timeout;
} gb_ops_drain_with;

// Takes a node's pods off it, or puts it back in service. Its result has /changed.
static inline GB_FALLIBLE gb_ops_drain(gb_call call, gb_ops_drain_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "delete_emptydir_data", .flag = &with.delete_emptydir_data},
        {.name = "force", .flag = &with.force},
        {.name = "state", .text = with.state},
        {.name = "timeout", .text = with.timeout},
        {0},
    };
    return gb_operate(call, "builtin:steps/drain", arguments, result);
}

typedef struct {
    // It is asked every second. Redirects are not followed. Required.
    const char *url;
    // Accepts any server certificate.
    bool insecure;
    // The statuses that pass [200 to 399]. As JSON text.
    const char *status;
    // How long to wait [1m]. Written like "5m".
    const char *timeout;
    // The node to dial from [the call's node, or else the operator's machine].
    const char *via;
} gb_ops_probe_with;

// Waits until a URL answers well. Its result has /changed.
static inline GB_FALLIBLE gb_ops_probe(gb_call call, gb_ops_probe_with with, const gb_json **result) {
    const gb_argument arguments[] = {
        {.name = "url", .text = with.url},
        {.name = "insecure", .flag = &with.insecure},
        {.name = "status", .json = with.status},
        {.name = "timeout", .text = with.timeout},
        {.name = "via", .text = with.via},
        {0},
    };
    return gb_operate(call, "builtin:steps/probe", arguments, result);
}

#endif
