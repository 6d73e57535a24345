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

/* Marks are stored, so this must never change. It reads none of the bytes, to cost next to nothing.
 */
static uint64_t mark_of(const Message *message)
{
    uint64_t size = (uint64_t)message->key_length << 12 ^ message->value_length;
    return ((uint64_t)message->timestamp_ms << 21 ^ size) << 1 | 1;
}

/* For a record at or below the witness. */
static bool is_as_before(Checkpoint *checkpoint, const Message *message)
{
    if (checkpoint->witness_epoch >= 0 && message->leader_epoch > checkpoint->witness_epoch)
        return false;
    if (message->offset < checkpoint->witness_offset)
        return true;
    if (!checkpoint->witness_mark)
        checkpoint->witness_mark = mark_of(message);
    checkpoint->expects_witness = false;
    return checkpoint->witness_mark == mark_of(message);
}

RecordAge progress_read(Progress *progress, const Message *message)
{
    Checkpoint *checkpoint = &progress->stored;
    if (message->offset > checkpoint->witness_offset) {
        /* Between the witness and where we have got to, there were no messages. */
        bool fills_a_gap =
            message->offset < progress->next_offset && checkpoint->witness_offset >= 0;
        if (checkpoint->expects_witness || fills_a_gap)
            return RECORD_REWRITTEN;
        checkpoint->witness_offset = message->offset;
        checkpoint->witness_epoch = message->leader_epoch;
        checkpoint->witness_mark = mark_of(message);
    } else if (!is_as_before(checkpoint, message)) {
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
    if (progress->stored.expects_witness && end > progress->stored.witness_offset)
        return false;
    progress->next_offset = MAX(progress->next_offset, end);
    return true;
}

int64_t progress_base(const Progress *progress)
{
    int64_t first_open = offset_set_first(progress->open);
    return first_open >= 0 ? first_open : progress->next_offset;
}
