// Files on nodes, and on the operator's machine.

#include "internal.h"

static GB(files_own_file_t) make_file(const gb_file *file) {
    if (!file->path || !file->node != file->local) {
        GB_PANIC("a file needs a path, and exactly one of `node` and `local`");
    }
    GB(files_own_file_t) made = file->local
                                    ? GB(files_static_file_local)(STRING(file->path))
                                    : GB(files_constructor_file)(STRING(file->node), STRING(file->path));
    GB(files_borrow_file_t) it = GB(files_borrow_file)(made);
    if (file->sudo) GB(files_method_file_sudo)(it);
    if (file->hide_diff) GB(files_method_file_hide_diff)(it);
    if (file->show_diff) GB(files_method_file_show_diff)(it);
    if (file->mode) GB(files_method_file_mode)(it, file->mode);
    if (file->owner) GB(files_method_file_owner)(it, STRING(file->owner));
    if (file->group) GB(files_method_file_group)(it, STRING(file->group));
    for (gb_list name = file->owes; name && *name; name++) GB(files_method_file_owes)(it, STRING(*name));
    return made;
}

GB(files_borrow_file_t) gb_open_file(gb_file file) {
    return GB(files_borrow_file)(make_file(&file));
}

bool gb_read(gb_file file, const char **text) {
    GB(files_own_file_t) made = make_file(&file);
    workflow_option_list_u8_t content;
    bool done = GB(files_method_file_read)(GB(files_borrow_file)(made), &content, &gb_error);
    GB(files_file_drop_own)(made);
    GB_TRY(done);
    *text = NULL;
    if (!content.is_some) return true;
    done = gb_value_text(&(gb_value){GARBOARD_WORKFLOW_TYPES_VALUE_PLAIN, {.plain = content.val}}, text);
    workflow_list_u8_free(&content.val);
    return done || gb_context("read %s", file.path);
}

bool gb_write(gb_file file, gb_value *content, bool *changed) {
    GB(files_own_file_t) made = make_file(&file);
    if (!content) GB_PANIC("the content for %s is NULL", file.path);
    bool done =
        GB(files_method_file_write)(GB(files_borrow_file)(made), content, OR_IGNORED(changed), &gb_error);
    GB(files_file_drop_own)(made);
    return done;
}

bool gb_make_directory(gb_file file, bool *changed) {
    GB(files_own_file_t) made = make_file(&file);
    bool done =
        GB(files_method_file_make_directory)(GB(files_borrow_file)(made), OR_IGNORED(changed), &gb_error);
    GB(files_file_drop_own)(made);
    return done;
}

bool gb_remove(gb_file file, bool *changed) {
    GB(files_own_file_t) made = make_file(&file);
    bool done =
        GB(files_method_file_remove)(GB(files_borrow_file)(made), false, OR_IGNORED(changed), &gb_error);
    GB(files_file_drop_own)(made);
    return done;
}
