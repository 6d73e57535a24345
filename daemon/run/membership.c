#include "daemon/run/membership.h"

#include <pthread.h>

struct Membership {
    const PipelineSettings *pipeline;
    pthread_mutex_t mutex; /* guards the rest */
    GPtrArray *bells;
    Group *group;   /* NULL until it is joined, and after it is left */
    GroupNews news; /* what waits for the shares to come back */
    size_t shares;  /* how many are out */
};

Membership *membership_new(const PipelineSettings *pipeline)
{
    Membership *membership = g_new0(Membership, 1);
    membership->pipeline = pipeline;
    membership->bells = g_ptr_array_new();
    pthread_mutex_init(&membership->mutex, NULL);
    return membership;
}

void membership_free(Membership *membership)
{
    g_assert(!membership->group);
    pthread_mutex_destroy(&membership->mutex);
    g_ptr_array_unref(membership->bells);
    g_free(membership);
}

void membership_add_bell(Membership *membership, Bell *wake)
{
    pthread_mutex_lock(&membership->mutex);
    g_ptr_array_add(membership->bells, wake);
    pthread_mutex_unlock(&membership->mutex);
}

/* The group rings only the first bell. Whoever then finds news wakes the others. */
bool membership_join(Membership *membership, GError **error)
{
    pthread_mutex_lock(&membership->mutex);
    if (!membership->group)
        membership->group = group_join(membership->pipeline, membership->bells->pdata[0], error);
    bool is_joined = membership->group != NULL;
    pthread_mutex_unlock(&membership->mutex);
    return is_joined;
}

bool membership_is_joined(Membership *membership)
{
    pthread_mutex_lock(&membership->mutex);
    bool is_joined = membership->group != NULL;
    pthread_mutex_unlock(&membership->mutex);
    return is_joined;
}

static void announce(Membership *membership, GroupNews news)
{
    if (news == membership->news)
        return;
    membership->news = news;
    for (guint i = 0; i < membership->bells->len; i++)
        bell_ring(membership->bells->pdata[i]);
}

/* Acts on the news, unless there is none or a share is still out. Returns whether it did. */
static bool act_on_news(Membership *membership)
{
    if (membership->news == GROUP_UNCHANGED || membership->shares > 0)
        return false;
    if (membership->news == GROUP_FAILED)
        g_clear_pointer(&membership->group, group_leave);
    else
        group_accept_change(membership->group);
    announce(membership, GROUP_UNCHANGED);
    return true;
}

static GArray *deal(Membership *membership, size_t number)
{
    const GArray *partitions = group_partitions(membership->group);
    GArray *share = g_array_new(false, false, sizeof(int32_t));
    for (size_t i = number; i < partitions->len; i += (size_t)membership->pipeline->workers)
        g_array_append_val(share, g_array_index(partitions, int32_t, i));
    membership->shares++;
    return share;
}

GroupNews membership_poll(Membership *membership, size_t number, GArray **share, GError **complaint)
{
    pthread_mutex_lock(&membership->mutex);
    do {
        if (membership->group && membership->news != GROUP_FAILED)
            announce(membership, group_poll(membership->group, complaint));
    } while (act_on_news(membership));

    if (!*share && membership->group && membership->news == GROUP_UNCHANGED &&
        group_is_settled(membership->group))
        *share = deal(membership, number);
    GroupNews news = membership->news;
    pthread_mutex_unlock(&membership->mutex);
    return news;
}

void membership_give_back(Membership *membership, GArray *share)
{
    pthread_mutex_lock(&membership->mutex);
    g_array_unref(share);
    membership->shares--;
    act_on_news(membership);
    pthread_mutex_unlock(&membership->mutex);
}

void membership_leave(Membership *membership)
{
    pthread_mutex_lock(&membership->mutex);
    if (membership->group)
        announce(membership, GROUP_FAILED);
    act_on_news(membership);
    pthread_mutex_unlock(&membership->mutex);
}

void membership_mirror(Membership *membership, const PartitionList *positions)
{
    pthread_mutex_lock(&membership->mutex);
    group_mirror(membership->group, positions);
    pthread_mutex_unlock(&membership->mutex);
}
