#include "stacks.h"

#include <ruby/debug.h>
#include <ruby/version.h>

#include "base/text.h"

#define FEWEST_FRAMES 256

void tk_rb_stacks_clear(struct tk_rb_stacks *stacks)
{
	tk_table_clear(&stacks->nodes);
	tk_table_clear(&stacks->codes);
	tk_vec_clear(&stacks->names);
	tk_vec_clear(&stacks->ids);
	tk_strings_clear(&stacks->texts);
	tk_vec_clear(&stacks->last_read);
	tk_vec_clear(&stacks->frames);
	tk_vec_clear(&stacks->lines);
	tk_vec_clear(&stacks->named);
	stacks->last_id = 0;
}

void tk_rb_stacks_keep_alive(const struct tk_rb_stacks *stacks)
{
	for (size_t id = 1; id < stacks->codes.len; id++)
		rb_gc_mark(stacks->codes.at[id].frame);
}

static bool checked(struct tk_rb_stacks *stacks, bool ok)
{
	stacks->failed |= !ok;
	return ok;
}

static uint32_t intern_node(struct tk_rb_stacks *stacks, struct tk_rb_node node)
{
	size_t count = stacks->nodes.len;
	uint32_t id = tk_table_intern(&stacks->nodes, &node);

	checked(stacks, id && (id < count || tk_table_intern(&stacks->codes, &node.code)));
	return id;
}

static size_t read_frames(struct tk_rb_stacks *stacks, VALUE thread)
{
	for (size_t room = stacks->lines.len ?: FEWEST_FRAMES;; room *= 2) {
		if (room > stacks->lines.len && !checked(stacks, tk_vec_resize(&stacks->frames, room) &&
		                                                     tk_vec_resize(&stacks->lines, room)))
			return 0;
#ifdef HAVE_RB_PROFILE_THREAD_FRAMES
		int count =
			rb_profile_thread_frames(thread, 0, (int)room, stacks->frames.at, stacks->lines.at);
#else
		int count = thread == rb_thread_current()
		                ? rb_profile_frames(0, (int)room, stacks->frames.at, stacks->lines.at)
		                : 0;
#endif
		if ((size_t)count < room)
			return (size_t)count;
	}
}

/* Most of it is usually the stack that was read last. */
uint32_t tk_rb_stacks_read(struct tk_rb_stacks *stacks, VALUE thread)
{
	uint32_t stack = 0;

	for (size_t i = read_frames(stacks, thread), depth = 0; i-- && !stacks->failed; depth++) {
		struct tk_rb_node node = { { stacks->frames.at[i] },
			                       (uint32_t)TK_MAX(stacks->lines.at[i], 0),
			                       stack };

		if (depth < stacks->last_read.len &&
		    memcmp(&stacks->nodes.at[stacks->last_read.at[depth]], &node, sizeof(node)) == 0) {
			stack = stacks->last_read.at[depth];
			continue;
		}
		stack = intern_node(stacks, node);
		stacks->last_read.len = depth;
		checked(stacks, tk_vec_push(&stacks->last_read, stack));
	}
	return stack;
}

uint32_t tk_rb_stacks_call(struct tk_rb_stacks *stacks, uint32_t stack, VALUE class, ID method)
{
	return intern_node(stacks, (struct tk_rb_node){ { class, method }, .caller = stack });
}

uint32_t tk_rb_stacks_text(struct tk_rb_stacks *stacks, VALUE text)
{
	if (!RB_TYPE_P(text, T_STRING))
		return 0;
	uint32_t id = tk_strings_intern(&stacks->texts, RSTRING_PTR(text), (size_t)RSTRING_LEN(text));

	RB_GC_GUARD(text);
	return id;
}

/* Ruby 3.2 and 3.3 take the methods of a module that has another prepended for singleton methods,
 * since the two flags share a bit. Their method entries have the defining class in place of a
 * class of their own. */
static VALUE name_of_frame(VALUE frame)
{
	VALUE label = rb_profile_frame_full_label(frame);

#if RUBY_API_VERSION_CODE >= 30200 && RUBY_API_VERSION_CODE < 30400
	if (RTEST(rb_profile_frame_singleton_method_p(frame)) &&
	    RB_TYPE_P(RBASIC(frame)->klass, T_ICLASS) && RB_TYPE_P(label, T_STRING)) {
		label = rb_str_new(RSTRING_PTR(label), RSTRING_LEN(label));
		char *dot = memchr(RSTRING_PTR(label), '.', (size_t)RSTRING_LEN(label));

		if (dot)
			*dot = '#';
	}
#endif
	return label;
}

static VALUE attached_to(VALUE singleton_class)
{
#ifdef HAVE_RB_CLASS_ATTACHED_OBJECT
	return rb_class_attached_object(singleton_class);
#else
	return rb_attr_get(singleton_class, rb_intern("__attached__"));
#endif
}

/* As Ruby labels a frame, but with no address for an owner that has no name. */
static VALUE name_of_call(VALUE class, ID method)
{
	bool is_singleton = RB_TYPE_P(class, T_CLASS) && RB_FL_TEST(class, RUBY_FL_SINGLETON);
	VALUE owner = is_singleton ? attached_to(class) : class;
	VALUE path = RB_TYPE_P(owner, T_CLASS) || RB_TYPE_P(owner, T_MODULE)
	                 ? rb_class_path_cached(owner)
	                 : Qnil;

	if (!RB_TYPE_P(path, T_STRING) || *RSTRING_PTR(path) == '#')
		return rb_id2str(method);
	VALUE name = rb_str_new(RSTRING_PTR(path), RSTRING_LEN(path));
	return rb_str_cat_cstr(rb_str_cat_cstr(name, is_singleton ? "." : "#"), rb_id2name(method));
}

static struct tk_named_frame frame_of(struct tk_rb_stacks *stacks, const struct tk_rb_node *node)
{
	struct tk_rb_code code = node->code;
	struct tk_rb_names *names = &stacks->names.at[tk_table_intern(&stacks->codes, &code)];

	if (!names->is_known && code.method) {
		names->name = tk_rb_stacks_text(stacks, name_of_call(code.frame, code.method));
	} else if (!names->is_known) {
		names->name = tk_rb_stacks_text(stacks, name_of_frame(code.frame));
		names->file = tk_rb_stacks_text(stacks, rb_profile_frame_path(code.frame));
	}
	names->is_known = true;
	return (struct tk_named_frame){ tk_strings_get(&stacks->texts, names->name),
		                            tk_strings_get(&stacks->texts, names->file), node->line };
}

/* A C method, and one that Ruby has built in, goes by its caller's file. */
static bool is_own(struct tk_rb_stacks *stacks, uint32_t stack)
{
	for (; stack; stack = stacks->nodes.at[stack].caller) {
		const char *file = frame_of(stacks, &stacks->nodes.at[stack]).file;

		if (*file && *file != '<')
			return tk_starts_with(file, stacks->own_folder);
	}
	return false;
}

bool tk_rb_stacks_name(struct tk_rb_stacks *stacks, uint32_t stack, struct tk_named_stack *named)
{
	size_t count = 0;
	uint32_t node = stack;

	if (stacks->failed ||
	    !checked(stacks, tk_vec_resize(&stacks->names, stacks->codes.len) &&
	                         tk_vec_resize(&stacks->ids, stacks->nodes.len)) ||
	    is_own(stacks, stack))
		return false;
	for (; node && !stacks->ids.at[node]; node = stacks->nodes.at[node].caller)
		count++;
	if (!checked(stacks, tk_vec_resize(&stacks->named, count)))
		return false;
	named->caller_id = stacks->ids.at[node];
	named->first_id = stacks->gives_ids ? stacks->last_id + 1 : 0;
	named->frame_count = count;
	named->frames = stacks->named.at;
	for (node = stack; count--; node = stacks->nodes.at[node].caller) {
		stacks->named.at[count] = frame_of(stacks, &stacks->nodes.at[node]);
		if (stacks->gives_ids) {
			stacks->ids.at[node] = named->first_id + (uint32_t)count;
			stacks->last_id++;
		}
	}
	return true;
}
