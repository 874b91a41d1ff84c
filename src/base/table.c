#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static void seat(struct tk_index *index, uint64_t slot)
{
	size_t i = (slot >> 32) & (index->cap - 1);

	while (index->slots[i])
		i = (i + 1) & (index->cap - 1);
	index->slots[i] = slot;
}

/* Makes room for one more row in both the rows and the index. */
static bool make_room(struct tk_raw_table *table, size_t row_size)
{
	struct tk_index *index = &table->index;
	struct tk_index grown = { .cap = index->cap ? index->cap : 64, .indexed = index->indexed };

	if (!table->rows.len && !tk_raw_vec_resize(&table->rows, 1, row_size))
		return false;
	if (table->rows.len >= INT32_MAX ||
	    !tk_raw_vec_reserve(&table->rows, table->rows.len + 1, row_size))
		return false;
	while (table->rows.len * 3 >= grown.cap * 2)
		grown.cap *= 2;
	if (grown.cap == index->cap)
		return true;
	grown.slots = calloc(grown.cap, sizeof(*grown.slots));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < index->cap; i++) {
		if (index->slots[i])
			seat(&grown, index->slots[i]);
	}
	free(index->slots);
	*index = grown;
	return true;
}

/* Steps *probe, which starts as the hash, to the next id with that hash. 0 at the end. */
static uint32_t next_candidate(const struct tk_index *index, uint32_t hash, size_t *probe)
{
	for (;;) {
		uint64_t slot = index->slots[(*probe)++ & (index->cap - 1)];

		if (!slot || slot >> 32 == hash)
			return (uint32_t)slot;
	}
}

static uint32_t index_next_row(struct tk_index *index, uint32_t hash)
{
	seat(index, (uint64_t)hash << 32 | ++index->indexed);
	return (uint32_t)index->indexed;
}

uint32_t tk_raw_table_intern(struct tk_raw_table *table, const void *row, size_t row_size)
{
	struct tk_index *index = &table->index;

	if (!make_room(table, row_size))
		return 0;
	char *rows = table->rows.at;
	while (index->indexed + 1 < table->rows.len)
		index_next_row(index,
		               (uint32_t)tk_hash_bytes(rows + (index->indexed + 1) * row_size, row_size));

	uint32_t hash = (uint32_t)tk_hash_bytes(row, row_size);
	size_t probe = hash;
	for (uint32_t id; (id = next_candidate(index, hash, &probe));) {
		if (memcmp(rows + id * row_size, row, row_size) == 0)
			return id;
	}
	memcpy(rows + table->rows.len++ * row_size, row, row_size);
	return index_next_row(index, hash);
}

void tk_table_clear(void *table)
{
	struct tk_raw_table *raw = table;

	free(raw->rows.at);
	free(raw->index.slots);
	*raw = (struct tk_raw_table){ 0 };
}

void tk_strings_clear(struct tk_strings *strings)
{
	for (size_t i = 0; i < strings->texts.len; i++)
		free(strings->texts.at[i]);
	tk_table_clear(&strings->texts);
}

uint32_t tk_strings_intern(struct tk_strings *strings, const char *text, size_t len)
{
	struct tk_index *index = &strings->texts.table.index;

	len = len ? strnlen(text, len) : 0;
	if (!len || !make_room(&strings->texts.table, sizeof(char *)))
		return 0;
	uint32_t hash = (uint32_t)tk_hash_bytes(text, len);
	size_t probe = hash;
	for (uint32_t id; (id = next_candidate(index, hash, &probe));) {
		const char *known = strings->texts.at[id];

		if (strncmp(known, text, len) == 0 && !known[len])
			return id;
	}
	char *copy = strndup(text, len);
	if (!copy)
		return 0;
	strings->texts.at[strings->texts.len++] = copy;
	return index_next_row(index, hash);
}
