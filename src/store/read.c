#include "store/read.h"

#include "format/read.h"
#include "format/tkb.h"
#include "profile/filter.h"

#define FILE_HEADER_SIZE (TK_TKB_MAGIC_SIZE + 4)

bool tk_period_touches(struct tk_period period, const struct tk_store_entry *entry)
{
	return entry->end_unix_ns > period.since_unix_ns &&
	       (!period.until_unix_ns || entry->start_unix_ns < period.until_unix_ns);
}

bool tk_profile_clip(struct tk_profile *profile, struct tk_period period, struct tk_error *err)
{
	uint64_t start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX);
	struct tk_filter filter = {
		.from_ns = period.since_unix_ns - TK_MIN(period.since_unix_ns, start_unix_ns),
		.to_ns = period.until_unix_ns - TK_MIN(period.until_unix_ns, start_unix_ns),
		.keeps_held = true,
	};

	if (!period.since_unix_ns && !period.until_unix_ns)
		return true;
	if (!start_unix_ns && profile->samples.len > 1)
		return tk_fail(err, 0, "it does not say when it was recorded\nUse --from and --to.");
	if (period.until_unix_ns && !filter.to_ns) {
		profile->samples.len = profile->markers.len = profile->blocks.len = 1;
		tk_profile_set_number(profile, TK_FACT_DURATION, 0);
	}
	return tk_profile_filter(profile, &filter, err);
}

enum tk_read_result tk_store_read_one(int fd, struct tk_profile *empty, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (fd < 0 ? errno != ENOENT : !tk_buffer_add_fd(&bytes, fd)) {
		tk_error_set(err, errno, "it cannot be read");
		return TK_READ_FAILED;
	}
	if (bytes.len < FILE_HEADER_SIZE)
		return TK_READ_UNFINISHED;
	return tk_format_read(empty, tk_buffer_reader(&bytes), err);
}
