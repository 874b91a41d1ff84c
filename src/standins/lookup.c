#include "standins/lookup.h"

void tk_lookup_clear(struct tk_lookup *lookup)
{
	tk_blobs_clear(&lookup->names);
	tk_blobs_clear(&lookup->texts);
}

void tk_lookup_set(struct tk_lookup *lookup, struct tk_slice name, struct tk_slice text)
{
	uint32_t text_id = tk_blobs_intern(&lookup->texts, text.at, text.len);
	uint32_t id = text_id ? tk_blobs_intern(&lookup->names, name.at, name.len) : 0;

	if (id)
		tk_blob_at(&lookup->names, id)->link = text_id;
	lookup->failed |= !id;
}

const char *tk_lookup_get(const struct tk_lookup *lookup, const char *name)
{
	uint32_t id = lookup->names.ids.len ? tk_blobs_find(&lookup->names, name, strlen(name)) : 0;

	return id ? tk_blob_at(&lookup->texts, tk_blob_at(&lookup->names, id)->link)->bytes : NULL;
}
