#include "daemon/postgres/params.h"

#include "lib/value/number.h"

#include <string.h>

typedef struct {
    Oid oid;
    bool is_array;
    size_t start; /* in `bytes` */
} Param;

struct Params {
    GArray *list;
    GString *bytes;
};

Params *params_new(void)
{
    Params *params = g_new(Params, 1);
    *params = (Params){g_array_new(false, false, sizeof(Param)), g_string_new(NULL)};
    return params;
}

void params_free(Params *params)
{
    if (!params)
        return;
    g_array_unref(params->list);
    g_string_free(params->bytes, true);
    g_free(params);
}

int params_add_text(Params *params, Oid oid, const char *text)
{
    g_array_append_vals(params->list, &(Param){oid, false, params->bytes->len}, 1);
    /* NULL takes no bytes, where even an empty text takes its terminator. */
    if (text)
        g_string_append_len(params->bytes, text, (gssize)strlen(text) + 1);
    return (int)params->list->len;
}

static char *extend(GString *bytes, size_t length)
{
    size_t start = bytes->len;
    if (start + length >= bytes->allocated_len)
        g_string_set_size(bytes, start + length);
    bytes->len = start + length;
    return bytes->str + start;
}

static void write_word(char *out, uint32_t word)
{
    word = GUINT32_TO_BE(word);
    memcpy(out, &word, sizeof word);
}

int params_add_array(Params *params, WireType type, size_t count)
{
    g_array_append_vals(params->list, &(Param){type.array_oid, true, params->bytes->len}, 1);
    /* One dimension, which may hold NULLs, of this type and length, counted from 1. */
    const uint32_t header[] = {1, 1, type.oid, (uint32_t)count, 1};
    for (size_t i = 0; i < G_N_ELEMENTS(header); i++)
        write_word(extend(params->bytes, sizeof(uint32_t)), header[i]);
    return (int)params->list->len;
}

void params_add_numbering(Params *params, size_t count)
{
    params_add_array(params, WIRE_INT4, count);
    for (size_t i = 0; i < count; i++)
        params_put_integer(params, (int64_t)i, sizeof(int32_t));
}

bool params_is_binary(const Type *type)
{
    return type->kind < TYPE_TEXT && type->kind != TYPE_NUMERIC;
}

int params_add_values(Params *params, const Type *type, size_t count)
{
    return params_add_array(
        params, params_is_binary(type) ? (WireType){type->oid, type->array_oid} : WIRE_TEXT, count);
}

void params_put_bytes(Params *params, const void *bytes, size_t length)
{
    char *out = extend(params->bytes, sizeof(uint32_t) + (bytes ? length : 0));
    write_word(out, bytes ? (uint32_t)length : UINT32_MAX);
    if (bytes)
        memcpy(out + sizeof(uint32_t), bytes, length);
}

void params_put_integer(Params *params, int64_t integer, size_t width)
{
    uint64_t word = GUINT64_TO_BE((uint64_t)integer);
    params_put_bytes(params, (const char *)&word + sizeof word - width, width);
}

static void put_float(Params *params, double real, size_t width)
{
    union {
        float single;
        int32_t bits;
    } narrow = {.single = (float)real};
    union {
        double real;
        int64_t bits;
    } wide = {.real = real};
    params_put_integer(params, width == sizeof narrow ? narrow.bits : wide.bits, width);
}

void params_put_value(Params *params, const Type *type, const Value *value)
{
    if (!value || !value_is_set(value)) {
        params_put_bytes(params, NULL, 0);
    } else if (value->kind == VALUE_BYTES) {
        params_put_bytes(params, value->bytes, value->length);
    } else if (type->kind == TYPE_NUMERIC) {
        size_t start = (size_t)(extend(params->bytes, sizeof(uint32_t)) - params->bytes->str);
        type_format(params->bytes, type, value);
        write_word(params->bytes->str + start,
                   (uint32_t)(params->bytes->len - start - sizeof(uint32_t)));
    } else if (type->kind == TYPE_FLOAT) {
        put_float(params, number_to_real(value), (size_t)type->width);
    } else if (type->kind == TYPE_DATE) {
        params_put_integer(params, CLAMP(value->integer, INT32_MIN, INT32_MAX), sizeof(int32_t));
    } else if (type->kind == TYPE_BOOLEAN) {
        params_put_integer(params, value->integer, 1);
    } else {
        params_put_integer(params, value->integer,
                           type->width ? (size_t)type->width : sizeof(int64_t));
    }
}

/* Behind a subquery an array's length is hidden, so the planner probes the table once per element
 * instead of reading all of it. unnest() in the select list copies nothing. */
char *params_relation(const Params *params)
{
    GString *sql = g_string_new("(SELECT");
    const char *separator = " ";
    for (guint i = 0; i < params->list->len; i++) {
        if (g_array_index(params->list, Param, i).is_array) {
            g_string_append_printf(sql, "%sunnest((SELECT $%u)) AS c%u", separator, i + 1, i + 1);
            separator = ", ";
        }
    }
    return g_string_free(g_string_append(sql, ") u"), false);
}

size_t params_bytes(const Params *params)
{
    return params ? params->bytes->len : 0;
}

void params_append_types(const Params *params, GString *out)
{
    for (guint i = 0; params && i < params->list->len; i++)
        g_string_append_printf(out, " %u", g_array_index(params->list, Param, i).oid);
}

/* The parameters as libpq takes them. */
typedef struct {
    int count;
    Oid *oids;
    const char **values;
    int *lengths;
    int *formats;
} Flattened;

static Flattened flatten(const Params *params)
{
    guint count = params ? params->list->len : 0;
    Flattened all = {(int)count, g_new(Oid, count), g_new(const char *, count), g_new(int, count),
                     g_new(int, count)};
    for (guint i = 0; i < count; i++) {
        const Param *param = &g_array_index(params->list, Param, i);
        size_t end = i + 1 < count ? param[1].start : params->bytes->len;
        all.oids[i] = param->oid;
        all.lengths[i] = (int)(end - param->start);
        all.values[i] = all.lengths[i] ? params->bytes->str + param->start : NULL;
        all.formats[i] = param->is_array;
    }
    return all;
}

static void flattened_clear(Flattened *all)
{
    g_free(all->oids);
    g_free(all->values);
    g_free(all->lengths);
    g_free(all->formats);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flattened, flattened_clear)

bool params_send(const Params *params, PGconn *connection, const char *sql, bool binary)
{
    g_auto(Flattened) all = flatten(params);
    return PQsendQueryParams(connection, sql, all.count, all.oids, all.values, all.lengths,
                             all.formats, binary);
}

bool params_prepare(const Params *params, PGconn *connection, const char *name, const char *sql)
{
    g_auto(Flattened) all = flatten(params);
    return PQsendPrepare(connection, name, sql, all.count, all.oids);
}

bool params_send_prepared(const Params *params, PGconn *connection, const char *name, bool binary)
{
    g_auto(Flattened) all = flatten(params);
    return PQsendQueryPrepared(connection, name, all.count, all.values, all.lengths, all.formats,
                               binary);
}
