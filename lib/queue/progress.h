/* How far one partition has got.
 *
 * Keys fall due out of offset order, so no single offset can say what is finished. The store
 * keeps a base, below which all is finished, and the sets of offsets that transactions finished
 * above it. A new owner reads from the base and passes over those. */
#pragma once

#include "lib/event/message.h"
#include "lib/queue/offset_set.h"

typedef struct {
    int32_t partition;
    int64_t base;
    /* The witness is the last record that anyone read, by which a later owner can tell that the
     * log has been cut, or made anew, and written again. */
    int64_t witness_offset; /* or -1 */
    int32_t witness_epoch;  /* of the leader that wrote it, or -1 */
    uint64_t witness_mark;  /* made from its timestamp and size; 0 if unknown */
    /* Not stored. Reading starts at or below the witness, in a log that cannot have dropped it. */
    bool expects_witness;
} Checkpoint;

typedef struct {
    Checkpoint stored; /* but with the newest witness */
    int64_t next_offset;
    OffsetSet *open;      /* read and not yet committed */
    OffsetSet *inherited; /* finished by earlier owners; NULL once we are past them */
} Progress;

typedef enum {
    RECORD_NEW,
    RECORD_FINISHED,
    RECORD_REWRITTEN, /* it shows that the log is not the one that was read before */
} RecordAge;

/* Takes over `finished`. */
Progress *progress_new(const Checkpoint *checkpoint, OffsetSet *finished);
void progress_free(Progress *progress);

/* Moves past a record. The caller adds a new one to `open` unless it is skipped. */
RecordAge progress_read(Progress *progress, const Message *message);

/* Moves past the offsets below `end`, which hold no more messages. Returns false if that shows the
 * log to have been rewritten. */
bool progress_reach(Progress *progress, int64_t end);

/* The lowest offset that is not known to be finished. */
int64_t progress_base(const Progress *progress);
