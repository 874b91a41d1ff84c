/* Samples of Ruby's objects, through its hooks on their creation and their collection. What an
 * object holds outside its slot comes from malloc, and gets its class here. It serves each Ruby
 * from 3.1 on without being built for one, so it finds Ruby's functions by name. */
#pragma once

#include <stdbool.h>

/* For the preloaded library: starts, if this is a Ruby, once that is ready. */
void tk_ruby_hooks_await(void);
void tk_ruby_hooks_after_fork(void);

/* These need the GVL, and the first an open ring. The second collects garbage first, if asked to.
 */
void tk_ruby_hooks_start(void);
void tk_ruby_hooks_stop(bool collects);
