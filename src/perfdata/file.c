/* The layouts are those of the kernel's tools/perf/Documentation/perf.data-file-format.txt. */
#include "perfdata/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "format/lines.h"

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define RECORD_HEADER_SIZE 8
#define SECTION_SIZE 16
#define FEATURE_COUNT 256
#define LARGEST_SECTION (256 * TK_MIB)
#define UNPACK_SIZE (256 * TK_KIB)

/* The records that perf itself adds. */
enum {
	FIRST_OWN_RECORD = 64,
	ATTR = 64,
	TRACING_DATA = 66,
	BUILD_ID = 67,
	AUX_TRACE = 71,
	EVENT_UPDATE = 78,
	FEATURE = 80,
	COMPRESSED = 81,
	COMPRESSED_ALIGNED = 83,
};

#define UPDATE_OF_NAME 2

/* The file form, which need not start at the start of its descriptor. */
struct container {
	int fd;
	uint64_t base_file_off;
	uint64_t size;
	uint64_t budget; /* sections can overlap, so all reads together are bounded */
};

void tk_perf_file_clear(struct tk_perf_file *file)
{
	tk_perf_header_clear(&file->header);
	if (file->has_spool)
		tk_close(&file->section.fd);
	tk_stream_clear(&file->section);
	if (file->decompressor)
		tk_codec_zstd.end(file->decompressor);
	tk_buffer_clear(&file->unpacked);
}

/* Reads an offset and a size from `where`, and replaces out's content with that section. */
static bool read_section(struct container *c, struct tk_reader *where, struct tk_buffer *out)
{
	uint64_t file_off = tk_read_u64(where);
	uint64_t size = tk_read_u64(where);

	out->len = 0;
	if (where->bad || size > c->budget ||
	    (size && (file_off > c->size || size > c->size - file_off)))
		return false;
	c->budget -= size;
	uint8_t *to = tk_buffer_extend(out, size);
	return to &&
	       (!size || pread(c->fd, to, size, (off_t)(c->base_file_off + file_off)) == (ssize_t)size);
}

static bool read_counters(struct tk_perf_file *file, struct container *c, struct tk_reader *header)
{
	tk_auto(tk_buffer_clear) struct tk_buffer attrs = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer ids = { 0 };
	uint64_t entry_size = tk_read_u64(header);

	if (!read_section(c, header, &attrs) || entry_size <= SECTION_SIZE)
		return false;
	for (struct tk_reader r = tk_buffer_reader(&attrs); tk_reader_left(&r);) {
		struct tk_reader attr = tk_read_slice(&r, entry_size - SECTION_SIZE);

		if (!read_section(c, &r, &ids) ||
		    !tk_perf_header_add_counter(&file->header, attr, tk_buffer_reader(&ids)))
			return false;
	}
	return file->header.counters.len;
}

/* A table of their sections follows the records. */
static bool read_features(struct tk_perf_file *file, struct container *c, struct tk_reader bits,
                          uint64_t table_file_off)
{
	tk_auto(tk_buffer_clear) struct tk_buffer entry = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	for (unsigned feature = 0; feature < TK_MIN(FEATURE_COUNT, 8 * bits.len); feature++) {
		if (!(bits.data[feature / 8] >> feature % 8 & 1))
			continue;
		struct tk_reader where =
			tk_reader_of((uint64_t[]){ table_file_off, SECTION_SIZE }, SECTION_SIZE);
		table_file_off += SECTION_SIZE;
		if (!tk_perf_feature_matters(feature))
			continue;
		if (!read_section(c, &where, &entry))
			return false;
		where = tk_buffer_reader(&entry);
		if (!read_section(c, &where, &bytes))
			return false;
		/* Old versions of perf wrote some of them wrongly, and the samples can do without. */
		tk_perf_header_add_feature(&file->header, feature, tk_buffer_reader(&bytes));
	}
	return true;
}

static bool spool(struct tk_perf_file *file, struct tk_stream *stream, struct container *c,
                  struct tk_error *err)
{
	file->section.fd = c->fd = tk_open_scratch();
	bool ok = file->has_spool = c->fd >= 0;
	for (struct tk_reader block; ok && (block = tk_stream_peek(stream, 1)).len;) {
		ok = tk_write_all(c->fd, block.data, block.len);
		c->size += tk_stream_skip(stream, block.len);
	}
	if (!ok) {
		tk_error_set(err, errno, "cannot copy it to %s, which it needs to be read from its end",
		             tk_scratch_folder());
		tk_error_advise(err, "Give it as a plain file, or set TMPDIR.");
	}
	return ok && !(tk_stream_was_refused(stream) && tk_stream_failed(stream, err));
}

static bool find_container(struct tk_perf_file *file, struct tk_stream *stream, struct container *c,
                           struct tk_error *err)
{
	struct stat status;

	*c = (struct container){ stream->fd, .budget = LARGEST_SECTION };
	if (c->fd < 0 || fstat(c->fd, &status) != 0 || !S_ISREG(status.st_mode))
		return spool(file, stream, c, err);
	c->base_file_off = (uint64_t)lseek(c->fd, 0, SEEK_CUR) - stream->given;
	c->size = (uint64_t)status.st_size - TK_MIN(c->base_file_off, (uint64_t)status.st_size);
	return true;
}

static bool open_file_form(struct tk_perf_file *file, struct tk_stream *stream,
                           struct tk_error *err)
{
	uint8_t bytes[FILE_HEADER_SIZE] = { 0 };
	struct tk_reader header = tk_stream_peek(stream, sizeof(bytes));
	struct container c;

	memcpy(bytes, header.data, TK_MIN(header.len, sizeof(bytes)));
	header =
		tk_reader_of(bytes, TK_MIN(header.len, TK_MIN(sizeof(bytes), tk_peek_u32(&header, 8))));
	tk_reader_skip(&header, PIPE_HEADER_SIZE);
	if (!find_container(file, stream, &c, err))
		return false;
	if (!read_counters(file, &c, &header))
		return tk_fail(err, 0, "it is a perf.data file, but its header is damaged or cut short");
	file->file_off = tk_read_u64(&header);
	file->bytes_left = tk_read_u64(&header);
	tk_reader_skip(&header, SECTION_SIZE);
	/* perf writes the size when it ends. */
	file->is_unfinished = !file->bytes_left;
	if (file->is_unfinished)
		file->bytes_left = UINT64_MAX;
	else if (!read_features(file, &c, tk_read_slice(&header, tk_reader_left(&header)),
	                        file->file_off + file->bytes_left))
		tk_error_set(&file->damage, 0, "it is cut short, or damaged at its end");
	if (file->header.is_one_of_many) {
		tk_error_set(
			err, 0, "it is a part of what 'perf record --threads' wrote, which takibi cannot read");
		tk_error_advise(err, "Pipe it in through 'perf script -i FOLDER'.");
		return false;
	}
	if (file->file_off > c.size ||
	    lseek(c.fd, (off_t)(c.base_file_off + file->file_off), SEEK_SET) < 0)
		return tk_fail(err, 0, "it is a perf.data file, but its records are not where it says");
	tk_stream_of_fd(file->records = &file->section, c.fd);
	file->section.on_progress = stream->on_progress;
	file->section.context = stream->context;
	return true;
}

bool tk_perf_file_open(struct tk_perf_file *file, struct tk_stream *stream, struct tk_error *err)
{
	struct tk_reader head = tk_stream_peek(stream, PIPE_HEADER_SIZE);
	const struct tk_stream *raw = stream;
	struct stat status;

	if (head.len < PIPE_HEADER_SIZE)
		return tk_fail(err, 0, "it is a perf.data file, but its header is cut short");
	if (memcmp(head.data, "PERFILE2", 8) != 0) {
		tk_error_set(err, 0, "it is a perf.data file from %s, which takibi cannot read",
		             *head.data == 'P' ? "before Linux 3.3" : "a big-endian machine");
		tk_error_advise(err, "Pipe it in through 'perf script'.");
		return false;
	}
	while (raw->source)
		raw = raw->source;
	if (raw->fd >= 0 && fstat(raw->fd, &status) == 0 && S_ISREG(status.st_mode))
		file->written_unix_ns = tk_timespec_ns(status.st_mtim);
	if (tk_peek_u32(&head, 8) != PIPE_HEADER_SIZE)
		return open_file_form(file, stream, err);
	file->records = stream;
	file->bytes_left = UINT64_MAX;
	file->unconsumed = PIPE_HEADER_SIZE;
	return true;
}

bool tk_perf_file_spoil(struct tk_perf_file *file, const char *why)
{
	file->bytes_left = file->unconsumed = file->unpacked.len = file->unpacked_pos = 0;
	file->flow = (struct tk_flow){ 0 };
	return tk_fail(&file->damage, 0, "it is damaged at byte %s: %s",
	               tk_grouped(file->file_off).text, why);
}

/* The size of the record that the bytes start with, if they hold that much; or else of a header. */
static size_t size_needed(struct tk_reader bytes)
{
	return bytes.len < RECORD_HEADER_SIZE ? RECORD_HEADER_SIZE : tk_peek_u32(&bytes, 4) >> 16;
}

static bool take_record(struct tk_perf_file *file, struct tk_reader bytes,
                        struct tk_perf_record *record)
{
	record->type = tk_read_u32(&bytes);
	record->misc = tk_read_u16(&bytes);
	record->body = tk_read_slice(&bytes, tk_read_u16(&bytes) - (uint64_t)RECORD_HEADER_SIZE);
	return !bytes.bad || tk_perf_file_spoil(file, "a record is shorter than its header");
}

static bool next_written(struct tk_perf_file *file, struct tk_perf_record *record)
{
	bool knows_end = file->bytes_left != UINT64_MAX;
	bool is_cut = tk_stream_skip(file->records, file->unconsumed) < file->unconsumed;

	file->file_off += file->unconsumed;
	file->bytes_left -= knows_end ? TK_MIN(file->unconsumed, file->bytes_left) : 0;
	file->unconsumed = 0;
	if (!file->bytes_left && !is_cut)
		return false;
	size_t size = size_needed(tk_stream_peek(file->records, RECORD_HEADER_SIZE));
	struct tk_reader bytes = tk_stream_peek(file->records, size);
	if (bytes.len >= size && size <= file->bytes_left) {
		file->unconsumed = size;
		return take_record(file, bytes, record);
	}
	/* With 2>&1, perf's last words follow the pipe form. */
	if (!knows_end && tk_slice_starts(tk_text_of(bytes), "[ perf record:"))
		return false;
	if (!tk_stream_failed(file->records, &file->damage) && !file->is_unfinished &&
	    (bytes.len || knows_end || is_cut))
		tk_error_set(&file->damage, 0, "it is cut short at byte %s",
		             tk_grouped(file->file_off).text);
	return false;
}

/* All compressed records together are one stream, and a record in it can span two of them. */
static bool next_unpacked(struct tk_perf_file *file, struct tk_perf_record *record)
{
	struct tk_buffer *unpacked = &file->unpacked;
	struct tk_flow *flow = &file->flow;

	while (flow->out) {
		struct tk_reader bytes =
			tk_reader_of(unpacked->data + file->unpacked_pos, unpacked->len - file->unpacked_pos);

		if (bytes.len >= size_needed(bytes)) {
			file->unpacked_pos += size_needed(bytes);
			return take_record(file, bytes, record);
		}
		if (!tk_reader_left(&flow->in) && flow->room)
			break;
		memmove(unpacked->data, bytes.data, unpacked->len = bytes.len);
		file->unpacked_pos = 0;
		flow->out = tk_buffer_extend(unpacked, flow->room = UNPACK_SIZE);
		if (!flow->out || !tk_codec_zstd.step(file->decompressor, flow))
			return tk_perf_file_spoil(file, "its zstd data cannot be unpacked");
		unpacked->len -= flow->room;
		file->unpacked_bytes += UNPACK_SIZE - flow->room;
		file->is_refused =
			tk_codec_is_bomb(&tk_codec_zstd, file->packed_bytes, file->unpacked_bytes);
		if (file->is_refused) {
			tk_perf_file_spoil(file, "");
			return tk_fail(
				&file->damage, 0,
				"it unpacks to more than %s times its size, which is takibi's limit for zstd",
				tk_grouped(tk_codec_zstd.most_expansion).text);
		}
	}
	return false;
}

static bool begin_unpacking(struct tk_perf_file *file, struct tk_reader packed)
{
	if (!tk_codec_zstd.begin)
		return tk_perf_file_spoil(file, "this build cannot read zstd");
	file->decompressor = file->decompressor ?: tk_codec_zstd.begin();
	file->flow = (struct tk_flow){ packed, tk_buffer_extend(&file->unpacked, 0) };
	file->packed_bytes += packed.len;
	file->header.failed |= !file->decompressor || !file->flow.out;
	return !packed.bad;
}

/* Two of them are followed by bytes that their size leaves out. */
static bool take_own_record(struct tk_perf_file *file, struct tk_perf_record *record)
{
	struct tk_reader *r = &record->body;
	struct tk_reader attr;

	switch (record->type) {
	case ATTR:
		attr = tk_read_slice(r, tk_peek_u32(r, 4) ?: PERF_ATTR_SIZE_VER0);
		return tk_perf_header_add_counter(&file->header, attr, tk_read_slice(r, tk_reader_left(r)));
	case TRACING_DATA:
		file->unconsumed += (tk_read_u32(r) + UINT64_C(7)) / 8 * 8;
		return true;
	case AUX_TRACE:
		file->unconsumed += tk_read_u64(r) & INT64_MAX;
		return true;
	case BUILD_ID:
		return tk_perf_header_add_build_id(&file->header, record->misc, *r);
	case EVENT_UPDATE:
		if (tk_read_u64(r) == UPDATE_OF_NAME)
			tk_perf_header_name_counter(&file->header, tk_read_u64(r), tk_peek_string(r, 16));
		return true;
	case FEATURE:
		tk_reader_skip(r, sizeof(uint64_t));
		tk_perf_header_add_feature(&file->header, tk_peek_u32(r, 0),
		                           tk_read_slice(r, tk_reader_left(r)));
		return true;
	case COMPRESSED:
		return begin_unpacking(file, *r);
	case COMPRESSED_ALIGNED:
		return begin_unpacking(file, tk_read_slice(r, tk_read_u64(r)));
	default:
		return true;
	}
}

bool tk_perf_file_next(struct tk_perf_file *file, struct tk_perf_record *record)
{
	while (!file->header.failed) {
		bool is_unpacked = next_unpacked(file, record);

		if (!is_unpacked && !next_written(file, record))
			return false;
		if (record->type < FIRST_OWN_RECORD || record->type == TK_PERF_RECORD_ROUND)
			return true;
		if (!is_unpacked && !take_own_record(file, record))
			return file->bytes_left &&
			       tk_perf_file_spoil(file, "one of perf's own records makes no sense");
	}
	return false;
}
