/* The source of the labels and markers that a program gives its own recording. A process has one at
 * a time. */
#pragma once

#include "source/source.h"

extern const struct tk_source_ops tk_source_notes;

/* Adds a LABEL or a MARK event for the calling thread, if the source is open. Any thread. */
void tk_notes_add(enum tk_event_type type, const struct tk_note *note);

/* For a forked child: forgets the parent's source. */
void tk_notes_after_fork(void);
