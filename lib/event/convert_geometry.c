/* Shapes and vectors, from the objects and arrays that Debezium makes of them to their literals.
 * PostgreSQL has the last word on whether a literal is valid. */
#include "lib/event/converters.h"

#include <string.h>

/* Well-known binary starts with a byte for the byte order, and a word for the kind of shape. */
enum {
    WKB_LINE_STRING = 2,
    WKB_POLYGON = 3,
    WKB_HAS_SRID = 0x20000000, /* PostGIS's flag in that word: the next word is the SRID */
    WKB_WORD = 4,
    WKB_HEADER = 1 + WKB_WORD,
    WKB_COORDINATE = 8,
    WKB_POINT = 2 * WKB_COORDINATE,
    BOX_RING_POINTS = 5,
};

/* Each of these appends a literal, or returns false if the JSON has another form. */
typedef bool Spelling(GString *out, yyjson_val *json);

static bool append_number(GString *out, yyjson_val *json)
{
    size_t length = 0;
    const char *text = json_scalar(json, &length);
    if (!text || length == 0 || strspn(text, G_CSET_DIGITS "+-.eENaInfity") != length)
        return false;
    g_string_append(out, text);
    return true;
}

/* Copies `form`, with each lower-case letter replaced by the member of that name. */
static bool append_members(GString *out, yyjson_val *object, const char *form)
{
    for (; *form; form++) {
        if (!g_ascii_islower(*form))
            g_string_append_c(out, *form);
        else if (!append_number(out, yyjson_obj_getn(object, form, 1)))
            return false;
    }
    return true;
}

static bool spell_point(GString *out, yyjson_val *json)
{
    return append_members(out, json, "(x,y)");
}

static bool spell_line(GString *out, yyjson_val *json)
{
    return append_members(out, json, "{a,b,c}");
}

static bool spell_circle(GString *out, yyjson_val *json)
{
    return append_members(out, yyjson_obj_get(json, "center"), "(x,y),") &&
           append_number(out, yyjson_obj_get(json, "radius"));
}

static bool spell_vector(GString *out, yyjson_val *json)
{
    json_append(out, json);
    return yyjson_is_arr(json);
}

/* Connect writes a map with numbers for keys as an array of pairs. */
static bool spell_sparse_vector(GString *out, yyjson_val *json)
{
    yyjson_val *elements = yyjson_obj_get(json, "vector");
    yyjson_arr_iter pairs = yyjson_arr_iter_with(elements);
    g_string_append_c(out, '{');
    for (yyjson_val *pair = NULL; (pair = yyjson_arr_iter_next(&pairs));) {
        if (!append_number(out, yyjson_arr_get(pair, 0)) ||
            !append_number(g_string_append_c(out, ':'), yyjson_arr_get(pair, 1)))
            return false;
        if (yyjson_arr_iter_has_next(&pairs))
            g_string_append_c(out, ',');
    }
    /* Without a schema, an empty map is written as an object. */
    return (yyjson_is_arr(elements) || (yyjson_is_obj(elements) && !yyjson_obj_size(elements))) &&
           append_number(g_string_append(out, "}/"), yyjson_obj_get(json, "dimensions"));
}

static bool take_wkb(yyjson_val *json, Value *wkb)
{
    yyjson_val *text = yyjson_obj_get(json, "wkb");
    return yyjson_is_str(text) && convert_base64(yyjson_get_str(text), yyjson_get_len(text), wkb) &&
           wkb->length >= WKB_HEADER + WKB_WORD;
}

/* Where a number's nth lowest byte lies within it. */
static size_t place_of_byte(const Value *wkb, size_t nth, size_t size)
{
    return wkb->bytes[0] ? nth : size - 1 - nth;
}

static uint64_t read_bits(const Value *wkb, size_t at, size_t size)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits |= (uint64_t)(uint8_t)wkb->bytes[at + place_of_byte(wkb, i, size)] << 8 * i;
    return bits;
}

static void append_hex_word(GString *out, const Value *wkb, uint64_t word)
{
    for (size_t i = 0; i < WKB_WORD; i++)
        g_string_append_printf(out, "%02x", (uint8_t)(word >> 8 * place_of_byte(wkb, i, WKB_WORD)));
}

/* PostGIS reads the binary in hex. From other sources than PostGIS, the SRID is not yet in it. */
static bool spell_postgis(GString *out, yyjson_val *json)
{
    g_auto(Value) wkb = {0};
    if (!take_wkb(json, &wkb))
        return false;
    uint64_t kind = read_bits(&wkb, 1, WKB_WORD);
    const char *srid = kind & WKB_HAS_SRID ? NULL : yyjson_get_raw(yyjson_obj_get(json, "srid"));
    g_string_append_printf(out, "%02x", (uint8_t)wkb.bytes[0]);
    append_hex_word(out, &wkb, srid ? kind | WKB_HAS_SRID : kind);
    if (srid)
        append_hex_word(out, &wkb, g_ascii_strtoull(srid, NULL, 10));
    for (size_t i = WKB_HEADER; i < wkb.length; i++)
        g_string_append_printf(out, "%02x", (uint8_t)wkb.bytes[i]);
    return true;
}

/* The points of a line string, or of a polygon's only ring. */
typedef struct {
    Value wkb;
    size_t start;
    size_t count;
} Points;

static void points_clear(Points *points)
{
    value_clear(&points->wkb);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Points, points_clear)

static bool take_points(yyjson_val *json, uint64_t kind, Points *points)
{
    const Value *wkb = &points->wkb;
    points->start = WKB_HEADER + (kind == WKB_POLYGON ? 2 * WKB_WORD : WKB_WORD);
    if (!take_wkb(json, &points->wkb) || wkb->length <= points->start ||
        read_bits(wkb, 1, WKB_WORD) != kind)
        return false;
    points->count = read_bits(wkb, points->start - WKB_WORD, WKB_WORD);
    return wkb->length - points->start == points->count * WKB_POINT;
}

static void append_point(GString *out, const Points *points, size_t index)
{
    for (size_t i = 0; i < 2; i++) {
        uint64_t bits = read_bits(
            &points->wkb, points->start + index * WKB_POINT + i * WKB_COORDINATE, WKB_COORDINATE);
        Value coordinate = {.kind = VALUE_REAL};
        memcpy(&coordinate.real, &bits, sizeof bits);
        number_format(g_string_append_c(out, i ? ',' : '('), &coordinate);
    }
    g_string_append_c(out, ')');
}

static void append_points(GString *out, const Points *points, size_t count, const char *brackets)
{
    for (size_t i = 0; i < count; i++)
        append_point(g_string_append_c(out, i ? ',' : brackets[0]), points, i);
    g_string_append_c(out, brackets[1]);
}

/* Also a line segment, which is an open path of two points. */
static bool spell_path(GString *out, yyjson_val *json)
{
    g_auto(Points) points = {0};
    if (!take_points(json, WKB_LINE_STRING, &points))
        return false;
    yyjson_val *closed = yyjson_obj_get(yyjson_obj_get(json, "extensions"), "closed");
    append_points(out, &points, points.count, yyjson_equals_str(closed, "true") ? "()" : "[]");
    return true;
}

/* A ring ends with its first point again, and a polygon does not. */
static bool spell_polygon(GString *out, yyjson_val *json)
{
    g_auto(Points) ring = {0};
    if (!take_points(json, WKB_POLYGON, &ring))
        return false;
    append_points(out, &ring, MAX(ring.count - 1, 1), "()");
    return true;
}

static bool spell_box(GString *out, yyjson_val *json)
{
    g_auto(Points) ring = {0};
    if (!take_points(json, WKB_POLYGON, &ring) || ring.count != BOX_RING_POINTS)
        return false;
    append_point(out, &ring, 0);
    append_point(g_string_append_c(out, ','), &ring, 2); /* the opposite corner */
    return true;
}

static Spelling *find_spelling(const Type *type)
{
    static const struct {
        const char *name;
        Spelling *spell;
    } spellings[] = {
        {"point", spell_point},   {"line", spell_line},        {"circle", spell_circle},
        {"lseg", spell_path},     {"path", spell_path},        {"polygon", spell_polygon},
        {"box", spell_box},       {"geometry", spell_postgis}, {"geography", spell_postgis},
        {"vector", spell_vector}, {"halfvec", spell_vector},   {"sparsevec", spell_sparse_vector},
    };
    if (type->kind != TYPE_OTHER)
        return NULL;
    const char *dot = strrchr(type->sql, '.'); /* an extension may be in any schema */
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        if (g_str_equal(dot ? dot + 1 : type->sql, spellings[i].name))
            return spellings[i].spell;
    return NULL;
}

bool is_geometric(const Type *type)
{
    return find_spelling(type) != NULL;
}

bool convert_geometry(const Type *type, yyjson_val *json, Value *out, Refusal *refusal)
{
    g_autoptr(GString) literal = g_string_new(NULL);
    if (!find_spelling(type)(literal, json))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not the form in which Debezium sends %s",
                      type->display);
    return convert_text(type, literal->str, literal->len, out, refusal);
}
