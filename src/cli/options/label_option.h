/* The option that gives labels to what is recorded or pushed. Main thread only. */
#pragma once

#include "cli/options/options.h"

/* "KEY=VALUE", which are borrowed. Once it has any, it ends with a NULL. */
typedef TK_VEC(const char *) tk_label_list;
struct tk_option_group tk_label_options(tk_label_list *labels);
