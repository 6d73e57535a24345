#include "lib/event/message_key.h"

#include "lib/event/envelope.h"
#include "lib/event/shape.h"
#include "lib/text.h"

#include <string.h>

/* Debezium's topic router adds a member of this kind, to tell its source tables apart. */
#define ROUTER_PREFIX "__dbz__"

struct MessageKey {
    const Plan *plan;
    const yyjson_alc *pool;
    Names *names;
    Shape *shape;
    GString *plain_start; /* {"id": for a key of one column that is fed by name, or else empty */

    /* The key in hand. */
    yyjson_doc *document; /* NULL if it fits the shape, or is not JSON */
    Field parsed;
    Value text;     /* with a NUL after it */
    yyjson_val raw; /* that text as a string, if `is_text` */
    bool is_text;

    /* Of an object. These last for as long as keys have its shape. */
    yyjson_val *named;
    Assignment assignment;
    KeyRelation relation; /* KEYS_NOT_SHOWN until it is asked for */
};

MessageKey *message_key_new(const Plan *plan, const yyjson_alc *pool)
{
    MessageKey *key = g_new(MessageKey, 1);
    *key = (MessageKey){plan, pool, names_new(plan, NULL), shape_new(),
                        .assignment = assignment_new(plan)};
    key->plain_start = g_string_new(NULL);
    if (plan->key_count == 1 && source_is_by_name(&plan->columns[0].sources[0])) {
        const char *name = plan->columns[0].column->name;
        json_append_string(g_string_append_c(key->plain_start, '{'), name, strlen(name));
        g_string_append_c(key->plain_start, ':');
    }
    return key;
}

void message_key_free(MessageKey *key)
{
    names_free(key->names);
    shape_free(key->shape);
    g_string_free(key->plain_start, true);
    value_clear(&key->text);
    assignment_clear(&key->assignment);
    g_free(key);
}

static yyjson_val *parse(MessageKey *key, const char *text, size_t length)
{
    key->is_text = length && g_utf8_validate_len(text, length, NULL);
    if (!key->is_text)
        return NULL;
    value_set_bytes(&key->text, text, length);
    key->raw = json_borrow_string(key->text.bytes, length);
    /* Most bare keys are not JSON, and are not worth an error message each. */
    if (!strpbrk(key->text.bytes, "{\"") && !key->plan->columns[0].sources[0].conversion.unit)
        return NULL;
    g_auto(Refusal) not_json = {0};
    key->document =
        json_parse(text, length, length <= SHAPE_MAX_BYTES ? key->pool : NULL, &not_json);
    yyjson_val *json = yyjson_doc_get_root(key->document);
    if (yyjson_is_obj(json)) {
        shape_offer(key->shape, text, length);
        key->named = NULL;
    }
    return json;
}

bool message_key_take_up(MessageKey *key, const Message *message, Refusal *refusal)
{
    bool may_fit = message->key_length && *message->key == '{';
    yyjson_val *json = may_fit ? shape_read(key->shape, message->key, message->key_length) : NULL;
    key->is_text = false;
    if (!json)
        json = parse(key, message->key, message->key_length);
    key->parsed = json ? envelope_unwrap(json) : (Field){0};
    if (!message_key_is_object(key) || key->parsed.json == key->named)
        return true;

    key->relation = KEYS_NOT_SHOWN;
    bool is_assigned = names_assign(key->names, key->parsed, &key->assignment, refusal);
    key->named = is_assigned && !key->document ? key->parsed.json : NULL;
    return is_assigned;
}

void message_key_put_down(MessageKey *key)
{
    g_clear_pointer(&key->document, yyjson_doc_free);
}

bool message_key_is_object(const MessageKey *key)
{
    return yyjson_is_obj(key->parsed.json);
}

bool message_key_has(const MessageKey *key, const char *name)
{
    return yyjson_obj_get(key->parsed.json, name) != NULL;
}

/* 7, abc, or "abc" as JSON. */
static Field find_bare(MessageKey *key)
{
    return key->parsed.json ? key->parsed : (Field){.json = key->is_text ? &key->raw : NULL};
}

/* The message key has the field where the event would have it, or at its top. The last step alone
 * will not do otherwise: /post/id is not the id of a comment. */
static Field find_pointed_at(const MessageKey *key, const Column *column, Pointer from)
{
    const Plan *plan = key->plan;
    Pointer within_root = plan_field_of(plan, from) ? from + g_strv_length(plan->root) : from;
    if (!*within_root)
        return (Field){0};
    Field field = envelope_follow(key->parsed, within_root, &(yyjson_obj_iter){0});
    const char *last = within_root[g_strv_length(within_root) - 1];
    if (field.json || !within_root[1])
        return field;
    if (text_names_are_alike(last, column->name))
        return envelope_member(key->parsed, last);
    g_autofree char *path = g_strjoinv("_", within_root);
    return text_names_are_alike(path, column->name) ? envelope_member(key->parsed, column->name)
                                                    : (Field){0};
}

Field message_key_find(MessageKey *key, size_t column, const Source *source)
{
    if (!message_key_is_object(key))
        return key->plan->key_count == 1 ? find_bare(key) : (Field){0};
    if (source->from)
        return find_pointed_at(key, key->plan->columns[column].column, source->from);
    Field field = key->assignment.fields[column];
    /* Keys of one shape have the same names, though not the same schemas. */
    if (field.json && key->parsed.schema)
        return envelope_member(key->parsed, key->assignment.spellings[column]);
    return (Field){.json = field.json};
}

static KeyRelation relate(MessageKey *key)
{
    size_t members = 0;
    yyjson_obj_iter all = yyjson_obj_iter_with(key->parsed.json);
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&all));)
        members += !g_str_has_prefix(yyjson_get_str(name), ROUTER_PREFIX);

    size_t shared = 0;
    bool has_further = false;
    for (size_t i = 0; i < key->plan->key_count; i++) {
        const Source *source = &key->plan->columns[i].sources[0];
        if (message_key_find(key, i, source).json)
            shared++;
        else
            has_further |= source->constant.kind == VALUE_ABSENT && !source_names_origin(source);
    }
    if (shared < members)
        return KEYS_UNRELATED;
    return has_further ? KEYS_EXTENDED : KEYS_SAME;
}

KeyRelation message_key_relation(MessageKey *key)
{
    if (!message_key_is_object(key))
        return KEYS_NOT_SHOWN;
    if (key->relation == KEYS_NOT_SHOWN)
        key->relation = relate(key);
    return key->relation;
}

bool message_key_is_plainly_same(const MessageKey *key, const Message *message)
{
    const GString *start = key->plain_start;
    return start->len && message->key_length > start->len &&
           memcmp(message->key, start->str, start->len) == 0 &&
           !memchr(message->key, ',', message->key_length);
}

/* As Java and its kin print an object: Key(id=7), Key[id=7] or {id=7}. */
static bool is_printed_object(const char *text, size_t length)
{
    static const char name_characters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$";
    const char *bracket = text + strspn(text, name_characters);
    if (!*bracket || !strchr("{([", *bracket) || !strchr("})]", text[length - 1]))
        return false;
    size_t member = strspn(bracket + 1, name_characters);
    return member && bracket[1 + member] == '=';
}

bool message_key_is_encoded(yyjson_val *part, bool is_delete)
{
    const char *text = yyjson_get_str(part);
    size_t length = yyjson_get_len(part);
    if (!text || length < 2)
        return yyjson_is_ctn(part);
    if (text[length - 1] == '}' &&
        (g_str_has_prefix(text, "Struct{") ||
         (*text == '{' && g_str_has_prefix(text + 1 + strspn(text + 1, " "), "\"$"))))
        return true;
    return is_delete &&
           ((*text == '"' && text[length - 1] == '"') || is_printed_object(text, length));
}
