/* libdw before 0.191 cannot read one, and a later one would open it by itself. So each unit is made
 * a .dwo file again. */
#include "object/dwarf_package.h"

#include "object/sections.h"

#define MOST_COLUMNS 16
#define OFFSETS_HEADER_SIZE 8

/* The ids of the index's columns. GNU's version 2 has another meaning for the last. */
enum column {
	INFO = 1,
	ABBREV = 3,
	LINE = 4,
	STR_OFFSETS = 6,
	RNGLISTS = 8,
};

struct unit {
	uint32_t version;
	uint32_t column_count;
	struct tk_reader columns;
	struct tk_reader offsets;
	struct tk_reader sizes;
};

bool tk_dwarf_package_load(struct tk_dwarf_package *package, const struct tk_elf *elf)
{
	const struct tk_section *index = tk_elf_section(elf, ".debug_cu_index");

	return index && tk_elf_read_section(elf, index, &package->index, NULL) &&
	       (package->bytes = tk_dwarf_image(elf, ".dwo", &package->image, NULL));
}

void tk_dwarf_package_clear(struct tk_dwarf_package *package)
{
	tk_spill_clear(&package->image);
	tk_buffer_clear(&package->index);
	*package = (struct tk_dwarf_package){ 0 };
}

/* From 1, or 0 if there is none. */
static uint64_t find_row(struct tk_reader ids, struct tk_reader rows, uint64_t id)
{
	uint64_t count = rows.len / sizeof(uint32_t);
	uint64_t step = id >> 32 | 1;

	for (uint64_t tries = 0; tries < count; tries++) {
		uint64_t slot = (id + tries * step) & (count - 1);
		struct tk_reader at = tk_reader_at(&ids, slot * sizeof(id));
		uint32_t row = tk_peek_u32(&rows, slot * sizeof(row));

		if (!row || tk_read_u64(&at) == id)
			return row;
	}
	return 0;
}

static bool find_unit(struct tk_reader r, uint64_t id, struct unit *unit)
{
	unit->version = tk_read_u32(&r);
	unit->column_count = tk_read_u32(&r);
	uint64_t unit_count = tk_read_u32(&r);
	uint64_t slot_count = tk_read_u32(&r);
	struct tk_reader ids = tk_read_slice(&r, slot_count * sizeof(uint64_t));
	uint64_t row = find_row(ids, tk_read_slice(&r, slot_count * sizeof(uint32_t)), id);
	uint64_t row_size = unit->column_count * sizeof(uint32_t);

	if (!row || row > unit_count || unit->column_count > MOST_COLUMNS)
		return false;
	unit->columns = tk_read_slice(&r, row_size);
	tk_reader_skip(&r, (row - 1) * row_size);
	unit->offsets = tk_read_slice(&r, row_size);
	tk_reader_skip(&r, (unit_count - 1) * row_size);
	unit->sizes = tk_read_slice(&r, row_size);
	return !r.bad;
}

static struct tk_dwarf_part part_of(const struct tk_dwarf_package *package, const struct unit *unit,
                                    enum column column, const char *name)
{
	struct tk_reader section = tk_dwarf_image_section(package->bytes, name);

	for (size_t at = 0; at < unit->columns.len; at += sizeof(uint32_t)) {
		if (tk_peek_u32(&unit->columns, at) != column || (column == RNGLISTS && unit->version < 5))
			continue;
		tk_reader_skip(&section, tk_peek_u32(&unit->offsets, at));
		return (struct tk_dwarf_part){ name,
			                           tk_read_slice(&section, tk_peek_u32(&unit->sizes, at)) };
	}
	return (struct tk_dwarf_part){ name };
}

/* All units share the strings, and each takes only its own. No two of its offsets are alike. */
static void take_strings(struct tk_reader all, struct tk_reader offsets, size_t header_size,
                         struct tk_buffer *own, struct tk_buffer *own_offsets)
{
	struct tk_reader header = tk_read_slice(&offsets, header_size);

	tk_buffer_add(own_offsets, header.data, header.len);
	while (tk_reader_left(&offsets) >= sizeof(uint32_t) && own->len <= 2 * all.len) {
		const char *text = tk_peek_string(&all, tk_read_u32(&offsets));

		tk_buffer_add_uint(own_offsets, own->len, sizeof(uint32_t));
		tk_buffer_add(own, text, strlen(text) + 1);
	}
}

uint8_t *tk_dwarf_package_unit(const struct tk_dwarf_package *package, uint64_t id,
                               struct tk_spill *image)
{
	tk_auto(tk_buffer_clear) struct tk_buffer strings = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer offsets = { 0 };
	struct unit unit;

	if (!package->bytes || !find_unit(tk_buffer_reader(&package->index), id, &unit))
		return NULL;
	take_strings(tk_dwarf_image_section(package->bytes, ".debug_str.dwo"),
	             part_of(package, &unit, STR_OFFSETS, ".debug_str_offsets.dwo").bytes,
	             unit.version < 5 ? 0 : OFFSETS_HEADER_SIZE, &strings, &offsets);
	const struct tk_dwarf_part parts[] = {
		part_of(package, &unit, INFO, ".debug_info.dwo"),
		part_of(package, &unit, ABBREV, ".debug_abbrev.dwo"),
		part_of(package, &unit, LINE, ".debug_line.dwo"),
		part_of(package, &unit, RNGLISTS, ".debug_rnglists.dwo"),
		{ ".debug_str_offsets.dwo", tk_buffer_reader(&offsets) },
		{ ".debug_str.dwo", tk_buffer_reader(&strings) },
	};
	return strings.failed || offsets.failed
	           ? NULL
	           : tk_dwarf_image_of_parts(package->bytes, parts, TK_COUNT(parts), image);
}
