/* A command's answer is built once, as JSON, and printed as that or as tables. */
#pragma once

#include "daemon/postgres/db.h"

typedef yyjson_mut_doc Output;
typedef yyjson_mut_val Node;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Output, yyjson_mut_doc_free)

/* The root is an empty object, or array. */
Output *output_new(bool is_list);

/* A negative count is null. `name` must be a literal. */
void output_count(Output *output, Node *object, const char *name, int64_t count);

/* Appends an object for each row to `list`, with a member for each column of a result in text.
 * Numbers and booleans stay so. */
void output_rows(Output *output, Node *list, const PGresult *result);

void output_print_json(Output *output);

/* Prints the named members of a list of objects, under their names. Cells are made printable,
 * and all but the last column's are cut short. `columns` is a list with spaces between. */
void output_print_table(Node *list, const char *columns);

/* A line for people, made printable. */
void output_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* A member as a table would show it, for the caller to free. */
char *output_cell(Node *object, const char *name);
