#include "object/sections.h"

#include "base/codec.h"

#define PIECE_SIZE (64 * TK_KIB)
#define COMPRESS_ZSTD 2 /* ELFCOMPRESS_ZSTD, which older headers lack */
/* No real section shrinks by this factor. */
#define MOST_EXPANSION 1024

/* The stored bytes of a section, as far as they have been read. */
struct pieces {
	const struct tk_elf *elf;
	const struct tk_section *section;
	uint64_t done;
	struct tk_buffer last;
};

static void pieces_clear(struct pieces *pieces)
{
	tk_buffer_clear(&pieces->last);
}

/* It is empty at the end. */
static bool read_piece(struct pieces *pieces, struct tk_error *err)
{
	uint64_t file_off = pieces->section->file_off + pieces->done;
	uint64_t len = TK_MIN(PIECE_SIZE, pieces->section->size - pieces->done);

	pieces->done += len;
	return tk_elf_read(pieces->elf, file_off, len, &pieces->last, err);
}

static bool is_compressed(const struct tk_section *section)
{
	return section->flags & SHF_COMPRESSED || tk_starts_with(section->name, ".zdebug");
}

/* Gives the codec, and the size of the content. */
static const struct tk_codec *read_header(const struct pieces *pieces, struct tk_reader *r,
                                          uint64_t *size)
{
	uint8_t word_size = pieces->elf->word_size;

	if (!(pieces->section->flags & SHF_COMPRESSED)) {
		/* The older .zdebug form: "ZLIB" and a big-endian size. */
		tk_reader_skip(r, 4);
		*size = __builtin_bswap64(tk_read_u64(r));
		return &tk_codec_zlib;
	}
	uint32_t type = (uint32_t)tk_read_uint(r, word_size);
	*size = tk_read_uint(r, word_size);
	tk_reader_skip(r, word_size);
	return type == COMPRESS_ZSTD ? &tk_codec_zstd : &tk_codec_zlib;
}

static bool fail_damaged(const struct tk_section *section, struct tk_error *err)
{
	return tk_fail(err, 0, "it is damaged: %s does not decompress", section->name);
}

static bool run_codec(struct pieces *pieces, const struct tk_codec *codec, void *state,
                      struct tk_flow flow, uint64_t size, struct tk_spill *out,
                      struct tk_error *err)
{
	while (size || !flow.is_whole) {
		if (!tk_reader_left(&flow.in)) {
			if (!read_piece(pieces, err))
				return false;
			flow.in = tk_buffer_reader(&pieces->last);
		}
		/* One byte of room more shows content beyond the stated size. */
		size_t room = flow.room = TK_MIN(size + 1, PIECE_SIZE);
		size_t unread = tk_reader_left(&flow.in);
		if (!(flow.out = tk_buffer_extend(&out->tail, room)))
			return tk_fail_memory(err);
		bool ok = codec->step(state, &flow);
		size_t given = room - flow.room;
		out->tail.len -= flow.room;
		if (!ok || given > size || (!given && tk_reader_left(&flow.in) == unread))
			return fail_damaged(pieces->section, err);
		size -= given;
		if (!tk_spill_relieve(out, err))
			return false;
	}
	return true;
}

static bool decompress(struct pieces *pieces, struct tk_spill *out, struct tk_error *err)
{
	const struct tk_section *section = pieces->section;
	struct tk_flow flow = { tk_buffer_reader(&pieces->last) };
	uint64_t size;
	const struct tk_codec *codec = read_header(pieces, &flow.in, &size);

	if (!codec->begin)
		return tk_fail(err, 0, "%s is compressed with %s, which this build of takibi lacks",
		               section->name, codec->name);
	if (flow.in.bad || size > TK_LARGEST_SECTION || size / MOST_EXPANSION > section->size)
		return fail_damaged(section, err);
	void *state = codec->begin();
	if (!state)
		return tk_fail_memory(err);
	bool ok = run_codec(pieces, codec, state, flow, size, out, err);
	codec->end(state);
	return ok;
}

bool tk_elf_spill_section(const struct tk_elf *elf, const struct tk_section *section,
                          struct tk_spill *out, struct tk_error *err)
{
	tk_auto(pieces_clear) struct pieces pieces = { elf, section };

	if (section->size > TK_LARGEST_SECTION)
		return tk_fail(err, 0, "its %s is over 4 GiB, which is takibi's limit", section->name);
	if (!tk_elf_check_range(elf, section->file_off, section->size, err))
		return false;
	if (is_compressed(section))
		return read_piece(&pieces, err) && decompress(&pieces, out, err);
	while (pieces.done < section->size) {
		if (!read_piece(&pieces, err))
			return false;
		tk_buffer_add(&out->tail, pieces.last.data, pieces.last.len);
		if (!tk_spill_relieve(out, err))
			return false;
	}
	return true;
}

bool tk_elf_read_section(const struct tk_elf *elf, const struct tk_section *section,
                         struct tk_buffer *out, struct tk_error *err)
{
	if (!is_compressed(section))
		return tk_elf_read(elf, section->file_off, section->size, out, err);
	out->len = 0;
	struct tk_spill whole = { *out, .stays_in_memory = true };
	bool ok = tk_elf_spill_section(elf, section, &whole, err);
	*out = whole.tail;
	out->len = ok ? out->len : 0;
	return ok;
}
