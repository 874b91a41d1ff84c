/* Pyroscope's push API: Connect, with a gzipped pprof for each series. Every label makes a series
 * there, so threads and pids are left out. */
#include <ctype.h>

#include "base/clock.h"
#include "base/codec.h"
#include "base/text.h"
#include "format/pprof.h"
#include "net/protocol.h"
#include "profile/labels.h"

#define MOST_LABELS 30
#define LONGEST_NAME 128
/* In bytes before it is made UTF-8, which can treble them. The limit is 2,048. */
#define LONGEST_VALUE 680

enum {
	REQUEST_SERIES = 1,
	SERIES_LABEL = 1,
	SERIES_SAMPLE = 2,
	LABEL_NAME = 1,
	LABEL_VALUE = 2,
	SAMPLE_PROFILE = 1,
	SAMPLE_ID = 2,
};

struct writer {
	const struct tk_profile *profile;
	struct tk_strings names; /* of the series' labels so far */
	struct tk_buffer series, part, raw, packed;
};

static void writer_clear(struct writer *w)
{
	tk_strings_clear(&w->names);
	tk_buffer_clear(&w->series);
	tk_buffer_clear(&w->part);
	tk_buffer_clear(&w->raw);
	tk_buffer_clear(&w->packed);
}

/* As Prometheus has them. Those that start with two underscores are the backend's own. */
static void make_name(char name[LONGEST_NAME], const char *text)
{
	snprintf(name, LONGEST_NAME, "%s%s", isalpha((unsigned char)*text) ? "" : "label_", text);
	for (char *at = name; *at; at++)
		*at = isascii(*at) && isalnum((unsigned char)*at) ? *at : '_';
}

/* The first with a name counts. */
static void put_label(struct writer *w, const char *name, const char *value)
{
	size_t count = tk_strings_count(&w->names);
	char short_value[LONGEST_VALUE + 1];

	if (!*value || count > MOST_LABELS || tk_strings_intern(&w->names, name, strlen(name)) != count)
		return;
	snprintf(short_value, sizeof(short_value), "%s", value);
	tk_protobuf_put_text(&w->part, LABEL_NAME, name);
	tk_protobuf_put_text(&w->part, LABEL_VALUE, short_value);
	tk_protobuf_put_bytes(&w->series, SERIES_LABEL, &w->part);
}

static void put_set(struct writer *w, uint32_t labels)
{
	for (; labels; labels = w->profile->labels.at[labels].rest) {
		const char *key = tk_profile_text(w->profile, w->profile->labels.at[labels].key);
		char name[LONGEST_NAME];

		make_name(name, key);
		if (strcmp(key, TK_LABEL_SERVICE) != 0)
			put_label(w, name, tk_profile_text(w->profile, w->profile->labels.at[labels].value));
	}
}

static const char *value_of(const struct writer *w, const struct tk_series *series, const char *key)
{
	return tk_profile_text(w->profile,
	                       tk_profile_find_label(w->profile, series->sample_labels, key)
	                           ?: tk_profile_find_label(w->profile, series->program_labels, key));
}

static void put_labels(struct writer *w, const struct tk_series *series)
{
	bool is_of_heap = tk_pprof_type_of(w->profile, series->metric).is_of_heap;
	const char *type = is_of_heap ? "memory" : tk_pprof_type_of(w->profile, series->metric).name;
	char name[LONGEST_NAME];

	tk_strings_clear(&w->names);
	make_name(name, strcmp(type, "cpu") == 0 ? "process_cpu" : *type ? type : "samples");
	put_label(w, "__name__", name);
	/* Or it takes allocations for totals since the program's start, as Go's are. */
	put_label(w, "__delta__", is_of_heap ? "false" : "");
	put_label(w, "service_name", value_of(w, series, TK_LABEL_SERVICE));
	put_label(w, TK_LABEL_HOST, value_of(w, series, TK_LABEL_HOST));
	put_set(w, series->sample_labels);
	put_set(w, series->program_labels);
}

static void put_id(struct writer *w, const struct tk_batches *batches,
                   const struct tk_series *series)
{
	uint8_t id[16];

	tk_series_id(batches, series, id);
	for (size_t i = 0; i < sizeof(id); i++)
		tk_buffer_printf(&w->packed, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", id[i]);
	tk_protobuf_put_bytes(&w->part, SAMPLE_ID, &w->packed);
}

static size_t encode(const struct tk_batches *batches, size_t first, size_t end,
                     struct tk_buffer *body)
{
	tk_auto(writer_clear) struct writer w = { batches->flat.lens.profile };
	size_t size = 0;

	for (struct tk_series series; first < end; first = series.end, w.raw.len = 0) {
		series = tk_batches_series(batches, first, end);
		put_labels(&w, &series);
		tk_pprof_encode(&(struct tk_pprof_part){ &batches->flat, series.first, series.end,
		                                         series.start_unix_ns, series.duration_ns,
		                                         &series.metric, 1 },
		                &w.raw);
		size += w.raw.len + w.series.len;
		body->failed |= w.raw.failed || !tk_codec_gzip.compress(w.raw.data, w.raw.len, &w.packed);
		tk_protobuf_put_bytes(&w.part, SAMPLE_PROFILE, &w.packed);
		put_id(&w, batches, &series);
		tk_protobuf_put_bytes(&w.series, SERIES_SAMPLE, &w.part);
		tk_protobuf_put_bytes(body, REQUEST_SERIES, &w.series);
	}
	return size;
}

const struct tk_protocol tk_protocol_pyroscope = {
	.name = "pyroscope",
	.path = "/push.v1.PusherService/Push",
	.headers = (const char *const[]){ "Content-Type: application/proto",
	                                  "Connect-Protocol-Version: 1", NULL },
	.most_depth = 1000,
	.max_age_ns = 3600 * TK_SECOND,
	.hides_what_it_took = true,
	.encode = encode,
};
