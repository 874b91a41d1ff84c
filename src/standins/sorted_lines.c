#include "standins/sorted_lines.h"

#include <inttypes.h>

#include "format/lines.h"

bool tk_line_counts_add(struct tk_line_counts *counts, uint32_t entry, uint64_t count)
{
	uint64_t place = tk_map_get(&counts->places, entry);

	if (!place)
		return tk_vec_push(&counts->list, (struct tk_line_count){ entry, count }) &&
		       tk_map_put(&counts->places, entry, counts->list.len);
	counts->list.at[place - 1].count += count;
	return true;
}

void tk_line_counts_clear(struct tk_line_counts *counts)
{
	tk_vec_clear(&counts->list);
	tk_map_clear(&counts->places);
}

void tk_sorted_lines_clear(struct tk_sorted_lines *lines)
{
	tk_blobs_clear(&lines->names);
	tk_trie_clear(&lines->trie);
	tk_line_counts_clear(&lines->counts);
}

bool tk_sorted_lines_split(struct tk_sorted_lines *lines, struct tk_slice text, tk_ids *ids)
{
	const char *end = tk_slice_end(text);
	struct tk_slice name;

	do {
		name = tk_slice_take(&text, ';');
		uint32_t id = tk_blobs_intern(&lines->names, name.at, name.len);
		if (!id || !tk_vec_push(ids, id))
			return false;
	} while (tk_slice_end(name) < end);
	return true;
}

struct links {
	uint32_t first_child;
	uint32_t next_sibling;
	uint32_t place; /* among the counts, plus 1; or 0 */
};

/* The line that ends with a name, or the lines that go on from it. Others can come between the two:
 * "a", "a b", "a;b". */
struct piece {
	const struct tk_blob *name;
	size_t start; /* in the line */
	uint32_t entry;
	bool goes_on;
};

typedef TK_VEC(struct piece) pieces;

/* -1 at the line's end. */
static int byte_at(const struct piece *piece, size_t offset)
{
	if (offset < piece->name->len)
		return (uint8_t)piece->name->bytes[offset];
	return piece->goes_on ? ';' : -1;
}

static int last_first(const void *left, const void *right)
{
	const struct piece *a = left;
	const struct piece *b = right;
	size_t same =
		tk_common_prefix(a->name->bytes, b->name->bytes, TK_MIN(a->name->len, b->name->len));

	return byte_at(b, same) - byte_at(a, same);
}

static bool push_children(const struct tk_sorted_lines *lines, const struct links *links,
                          uint32_t parent, size_t start, pieces *waiting)
{
	size_t first = waiting->len;

	for (uint32_t id = links[parent].first_child; id; id = links[id].next_sibling) {
		const struct tk_blob *name = tk_blob_at(&lines->names, lines->trie.values.at[id]);

		if ((links[id].first_child &&
		     !tk_vec_push(waiting, (struct piece){ name, start, id, true })) ||
		    (links[id].place && !tk_vec_push(waiting, (struct piece){ name, start, id, false })))
			return false;
	}
	if (links[links[parent].first_child].next_sibling)
		qsort(waiting->at + first, waiting->len - first, sizeof(*waiting->at), last_first);
	return true;
}

static struct links *link_entries(const struct tk_sorted_lines *lines)
{
	uint32_t count = (uint32_t)lines->trie.values.len;
	struct links *links = reallocarray(NULL, count, sizeof(*links));

	for (uint32_t id = 0; links && id < count; id++) {
		uint32_t parent = tk_trie_parent(&lines->trie, id);

		links[id] = (struct links){ .next_sibling = id ? links[parent].first_child : 0 };
		links[parent].first_child = id;
	}
	for (uint32_t i = 0; links && i < lines->counts.list.len; i++)
		links[lines->counts.list.at[i].entry].place = i + 1;
	return links;
}

bool tk_sorted_lines_write(const struct tk_sorted_lines *lines, FILE *out)
{
	tk_auto_free struct links *links = link_entries(lines);
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	tk_auto(tk_vec_clear) pieces waiting = { 0 };

	if (!links || !push_children(lines, links, 0, 0, &waiting))
		return false;
	while (waiting.len) {
		struct piece piece = waiting.at[--waiting.len];

		text.len = piece.start;
		uint8_t *to = tk_buffer_extend(&text, piece.name->len + 1);
		if (!to || (piece.goes_on && !push_children(lines, links, piece.entry, text.len, &waiting)))
			return false;
		memcpy(to, piece.name->bytes, piece.name->len);
		to[piece.name->len] = piece.goes_on ? ';' : ' ';
		if (piece.goes_on)
			continue;
		fwrite_unlocked(text.data, 1, text.len, out);
		fprintf(out, "%" PRIu64 "\n", lines->counts.list.at[links[piece.entry].place - 1].count);
		if (ferror_unlocked(out))
			break;
	}
	return true;
}
