// What the SDK's files share.
#ifndef GARBOARD_INTERNAL_H
#define GARBOARD_INTERNAL_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "garboard.h"

// Declares `text`, made from the printf arguments of the function that it stands in.
#define FORMATTED(text, format)                                                                              \
    va_list arguments;                                                                                       \
    va_start(arguments, format);                                                                             \
    char *text = gb_format_list(format, arguments);                                                          \
    va_end(arguments)

// gb_string without the allocation, since a wait may repeat these calls for hours.
#define STRING(text) (&(workflow_string_t){(uint8_t *)(text), strlen(text)})

// For a result that the caller may not want.
#define OR_IGNORED(changed) ((changed) ? (changed) : &(bool){false})

// For tables that end in an entry with no name, or are NULL.
#define EACH(entry, table) for (__auto_type entry = (table); entry && entry->name; entry++)

char *gb_format_list(const char *format, va_list arguments);
char *gb_quote_bytes(const char *text, size_t length);
char *gb_quote_list(gb_list list);

// `example` may be NULL.
char *gb_settings_schema(const gb_setting *settings, const char *example);
// `part` is what stands at this JSON pointer of the settings.
GB_FALLIBLE gb_load_settings(const gb_setting *settings, const gb_json *part, const char *part_pointer);
// Its variable's value as JSON, or NULL if it has none.
const char *gb_setting_json(const gb_setting *setting);
char *gb_describe_operation(const gb_operation *operation);

// Adds an item or member to the inside of a JSON array or object, which starts as NULL.
void gb_append(char **items, const char *format, ...) GB_PRINTF(2);
#define ITEMS(items) ((items) ? (items) : "")

#endif
