/* Each setting, declared once: for the parser, for reloads and for the reference. */
#pragma once

#include "daemon/settings/settings.h"

#include <libconfig.h>

/* What is written, and in brackets the member that holds it. */
typedef enum {
    KIND_TEXT,     /* (char *) not empty */
    KIND_NAME,     /* (char *) letters, digits, ".", "_" and "-" */
    KIND_RELATION, /* (char *) as in SQL */
    KIND_POINTER,  /* (char *) a JSON Pointer */
    KIND_VERSION,  /* (char *) a column, or false for "" */
    KIND_CONSTANT, /* (char *) any scalar, kept as JSON */
    KIND_TEXTS,    /* (GStrv) */
    KIND_DURATION, /* (int64_t) */
    KIND_LIMIT,    /* (int64_t) a duration, or "never" */
    KIND_SIZE,     /* (int64_t) */
    KIND_COUNT,    /* (int) */
    KIND_CHOICE,   /* (an enum) */
    KIND_FLAG,     /* (bool) */
    KIND_OFF,      /* (bool) only false may be written, which makes the member true */
    KIND_FIELDS,   /* (GPtrArray of FieldSpec) */
    KIND_SECTION,  /* read by settings_load() itself */
} SettingKind;

static inline bool kind_is_string(SettingKind kind)
{
    return kind <= KIND_CONSTANT;
}

typedef struct {
    const char *path; /* "a.b" is `b` in group `a` */
    SettingKind kind;
    size_t offset;
    const char *help;
    const char *fallback; /* the default, as it would be written without quotes */
    const char *unset;    /* or what leaving it out means, in words; neither is "none" */
    int64_t least;
    int64_t most;               /* 0 for no limit */
    const char *const *choices; /* in the enum's order; "" cannot be chosen */
} Setting;

/* A group that holds settings: the file, a pipeline, or an entry of `fields`. */
typedef struct {
    const char *title;
    const char *place; /* "belongs ..." */
    const Setting *settings;
    size_t count;
} Scope;

extern const Scope file_scope;
extern const Scope pipeline_scope;
extern const Scope field_scope;

/* One scope being read into its structure. */
typedef struct {
    const char *file;
    GPtrArray *mistakes;
    const Scope *scope;
    void *target;
    Origins *origins;
    const char *prefix; /* of the paths in `origins` */
} Reading;

/* scope.c */
void scope_set_defaults(const Scope *scope, void *target);
void scope_read(const Reading *reading, const config_setting_t *group);
void scope_clear(const Scope *scope, void *target);

/* Appends a text that is the same only for the same values. */
void scope_dump(const Scope *scope, const void *target, GString *out);

/* values.c: sets the member at `out`, or returns what is wrong. Not for fields or sections. */
char *setting_parse(const Setting *setting, const config_setting_t *written, void *out);
char *setting_parse_text(const Setting *setting, const char *text, void *out);

/* The words that may be chosen, with `separator` between them. */
char *setting_join_choices(const Setting *setting, const char *separator);

/* source.c: reads and parses the file, or adds a mistake. */
bool source_load(config_t *config, const char *file, GPtrArray *mistakes);

/* validate.c: what no setting shows alone. These also fill in defaults that depend on others. */
void validate_file(const Settings *settings, GPtrArray *problems);
void validate_secrets(Settings *settings, GPtrArray *problems);
void validate_pipeline(PipelineSettings *pipeline, GPtrArray *problems);
