// Manifests from the operator's machine.

#include "internal.h"

bool gb_apply_files(gb_manifest_files files, bool *changed) {
    GB(kubectl_own_manifests_t) made = GB(kubectl_constructor_manifests)(gb_plain(""));
    GB(kubectl_borrow_manifests_t) it = GB(kubectl_borrow_manifests)(made);
    for (gb_list path = files.paths; path && *path; path++) {
        GB(kubectl_method_manifests_add_local)(it, STRING(*path));
    }
    if (files.default_namespace) GB(kubectl_method_manifests_namespace)(it, STRING(files.default_namespace));
    for (gb_list field = files.ignore_fields; field && *field; field++) {
        GB(kubectl_method_manifests_ignore_field)(it, STRING(*field));
    }
    bool done = GB(kubectl_method_manifests_apply)(it, OR_IGNORED(changed), &gb_error);
    GB(kubectl_manifests_drop_own)(made);
    return done;
}
