#include "cli/io/store_input.h"

#include <sys/stat.h>

#include "cli/options/times.h"
#include "cli/say.h"
#include "profile/merge.h"

void tk_selection_clear(struct tk_selection *selection)
{
	tk_filter_clear(&selection->filter);
	free(selection->path);
}

struct tk_period tk_period_within(struct tk_period a, struct tk_period b)
{
	uint64_t until_unix_ns = TK_MIN(a.until_unix_ns ?: UINT64_MAX, b.until_unix_ns ?: UINT64_MAX);

	return (struct tk_period){ TK_MAX(a.since_unix_ns, b.since_unix_ns),
		                       until_unix_ns == UINT64_MAX ? 0 : until_unix_ns };
}

/* Ends the text at the next part, and returns that; or NULL. An @ can also be in a label's value,
 * where @@ always stands for one. */
static char *cut_at_next_part(char *text)
{
	for (char *at = text; (at = strchr(at, '@')); at++) {
		size_t len = strcspn(at + 1, "@");

		if (at[1] == '@') {
			memmove(at, at + 1, strlen(at));
		} else if (memchr(at + 1, '=', len) || memmem(at + 1, len, "..", 2)) {
			*at = '\0';
			return at + 1;
		}
	}
	return NULL;
}

static bool parse_part(struct tk_selection *selection, char *part, struct tk_error *err)
{
	char *dots = strstr(part, "..");
	struct tk_period period;

	if (strchr(part, '='))
		return tk_filter_add_exact_label(&selection->filter, part, err);
	if (!dots)
		return tk_fail(err, 0, "'%s' is neither SINCE..UNTIL nor KEY=VALUE", part);
	*dots = '\0';
	if (!tk_parse_period(part, dots + 2, &period, err))
		return false;
	selection->period = tk_period_within(selection->period, period);
	return true;
}

bool tk_selection_parse(struct tk_selection *selection, const char *name, struct tk_error *err)
{
	char *path = selection->path = strdup(name);
	char *part = NULL;
	struct stat file;

	if (!path)
		return tk_fail_memory(err);
	/* The longest path that is there. */
	for (size_t len = strlen(name); stat(path, &file) != 0; part = path + len + 1) {
		const char *at = memrchr(name, '@', len);

		path[len] = name[len];
		if (!at)
			return true;
		path[len = (size_t)(at - name)] = '\0';
	}
	selection->is_store = S_ISDIR(file.st_mode) && strcmp(name, "-") != 0;
	for (char *next; part; part = next) {
		next = cut_at_next_part(part);
		if (!parse_part(selection, part, err))
			return false;
	}
	return true;
}

struct tk_profile *tk_store_input_one(struct tk_reading *reading, const struct tk_store *store,
                                      const char *path, const char *name)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();
	tk_auto_close int fd = tk_store_open_file(store, name);
	struct tk_error err = { 0 };
	enum tk_read_result result = profile ? tk_store_read_one(fd, profile, &err) : TK_READ_WHOLE;

	if (fd >= 0)
		reading->readers = tk_readers_meet(reading->readers, tk_readers_of(fd));
	if (result == TK_READ_DAMAGED || result == TK_READ_FAILED) {
		tk_say("%s/%s: %s", path, name, err.message);
		reading->was_damaged = true;
	}
	return result == TK_READ_FAILED ? tk_profile_new() : tk_move(profile);
}

static void explain_absence(const struct tk_selection *selection, const tk_store_entries *entries,
                            struct tk_error *err)
{
	if (!entries->len) {
		tk_error_set(err, 0, "%s has no recordings", selection->path);
		tk_error_advise(err, "'takibi agent --dir %s' makes them.", selection->path);
		return;
	}
	tk_error_set(err, 0, "%s has no such samples", selection->path);
	if (entries->at[0].start_unix_ns)
		tk_error_advise(err, "Its first recording began at %s, and its last at %s.",
		                tk_time_of_day(entries->at[0].start_unix_ns).text,
		                tk_time_of_day(entries->at[entries->len - 1].start_unix_ns).text);
}

static void add_times_to_target(struct tk_profile *profile)
{
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t start_unix_ns = tk_profile_fact_number(profile, TK_FACT_START_UNIX);
	struct tk_short_text start = tk_time_of_day(start_unix_ns);
	struct tk_short_text end =
		tk_time_of_day(start_unix_ns + tk_profile_fact_number(profile, TK_FACT_DURATION));
	size_t date_len = strcspn(start.text, " ") + 1;

	const char *target = tk_profile_fact_text(profile, TK_FACT_TARGET);
	tk_buffer_printf(&text, "%s%s %s to %s %s", target, *target ? ", from" : "From", start.text,
	                 end.text + (strncmp(start.text, end.text, date_len) ? 0 : date_len),
	                 tk_time_zone(start_unix_ns).text);
	if (start_unix_ns)
		tk_profile_set_text(profile, TK_FACT_TARGET, tk_buffer_string(&text));
}

struct tk_profile *tk_store_input_read(
	struct tk_reading *reading, const struct tk_selection *selection,
	bool (*narrow)(const void *context, struct tk_profile *profile, struct tk_error *err),
	const void *context, struct tk_error *err)
{
	tk_auto(tk_store_close) struct tk_store store = TK_STORE_CLOSED;
	tk_auto(tk_vec_clear) tk_store_entries entries = { 0 };
	tk_auto(tk_profile_free_local) struct tk_profile *all = NULL;

	if (!tk_store_open(&store, selection->path, err) ||
	    !(tk_store_list(&store, &entries) ||
	      tk_fail(err, errno, "cannot list %s", selection->path)))
		return NULL;
	for (size_t i = 0; i < entries.len; i++) {
		const char *name = entries.at[i].name;

		if (!tk_period_touches(selection->period, &entries.at[i]))
			continue;
		tk_auto(tk_profile_free_local) struct tk_profile *one =
			tk_store_input_one(reading, &store, selection->path, name);
		if (!one) {
			tk_fail_memory(err);
			return NULL;
		}
		if (one->metrics.len < 2 && one->samples.len < 2)
			continue;
		bool ok = narrow(context, one, err);
		if (ok && one->samples.len < 2 && !tk_profile_fact_number(one, TK_FACT_DURATION))
			continue;
		if (!ok || (all && !tk_profile_join(all, one, err))) {
			tk_error_wrap(err, "%s/%s", selection->path, name);
			tk_error_advise(err, "Leave it out with --since or --until.");
			return NULL;
		}
		all = all ?: tk_move(one);
	}
	if (!all || all->samples.len < 2) {
		explain_absence(selection, &entries, err);
		return NULL;
	}
	add_times_to_target(all);
	tk_profile_replace_number(all, TK_FACT_TIME_LIMITED, 1);
	return tk_move(all);
}
