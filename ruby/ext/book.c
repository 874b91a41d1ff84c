#include "book.h"

#include <ruby/debug.h>
#include <ruby/version.h>

#include "base/clock.h"
#include "base/text.h"
#include "process/command_line.h"
#include "profile/labels.h"
#include "profile/metrics.h"
#include "profile/rights.h"
#include "record/names/digester.h"

#define FEWEST_FRAMES 256

bool tk_book_begin(struct tk_book *book, const char *metric, const char *unit)
{
	struct tk_profile *profile = book->profile = tk_profile_new();

	if (!profile)
		return false;
	uint32_t name = tk_profile_string(profile, metric);
	tk_profile_intern(profile, metrics, name, tk_profile_string(profile, unit));
	book->start_ns = tk_now_ns();
	tk_profile_set_text(profile, TK_FACT_VERSION, TK_VERSION);
	tk_profile_set_rights(profile, (struct tk_rights){ TK_USERS_ONE, geteuid(), getegid() });
	tk_profile_set_number(profile, TK_FACT_START_UNIX, tk_clock_ns(CLOCK_REALTIME));
	tk_profile_set_number(profile, TK_FACT_START_MONOTONIC, book->start_ns);
	return tk_vec_resize(&book->frames, FEWEST_FRAMES) &&
	       tk_vec_resize(&book->lines, FEWEST_FRAMES);
}

void tk_book_clear(struct tk_book *book)
{
	tk_profile_free(tk_move(book->profile));
	tk_table_clear(&book->spots);
	tk_table_clear(&book->threads);
	tk_vec_clear(&book->tids);
	tk_map_clear(&book->labels);
	tk_map_clear(&book->counts);
	tk_vec_clear(&book->frames);
	tk_vec_clear(&book->lines);
}

void tk_book_keep_alive(const struct tk_book *book)
{
	for (size_t id = 1; id < book->spots.len; id++)
		rb_gc_mark(book->spots.at[id].frame);
	for (size_t id = 1; id < book->threads.len; id++)
		rb_gc_mark(book->threads.at[id]);
}

static uint32_t thread_id(struct tk_book *book, VALUE thread)
{
	uint32_t id = tk_profile_checked(book->profile, tk_table_intern(&book->threads, &thread));

	if (id >= book->tids.len && !tk_vec_resize(&book->tids, id + 1))
		return tk_profile_checked(book->profile, 0);
	if (!book->tids.at[id] && thread == rb_thread_current())
		book->tids.at[id] = (uint32_t)gettid();
	return id;
}

static int read_frames(struct tk_book *book, VALUE thread)
{
	for (;;) {
		int room = (int)book->lines.len;
#ifdef HAVE_RB_PROFILE_THREAD_FRAMES
		int count = rb_profile_thread_frames(thread, 0, room, book->frames.at, book->lines.at);
#else
		int count = thread == rb_thread_current()
		                ? rb_profile_frames(0, room, book->frames.at, book->lines.at)
		                : 0;
#endif
		if (count < room || !tk_vec_resize(&book->frames, 2 * (size_t)room) ||
		    !tk_vec_resize(&book->lines, 2 * (size_t)room))
			return count;
	}
}

static uint32_t push(struct tk_book *book, uint32_t stack, struct tk_spot spot)
{
	uint32_t location = tk_profile_checked(book->profile, tk_table_intern(&book->spots, &spot));

	return location ? tk_profile_intern(book->profile, stacks, stack, location) : 0;
}

struct tk_sample tk_book_look(struct tk_book *book, VALUE thread)
{
	struct tk_sample sample = { tk_now_ns() - book->start_ns, .weight = 1, .ticks = 1,
		                        .metric = tk_profile_default_metric(book->profile) };

	sample.thread = thread_id(book, thread);
	sample.labels = (uint32_t)tk_map_get(&book->labels, thread);
	for (int i = read_frames(book, thread); i--;)
		sample.stack = push(
			book, sample.stack,
			(struct tk_spot){ book->frames.at[i], .line = (uint64_t)TK_MAX(book->lines.at[i], 0) });
	return sample;
}

uint32_t tk_book_call(struct tk_book *book, uint32_t stack, VALUE class, ID method)
{
	return push(book, stack, (struct tk_spot){ class, method });
}

void tk_book_add(struct tk_book *book, struct tk_sample sample)
{
	if (sample.stack)
		tk_profile_checked(book->profile, tk_vec_push(&book->profile->samples, sample));
}

void tk_book_count(struct tk_book *book, struct tk_sample sample)
{
	uint64_t key = tk_hash_u64(tk_map_pair(sample.thread, sample.labels)) ^ sample.stack;
	struct tk_sample *like = &book->profile->samples.at[tk_map_get(&book->counts, key)];

	if (like->stack && like->stack == sample.stack && like->thread == sample.thread &&
	    like->labels == sample.labels && like->ticks < UINT32_MAX) {
		like->weight = ++like->ticks;
		return;
	}
	tk_book_add(book, sample);
	tk_map_put(&book->counts, key, book->profile->samples.len - 1);
}

void tk_book_label(struct tk_book *book, VALUE thread, const char *key, const char *value)
{
	struct tk_profile *profile = book->profile;
	uint32_t key_id = tk_profile_string(profile, key);
	uint32_t labels = tk_profile_relabel(profile, (uint32_t)tk_map_get(&book->labels, thread),
	                                     key_id, tk_profile_string(profile, value));

	/* That pins it, so its address stays a key. */
	thread_id(book, thread);
	if (labels)
		tk_profile_checked(profile, tk_map_put(&book->labels, thread, labels));
	else
		tk_map_remove(&book->labels, thread);
}

void tk_book_mark(struct tk_book *book, const char *name, const char *detail, uint64_t since_ns)
{
	VALUE thread = rb_thread_current();
	uint64_t now_ns = tk_now_ns();

	since_ns = since_ns ? TK_MIN(TK_MAX(since_ns, book->start_ns), now_ns) : now_ns;
	struct tk_marker marker = { since_ns - book->start_ns, now_ns - since_ns,
		                        thread_id(book, thread),
		                        .labels = (uint32_t)tk_map_get(&book->labels, thread) };
	tk_profile_add_marker(book->profile, marker, name, detail);
}

static uint32_t string_of(struct tk_profile *profile, VALUE text)
{
	if (!RB_TYPE_P(text, T_STRING))
		return 0;
	return tk_strings_intern(&profile->strings, RSTRING_PTR(text), (size_t)RSTRING_LEN(text));
}

/* As Ruby labels a frame. A program's own to_s is not asked. */
static VALUE name_of_call(const struct tk_spot *spot)
{
	return rb_funcall(rb_path2class("Takibi::Tally"), rb_intern("name_of"), 2, spot->frame,
	                  ID2SYM(spot->method));
}

/* Ruby 3.2 and 3.3 take the methods of a module that has another prepended for singleton methods,
 * since the two flags share a bit. Their method entries have the defining class in place of a
 * class of their own. */
static VALUE name_of_frame(VALUE frame)
{
	VALUE label = rb_profile_frame_full_label(frame);

#if RUBY_API_VERSION_CODE >= 30200 && RUBY_API_VERSION_CODE < 30400
	if (RTEST(rb_profile_frame_singleton_method_p(frame)) &&
	    RB_TYPE_P(RBASIC(frame)->klass, T_ICLASS))
		return rb_funcall(label, rb_intern("sub"), 2, rb_str_new_cstr("."), rb_str_new_cstr("#"));
#endif
	return label;
}

static uint32_t binary_of(struct tk_profile *profile, uint32_t path)
{
	tk_auto(tk_buffer_clear) struct tk_buffer package = { 0 };

	/* A C method. The public API does not tell an extension's from Ruby's own. */
	if (!path)
		return tk_profile_intern(profile, binaries, .kind = TK_KIND_RUBY, .origin = TK_ORIGIN_VM,
		                         .package = tk_profile_string(profile, tk_runtime_ruby.name));
	enum tk_origin origin = tk_runtime_ruby.place(tk_profile_text(profile, path), &package);
	return tk_profile_intern(profile, binaries, .path = path, .kind = TK_KIND_RUBY,
	                         .origin = origin,
	                         .package = tk_profile_string(profile, tk_buffer_string(&package)));
}

static void add_location(struct tk_profile *profile, const struct tk_spot *spot)
{
	uint32_t name =
		string_of(profile, spot->method ? name_of_call(spot) : name_of_frame(spot->frame));
	uint32_t path = spot->method ? 0 : string_of(profile, rb_profile_frame_path(spot->frame));
	uint32_t function = tk_profile_intern(profile, functions, .name = name,
	                                      .binary = binary_of(profile, path), .kind = TK_KIND_RUBY);

	tk_profile_append(profile, locations,
	                  .frame = tk_profile_intern(profile, frames, function, path,
	                                             path ? (uint32_t)spot->line : 0));
}

/* A C method goes by its caller's file. */
static bool is_under(const struct tk_profile *profile, uint32_t stack, const char *folder)
{
	for (; stack; stack = profile->stacks.at[stack].caller) {
		uint32_t frame = profile->locations.at[profile->stacks.at[stack].location].frame;
		const char *path = tk_profile_text(profile, profile->frames.at[frame].file);

		if (*path && *path != '<')
			return tk_starts_with(path, folder);
	}
	return false;
}

void tk_book_finish(struct tk_book *book, uint32_t program_labels, const char *own_folder)
{
	struct tk_profile *profile = book->profile;
	uint32_t program_name = tk_profile_string(profile, tk_own_program_name());
	size_t kept = 1;

	tk_profile_set_number(profile, TK_FACT_DURATION, tk_now_ns() - book->start_ns);
	uint32_t program = tk_profile_intern(profile, programs, .pid = (uint32_t)getpid(),
	                                     .name = program_name, .labels = program_labels);
	for (size_t id = 1; id < book->threads.len && !profile->failed; id++) {
		uint32_t name = string_of(profile, rb_funcall(book->threads.at[id], rb_intern("name"), 0));

		tk_profile_append(profile, threads, program, book->tids.at[id], name ?: program_name);
	}
	for (size_t id = 1; id < book->spots.len; id++)
		add_location(profile, &book->spots.at[id]);
	tk_digest_own_sources(profile);
	for (size_t i = 1; i < profile->samples.len && !profile->failed; i++) {
		if (!is_under(profile, profile->samples.at[i].stack, own_folder))
			profile->samples.at[kept++] = profile->samples.at[i];
	}
	profile->samples.len = kept;
}
