#include "daemon/compaction.h"

const char *compaction_spoils(const Spec *spec)
{
    for (Rule rule = 0; rule < RULE_KEY; rule++)
        if (rule != RULE_LAST && rule != RULE_TOUCH && spec->merge[rule] && spec->merge[rule][0])
            return rule_name(rule);
    if (spec->expect)
        return "expect";
    /* With these, the last event of a key may be the one to pass over. A change stream's never is.
     */
    if (spec->order && spec->format != FORMAT_DEBEZIUM)
        return "order";
    if (spec->dedupe_field && spec->format != FORMAT_DEBEZIUM)
        return "dedupe";
    return NULL;
}

bool compaction_check(Cluster *cluster, const PipelineSettings *pipeline, bool *may_be_compacted,
                      GError **error)
{
    const char *setting = compaction_spoils(&pipeline->spec);
    if (!cluster_read_compaction(cluster, may_be_compacted, setting ? error : NULL)) {
        *may_be_compacted = true;
        return !setting;
    }
    return !setting || !*may_be_compacted ||
           FAIL(error, FAULT_OPERATOR,
                "topic \"%s\" is compacted, so Kafka drops events that %s needs; set its "
                "cleanup.policy to delete, or send each row's whole state and merge it with last",
                pipeline->topic, setting);
}
