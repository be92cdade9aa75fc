// Commands on nodes, and their follow-ups.

#include <ctype.h>

#include "internal.h"

static GB(exec_own_command_t) make_command(const gb_command *command) {
    if (!command->node || !command->observe == !command->change) {
        GB_PANIC("a command needs a node, and exactly one of `observe` and `change`");
    }
    workflow_list_string_t *argv = gb_strings(command->change ? command->change : command->observe);
    GB(types_intent_t) intent =
        command->change ? GARBOARD_WORKFLOW_TYPES_INTENT_CHANGE : GARBOARD_WORKFLOW_TYPES_INTENT_OBSERVE;
    GB(exec_own_command_t) made = GB(exec_constructor_command)(STRING(command->node), argv, intent);
    free(argv->ptr);
    free(argv);

    GB(exec_borrow_command_t) it = GB(exec_borrow_command)(made);
    if (command->sudo) GB(exec_method_command_sudo)(it);
    if (command->show_output) GB(exec_method_command_show_output)(it);
    if (command->ends_connection) GB(exec_method_command_ends_connection)(it);
    if (command->input) GB(exec_method_command_stdin)(it, command->input);
    if (command->cwd) GB(exec_method_command_cwd)(it, STRING(command->cwd));
    if (command->label) GB(exec_method_command_label)(it, STRING(command->label));
    if (command->timeout_ms) GB(exec_method_command_timeout)(it, command->timeout_ms);
    EACH (variable, command->env) {
        if (!variable->value) GB_PANIC("the variable %s has no value", variable->name);
        GB(exec_method_command_env)(it, STRING(variable->name), variable->value);
    }
    EACH (file, command->scratch_files) {
        if (!file->value) GB_PANIC("the scratch file %s has no content", file->name);
        GB(exec_method_command_scratch_file)(it, STRING(file->name), file->value);
    }
    for (gb_list name = command->owes; name && *name; name++) GB(exec_method_command_owes)(it, STRING(*name));
    for (gb_list name = command->settles; name && *name; name++) {
        GB(exec_method_command_settles)(it, STRING(*name));
    }
    return made;
}

GB(exec_borrow_command_t) gb_open_command(gb_command command) {
    return GB(exec_borrow_command)(make_command(&command));
}

enum { CHECK = 1, CAPTURE = 2, CAPTURE_SECRET = 4, NEEDS_RESULT = 8 };

static bool run(const gb_command *command, int options, gb_output *output) {
    GB(exec_own_command_t) made = make_command(command);
    GB(exec_borrow_command_t) it = GB(exec_borrow_command)(made);
    if (options & CHECK) GB(exec_method_command_check)(it);
    if (options & CAPTURE) GB(exec_method_command_capture)(it);
    if (options & CAPTURE_SECRET) GB(exec_method_command_capture_secret)(it);
    bool ran = GB(exec_method_command_run)(it, output, &gb_error);
    GB(exec_command_drop_own)(made);
    if (ran && output->withheld && (options & NEEDS_RESULT)) {
        const char *name = command->label ? command->label : command->change[0];
        return gb_fail("withheld", "the result of `%s` is known after apply", name);
    }
    return ran;
}

bool gb_run(gb_command command) {
    gb_output output;
    GB_TRY(run(&command, CHECK, &output));
    GB(exec_output_free)(&output);
    return true;
}

bool gb_run_text(gb_command command, const char **text) {
    gb_output output;
    GB_TRY(run(&command, CHECK | CAPTURE | NEEDS_RESULT, &output));
    bool is_text = gb_output_text(&output, text);
    GB(exec_output_free)(&output);
    return is_text;
}

bool gb_run_secret(gb_command command, gb_secret *secret) {
    gb_output output;
    GB_TRY(run(&command, CHECK | CAPTURE_SECRET | NEEDS_RESULT, &output));
    *secret = output.stdout_.val.secret;
    return true;
}

bool gb_succeeds(gb_command command, bool *yes) {
    gb_output output;
    GB_TRY(run(&command, NEEDS_RESULT, &output));
    int status = output.status;
    GB(exec_output_free)(&output);
    if (status > 128 && status <= 192) return gb_fail("exited", "signal %d ended the command", status - 128);
    *yes = status == 0;
    return true;
}

bool gb_output_text(const gb_output *output, const char **text) {
    if (output->withheld) return gb_fail("withheld", "a change's output is known after apply");
    gb_value trimmed = output->stdout_;
    workflow_list_u8_t *bytes = &trimmed.val.plain;
    if (trimmed.tag == GARBOARD_WORKFLOW_TYPES_VALUE_PLAIN) {
        while (bytes->len && isspace(bytes->ptr[bytes->len - 1])) bytes->len--;
    }
    return gb_value_text(&trimmed, text) || gb_context("read a command's output");
}

bool gb_is_owed(const char *node, const char *follow_up, bool *owed) {
    return GB(exec_is_owed)(STRING(node), STRING(follow_up), owed, &gb_error);
}

bool gb_owe(const char *node, const char *follow_up) {
    return GB(exec_owe)(STRING(node), STRING(follow_up), &gb_error);
}

bool gb_if_owed(const char *node, const char *follow_up, bool (*work)(const char *node)) {
    bool owed;
    GB_TRY(gb_is_owed(node, follow_up, &owed));
    return !owed || (work(node) && GB(exec_settle)(STRING(node), STRING(follow_up), &gb_error));
}
