#include "profile/labels.h"

#include <string.h>

uint32_t tk_profile_relabel(struct tk_profile *profile, uint32_t labels, uint32_t key,
                            uint32_t value)
{
	uint32_t rest = 0;

	for (; labels; labels = profile->labels.at[labels].rest) {
		struct tk_label label = profile->labels.at[labels];

		if (label.key != key)
			rest = tk_profile_intern(profile, labels, rest, label.key, label.value);
	}
	return value ? tk_profile_intern(profile, labels, rest, key, value) : rest;
}

uint32_t tk_profile_find_label(const struct tk_profile *profile, uint32_t labels, const char *key)
{
	while (labels && strcmp(tk_profile_text(profile, profile->labels.at[labels].key), key) != 0)
		labels = profile->labels.at[labels].rest;
	return profile->labels.at[labels].value;
}

uint32_t tk_profile_copy_labels(struct tk_profile *into, const struct tk_profile *from,
                                uint32_t labels)
{
	uint32_t copy = 0;

	for (; labels; labels = from->labels.at[labels].rest) {
		struct tk_label label = from->labels.at[labels];
		uint32_t key = tk_profile_string(into, tk_profile_text(from, label.key));
		uint32_t value = tk_profile_string(into, tk_profile_text(from, label.value));

		if (key)
			copy = tk_profile_intern(into, labels, copy, key, value);
	}
	return copy;
}

bool tk_profile_add_labels(struct tk_profile *profile, uint32_t *labels, const char *const *texts,
                           struct tk_error *err)
{
	for (; texts && *texts; texts++) {
		size_t len = strcspn(*texts, "=");

		if (!len || !(*texts)[len])
			return tk_fail(err, 0, "the label '%s' is not KEY=VALUE", *texts);
		uint32_t key =
			tk_profile_checked(profile, tk_strings_intern(&profile->strings, *texts, len));
		*labels =
			tk_profile_relabel(profile, *labels, key, tk_profile_string(profile, *texts + len + 1));
	}
	return !profile->failed || tk_fail_memory(err);
}

void tk_profile_add_marker(struct tk_profile *profile, struct tk_marker marker, const char *name,
                           const char *detail)
{
	uint32_t key = *detail ? tk_profile_string(profile, TK_LABEL_DETAIL) : 0;

	marker.name = tk_profile_string(profile, name);
	if (key)
		marker.labels =
			tk_profile_relabel(profile, marker.labels, key, tk_profile_string(profile, detail));
	tk_profile_checked(profile, tk_vec_push(&profile->markers, marker));
}
