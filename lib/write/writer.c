#include "lib/write/writer.h"

void batch_write(Batch *batch, Store *store, Log *log)
{
    switch (batch->kind) {
    case BATCH_OF_KEYS:
        keys_write(batch, store);
        break;
    case BATCH_TO_REREAD:
        replay_read(batch, log);
        break;
    case BATCH_OF_EVENTS:
        run_write(batch, store);
        break;
    }
}
