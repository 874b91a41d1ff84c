/* The layouts are those of the kernel's tools/perf/Documentation/perf.data-file-format.txt. */
#include "perfdata/header.h"

#include <linux/perf_event.h>

#include "base/text.h"
#include "base/util.h"

#define MISC_BUILD_ID_SIZE (1 << 15)
#define USUAL_MAX_FRAMES 127
#define MOST_COUNTERS 65536
#define MOST_WORDS 65536U
/* Two files had this path, and nothing says which is which. */
#define AMBIGUOUS UINT64_MAX

enum feature {
	BUILD_IDS = 2,
	HOSTNAME = 3,
	OS_RELEASE = 4,
	ARCH = 6,
	COMMAND_LINE = 11,
	EVENT_DESCRIPTIONS = 12,
	FOLDER_FORMAT = 24,
	CLOCK_DATA = 29,
};

enum attr_bit {
	EXCLUDE_KERNEL = 5,
	FREQUENCY = 10,
	SAMPLE_ID_ALL = 18,
};

void tk_perf_header_clear(struct tk_perf_header *header)
{
	tk_vec_clear(&header->counters);
	tk_vec_clear(&header->command);
	tk_map_clear(&header->counters_by_id);
	tk_strings_clear(&header->strings);
	tk_map_clear(&header->build_ids);
}

static uint32_t intern(struct tk_perf_header *header, const char *text)
{
	uint32_t id = tk_strings_intern(&header->strings, text, strlen(text));

	header->failed |= *text && !id;
	return id;
}

/* Members that an older perf did not have read as 0, and those of a newer one are passed over. */
bool tk_perf_header_add_counter(struct tk_perf_header *header, struct tk_reader attr,
                                struct tk_reader ids)
{
	struct tk_perf_counter counter = { .type = tk_read_u32(&attr) };

	if (attr.len < PERF_ATTR_SIZE_VER0 || header->counters.len == MOST_COUNTERS)
		return false;
	tk_reader_skip(&attr, 4);
	counter.config = tk_read_u64(&attr);
	counter.rate = tk_read_u64(&attr);
	counter.sample_type = tk_read_u64(&attr);
	counter.read_format = tk_read_u64(&attr);
	uint64_t bits = tk_read_u64(&attr);
	counter.is_user_only = bits >> EXCLUDE_KERNEL & 1;
	counter.is_frequency = bits >> FREQUENCY & 1;
	counter.has_trailers = bits >> SAMPLE_ID_ALL & 1;
	attr = tk_reader_at(&attr, offsetof(struct perf_event_attr, branch_sample_type));
	counter.branch_sample_type = tk_read_u64(&attr);
	counter.regs_mask = tk_read_u64(&attr);
	attr = tk_reader_at(&attr, offsetof(struct perf_event_attr, sample_max_stack));
	counter.max_frames = tk_read_u16(&attr) ?: USUAL_MAX_FRAMES;
	header->failed |= !tk_vec_push(&header->counters, counter);
	while (!header->failed && tk_reader_left(&ids) >= sizeof(uint64_t))
		header->failed =
			!tk_map_put(&header->counters_by_id, tk_read_u64(&ids), header->counters.len);
	return true;
}

void tk_perf_header_name_counter(struct tk_perf_header *header, uint64_t id, const char *name)
{
	uint64_t place = tk_map_get(&header->counters_by_id, id) ?: header->counters.len == 1;

	if (place)
		header->counters.at[place - 1].name = intern(header, name);
}

bool tk_perf_header_add_build_id(struct tk_perf_header *header, uint16_t misc,
                                 struct tk_reader body)
{
	char hex[2 * TK_PERF_BUILD_ID_SIZE + 1];
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	tk_reader_skip(&body, sizeof(uint32_t));
	struct tk_reader id = tk_read_slice(&body, TK_PERF_BUILD_ID_SIZE);
	uint8_t size = (uint8_t)tk_read_u32(&body);
	const char *path = tk_read_string(&body);
	if (body.bad)
		return false;
	id.len = misc & MISC_BUILD_ID_SIZE ? TK_MIN(size, id.len) : id.len;
	tk_perf_format_build_id(hex, id);
	if (!*hex || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
		return true;
	if (mode == PERF_RECORD_MISC_KERNEL && strstr(tk_basename(path), "vmlinux"))
		path = TK_PERF_KERNEL;
	uint32_t key = intern(header, path);
	uint64_t known = tk_map_get(&header->build_ids, key);
	uint64_t value = intern(header, hex);
	header->failed |=
		!tk_map_put(&header->build_ids, key, known && known != value ? AMBIGUOUS : value);
	return true;
}

const char *tk_perf_header_build_id(struct tk_perf_header *header, const char *path)
{
	uint64_t id = tk_map_get(&header->build_ids, intern(header, path));

	return id == AMBIGUOUS ? "" : tk_perf_header_text(header, (uint32_t)id);
}

static const char *read_text(struct tk_reader *r)
{
	struct tk_reader padded = tk_read_slice(r, tk_read_u32(r));

	return tk_read_string(&padded);
}

static bool add_build_ids(struct tk_perf_header *header, struct tk_reader *r)
{
	while (tk_reader_left(r)) {
		tk_reader_skip(r, sizeof(uint32_t));
		uint16_t misc = tk_read_u16(r);
		uint64_t size = tk_read_u16(r);

		if (!tk_perf_header_add_build_id(header, misc, tk_read_slice(r, size - sizeof(uint64_t))))
			return false;
	}
	return true;
}

static void add_descriptions(struct tk_perf_header *header, struct tk_reader *r)
{
	uint32_t count = tk_read_u32(r);
	uint32_t attr_size = tk_read_u32(r);

	for (uint32_t i = 0; i < count && !r->bad; i++) {
		tk_reader_skip(r, attr_size);
		uint64_t id_count = tk_read_u32(r);
		const char *name = read_text(r);
		struct tk_reader ids = tk_read_slice(r, id_count * sizeof(uint64_t));

		if (count == header->counters.len)
			header->counters.at[i].name = intern(header, name);
		else
			tk_perf_header_name_counter(header, tk_read_u64(&ids), name);
	}
}

static void add_command(struct tk_perf_header *header, struct tk_reader *r)
{
	header->command.len = 0;
	for (uint32_t i = 0, count = tk_read_u32(r); i < TK_MIN(count, MOST_WORDS) && !r->bad; i++) {
		const char *word = read_text(r);

		word = tk_perf_header_text(header, intern(header, i ? word : tk_basename(word)));
		header->failed |= !tk_vec_push(&header->command, (char *)word);
	}
	if (!tk_vec_push(&header->command, NULL)) {
		header->failed = true;
		header->command.len = 0;
	}
}

bool tk_perf_feature_matters(uint64_t feature)
{
	return feature == BUILD_IDS || feature == HOSTNAME || feature == OS_RELEASE ||
	       feature == ARCH || feature == COMMAND_LINE || feature == EVENT_DESCRIPTIONS ||
	       feature == FOLDER_FORMAT || feature == CLOCK_DATA;
}

bool tk_perf_header_add_feature(struct tk_perf_header *header, uint64_t feature,
                                struct tk_reader bytes)
{
	switch (feature) {
	case BUILD_IDS:
		return add_build_ids(header, &bytes);
	case HOSTNAME:
		header->host = intern(header, read_text(&bytes));
		break;
	case OS_RELEASE:
		header->release = intern(header, read_text(&bytes));
		break;
	case ARCH:
		header->arch = intern(header, read_text(&bytes));
		break;
	case COMMAND_LINE:
		add_command(header, &bytes);
		break;
	case EVENT_DESCRIPTIONS:
		add_descriptions(header, &bytes);
		break;
	case FOLDER_FORMAT:
		header->is_one_of_many = true;
		break;
	case CLOCK_DATA:
		tk_reader_skip(&bytes, 2 * sizeof(uint32_t));
		header->unix_minus_clock_ns = tk_read_u64(&bytes);
		header->unix_minus_clock_ns -= tk_read_u64(&bytes);
		break;
	default:
		break;
	}
	return !bytes.bad;
}
