#include "daemon/commands/output.h"

#include "lib/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    LONGEST_CELL = 60,
    LONGEST_LINE = 4000,
    OID_NUMERIC = 1700,
};

Output *output_new(bool is_list)
{
    Output *output = yyjson_mut_doc_new(NULL);
    yyjson_mut_doc_set_root(output, is_list ? yyjson_mut_arr(output) : yyjson_mut_obj(output));
    return output;
}

void output_count(Output *output, Node *object, const char *name, int64_t count)
{
    yyjson_mut_obj_add_val(output, object, name,
                           count >= 0 ? yyjson_mut_sint(output, count) : yyjson_mut_null(output));
}

static Node *take_field(Output *output, const PGresult *result, int row, int column)
{
    const char *text = db_text(result, row, column);
    Oid type = PQftype(result, column);
    if (!text)
        return yyjson_mut_null(output);
    if (type == WIRE_BOOL.oid)
        return yyjson_mut_bool(output, db_flag(result, row, column));
    bool is_number = type == WIRE_INT4.oid || type == WIRE_INT8.oid || type == OID_NUMERIC;
    return is_number ? yyjson_mut_rawcpy(output, text) : yyjson_mut_strcpy(output, text);
}

void output_rows(Output *output, Node *list, const PGresult *result)
{
    for (int row = 0; row < PQntuples(result); row++) {
        Node *object = yyjson_mut_arr_add_obj(output, list);
        for (int column = 0; column < PQnfields(result); column++)
            yyjson_mut_obj_add(object, yyjson_mut_strcpy(output, PQfname(result, column)),
                               take_field(output, result, row, column));
    }
}

void output_print_json(Output *output)
{
    yyjson_mut_write_fp(stdout, output,
                        YYJSON_WRITE_PRETTY_TWO_SPACES | YYJSON_WRITE_ESCAPE_UNICODE |
                            YYJSON_WRITE_ALLOW_INVALID_UNICODE | YYJSON_WRITE_NEWLINE_AT_END,
                        NULL, NULL);
}

static char *make_cell(Node *value, size_t limit)
{
    if (!value || yyjson_mut_is_null(value))
        return g_strdup("-");
    if (yyjson_mut_is_int(value))
        return g_strdup_printf("%" PRId64, yyjson_mut_get_sint(value));
    const char *text =
        yyjson_mut_is_raw(value) ? yyjson_mut_get_raw(value) : yyjson_mut_get_str(value);
    return text_printable(text, yyjson_mut_get_len(value), limit);
}

char *output_cell(Node *object, const char *name)
{
    return make_cell(yyjson_mut_obj_get(object, name), LONGEST_LINE);
}

void output_print_table(Node *list, const char *columns)
{
    g_auto(GStrv) names = g_strsplit(columns, " ", -1);
    guint count = g_strv_length(names);
    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(cells, g_ascii_strup(names[i], -1));
    yyjson_mut_arr_iter rows = yyjson_mut_arr_iter_with(list);
    for (Node *row = NULL; (row = yyjson_mut_arr_iter_next(&rows));)
        for (guint i = 0; i < count; i++)
            g_ptr_array_add(cells, make_cell(yyjson_mut_obj_get(row, names[i]),
                                             i + 1 < count ? LONGEST_CELL : LONGEST_LINE));

    g_autofree long *widths = g_new0(long, count);
    for (guint i = 0; i < cells->len; i++)
        widths[i % count] = MAX(widths[i % count], g_utf8_strlen(cells->pdata[i], -1));
    for (guint i = 0; i < cells->len; i++) {
        const char *cell = cells->pdata[i];
        if (i % count == count - 1)
            puts(cell);
        else
            printf("%s%*s", cell, (int)(widths[i % count] - g_utf8_strlen(cell, -1)) + 2, "");
    }
}

void output_print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_printable(text, strlen(text), LONGEST_LINE);
    puts(line);
}
