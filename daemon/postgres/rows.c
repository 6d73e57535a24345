#include "daemon/postgres/rows.h"

char *rows_cast(const char *expression, const Type *type)
{
    /* The line break ends any comment in a user's expression. */
    return g_strdup_printf("(%s\n)::%s", expression, type->sql);
}

/* money's own input would read a number's point as lc_monetary says. */
char *rows_parameter(int number, const Type *type)
{
    if (type->kind != TYPE_MONEY)
        return g_strdup_printf("u.c%d::%s", number, type->sql);
    return g_strdup_printf("CASE WHEN u.c%1$d ~ '^-?[0-9]+([.][0-9]+)?([eE][-+]?[0-9]+)?$' "
                           "THEN u.c%1$d::numeric::money ELSE u.c%1$d::money END",
                           number);
}

char *rows_add_key(const Selection *selection, size_t column, Params *params)
{
    const Type *type = selection->plan->columns[column].type;
    int number = params_add_values(params, type, selection->rows->len);
    for (guint i = 0; i < selection->rows->len; i++)
        params_put_value(params, type, &((const Row *)selection->rows->pdata[i])->values[column]);
    return rows_parameter(number, type);
}

char *rows_add_key_match(const Selection *selection, Params *params)
{
    GString *match = g_string_new(NULL);
    for (size_t i = 0; i < selection->plan->key_count; i++) {
        const char *name = selection->plan->columns[i].column->name;
        g_autofree char *column = sql_identifier(name);
        g_autofree char *value = rows_add_key(selection, i, params);
        g_string_append_printf(
            match, "%st.%s %s %s", i ? " AND " : "", column,
            (char *)g_hash_table_lookup(selection->target->catalog->equality, name), value);
    }
    return g_string_free(match, false);
}
