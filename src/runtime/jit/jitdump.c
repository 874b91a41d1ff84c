/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "runtime/jit/register.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define HAS_OWN_CLOCK 1
#define IDS_SIZE 8 /* a pid and a tid */
#define MOST_LINES (8 << 20)
#define LINE_SIZE 16 /* of an entry, before its file's name */
#define SAME_FILE "\xff"
#define MOST_PADDING 7
/* V8 (src/diagnostics/perf-jit.cc) puts this in the header's padding. It adds the size of an ELF
 * header to each line's address, to suit the files that `perf inject` makes. */
#define V8_MARK 0xdeadbeef
#define V8_LINE_SHIFT 64

enum record {
	CODE_LOAD,
	CODE_MOVE,
	DEBUG_INFO,
};

static void read_load(struct tk_jit_register *names, struct tk_reader *r, uint64_t time_ns)
{
	struct tk_jit_entry entry = { .time_ns = time_ns };

	tk_reader_skip(r, IDS_SIZE + sizeof(uint64_t));
	entry.mem_addr = tk_read_u64(r);
	entry.size = tk_read_u64(r);
	tk_read_u64(r);
	const char *name = tk_read_string(r);
	if (names->announced.mem_addr == entry.mem_addr) {
		entry.file = names->announced.file;
		entry.first_line = names->announced.first_line;
		entry.line_count = names->announced.line_count;
	}
	names->announced = (struct tk_jit_entry){ 0 };
	tk_jit_register_add(names, entry, name, strlen(name));
}

static void read_move(struct tk_jit_register *names, struct tk_reader *r, uint64_t time_ns)
{
	tk_reader_skip(r, IDS_SIZE + sizeof(uint64_t));
	uint32_t id = tk_jit_register_find(names, tk_read_u64(r), UINT64_MAX);
	uint64_t mem_addr = tk_read_u64(r);

	if (!id || r->bad)
		return;
	struct tk_jit_entry entry = names->entries.at[id - 1];
	const char *name = tk_strings_get(&names->strings, entry.name);
	entry.mem_addr = mem_addr;
	entry.time_ns = time_ns;
	tk_jit_register_add(names, entry, name, strlen(name));
}

/* Reads entries whose file names end at a NUL, or are passed over if their size is given. It keeps
 * the lines of the first file only: the others are of inlined code. False unless the entries make
 * sense, and fill the record up to its padding. */
static bool read_entries(struct tk_jit_register *names, struct tk_reader r, uint64_t count,
                         size_t path_size)
{
	struct tk_jit_entry *entry = &names->announced;
	bool is_near = true;

	names->lines.len = entry->first_line;
	entry->file = entry->line_count = 0;
	for (; count && names->lines.len < MOST_LINES; count--) {
		struct tk_jit_line line = { tk_read_u64(&r) - names->line_shift - entry->mem_addr };

		line.line = (uint32_t)tk_read_u64(&r);
		tk_reader_skip(&r, path_size);
		const char *path = path_size ? SAME_FILE : tk_read_string(&r);
		uint32_t file = strcmp(path, SAME_FILE)
		                    ? tk_strings_intern(&names->strings, path, strlen(path))
		                    : entry->file;
		if (r.bad)
			return false;
		is_near &= line.code_offset <= TK_JIT_LARGEST_CODE;
		entry->file = entry->file ?: file;
		line.line = file == entry->file ? line.line : 0;
		entry->line_count += tk_vec_push(&names->lines, line);
	}
	return is_near && tk_reader_left(&r) <= MOST_PADDING;
}

/* The V8 of Node 20 to 24 can write a script's name from memory that it has freed, NULs and all.
 * The names of a record then have one size, which follows from the record's. */
static void read_lines(struct tk_jit_register *names, struct tk_reader *r)
{
	struct tk_jit_entry *entry = &names->announced;

	*entry = (struct tk_jit_entry){ tk_read_u64(r), .first_line = (uint32_t)names->lines.len };
	uint64_t count = tk_read_u64(r);
	if (!count || read_entries(names, *r, count, 0) || !names->line_shift)
		return;
	size_t left = tk_reader_left(r);
	for (size_t size = left / count; size > LINE_SIZE && left - size * count <= MOST_PADDING;
	     size--) {
		if (read_entries(names, *r, count, size - LINE_SIZE))
			return;
	}
	names->lines.len = entry->first_line;
	entry->file = entry->line_count = 0;
}

size_t tk_jit_read_jitdump(struct tk_jit_register *names, struct tk_reader bytes, uint64_t since_ns)
{
	if (!names->has_header) {
		uint32_t size = tk_peek_u32(&bytes, 8);

		if (bytes.len >= HEADER_SIZE && (tk_peek_u32(&bytes, 0) != MAGIC || size < HEADER_SIZE))
			return SIZE_MAX;
		if (bytes.len < HEADER_SIZE || bytes.len < size)
			return 0;
		names->has_own_clock = tk_peek_u32(&bytes, 32) & HAS_OWN_CLOCK;
		names->line_shift = tk_peek_u32(&bytes, 16) == V8_MARK ? V8_LINE_SHIFT : 0;
		names->has_header = true;
		tk_reader_skip(&bytes, size);
	}
	for (uint32_t size; tk_reader_left(&bytes) >= RECORD_HEADER_SIZE &&
	                    (size = tk_peek_u32(&bytes, bytes.pos + 4)) <= tk_reader_left(&bytes);) {
		struct tk_reader record = tk_read_slice(&bytes, size);
		uint32_t type = (uint32_t)tk_read_u64(&record);
		uint64_t stamp = tk_read_u64(&record);
		uint64_t time_ns = names->has_own_clock ? since_ns : stamp;

		if (record.bad)
			return SIZE_MAX;
		if (type == CODE_LOAD)
			read_load(names, &record, time_ns);
		else if (type == CODE_MOVE)
			read_move(names, &record, time_ns);
		else if (type == DEBUG_INFO)
			read_lines(names, &record);
	}
	return bytes.pos;
}
