#include "daemon/postgres/schema.h"
#include "daemon/commands/commands.h"
#include "daemon/postgres/delta.h"
#include "daemon/postgres/grants.h"

#include <stdio.h>

int command_schema(const Arguments *arguments, const Settings *settings)
{
    DatabaseSettings database = settings->database;
    if (arguments->database) {
        database.url = arguments->database;
        database.password = NULL;
    }
    g_autoptr(GString) script =
        g_string_new("-- For psql -v ON_ERROR_STOP=1. It is safe to run again.\n"
                     "BEGIN;\n\n");
    schema_write_ddl(script, &database);

    /* Only a delta table needs the catalog, and so a connection. */
    g_autoptr(Db) db = db_new(&database, "coalesced schema", NULL);
    g_autoptr(GPtrArray) targets = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        if (!settings_has_deltas(pipeline))
            continue;
        g_autoptr(GError) error = NULL;
        Target *target = target_load(db, pipeline, NULL, &error);
        if (!target) {
            if (error->code == FAULT_OUTAGE)
                g_prefix_error(&error, "a delta table is made from the catalog; "
                                       "to connect as another role, give --database URL: ");
            return command_failed(error);
        }
        g_ptr_array_add(targets, target);
        g_autoptr(GPtrArray) ddl = delta_ddl(target);
        for (guint j = 0; j < ddl->len; j++)
            g_string_append_printf(script, "\n%s;\n", (const char *)ddl->pdata[j]);
    }

    if (arguments->role)
        grants_write(g_string_append_c(script, '\n'), settings, targets, arguments->role);
    printf("%s\nCOMMIT;\n", script->str);
    return EXIT_SUCCESS;
}
