#include "daemon/postgres/row_ledger.h"

GArray *row_ledger_finished(const Transaction *transaction)
{
    return offset_set_list(g_array_index(transaction->advances, Advance, 0).finished);
}

void row_ledger_put(const RowLedger *self, int64_t offset, int field, Params *params)
{
    int row = (int)g_array_index(self->messages, Message, offset).offset;
    params_put_bytes(params, PQgetvalue(self->rows, row, field),
                     (size_t)PQgetlength(self->rows, row, field));
}

/* A batch of messages has claim 0, so any other fences it. */
void row_ledger_receive(Ledger *ledger, const Db *db, Transaction *transaction)
{
    const RowLedger *self = (RowLedger *)ledger;
    bool had_all = db_affected_rows(db_result(db, self->deletion)) == self->expected;
    g_array_index(transaction->advances, Advance, 0).claim = had_all ? 0 : 1;
}
