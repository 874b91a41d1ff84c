/* Choosing one of a profile's events by name, and telling of the others. Main thread only. */
#pragma once

#include "base/error.h"
#include "profile/view.h"

/* Points the view at the event of that name, and hides the others. A name may leave out perf's
 * modifiers. For NULL it takes the default, and hides none. */
bool tk_choose_event(const struct tk_profile *profile, const char *name, struct tk_view *view,
                     struct tk_error *err);

/* For an output that shows one event: names the others in a note, unless the user has chosen. */
void tk_say_other_events(const struct tk_profile *profile, const struct tk_view *view);
