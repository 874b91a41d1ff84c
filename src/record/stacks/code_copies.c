#include "record/stacks/code_copies.h"

#include "base/text.h"

/* A piece is hot from this many samples, if they are also this part of all. */
#define LEAST_SAMPLES 5
#define SMALLEST_PART 400
#define MOST_READS 8
#define LARGEST_PIECE (256 * TK_KIB)
#define MOST_KEPT_BYTES (4 * TK_MIB)
#define MOST_PIECES 100000

struct piece {
	uint64_t samples;
	uint64_t hash; /* of the bytes at the last read */
	unsigned reads;
};

void tk_code_copies_clear(struct tk_code_copies *copies)
{
	for (size_t i = 0; i < copies->pieces.cap; i++)
		free(tk_map_pointer(copies->pieces.slots[i].value));
	tk_map_clear(&copies->pieces);
}

static struct piece *piece_of(struct tk_code_copies *copies, uint64_t key)
{
	struct piece *known = tk_map_get_pointer(&copies->pieces, key);
	tk_auto_free struct piece *piece =
		known || copies->pieces.len == MOST_PIECES ? NULL : calloc(1, sizeof(*piece));

	return piece && tk_map_put_pointer(&copies->pieces, key, piece) ? tk_move(piece) : known;
}

void tk_code_copies_count(struct tk_code_copies *copies, struct tk_profile *profile, pid_t pid,
                          const struct tk_generated_code *code, uint64_t all_ticks)
{
	struct piece *piece = piece_of(copies, code->key);
	struct tk_remote remote = tk_remote_of(pid);

	if (!piece || ++piece->samples < TK_MAX(LEAST_SAMPLES, all_ticks / SMALLEST_PART) ||
	    piece->reads >= MOST_READS || code->size > LARGEST_PIECE ||
	    copies->kept_bytes + code->size > MOST_KEPT_BYTES)
		return;
	tk_auto_free uint8_t *bytes = malloc(3 * code->size + 1);
	piece->reads++;
	if (!bytes || !tk_remote_read(&remote, code->mem_addr, bytes, code->size))
		return;
	uint64_t earlier = piece->hash;
	piece->hash = tk_hash_bytes(bytes, code->size);
	if (piece->hash != earlier)
		return;
	char *hex = (char *)bytes + code->size;
	tk_format_hex(hex, tk_reader_of(bytes, code->size));
	tk_profile_append(profile, code_copies, code->key, code->mem_addr, tk_arch_host()->machine,
	                  tk_profile_string(profile, hex));
	piece->reads = MOST_READS;
	copies->kept_bytes += code->size;
}
