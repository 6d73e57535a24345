#include "lib/value/type.h"

#include "lib/value/calendar.h"
#include "lib/value/number.h"

#include <float.h>
#include <string.h>

enum {
    MODIFIER_HEADER = 4, /* PostgreSQL adds this to lengths and precisions */
    NAME_BYTES = 63,
};

static const struct {
    const char *name;
    Type type;
} known_types[] = {
    {"int2", {.kind = TYPE_INTEGER, .width = 2}},
    {"int4", {.kind = TYPE_INTEGER, .width = 4}},
    {"int8", {.kind = TYPE_INTEGER, .width = 8}},
    {"numeric", {.kind = TYPE_NUMERIC}},
    {"float4", {.kind = TYPE_FLOAT, .width = 4}},
    {"float8", {.kind = TYPE_FLOAT, .width = 8}},
    {"date", {.kind = TYPE_DATE}},
    {"time", {.kind = TYPE_TIME}},
    {"timetz", {.kind = TYPE_TIMETZ}},
    {"timestamp", {.kind = TYPE_TIMESTAMP}},
    {"timestamptz", {.kind = TYPE_TIMESTAMPTZ}},
    {"interval", {.kind = TYPE_INTERVAL}},
    {"bool", {.kind = TYPE_BOOLEAN}},
    {"uuid", {.kind = TYPE_UUID}},
    {"bytea", {.kind = TYPE_BYTEA}},
    {"text", {.kind = TYPE_TEXT}},
    {"varchar", {.kind = TYPE_TEXT}},
    {"bpchar", {.kind = TYPE_TEXT, .is_padded = true}},
    {"name", {.kind = TYPE_TEXT, .max_bytes = NAME_BYTES}},
    {"char", {.kind = TYPE_TEXT, .max_bytes = 1}},
    {"citext", {.kind = TYPE_TEXT, .case_rule = CASE_IGNORED_IN_ASCII}},
    {"json", {.kind = TYPE_JSON}},
    {"jsonb", {.kind = TYPE_JSON}},
    {"hstore", {.kind = TYPE_HSTORE}},
    {"bit", {.kind = TYPE_BITS}},
    {"varbit", {.kind = TYPE_BITS}},
    {"money", {.kind = TYPE_MONEY, .has_scale = true, .scale = 2}},
};

static void limit_numeric(Type *type, int modifier)
{
    int precision = modifier >> 16;
    type->has_scale = true;
    type->scale = ((modifier & 0x7ff) ^ 0x400) - 0x400; /* eleven bits, signed */

    g_autofree char *nines = g_strnfill((size_t)precision, '9');
    g_autofree char *lowest = g_strdup_printf("-%se%d", nines, -type->scale);
    number_parse(&type->lowest, lowest, strlen(lowest));
    number_parse(&type->highest, lowest + 1, strlen(lowest + 1));
}

static void apply_limits(Type *type, int modifier)
{
    if (type->kind == TYPE_INTEGER) {
        int64_t highest = INT64_MAX >> (64 - 8 * type->width);
        type->has_scale = true;
        value_set_exact(&type->lowest, -highest - 1, 0);
        value_set_exact(&type->highest, highest, 0);
    } else if (type->kind == TYPE_FLOAT) {
        value_set_real(&type->highest, type->width == 4 ? FLT_MAX : DBL_MAX);
        value_set_real(&type->lowest, -type->highest.real);
    } else if (type->kind == TYPE_NUMERIC && modifier >= MODIFIER_HEADER) {
        limit_numeric(type, modifier - MODIFIER_HEADER);
    } else if (type->kind == TYPE_TEXT && modifier >= MODIFIER_HEADER) {
        type->max_characters = (size_t)modifier - MODIFIER_HEADER;
    } else if (type_is_time(type) && modifier >= 0) {
        type->has_scale = true;
        type->scale = modifier;
    }
}

Type *type_new(const char *name, int modifier)
{
    Type *type = g_new0(Type, 1);
    type->kind = TYPE_OTHER;
    for (size_t i = 0; i < G_N_ELEMENTS(known_types); i++)
        if (g_str_equal(known_types[i].name, name))
            *type = known_types[i].type;
    type->sql = g_strdup(name);
    type->display = g_strdup(name);
    type->delimiter = ',';
    apply_limits(type, modifier);
    return type;
}

Type *type_new_array(Type *element)
{
    Type *type = type_new("array", -1);
    type->kind = TYPE_ARRAY;
    type->element = element;
    return type;
}

Type *type_new_range(Type *element)
{
    Type *type = type_new("range", -1);
    type->kind = type_is_time(element) ? TYPE_TIME_RANGE : TYPE_OTHER;
    type->element = element;
    return type;
}

static void member_clear(gpointer data)
{
    Member *member = data;
    g_free(member->name);
    type_free(member->type);
}

Type *type_new_composite(void)
{
    Type *type = type_new("record", -1);
    type->kind = TYPE_COMPOSITE;
    type->members = g_array_new(false, false, sizeof(Member));
    g_array_set_clear_func(type->members, member_clear);
    return type;
}

void type_add_member(Type *composite, const char *name, Type *type)
{
    g_array_append_vals(composite->members, &(Member){g_strdup(name), type}, 1);
}

void type_free(Type *type)
{
    if (!type)
        return;
    type_free(type->element);
    g_clear_pointer(&type->members, g_array_unref);
    value_clear(&type->lowest);
    value_clear(&type->highest);
    g_free(type->sql);
    g_free(type->display);
    g_free(type);
}

bool type_holds_times(const Type *type)
{
    for (guint i = 0; type->members && i < type->members->len; i++)
        if (type_holds_times(g_array_index(type->members, Member, i).type))
            return true;
    return type_is_time(type) || type->kind == TYPE_TIMETZ ||
           (type->element && type_holds_times(type->element));
}

bool type_holds(const Type *type, const Value *number)
{
    return !value_is_set(&type->lowest) || (number_compare(number, &type->lowest) >= 0 &&
                                            number_compare(number, &type->highest) <= 0);
}

static void append_hex(GString *out, const char *bytes, size_t length)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < length; i++) {
        g_string_append_c(out, digits[(uint8_t)bytes[i] / 16]);
        g_string_append_c(out, digits[(uint8_t)bytes[i] % 16]);
    }
}

static void format_uuid(GString *out, const char *bytes)
{
    static const size_t groups[] = {4, 2, 2, 2, 6};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); bytes += groups[i++]) {
        if (i)
            g_string_append_c(out, '-');
        append_hex(out, bytes, groups[i]);
    }
}

void type_format(GString *out, const Type *type, const Value *value)
{
    switch (type->kind) {
    case TYPE_INTEGER:
    case TYPE_NUMERIC:
    case TYPE_FLOAT:
        number_format(out, value);
        break;
    case TYPE_DATE:
        calendar_format_date(out, value->integer);
        break;
    case TYPE_TIME:
        calendar_format_time(out, value->integer);
        break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        calendar_format_timestamp(out, value->integer, type->kind == TYPE_TIMESTAMP ? "" : "+00");
        break;
    case TYPE_BOOLEAN:
        g_string_append(out, value->integer ? "true" : "false");
        break;
    case TYPE_UUID:
        format_uuid(out, value->bytes);
        break;
    case TYPE_BYTEA:
        append_hex(g_string_append(out, "\\x"), value->bytes, value->length);
        break;
    default:
        g_string_append_len(out, value->bytes, value->length);
    }
}

bool type_has_spellings(const Type *type)
{
    return type->kind == TYPE_NUMERIC || type->case_rule != CASE_MATTERS;
}

void type_normalise(GString *text, size_t start, const Type *type)
{
    if (type->kind == TYPE_NUMERIC && strchr(text->str + start, '.')) {
        size_t length = text->len;
        while (text->str[length - 1] == '0')
            length--;
        g_string_truncate(text, length - (text->str[length - 1] == '.'));
    } else if (type->case_rule != CASE_MATTERS) {
        /* One character at a time, as PostgreSQL's lower() goes. */
        g_autofree char *original = g_strdup(text->str + start);
        g_string_truncate(text, start);
        for (const char *at = original; *at; at = g_utf8_next_char(at)) {
            gunichar character = g_utf8_get_char(at);
            bool folds = type->case_rule == CASE_IGNORED || character < 0x80;
            g_string_append_unichar(text, folds ? g_unichar_tolower(character) : character);
        }
    }
}
