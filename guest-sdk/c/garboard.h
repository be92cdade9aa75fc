// Garboard's C SDK. workflow.h, made from the WIT, has every call; this adds what most modules need.
//
// A call that can fail returns false and leaves the cause in gb_error. Each call of the host gets a fresh
// instance, so nothing here has to be freed.
//
// Later versions add names that start with gb_ or GB_, and add fields anywhere in the structs that you fill
// in. A new field's zero means what its absence does today. So name each field, as in {.node = node}, and
// leave the others zero.
#ifndef GARBOARD_H
#define GARBOARD_H

#include "workflow.h"

// A name of workflow.h without its prefix, as in GB(report_progress)(1, 3).
#define GB(name) garboard_workflow_##name

#define GB_PRINTF(position) __attribute__((format(printf, position, position + 1)))
#define GB_FALLIBLE __attribute__((warn_unused_result)) bool

// ---- Errors

// The last error. Pass its address to the calls of workflow.h too.
extern GB(types_error_t) gb_error;

// Returns false if the call did, so that its error reaches the host with its code and details.
#define GB_TRY(...)                                                                                          \
    do {                                                                                                     \
        if (!(__VA_ARGS__)) return false;                                                                    \
    } while (0)

// These three set gb_error and return false. wit/types.wit lists the codes.
GB_FALLIBLE gb_fail(const char *code, const char *format, ...) GB_PRINTF(2);
// From the JSON pointer, the host finds the setting's line.
GB_FALLIBLE gb_bad_setting(const char *pointer, const char *format, ...) GB_PRINTF(2);
// Puts what was being attempted in front of the message.
GB_FALLIBLE gb_context(const char *format, ...) GB_PRINTF(1);

// A code that a later host adds is `failed` too.
bool gb_error_is(const char *code);
// Whether looking again later could give another answer. It never makes a change safe to repeat.
bool gb_error_may_pass(void);

// Ends the task, and shows the message with its file and line.
#define GB_PANIC(...) gb_panic_at(__FILE__, __LINE__, __VA_ARGS__)
_Noreturn void gb_panic_at(const char *file, int line, const char *format, ...) GB_PRINTF(3);

// ---- Strings and values

// Strings, up to a NULL. A NULL list is empty.
typedef const char *const *gb_list;
#define GB_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

// Bytes, or a secret that the host fills in.
typedef GB(types_value_t) gb_value;
typedef GB(types_secret_t) gb_secret;

// Zeroed memory; running out is a panic.
void *gb_allocate(size_t count, size_t size);
char *gb_format(const char *format, ...) GB_PRINTF(1);
size_t gb_count(gb_list list);
bool gb_contains(gb_list list, const char *text);

// Arguments for the calls of this file and of workflow.h. They point into what they are given.
// NULL stays NULL, which stands for `none`.
workflow_string_t *gb_string(const char *text);
workflow_list_string_t *gb_strings(gb_list list);
gb_value *gb_plain(const char *text);
gb_value *gb_bytes(const void *bytes, size_t length);
gb_value *gb_secret_value(gb_secret secret);

// A C string with the content of a string, or a list of bytes, of workflow.h.
#define GB_COPY(span) gb_copy((span).ptr, (span).len)
char *gb_copy(const void *bytes, size_t length);
// Fails for a secret, and for a NUL byte, at which a C string would end.
GB_FALLIBLE gb_value_text(const gb_value *value, const char **text);

void gb_step(const char *format, ...) GB_PRINTF(1);
void gb_note(const char *format, ...) GB_PRINTF(1);
void gb_warn(const char *format, ...) GB_PRINTF(1);

// ---- JSON

typedef enum { GB_NULL, GB_BOOLEAN, GB_NUMBER, GB_STRING, GB_ARRAY, GB_OBJECT } gb_json_kind;

typedef struct gb_json {
    gb_json_kind kind;
    // A string's content, or a number or boolean as written; otherwise NULL.
    const char *text;
    size_t length;
    // Its name in the object that holds it.
    const char *key;
    // Its first item or member, and its next sibling.
    const struct gb_json *first, *next;
} gb_json;

// Refuses a document that nests more than 200 deep, or has NUL in a key.
GB_FALLIBLE gb_parse(const char *text, const gb_json **json);
// The documents of a YAML stream that aren't empty, as an array.
GB_FALLIBLE gb_yaml_documents(const char *text, const gb_json **list);
// By a JSON pointer, such as "/items/0/name". NULL if that is missing or null, or `json` is NULL.
const gb_json *gb_at(const gb_json *json, const char *pointer);
const char *gb_text_at(const gb_json *json, const char *pointer);
// As a JSON string, for documents made with gb_format.
char *gb_quote(const char *text);
char *gb_quote_secret(gb_secret secret);
// As JSON text. NULL is `null`.
char *gb_print(const gb_json *json);

// ---- Commands

typedef GB(exec_output_t) gb_output;

// This one never grows: {"NAME", value}.
typedef struct {
    const char *name;
    gb_value *value;
} gb_variable;
#define GB_VARIABLES(...) ((const gb_variable[]){__VA_ARGS__, {0}})

// wit/exec.wit describes the options.
typedef struct {
    const char *node;
    // Its argv, as exactly one of these. A plan runs an observation, and withholds a change.
    gb_list observe, change;
    bool sudo, show_output, ends_connection;
    const gb_variable *env, *scratch_files;
    gb_value *input;
    const char *cwd, *label;
    uint64_t timeout_ms;
    gb_list owes, settles;
} gb_command;

// A status other than 0 is the error `exited`. A plan withholds a change and carries on.
GB_FALLIBLE gb_run(gb_command command);
// The same, for all of stdout less the white space at its end, or for all of it as a secret.
// For these and gb_succeeds, a withheld change is the error `withheld`.
GB_FALLIBLE gb_run_text(gb_command command, const char **text);
GB_FALLIBLE gb_run_secret(gb_command command, gb_secret *secret);
// Not knowing, as after a timeout or a kill, is an error and never "no".
GB_FALLIBLE gb_succeeds(gb_command command, bool *yes);

// For the calls of workflow.h. It stays open, and counts towards the limit of handles.
GB(exec_borrow_command_t) gb_open_command(gb_command command);
// Stdout as gb_run_text gives it, whatever the status.
GB_FALLIBLE gb_output_text(const gb_output *output, const char **text);

// ---- Files

// wit/files.wit describes the options.
typedef struct {
    const char *node, *path;
    // In place of a node: the path is on the operator's machine.
    bool local;
    bool sudo, hide_diff;
    // 0 leaves it unset.
    uint32_t mode;
    const char *owner, *group;
    gb_list owes;
    bool show_diff;
} gb_file;

// A missing file gives NULL.
GB_FALLIBLE gb_read(gb_file file, const char **text);
// These do only what differs. `changed` may be NULL.
GB_FALLIBLE gb_write(gb_file file, gb_value *content, bool *changed);
GB_FALLIBLE gb_make_directory(gb_file file, bool *changed);
GB_FALLIBLE gb_remove(gb_file file, bool *changed);

// For the calls of workflow.h. It stays open, and counts towards the limit of handles.
GB(files_borrow_file_t) gb_open_file(gb_file file);

// ---- Kubernetes

// wit/kubectl.wit describes the options.
typedef struct {
    // Local files and folders.
    gb_list paths;
    const char *default_namespace;
    gb_list ignore_fields;
} gb_manifest_files;

// Applies all of them in one call. `changed` may be NULL.
GB_FALLIBLE gb_apply_files(gb_manifest_files files, bool *changed);

// ---- Values that pass between the stages of one run

GB_FALLIBLE gb_this_run_set(const char *key, gb_value *value);
// The operator can leave out the stage that sets a key, so a missing one is the error `not-found`.
GB_FALLIBLE gb_this_run_get(const char *key, gb_value *value);

// ---- Follow-ups and waits

GB_FALLIBLE gb_is_owed(const char *node, const char *follow_up, bool *owed);
// Notes one before a change that has no `owes`: a program's, a request's or the cluster's.
GB_FALLIBLE gb_owe(const char *node, const char *follow_up);
// Does the work if it is owed, then clears it: at least once. For exactly once, use a command's `settles`.
GB_FALLIBLE gb_if_owed(const char *node, const char *follow_up, bool (*work)(const char *node));

typedef GB(report_borrow_wait_t) gb_wait;
gb_wait gb_begin_wait(const char *what, uint64_t timeout_ms, uint64_t interval_ms);
// Call after each look that fell short. It sleeps, or fails with `timeout`; in a plan, with `withheld`.
GB_FALLIBLE gb_again(gb_wait wait, const char *last_seen);

// ---- Calling operations. garboard_ops.h has the bundled ones, typed.

// Where and how an operation runs.
typedef struct {
    // NULL for an operation on the cluster.
    const char *node;
    bool sudo;
    // Follow-ups to note on the node before each change.
    gb_list notify;
    // Makes it a handler: it runs only if this follow-up is owed, and then clears it.
    const char *handles;
    // For templates: a JSON object, in which gb_quote_secret may stand.
    const char *vars;
} gb_call;

typedef struct {
    const char *name;
    // At most one of these. With none, the argument is left out.
    const char *text, *json;
    const int64_t *integer;
    const double *number;
    const bool *flag;
    gb_list list;
    gb_value *value;
    // A map of values.
    const gb_variable *variables;
} gb_argument;
#define GB_ARGUMENTS(...) ((const gb_argument[]){__VA_ARGS__, {0}})
#define GB_INTEGER(value) (&(const int64_t){value})
#define GB_REAL(value) (&(const double){value})
#define GB_FLAG(value) (&(const bool){value})

// Runs builtin:MODULE/OPERATION or ID/OPERATION, under this workflow's grants. The last two may be NULL.
GB_FALLIBLE gb_operate(gb_call call, const char *operation, const gb_argument *arguments,
                       const gb_json **result);
bool gb_changed(const gb_json *result);
// Like gb_at, but what a plan can't know is the error `withheld`.
GB_FALLIBLE gb_result_at(const gb_json *result, const char *pointer, const gb_json **field);
// Fails unless this JSON stands for a secret.
GB_FALLIBLE gb_as_secret(const gb_json *json, gb_secret *secret);

// ---- The module

// The variable that it points to gives a setting its type, and gets its value before any of your code runs.
typedef struct {
    const char *name, *about;
    // Exactly one of these.
    const char **text;
    int64_t *integer;
    bool *flag;
    gb_list *list;
    gb_secret *secret;
    const gb_json **json;
    // The variable's initial value is then the default.
    bool optional;
    // More of its JSON Schema, such as "\"minimum\": 1".
    const char *keywords;
} gb_setting;
#define GB_SETTINGS(...) ((const gb_setting[]){__VA_ARGS__, {0}})

// docs/modules.md describes the options. 0 and NULL leave the host's defaults.
typedef struct {
    const char *name;
    // Runs for each of `nodes` or, if there are none, once with NULL.
    bool (*run)(const char *node);
    gb_list nodes;
    const char *summary, *group, *nodes_from, *timeout, *retry_delay;
    // A JSON pointer: the request's "/settings" is only that part. Of the settings' variables, only the one
    // that it names gets its value.
    const char *settings_at;
    // On a group's first stage: batches of this many nodes pass through the whole group.
    unsigned rolling;
    unsigned concurrency, retries;
    bool disruptive, destructive, keep_going;
} gb_stage;
#define GB_STAGES(...) ((const gb_stage[]){__VA_ARGS__, {0}})

typedef struct {
    const char *name, *summary;
    bool needs_nodes;
    const gb_stage *stages;
} gb_action;
#define GB_ACTIONS(...) ((const gb_action[]){__VA_ARGS__, {0}})

// Something that the module offers to steps and to other modules. Like a stage, it looks before it changes.
typedef struct {
    const char *name, *summary;
    // It runs with no node too, as one on the cluster does.
    bool without_node;
    // The arguments' variables get their values first. The result is `changed`, and the values that the
    // variables of `result` have at the end.
    const gb_setting *arguments, *result;
    // Refuses arguments that make no sense, before each run, and for a step also before anything connects.
    bool (*check)(void);
    // Give the call's `sudo` and `notify` to whatever makes a change. `*changed` starts as false.
    bool (*run)(gb_call call, bool *changed);
} gb_operation;

// Only GB_OPERATIONS makes this, so that a module with none doesn't import their interface.
typedef struct {
    const gb_operation *all;
    bool (*answer)(const gb_operation *operation);
} gb_operations;
GB_FALLIBLE gb_answer_operation(const gb_operation *operation);
#define GB_OPERATIONS(...) {(const gb_operation[]){__VA_ARGS__, {0}}, gb_answer_operation}

// The keys of the operator's `allow`.
typedef struct {
    gb_list exec, sudo, commands, paths, kubectl, cluster_kinds, http, process, read, write, reveal;
} gb_permissions;
// As an entry: whatever the operator wrote at this JSON pointer of the settings.
#define GB_FROM_SETTING(pointer) "\1" pointer

typedef struct {
    const char *name, *version, *summary;
    const gb_setting *settings;
    // Valid settings in JSON, with which `garboard inspect` lists the stages.
    const char *example;
    gb_permissions wants;
    // Rules of your own for the settings. It runs before anything connects.
    bool (*check)(void);
    const gb_action *actions;
    gb_operations operations;
} gb_module;

// Your module.c defines this.
extern const gb_module module;

// The host's request, with "/environment", "/action", "/plan", "/node/address" and so on.
extern const gb_json *gb_request;

#endif
