/* See Objects/lnotab_notes.txt, and from 3.11 InternalDocs/code_objects.md. */
#include "runtime/python/lines.h"

#define UNIT_BYTES 2

static bool add(tk_python_lines *lines, uint64_t position, uint32_t line)
{
	if (lines->len && lines->at[lines->len - 1].position == position)
		lines->len--;
	return (lines->len && lines->at[lines->len - 1].line == line) ||
	       tk_vec_push(lines, (struct tk_python_line){ position, line });
}

/* Pairs of a step in bytes and a change of line, which applies after the step. */
static bool decode_steps(tk_python_lines *lines, struct tk_reader *r, uint32_t line)
{
	bool ok = add(lines, 0, line);

	for (uint64_t position = 0; ok && tk_reader_left(r) >= 2;) {
		position += tk_read_u8(r);
		line += (uint32_t)(int8_t)tk_read_u8(r);
		ok = add(lines, position, line);
	}
	return ok;
}

/* Pairs of a length in bytes and a change of line, which applies to that range. Frames count in
 * units. Code that has no line of its own is left with the one before it, here and below. */
static bool decode_ranges(tk_python_lines *lines, struct tk_reader *r, uint32_t line)
{
	uint64_t position = 0;

	while (tk_reader_left(r) >= 2) {
		uint8_t length = tk_read_u8(r);
		uint8_t change = tk_read_u8(r);

		line += change == 0x80 ? 0 : (uint32_t)(int8_t)change;
		if (!add(lines, position / UNIT_BYTES, line))
			return false;
		position += length;
	}
	return add(lines, position / UNIT_BYTES, 0);
}

/* Six bits a byte, the lowest first. The lowest of all is the sign. */
static uint32_t read_change(struct tk_reader *r)
{
	uint32_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 32; shift += 6)
		value |= (uint32_t)((byte = tk_read_u8(r)) & 0x3f) << shift;
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. The others are mostly about columns. */
static bool decode_locations(tk_python_lines *lines, struct tk_reader *r, uint32_t line)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		NO_LOCATION = 15
	};
	uint64_t position = 0;

	while (tk_reader_left(r)) {
		uint8_t first = tk_read_u8(r);
		uint32_t form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form > SAME_LINE && form != NO_LOCATION)
			line += form < NO_COLUMNS ? form - SAME_LINE : read_change(r);
		if (!add(lines, position, line))
			return false;
		position += (first % 8 + UINT64_C(1)) * UNIT_BYTES;
	}
	return add(lines, position, 0);
}

bool tk_python_decode_lines(tk_python_lines *lines, int minor, struct tk_reader table,
                            uint32_t first_line)
{
	return (minor < 10    ? decode_steps
	        : minor == 10 ? decode_ranges
	                      : decode_locations)(lines, &table, first_line);
}

uint32_t tk_python_line_at(const tk_python_lines *lines, int32_t position, uint32_t first_line)
{
	if (position < 0)
		return position >= -UNIT_BYTES ? first_line : 0;
	size_t rank = tk_raw_vec_rank(&lines->raw, sizeof(*lines->at), (uint64_t)position);

	return rank ? lines->at[rank - 1].line : 0;
}
