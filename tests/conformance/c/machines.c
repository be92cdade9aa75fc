#include "conformance.h"

#define LOOK(...) ((gb_command){.node = node, .observe = GB_LIST(__VA_ARGS__)})
#define AT(where) ((gb_file){.node = node, .path = where})
#define LOCAL(where) ((gb_file){.local = true, .path = where})

static const char *line(workflow_list_u8_t bytes) {
    return strtok(GB_COPY(bytes), "\n");
}

static bool nothing(const char *node) {
    (void)node;
    return true;
}

static bool follow_ups(const char *node) {
    bool before, after;
    GB_TRY(gb_run((gb_command){.node = node, .change = GB_LIST("true"), .owes = GB_LIST("first", "second")}));
    GB_TRY(gb_is_owed(node, "first", &before));
    SAY("command.owes is-owed", "%s", truth(before));
    GB_TRY(gb_run((gb_command){.node = node, .change = GB_LIST("true"), .settles = GB_LIST("first")}));
    GB_TRY(gb_is_owed(node, "first", &after));
    SAY("command.settles", "%s", truth(after));
    GB_TRY(gb_is_owed(node, "second", &before) && gb_if_owed(node, "second", nothing));
    GB_TRY(gb_is_owed(node, "second", &after));
    SAY("settle", "%s %s", truth(before), truth(after));
    GB_TRY(gb_owe(node, "third") && gb_is_owed(node, "third", &after));
    SAY("owe", "%s", truth(after));
    return true;
}

static GB(exec_borrow_job_t) start(gb_command command) {
    GB(exec_borrow_command_t) it = gb_open_command(command);
    GB(exec_method_command_check)(it);
    return GB(exec_borrow_job)(GB(exec_method_command_start)(it));
}

static bool side_by_side(const char *node) {
    gb_output output;
    const char *text;
    GB(exec_borrow_job_t) good = start(LOOK("echo", "job")), bad = start(LOOK("false"));
    GB_TRY(GB(exec_method_job_wait)(good, &output, &gb_error) && gb_output_text(&output, &text));
    SAY("command.start job.wait", "%s %s", text, code(GB(exec_method_job_wait)(bad, &output, &gb_error)));

    GB(exec_borrow_command_t) both[] = {gb_open_command(LOOK("echo", "1")), gb_open_command(LOOK("false"))};
    GB(exec_list_result_output_error_t) results;
    GB(exec_run_all)(&(GB(exec_list_borrow_command_t)){both, 2}, &results);
    if (results.ptr[0].is_err || results.ptr[1].is_err) return gb_fail("failed", "a command did not run");
    GB_TRY(gb_output_text(&results.ptr[0].val.ok, &text));
    SAY("run-all", "%s %d", text, results.ptr[1].val.ok.status);
    return true;
}

bool exec(const char *node) {
    const char *text;
    GB_TRY(gb_run_text(LOOK("echo", "a b", "é'$x"), &text));
    SAY("command command.capture command.run", "%s", text);
    gb_output output;
    gb_command noisy = LOOK("sh", "-c", "echo out; echo err >&2; exit 3");
    GB_TRY(GB(exec_method_command_run)(gb_open_command(noisy), &output, &gb_error));
    GB_TRY(gb_output_text(&output, &text));
    SAY("command.run", "%d %s %s", output.status, text, line(output.stderr_));
    SAY("command.check", "%s", code(gb_run(LOOK("false"))));
    gb_command who = {.node = node, .change = GB_LIST("id", "-u"), .label = "who", .sudo = true};
    GB_TRY(gb_run_text(who, &text));
    SAY("command.sudo", "%s", text);
    SAY("command.label", "see the change above");
    gb_command script = {
        .node = node,
        .observe = GB_LIST("sh", "-c", "echo \"$A $(cat) $(pwd) $(cat \"$F\") ${#T}\""),
        .env = GB_VARIABLES({"A", gb_plain("one")}, {"T", gb_secret_value(token)}),
        .input = gb_plain("two"),
        .cwd = "/usr",
        .scratch_files = GB_VARIABLES({"F", gb_plain("three")}),
    };
    GB_TRY(gb_run_text(script, &text));
    SAY("command.env command.stdin command.cwd command.scratch-file", "%s", text);
    gb_command slow = {.node = node, .observe = GB_LIST("sleep", "60"), .timeout_ms = 100};
    SAY("command.timeout", "%s", code(gb_run(slow)));
    gb_secret secret;
    GB_TRY(gb_run_secret(LOOK("printf", "open sesame"), &secret));
    GB_TRY(say_if_token("command.capture-secret", secret));
    GB_TRY(gb_run((gb_command){.node = node, .observe = GB_LIST("echo", "shown"), .show_output = true}));
    SAY("command.show-output", "see the output above");
    gb_command ending = {.node = node, .observe = GB_LIST("true"), .ends_connection = true};
    SAY("command.ends-connection", "%s", code(gb_run(ending)));
    return follow_ups(node) && side_by_side(node);
}

static bool say_bytes(const char *functions, gb_file file) {
    workflow_option_list_u8_t content;
    GB_TRY(GB(files_method_file_read)(gb_open_file(file), &content, &gb_error));
    const char *listed = "";
    for (size_t i = 0; content.is_some && i < content.val.len; i++) {
        listed = gb_format("%s%s%d", listed, i ? ", " : "", content.val.ptr[i]);
    }
    gb_note("%s = [%s]", functions, listed);
    return true;
}

static bool one_file(const char *node) {
    gb_file file = {.node = node,
                    .path = "d/a",
                    .mode = 0640,
                    .owner = "root",
                    .group = "daemon",
                    .sudo = true,
                    .owes = GB_LIST("reload")};
    bool first, second, owed;
    GB_TRY(gb_write(file, gb_plain("é\n"), &first) && gb_write(file, gb_plain("é\n"), &second));
    GB_TRY(gb_is_owed(node, "reload", &owed));
    SAY("file file.write file.owes", "%s %s %s", truth(first), truth(second), truth(owed));
    GB(files_option_metadata_t) about;
    GB_TRY(GB(files_method_file_stat)(gb_open_file(file), &about, &gb_error) && about.is_some);
    SAY("file.stat file.mode file.owner file.group file.sudo", "%d %o %s %s", (int)about.val.size,
        about.val.mode, GB_COPY(about.val.owner), GB_COPY(about.val.group));
    GB_TRY(say_bytes("file.read", file));
    const char *text;
    GB_TRY(gb_read(AT("absent"), &text));
    SAY("file.read", "%s", truth(!text));
    SAY("file.read", "%s", code(gb_read(AT("d"), &text)));
    workflow_option_string_t digest;
    GB_TRY(GB(files_method_file_sha256)(gb_open_file(file), &digest, &gb_error) && digest.is_some);
    SAY("file.sha256", "%s", GB_COPY(digest.val));
    return true;
}

static bool kinds_of_file(const char *node) {
    bool changed;
    GB_TRY(
        gb_write((gb_file){.node = node, .path = "d/bytes", .hide_diff = true}, gb_bytes("\0\377", 2), NULL));
    GB_TRY(say_bytes("file.write", AT("d/bytes")));
    gb_file hidden = {.node = node, .path = "d/hidden", .hide_diff = true};
    GB_TRY(gb_write(hidden, gb_plain("no diff\n"), &changed));
    SAY("file.hide-diff", "%s", truth(changed));
    gb_file shown = {.node = node, .path = "d/shown", .mode = 0600, .show_diff = true};
    GB_TRY(gb_write(shown, gb_plain("a diff\n"), &changed));
    SAY("file.show-diff", "%s", truth(changed));
    GB_TRY(gb_write(AT("d/secret"), gb_secret_value(token), NULL));
    GB(files_option_secret_t) secret;
    GB_TRY(GB(files_method_file_read_secret)(gb_open_file(AT("d/secret")), &secret, &gb_error));
    GB_TRY(secret.is_some && say_if_token("file.read-secret", secret.val));
    GB_TRY(gb_make_directory(AT("d/e"), &changed));
    SAY("file.make-directory", "%s", truth(changed));
    GB(files_borrow_file_t) link = gb_open_file(AT("d/link"));
    GB(files_option_metadata_t) about;
    GB_TRY(GB(files_method_file_link)(link, gb_string("a"), &changed, &gb_error));
    GB_TRY(GB(files_method_file_stat)(link, &about, &gb_error) && about.is_some && about.val.target.is_some);
    SAY("file.link", "%s", GB_COPY(about.val.target.val));
    workflow_option_list_string_t names;
    GB_TRY(GB(files_method_file_entries)(gb_open_file(AT("d")), &names, &gb_error) && names.is_some);
    SAY("file.entries", "%s", joined(names.val));
    return true;
}

static bool copies(const char *node) {
    bool changed;
    const char *text;
    GB(files_borrow_file_t) copy = gb_open_file(AT("d/up"));
    GB_TRY(gb_write(LOCAL("local/up"), gb_plain("abc\n"), NULL));
    GB_TRY(GB(files_method_file_upload)(copy, gb_string("local/up"), &changed, &gb_error));
    SAY("file.local file.upload", "%s", truth(changed));
    GB_TRY(GB(files_method_file_download)(copy, gb_string("local/down"), &changed, &gb_error));
    GB_TRY(gb_read(LOCAL("local/down"), &text) && text);
    SAY("file.download", "%.*s", (int)strcspn(text, "\n"), text);
    SAY("file.local", "%s", code(gb_read(LOCAL("elsewhere"), &text)));
    return true;
}

static bool batches(const char *node) {
    GB(files_tuple2_borrow_file_value_t) writes[] = {
        {gb_open_file(AT("d/a")), *gb_plain("é\n")},
        {gb_open_file(AT("d/b")), *gb_plain("b\n")},
    };
    GB(files_list_result_bool_error_t) written;
    GB(files_write_all)(&(GB(files_list_tuple2_borrow_file_value_t)){writes, 2}, &written);
    if (written.ptr[0].is_err || written.ptr[1].is_err) return gb_fail("failed", "a write failed");
    SAY("write-all", "%s %s", truth(written.ptr[0].val.ok), truth(written.ptr[1].val.ok));
    GB(files_borrow_file_t) both[] = {gb_open_file(AT("d/b")), gb_open_file(AT("absent"))};
    GB(files_list_result_option_list_u8_error_t) read;
    GB(files_read_all)(&(GB(files_list_borrow_file_t)){both, 2}, &read);
    if (read.ptr[0].is_err || read.ptr[1].is_err) return gb_fail("failed", "a read failed");
    SAY("read-all", "%s %s", truth(read.ptr[0].val.ok.is_some), truth(read.ptr[1].val.ok.is_some));
    return true;
}

bool files(const char *node) {
    GB_TRY(one_file(node) && kinds_of_file(node) && copies(node) && batches(node));
    bool first, second;
    const char *refusal = code(gb_remove(AT("d"), NULL));
    GB_TRY(GB(files_method_file_remove)(gb_open_file(AT("d")), true, &first, &gb_error));
    GB_TRY(gb_remove(AT("d"), &second));
    SAY("file.remove", "%s %s %s", refusal, truth(first), truth(second));
    return true;
}

static GB(exec_borrow_command_t) program(gb_list argv, GB(types_intent_t) intent) {
    return GB(exec_borrow_command)(GB(process_program)(gb_strings(argv), intent));
}

static bool text_of(GB(exec_borrow_command_t) command, const char **text) {
    gb_output output;
    return GB(exec_method_command_run)(command, &output, &gb_error) && gb_output_text(&output, text);
}

bool process(const char *node) {
    const char *text;
    GB(exec_borrow_command_t) it = program(GB_LIST("printenv", "A"), OBSERVE);
    GB(exec_method_command_env)(it, gb_string("A"), gb_plain("one"));
    GB_TRY(text_of(it, &text));
    SAY("program", "%s", text);
    SAY("program", "%s", code(text_of(program(GB_LIST("date"), CHANGE), &text)));
    it = program(GB_LIST("printenv", "KUBECONFIG"), OBSERVE);
    GB(process_with_kubeconfig)(it);
    GB_TRY(text_of(it, &text));
    SAY("with-kubeconfig", "%s", truth(text[0] == '/'));
    it = program(GB_LIST("printenv", "O"), OBSERVE);
    GB(process_with_ssh_options)(it, gb_string(node), gb_string("O"));
    GB_TRY(text_of(it, &text));
    SAY("with-ssh-options", "%s", truth(strncmp(text, "-F ", 3) == 0));
    bool changed;
    GB(files_borrow_file_t) file = gb_open_file(AT("reversed"));
    GB(process_pass_through)(file, program(GB_LIST("rev"), OBSERVE));
    GB_TRY(GB(files_method_file_upload)(file, gb_string("local/up"), &changed, &gb_error));
    GB_TRY(gb_read(AT("reversed"), &text) && text);
    SAY("pass-through", "%.*s", (int)strcspn(text, "\n"), text);
    return true;
}
