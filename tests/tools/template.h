/*
 * Text with placeholders that an event fills in:
 *
 *     $key  $amount  $sequence   the event's numbers
 *     $uuid                      a uuid whose last group is the key, in decimal digits
 *     $now                       microseconds since 1970
 */
#pragma once

#include "stream.h"

#include <glib.h>

typedef struct Template Template;

/* `text` must outlive the template. Whatever is not a placeholder stands for itself. */
Template *template_new(const char *text);
void template_free(Template *template);

/* The result is valid until the next call. */
const GString *template_fill(Template *template, const StreamEvent *event);
