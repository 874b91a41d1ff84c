/* Tells the profiles that come as JSON apart, by the members of their outermost object. */
#include "format/json_profiles.h"
#include "format/text_read.h"

static const struct {
	const char *keys[2];
	const char *name;
	bool (*read)(const struct tk_json_reading *in, struct tk_error *err);
	const char *advice; /* for one that is not read */
} kinds[] = {
	{ { "profiles", "shared" }, "a speedscope profile", tk_speedscope_read },
	{ { "meta", "threads" }, "a Firefox profile", tk_firefox_read },
	{ { "nodes", "startTime" }, "a V8 CPU profile", tk_cpuprofile_read },
	{ { "frames", "mode" }, "a Stackprof profile", tk_stackprof_read },
	{ { "traceEvents", "traceEvents" },
	  "a trace in Chrome's format",
	  .advice = "Open it in speedscope, and export it from there." },
	{ { "head", "head" },
	  "a V8 heap profile, or a CPU profile in the old form of a tree",
	  .advice = "Open it in speedscope, and export it from there." },
	{ { "snapshot", "edges" }, "a V8 heap snapshot", .advice = "Chrome's DevTools open it." },
};

static size_t kind_of(const struct tk_json *root)
{
	size_t i = 0;

	while (i < TK_COUNT(kinds) &&
	       !(tk_json_get(root, kinds[i].keys[0]) && tk_json_get(root, kinds[i].keys[1])))
		i++;
	return i;
}

bool tk_json_profile_read(struct tk_profile *empty, struct tk_stream *text,
                          struct tk_read_options *options, struct tk_error *err)
{
	tk_auto(tk_json_document_clear) struct tk_json_document document = { 0 };
	struct tk_reader bytes = tk_stream_peek(text, TK_LARGEST_WHOLE + 1);

	if (bytes.len > TK_LARGEST_WHOLE)
		return tk_fail(err, 0, "its JSON is longer than 4 GiB, which is takibi's limit");
	if (tk_stream_failed(text, err) || !tk_json_parse(&document, tk_text_of(bytes), err))
		return false;
	struct tk_json_reading in = { empty, &document, document.root, &options->notes };
	/* The answer to the inspector's Profiler.stop has it so. */
	if (kind_of(in.root) == TK_COUNT(kinds))
		in.root = tk_json_get(in.root, "profile");
	size_t i = kind_of(in.root);
	if (i == TK_COUNT(kinds))
		return tk_fail(err, 0,
		               "it is JSON, but no profile of speedscope, the Firefox Profiler, V8 or "
		               "Stackprof");
	if (!kinds[i].read)
		return tk_fail(err, 0, "it is %s, which takibi does not read\n%s", kinds[i].name,
		               kinds[i].advice);
	bool ok = kinds[i].read(&in, err);
	if (document.failed || empty->failed)
		return tk_fail_memory(err);
	if (document.is_bad)
		ok = tk_fail(err, 0, "an array of numbers has something else in it");
	if (!ok)
		tk_error_wrap(err, "as %s", kinds[i].name);
	return ok;
}
