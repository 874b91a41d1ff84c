/* Takibi::Recording: the core's readers and writers, on recordings that are held as strings. */
#include "extension.h"

#include "base/readers.h"
#include "format/format.h"
#include "format/read.h"
#include "format/tkb.h"
#include "profile/describe.h"
#include "profile/merge.h"
#include "report/source_places.h"
#include "report/summary.h"

/* One use of a profile that yields text or bytes. */
struct job {
	bool (*run)(const struct job *job, const struct tk_profile *profile, FILE *out,
	            struct tk_error *err);
	struct tk_write_options options;
	const struct tk_format *format;
	const char *text; /* a path, or a function */
	size_t limit;
	bool is_json;
};

VALUE tk_rb_recording_of(struct tk_profile *profile)
{
	struct tk_buffer bytes = { .failed = profile->failed };

	tk_tkb_add_profile(&bytes, profile);
	tk_profile_free(profile);
	VALUE string = bytes.failed ? Qnil : rb_str_new((const char *)bytes.data, (long)bytes.len);
	tk_buffer_clear(&bytes);
	if (NIL_P(string))
		rb_memerror();
	return string;
}

/* That of a process which still runs is unfinished, and counts as far as it goes. */
static struct tk_profile *read_profile(VALUE bytes, struct tk_error *err)
{
	tk_auto(tk_profile_free_local) struct tk_profile *profile = tk_profile_new();

	if (!profile) {
		tk_fail_memory(err);
		return NULL;
	}
	if (tk_format_read(profile, tk_reader_of(RSTRING_PTR(bytes), (size_t)RSTRING_LEN(bytes)), err) >
	    TK_READ_UNFINISHED)
		return NULL;
	tk_profile_name_the_rest(profile);
	tk_profile_describe(profile, NULL);
	return tk_move(profile);
}

/* With no name, the view keeps its default. */
static bool choose_event(struct tk_view *view, const struct tk_profile *profile, const char *name,
                         struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer names = { 0 };

	if (!name)
		return true;
	view->hides_other_metrics = true;
	for (uint32_t id = 1; id < profile->metrics.len; id++) {
		const struct tk_metric *metric = &profile->metrics.at[id];
		const char *own = tk_profile_text(profile, metric->name);

		if (strcmp(name, own) == 0 ||
		    (strcmp(name, "time") == 0 && tk_metric_is_time(profile, metric)))
			return (view->metric = id);
		tk_buffer_printf(&names, "%s%s", id > 1 ? ", " : "", own);
	}
	return tk_fail(err, 0, "the profile has no event called '%s'; it has: %s", name,
	               tk_buffer_string(&names));
}

/* A view is a pair: an enum tk_frames, and the name of an event or nil. */
static VALUE carry_out(struct job *job, VALUE bytes, VALUE view)
{
	struct tk_error err = { .message = "out of memory" };
	struct tk_buffer text = { 0 };

	Check_Type(bytes, T_STRING);
	Check_Type(view, T_ARRAY);
	VALUE event = rb_ary_entry(view, 1);
	const char *event_name = NIL_P(event) ? NULL : StringValueCStr(event);
	job->options.view.frames = (enum tk_frames)NUM2UINT(rb_ary_entry(view, 0));
	job->options.sources = tk_source_places_finder(NULL);
	VALUE raised_before = rb_errinfo();
	struct tk_profile *profile = read_profile(bytes, &err);
	FILE *out = tk_buffer_open(&text);
	bool ok = profile && out && choose_event(&job->options.view, profile, event_name, &err) &&
	          job->run(job, profile, out, &err);
	RB_GC_GUARD(event);
	ok = tk_buffer_close(out) && ok;
	tk_profile_free(profile);
	VALUE result = ok ? rb_utf8_str_new(tk_buffer_string(&text), (long)text.len) : Qnil;
	tk_buffer_clear(&text);
	if (!ok && rb_errinfo() != raised_before && RB_TYPE_P(rb_errinfo(), T_OBJECT))
		rb_exc_raise(rb_errinfo());
	if (!ok)
		tk_rb_raise(&err);
	return result;
}

static bool run_render(const struct job *job, const struct tk_profile *profile, FILE *out,
                       struct tk_error *err)
{
	return tk_format_write(job->format, job->text, profile, &job->options, out, err);
}

static VALUE readers_to_ruby(struct tk_readers readers)
{
	return rb_assoc_new(UINT2NUM(readers.kind), GIDT2NUM(readers.group));
}

/* Who may read the file behind a descriptor, in a form that only `overwrite` needs to know. */
static VALUE readers(__attribute__((unused)) VALUE self, VALUE fd)
{
	return readers_to_ruby(tk_readers_of(NUM2INT(fd)));
}

/* Returns a descriptor of an empty file, whose readers are in each of the list's. */
static VALUE overwrite(__attribute__((unused)) VALUE self, VALUE path, VALUE list)
{
	struct tk_readers all = { TK_READERS_ALL };

	Check_Type(list, T_ARRAY);
	for (long i = 0; i < RARRAY_LEN(list); i++) {
		VALUE pair = rb_Array(RARRAY_AREF(list, i));

		all = tk_readers_meet(
			all, (struct tk_readers){ (enum tk_readers_kind)NUM2UINT(rb_ary_entry(pair, 0)),
		                              NUM2GIDT(rb_ary_entry(pair, 1)) });
	}
	int fd = tk_overwrite_for(StringValueCStr(path), all);
	if (fd < 0)
		rb_sys_fail_str(path);
	return INT2NUM(fd);
}

/* Without a format, the path tells it. Returns the bytes, the count of source files in them, and
 * who may read those. */
static VALUE render(__attribute__((unused)) VALUE self, VALUE bytes, VALUE format, VALUE path,
                    VALUE view)
{
	struct tk_embedded embedded = { 0 };
	struct job job = { run_render, .options.embedded = &embedded, .text = StringValueCStr(path) };
	struct tk_error err = { 0 };

	job.format = NIL_P(format) ? tk_format_for_path(job.text, &err)
	                           : tk_format_named(StringValueCStr(format), &err);
	if (!job.format)
		rb_raise(rb_eArgError, "%s", err.message);
	VALUE result = NIL_P(bytes) ? Qnil : carry_out(&job, bytes, view);
	RB_GC_GUARD(path);
	return rb_ary_new_from_args(3, result, SIZET2NUM(embedded.files),
	                            readers_to_ruby(embedded.readers));
}

static bool run_summary(const struct job *job, const struct tk_profile *profile, FILE *out,
                        struct tk_error *err)
{
	tk_auto(tk_summary_clear) struct tk_summary summary = { 0 };

	if (!tk_summary_build(&summary, profile, &job->options.view, err))
		return false;
	return (job->is_json ? tk_summary_print_json : tk_summary_print)(&summary, job->limit, out,
	                                                                 err);
}

/* Without a limit, it is JSON with every function. */
static VALUE summary(__attribute__((unused)) VALUE self, VALUE bytes, VALUE limit, VALUE view)
{
	return carry_out(&(struct job){ run_summary, .is_json = NIL_P(limit),
	                                .limit = NIL_P(limit) ? SIZE_MAX : NUM2SIZET(limit) },
	                 bytes, view);
}

static bool run_tree(const struct job *job, const struct tk_profile *profile, FILE *out,
                     struct tk_error *err)
{
	struct tk_listing listing = { .least_percent = TK_USUAL_LEAST_PERCENT, .out = out };

	tk_listing_begin(&listing, profile, &job->options.view);
	return tk_list_tree(&listing, err);
}

static VALUE tree(__attribute__((unused)) VALUE self, VALUE bytes, VALUE view)
{
	return carry_out(&(struct job){ run_tree }, bytes, view);
}

static bool run_source(const struct job *job, const struct tk_profile *profile, FILE *out,
                       struct tk_error *err)
{
	struct tk_listing listing = { .functions = &(struct tk_pattern){ job->text, .is_exact = true },
		                          .sources = job->options.sources,
		                          .out = out };

	tk_listing_begin(&listing, profile, &job->options.view);
	return tk_list_source(&listing, err);
}

static VALUE source(__attribute__((unused)) VALUE self, VALUE bytes, VALUE function, VALUE view)
{
	VALUE result =
		carry_out(&(struct job){ run_source, .text = StringValueCStr(function) }, bytes, view);

	RB_GC_GUARD(function);
	return result;
}

static VALUE merge(__attribute__((unused)) VALUE self, VALUE list)
{
	struct tk_error err = { 0 };

	Check_Type(rb_ary_entry(list, 0), T_STRING);
	for (long i = 1; i < RARRAY_LEN(list); i++)
		Check_Type(RARRAY_AREF(list, i), T_STRING);
	struct tk_profile *all = read_profile(RARRAY_AREF(list, 0), &err);
	for (long i = 1; all && i < RARRAY_LEN(list); i++) {
		tk_auto(tk_profile_free_local) struct tk_profile *next =
			read_profile(RARRAY_AREF(list, i), &err);

		if (!next || !tk_profile_merge(all, next, &err))
			tk_profile_free(tk_move(all));
	}
	if (!all)
		tk_rb_raise(&err);
	return tk_rb_recording_of(all);
}

void tk_rb_define_recording(VALUE takibi)
{
	VALUE recording = rb_define_module_under(takibi, "Recording");

	rb_define_singleton_method(recording, "render", render, 4);
	rb_define_singleton_method(recording, "readers", readers, 1);
	rb_define_singleton_method(recording, "overwrite", overwrite, 2);
	rb_define_singleton_method(recording, "summary", summary, 3);
	rb_define_singleton_method(recording, "tree", tree, 2);
	rb_define_singleton_method(recording, "source", source, 3);
	rb_define_singleton_method(recording, "merge", merge, 1);
}
