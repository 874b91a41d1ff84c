/* Takibi::Sampler: the core's recording of this process. */
#include "extension.h"

#include <signal.h>

#include "source/signal/self.h"

static uint64_t number(VALUE options, const char *key)
{
	return NUM2ULL(tk_rb_option(options, key));
}

/* Ruby frees a thread's alternate signal stack before the thread ends, so a handler that runs there
 * can damage the heap. An extension in Go needs that stack, and flags Ruby's own handlers for it.
 */
static bool needs_signal_stack(void)
{
	struct sigaction rubys;

	return sigaction(SIGVTALRM, NULL, &rubys) == 0 && rubys.sa_flags & SA_ONSTACK;
}

/* False if this Ruby's frames cannot be read. */
static VALUE start(__attribute__((unused)) VALUE self, VALUE options)
{
	VALUE threads = rb_Array(tk_rb_option(options, "threads"));
	VALUE labels = rb_Array(tk_rb_option(options, "labels"));
	VALUE folder = tk_rb_option(options, "folder");
	VALUE target = tk_rb_option(options, "target");
	VALUE keeps[2];
	uint64_t *owners = ALLOCV_N(uint64_t, keeps[0], RARRAY_LEN(threads));
	const char **texts = ALLOCV_N(const char *, keeps[1], RARRAY_LEN(labels) + 1);
	struct tk_error err = { 0 };
	struct tk_session_options wanted = {
		.fd = NUM2INT(tk_rb_option(options, "fd")),
		.mode = RTEST(tk_rb_option(options, "wall")) ? TK_MODE_WALL : TK_MODE_CPU,
		.frequency_hz = number(options, "frequency_hz"),
		.target = StringValueCStr(target),
		.owners = { .at = owners, .len = (size_t)RARRAY_LEN(threads) },
		.needs_recipe = true,
		.avoids_signal_stack = !needs_signal_stack(),
		.labels = texts,
	};

	if (!NIL_P(folder)) {
		wanted.folder = StringValueCStr(folder);
		wanted.interval_ns = number(options, "every_ns");
		wanted.max_age_ns = number(options, "max_age_ns");
		wanted.max_bytes = number(options, "max_bytes");
	}
	for (long i = 0; i < RARRAY_LEN(threads); i++)
		owners[i] = tk_rb_owner(RARRAY_AREF(threads, i));
	for (long i = 0; i < RARRAY_LEN(labels); i++)
		texts[i] = rb_string_value_cstr(&(VALUE){ RARRAY_AREF(labels, i) });
	texts[RARRAY_LEN(labels)] = NULL;
	tk_rb_watch_threads();
	bool ok = tk_session_start(&wanted, &err);
	ALLOCV_END(keeps[0]);
	ALLOCV_END(keeps[1]);
	RB_GC_GUARD(options);
	if (!ok && err.code != ENOTSUP)
		tk_rb_raise(&err);
	return ok ? Qtrue : Qfalse;
}

/* It keeps the GVL, so that no object moves while the last samples get their names. */
static VALUE stop(__attribute__((unused)) VALUE self)
{
	struct tk_profile *profile = NULL;
	struct tk_error err = { 0 };

	if (!tk_session_stop(&profile, &err))
		tk_rb_raise(&err);
	return profile ? tk_rb_recording_of(profile) : Qnil;
}

static VALUE label(VALUE self, VALUE thread, VALUE key, VALUE value)
{
	tk_self_note(TK_EVENT_LABEL, &(struct tk_note){ StringValueCStr(key), StringValueCStr(value), 0,
	                                                tk_rb_owner(thread) });
	return self;
}

static VALUE mark(VALUE self, VALUE name, VALUE detail, VALUE since_ns)
{
	tk_self_note(TK_EVENT_MARK,
	             &(struct tk_note){ StringValueCStr(name), StringValueCStr(detail),
	                                NUM2ULL(since_ns), tk_rb_owner(rb_thread_current()) });
	return self;
}

static VALUE watch(VALUE self, VALUE gc, VALUE gvl)
{
	tk_rb_watch_gc(RTEST(gc));
	tk_rb_watch_gvl(RTEST(gvl));
	return self;
}

void tk_rb_define_sampler(VALUE takibi)
{
	VALUE sampler = rb_define_module_under(takibi, "Sampler");

	rb_define_singleton_method(sampler, "start", start, 1);
	rb_define_singleton_method(sampler, "stop", stop, 0);
	rb_define_singleton_method(sampler, "label", label, 3);
	rb_define_singleton_method(sampler, "mark", mark, 3);
	rb_define_singleton_method(sampler, "watch", watch, 2);
}
