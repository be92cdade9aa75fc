// Values that pass between the stages of one run.

#include "internal.h"

bool gb_this_run_set(const char *key, gb_value *value) {
    if (!value) GB_PANIC("the value for %s is NULL", key);
    GB(state_own_store_t) store = GB(state_static_store_this_run)();
    bool done = GB(state_method_store_set)(GB(state_borrow_store)(store), STRING(key), value, &gb_error);
    GB(state_store_drop_own)(store);
    return done;
}

bool gb_this_run_get(const char *key, gb_value *value) {
    GB(state_own_store_t) store = GB(state_static_store_this_run)();
    GB(state_option_value_t) found;
    bool done = GB(state_method_store_get)(GB(state_borrow_store)(store), STRING(key), &found, &gb_error);
    GB(state_store_drop_own)(store);
    GB_TRY(done);
    if (!found.is_some) {
        const char *cause = "may have been left out by --only, --from, --skip, --nodes or `skip`";
        return gb_fail("not-found", "no stage of this run has set `%s`; the one that does %s", key, cause);
    }
    *value = found.val;
    return true;
}
