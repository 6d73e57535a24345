#include "daemon/postgres/row_ledger.h"

/* A batch of messages has claim 0, so any other fences it. */
static void receive(Ledger *ledger, const Db *db, Transaction *transaction)
{
    const RowLedger *self = (RowLedger *)ledger;
    bool had_all = db_affected_rows(db_result(db, self->deletion)) == self->expected;
    g_array_index(transaction->advances, Advance, 0).claim = had_all ? 0 : 1;
}

static bool read_page(Pages *pages, Page *page, Refusal *failure)
{
    RowLedger *self = (RowLedger *)((char *)pages - offsetof(RowLedger, pages));
    g_autoptr(GError) error = NULL;
    if (self->read(self, page, &error))
        return true;
    store_note_error(error, failure);
    return false;
}

RowLedger row_ledger_new(void (*send)(Ledger *ledger, Db *db, const Transaction *transaction),
                         RowReader *read)
{
    return (RowLedger){{send, receive}, {read_page}, read};
}

void row_ledger_write(RowLedger *self, const Plan *plan, Store *store, PagesOutcome *outcome)
{
    self->numbers = g_array_new(false, false, sizeof(int));
    pages_write(plan, &self->pages, store, outcome);
    g_clear_pointer(&self->rows, PQclear);
    g_clear_pointer(&self->numbers, g_array_unref);
}

const PGresult *row_ledger_turn_page(RowLedger *self, PGresult *rows)
{
    PQclear(self->rows);
    g_array_set_size(self->numbers, 0);
    return self->rows = rows;
}

void row_ledger_add(RowLedger *self, Page *page, int row, const Message *message, int64_t waited_us)
{
    g_array_append_val(self->numbers, row);
    g_array_append_vals(page->messages, message, 1);
    g_array_append_val(page->waited_us, waited_us);
}

GArray *row_ledger_finished(const Transaction *transaction)
{
    return offset_set_list(g_array_index(transaction->advances, Advance, 0).finished);
}

void row_ledger_put(const RowLedger *self, int64_t offset, int field, Params *params)
{
    int row = g_array_index(self->numbers, int, offset);
    params_put_bytes(params, PQgetvalue(self->rows, row, field),
                     (size_t)PQgetlength(self->rows, row, field));
}
