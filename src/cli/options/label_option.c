#include "cli/options/label_option.h"

#include <string.h>

static const struct tk_option label_options[] = {
	{ TK_LONG_ONLY, "label", "KEY=VALUE", "give every sample this label; may be repeated" },
	{ 0 },
};

static bool take_label(void *context, __attribute__((unused)) int id, const char *argument,
                       struct tk_error *err)
{
	tk_label_list *labels = context;

	if (*argument == '=' || !strchr(argument, '='))
		return tk_fail(err, 0, "'%s' is not KEY=VALUE", argument);
	if (!tk_vec_resize(labels, (labels->len ?: 1) + 1))
		return tk_fail_memory(err);
	labels->at[labels->len - 2] = argument;
	return true;
}

struct tk_option_group tk_label_options(tk_label_list *labels)
{
	return (struct tk_option_group){ label_options, take_label, labels };
}
