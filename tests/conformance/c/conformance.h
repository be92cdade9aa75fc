#ifndef CONFORMANCE_H
#define CONFORMANCE_H

#include <garboard.h>
#include <garboard_ops.h>
#include <stdio.h>
#include <string.h>

#define OBSERVE GARBOARD_WORKFLOW_TYPES_INTENT_OBSERVE
#define CHANGE GARBOARD_WORKFLOW_TYPES_INTENT_CHANGE

// `functions` are those of the stage's interface that it took to see this.
#define SAY(functions, ...) gb_note(functions " = " __VA_ARGS__)

extern const char *site, *mutual, *open_site, *namespace;
extern gb_secret token;

const char *code(bool succeeded);
const char *truth(bool yes);
const char *joined(workflow_list_string_t strings);
bool say_if_token(const char *functions, gb_secret secret);

bool exec(const char *node), files(const char *node), process(const char *node);
bool kubectl(const char *node), http(const char *node);
bool state(const char *node), secrets(const char *node), reveal(const char *node);
bool inventory(const char *node), report(const char *node), care(const char *node);
bool calls(const char *node);

extern const gb_setting mark_arguments[], mark_result[];
bool check_mark(void), mark(gb_call call, bool *changed);

#endif
