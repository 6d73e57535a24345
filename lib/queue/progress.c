#include "lib/queue/progress.h"

Progress *progress_new(const Checkpoint *checkpoint, OffsetSet *finished)
{
    Progress *progress = g_new(Progress, 1);
    *progress = (Progress){*checkpoint, checkpoint->base, offset_set_new(), finished};
    return progress;
}

void progress_free(Progress *progress)
{
    if (!progress)
        return;
    offset_set_free(progress->open);
    offset_set_free(progress->inherited);
    g_free(progress);
}

RecordAge progress_read(Progress *progress, const Message *message)
{
    Checkpoint *checkpoint = &progress->stored;
    if (message->offset > checkpoint->witness_offset) {
        checkpoint->witness_offset = message->offset;
        checkpoint->witness_epoch = message->leader_epoch;
    } else if (checkpoint->witness_epoch >= 0 &&
               message->leader_epoch > checkpoint->witness_epoch) {
        return RECORD_REWRITTEN;
    }

    if (message->offset < progress->next_offset)
        return RECORD_FINISHED;
    progress->next_offset = message->offset + 1;
    if (!progress->inherited)
        return RECORD_NEW;
    if (offset_set_contains(progress->inherited, message->offset))
        return RECORD_FINISHED;
    if (message->offset > offset_set_last(progress->inherited))
        g_clear_pointer(&progress->inherited, offset_set_free);
    return RECORD_NEW;
}

bool progress_reach(Progress *progress, int64_t end)
{
    progress->next_offset = MAX(progress->next_offset, end);
    return true;
}

int64_t progress_base(const Progress *progress)
{
    int64_t first_open = offset_set_first(progress->open);
    return first_open >= 0 ? first_open : progress->next_offset;
}
