#include "lib/value/patch.h"

#include "lib/json.h"

#include <string.h>

/* A document under edit. yyjson's own merge searches an object once per member, which is
 * quadratic, so an object is opened into a search tree when a patch first reaches it. */
typedef struct {
    yyjson_val *original; /* NULL once opened */
    GTree *members;       /* name -> Node */
} Node;

static void node_replace(Node *node, yyjson_val *value)
{
    g_clear_pointer(&node->members, g_tree_unref);
    node->original = value;
}

static void node_free(gpointer node)
{
    node_replace(node, NULL);
    g_free(node);
}

static int compare_names(gconstpointer left, gconstpointer right, gpointer unused G_GNUC_UNUSED)
{
    return strcmp(left, right);
}

static Node *node_member(Node *node, const char *name)
{
    Node *member = g_tree_lookup(node->members, name);
    if (!member) {
        member = g_new0(Node, 1);
        g_tree_insert(node->members, (gpointer)name, member);
    }
    return member;
}

/* Anything but an object opens as an empty one. */
static void node_open(Node *node)
{
    if (node->members)
        return;
    node->members = g_tree_new_full(compare_names, NULL, NULL, node_free);
    yyjson_obj_iter members = yyjson_obj_iter_with(g_steal_pointer(&node->original));
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&members));)
        node_member(node, yyjson_get_str(name))->original = yyjson_obj_iter_get_val(name);
}

/* When the target is itself a patch, it must keep the nulls that will remove members. */
static void merge(Node *target, yyjson_val *patch, bool keep_nulls)
{
    if (!yyjson_is_obj(patch)) {
        node_replace(target, patch);
        return;
    }
    node_open(target);
    Node changes = {.original = patch};
    node_open(&changes); /* which keeps the last of a repeated member, as jsonb does */
    for (GTreeNode *at = g_tree_node_first(changes.members); at; at = g_tree_node_next(at)) {
        const char *name = g_tree_node_key(at);
        const Node *change = g_tree_node_value(at);
        if (yyjson_is_null(change->original) && !keep_nulls)
            g_tree_remove(target->members, name);
        else
            merge(node_member(target, name), change->original, keep_nulls);
    }
    node_replace(&changes, NULL);
}

/* Two patches join unless the later puts an object where the earlier put something else. */
static bool can_join(Node *earlier, yyjson_val *later)
{
    if (!yyjson_is_obj(later))
        return true;
    if (earlier->original && !yyjson_is_obj(earlier->original))
        return false;
    node_open(earlier);
    yyjson_obj_iter members = yyjson_obj_iter_with(later);
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&members));) {
        Node *member = g_tree_lookup(earlier->members, yyjson_get_str(name));
        if (member && !can_join(member, yyjson_obj_iter_get_val(name)))
            return false;
    }
    return true;
}

static void node_write(GString *out, const Node *node)
{
    if (!node->members) {
        json_append(out, node->original);
        return;
    }
    g_string_append_c(out, '{');
    GTreeNode *first = g_tree_node_first(node->members);
    for (GTreeNode *member = first; member; member = g_tree_node_next(member)) {
        const char *name = g_tree_node_key(member);
        if (member != first)
            g_string_append_c(out, ',');
        json_append_string(out, name, strlen(name));
        node_write(g_string_append_c(out, ':'), g_tree_node_value(member));
    }
    g_string_append_c(out, '}');
}

static void document_free(gpointer document)
{
    yyjson_doc_free(document);
}

static GPtrArray *parse_list(const Value *list)
{
    GPtrArray *documents = g_ptr_array_new_with_free_func(document_free);
    for (const char *at = list->bytes; at < list->bytes + list->length; at += strlen(at) + 1)
        g_ptr_array_add(documents, json_parse_trusted(at, strlen(at)));
    return documents;
}

void patch_compact(Value *patches)
{
    g_autoptr(GPtrArray) documents = parse_list(patches);
    g_autoptr(GString) out = g_string_new(NULL);
    Node joined = {0};
    for (guint i = 0; i < documents->len; i++) {
        yyjson_val *patch = yyjson_doc_get_root(documents->pdata[i]);
        if (!can_join(&joined, patch)) {
            node_write(out, &joined);
            g_string_append_c(out, '\0');
            node_replace(&joined, NULL);
        }
        merge(&joined, patch, true);
    }
    node_write(out, &joined);
    node_replace(&joined, NULL);
    value_set_bytes(patches, out->str, out->len);
}

const char *patch_find_obstacle(const Value *document)
{
    if (!value_is_set(document))
        return NULL;
    yyjson_read_err error;
    g_autoptr(yyjson_doc) parsed = yyjson_read_opts(document->bytes, document->length,
                                                    YYJSON_READ_NUMBER_AS_RAW, NULL, &error);
    if (!parsed)
        return error.msg;
    return json_has_escaped_nul(document->bytes) ? "a NUL character" : NULL;
}

void patch_apply(Value *document, const Value *patches)
{
    g_autoptr(GPtrArray) documents = parse_list(patches);
    g_autoptr(yyjson_doc) original =
        value_is_set(document) ? json_parse_trusted(document->bytes, document->length) : NULL;
    Node result = {.original = yyjson_doc_get_root(original)};
    for (guint i = 0; i < documents->len; i++)
        merge(&result, yyjson_doc_get_root(documents->pdata[i]), false);

    g_autoptr(GString) out = g_string_new(NULL);
    node_write(out, &result);
    value_set_bytes(document, out->str, out->len);
    if (yyjson_is_null(result.original))
        document->kind = VALUE_NULL;
    node_replace(&result, NULL);
}
