/* A place in the consumer group, which only decides who reads what. Reading is a Fetcher's job, so
 * it can pause or start afresh without the group noticing. One thread at a time. */
#pragma once

#include "daemon/bell.h"
#include "daemon/kafka/client.h"

typedef struct Group Group;

typedef enum {
    GROUP_UNCHANGED,
    GROUP_CHANGING, /* the group waits for us to finish with our partitions */
    GROUP_LOST,     /* others may have them already */
    GROUP_FAILED,   /* this membership cannot go on */
} GroupNews;

/* Rings `wake` when there is news. */
Group *group_join(const PipelineSettings *pipeline, const Bell *wake, GError **error);

/* Leaves, waiting a few seconds at most. */
void group_leave(Group *group);

/* Call at least every minute. After GROUP_CHANGING or GROUP_LOST, call group_accept_change().
 * `error` may be set with any news, to a complaint worth showing. */
GroupNews group_poll(Group *group, GError **error);
void group_accept_change(Group *group);

/* Of int32_t, in rising order. */
const GArray *group_partitions(const Group *group);

/* Whether the group has dealt out its partitions, even if none fell to us. */
bool group_is_settled(const Group *group);

/* Tells the group our positions, for tools that show lag. Nothing depends on its success. */
void group_mirror(Group *group, const PartitionList *positions);
