#include "lib/event/message.h"

/* Empty stays distinct from NULL. */
static char *copy_bytes(const char *bytes, size_t length)
{
    if (!bytes)
        return NULL;
    return length ? g_memdup2(bytes, length) : g_strdup("");
}

Message message_copy(const Message *message)
{
    Message copy = *message;
    copy.key = copy_bytes(message->key, message->key_length);
    copy.value = copy_bytes(message->value, message->value_length);
    return copy;
}

void message_clear(Message *copy)
{
    g_free((char *)copy->key);
    g_free((char *)copy->value);
    copy->key = copy->value = NULL;
}

int message_compare(const Message *left, const Message *right)
{
    if (left->partition != right->partition)
        return left->partition - right->partition;
    return (left->offset > right->offset) - (left->offset < right->offset);
}
