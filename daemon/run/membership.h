/* A pipeline's one place in its consumer group, whose partitions it deals out among its workers.
 * If each worker joined for itself, the second would start another rebalance, or make the broker
 * wait longer for a third. Any worker may call these at any time. */
#pragma once

#include "daemon/kafka/group.h"

typedef struct Membership Membership;

/* Does not join yet. */
Membership *membership_new(const PipelineSettings *pipeline);

/* Call it once every worker has given back its share, and has asked to leave. */
void membership_free(Membership *membership);

/* Has `wake` rung when there is news. It must last for as long as any worker runs. */
void membership_add_bell(Membership *membership, Bell *wake);

/* Does nothing if another worker has joined already. */
bool membership_join(Membership *membership, GError **error);
bool membership_is_joined(Membership *membership);

/* Follows the group for the worker of that number. If `*share` is NULL and the group is settled,
 * sets it to the worker's partitions: of int32_t, in rising order, and perhaps none. With any news
 * but GROUP_UNCHANGED, the group waits until every share is given back. `complaint` is as for
 * group_poll(), and goes to one worker only. */
GroupNews membership_poll(Membership *membership, size_t number, GArray **share,
                          GError **complaint);

/* Frees the share. Poll again afterwards. */
void membership_give_back(Membership *membership, GArray *share);

/* Leaves the group as soon as every share is given back. Until then the news is GROUP_FAILED. */
void membership_leave(Membership *membership);

/* group_mirror(), for a worker that holds a share. */
void membership_mirror(Membership *membership, const PartitionList *positions);
