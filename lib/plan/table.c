#include "lib/plan/table.h"

static void column_free(gpointer data)
{
    Column *column = data;
    g_free(column->name);
    type_free(column->type);
    g_free(column->default_sql);
    g_free(column);
}

static void check_free(gpointer data)
{
    Check *check = data;
    g_free(check->name);
    g_free(check->expression);
    g_free(check->column);
    g_free(check);
}

static void tie_free(gpointer data)
{
    Tie *tie = data;
    g_strfreev(tie->columns);
    g_strfreev(tie->conditions);
    g_strfreev(tie->referenced);
    g_free(tie);
}

Table *table_new(const char *name)
{
    Table *table = g_new0(Table, 1);
    table->name = g_strdup(name);
    table->columns = g_ptr_array_new_with_free_func(column_free);
    table->unique_keys = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    table->checks = g_ptr_array_new_with_free_func(check_free);
    table->ties = g_ptr_array_new_with_free_func(tie_free);
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    g_free(table->name);
    g_ptr_array_unref(table->columns);
    g_ptr_array_unref(table->unique_keys);
    g_ptr_array_unref(table->checks);
    g_ptr_array_unref(table->ties);
    g_free(table);
}

Column *table_add_column(Table *table, const char *name, Type *type)
{
    Column *column = g_new0(Column, 1);
    column->name = g_strdup(name);
    column->type = type;
    g_ptr_array_add(table->columns, column);
    return column;
}

void table_add_check(Table *table, const char *name, const char *expression, const char *column)
{
    Check *check = g_new(Check, 1);
    *check = (Check){g_strdup(name), g_strdup(expression), g_strdup(column)};
    g_ptr_array_add(table->checks, check);
}

void table_add_tie(Table *table, Tie tie)
{
    g_ptr_array_add(table->ties, g_memdup2(&tie, sizeof tie));
}

const Column *table_find_column(const Table *table, const char *name)
{
    for (guint i = 0; i < table->columns->len; i++) {
        const Column *column = table->columns->pdata[i];
        if (g_str_equal(column->name, name))
            return column;
    }
    return NULL;
}
