/* A statement's parameters. Arrays are sent in binary, and together make a relation with one row
 * per element, so that one statement handles thousands of rows. */
#pragma once

#include "lib/value/type.h"

#include <libpq-fe.h>

typedef struct {
    Oid oid;
    Oid array_oid;
} WireType;

#define WIRE_BOOL ((WireType){16, 1000})
#define WIRE_BYTEA ((WireType){17, 1001})
#define WIRE_INT8 ((WireType){20, 1016})
#define WIRE_INT4 ((WireType){23, 1007})
#define WIRE_TEXT ((WireType){25, 1009})
#define WIRE_TID ((WireType){27, 1010})
#define WIRE_XID ((WireType){28, 1011})

enum {
    TID_BYTES = 6
};

typedef struct Params Params;

Params *params_new(void);
void params_free(Params *params);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Params, params_free)

/* Adds a parameter in text form, of the type that the server infers if `oid` is 0. NULL is NULL.
 * Returns its number, as in $1. */
int params_add_text(Params *params, Oid oid, const char *text);

/* Starts an array, to be followed by `count` elements. Returns n: it is column u.cn. */
int params_add_array(Params *params, WireType type, size_t count);

/* Adds a whole array of the numbers from 0, by which a result names the elements that it is for. */
void params_add_numbering(Params *params, size_t count);

/* params_add_array() for values of a column's type. Where params_is_binary() is false they go as
 * text. */
int params_add_values(Params *params, const Type *type, size_t count);
bool params_is_binary(const Type *type);

/* Elements. NULL bytes, a NULL value and an unset one are all NULL. */
void params_put_bytes(Params *params, const void *bytes, size_t length);
void params_put_integer(Params *params, int64_t integer, size_t width);
void params_put_value(Params *params, const Type *type, const Value *value);

/* "(SELECT ...) u", with a column for each array. */
char *params_relation(const Params *params);

/* For each of the rest, `params` may be NULL. */

size_t params_bytes(const Params *params);

/* Appends a text that is the same only for parameters of the same types. */
void params_append_types(const Params *params, GString *out);

/* These queue a request on a connection in pipeline mode. A result is in binary or in text. The
 * name
 * "" has a statement checked, and lasts until the next. */
bool params_send(const Params *params, PGconn *connection, const char *sql, bool binary);
bool params_prepare(const Params *params, PGconn *connection, const char *name, const char *sql);
bool params_send_prepared(const Params *params, PGconn *connection, const char *name, bool binary);
