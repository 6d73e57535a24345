/* Types, tables and plans from a line of text, for the unit tests and the fuzz targets. */
#pragma once

#include "lib/merge/change.h"
#include "lib/merge/row.h"

#define NAMES(...) ((char *[]){__VA_ARGS__, NULL})

/* From "int4", "numeric(10,2)", "text[]" or "tstzrange". */
Type *fixture_type(const char *spelling);

/* Test data is written with ' for ", to spare the backslashes. */
char *fixture_json(const char *text);

/* Likewise, a document. NULL for NULL. */
yyjson_doc *fixture_document(const char *text);

/* Likewise, a list of patches or arrays with | between them. Absent for NULL. */
Value fixture_list(const char *text);

typedef struct {
    /* Such as "id int8, n int4 DEFAULT". A column may be marked DEFAULT, NOT_NULL, COMPUTED or
     * IDENTITY. The first is the primary key, and the spec's key has a unique index. */
    const char *columns;
    Spec spec;
    FieldSpec fields[4];
    const char *check;
    bool has_no_index;
} Setup;

typedef struct {
    Setup setup;
    Table *table;
    GPtrArray *problems;
    Plan *plan; /* NULL if a problem is fatal */
} Fixture;

Fixture *fixture_new(const Setup *setup);
void fixture_free(Fixture *fixture);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fixture, fixture_free)

/* A message that owns its bytes, for message_clear(). Either text may be NULL. */
Message fixture_message(int64_t offset, const char *key, const char *value);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

/* A missing row with no defaults, and room for its values. */
typedef struct {
    Row row;
    Defaults defaults;
    size_t columns;
} BlankRow;

BlankRow blank_row(const Plan *plan);
void blank_row_clear(BlankRow *blank);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BlankRow, blank_row_clear)
