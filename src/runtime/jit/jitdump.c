/* The format is in Linux's tools/perf/Documentation/jitdump-specification.txt. */
#include "runtime/jit/register.h"

#define MAGIC 0x4a695444
#define HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define HAS_OWN_CLOCK 1
#define IDS_SIZE 8 /* a pid and a tid */
#define MOST_LINES (8 << 20)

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
	entry.line_count = 0;
	tk_jit_register_add(names, entry, name, strlen(name));
}

/* It keeps the lines of the first file only: the others are of inlined code. */
static void read_lines(struct tk_jit_register *names, struct tk_reader *r)
{
	struct tk_jit_entry *entry = &names->announced;

	*entry = (struct tk_jit_entry){ tk_read_u64(r), .first_line = (uint32_t)names->lines.len };
	for (uint64_t count = tk_read_u64(r); count && names->lines.len < MOST_LINES; count--) {
		struct tk_jit_line line = { .mem_addr = tk_read_u64(r) };

		line.line = (uint32_t)tk_read_u64(r);
		const char *path = tk_read_string(r);
		uint32_t file = strcmp(path, "\xff")
		                    ? tk_strings_intern(&names->strings, path, strlen(path))
		                    : entry->file;
		if (r->bad)
			return;
		entry->file = entry->file ?: file;
		line.line = file == entry->file ? line.line : 0;
		entry->line_count += tk_vec_push(&names->lines, line);
	}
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
