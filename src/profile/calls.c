#include "profile/calls.h"

#include "base/buffer.h"
#include "profile/chains.h"
#include "profile/describe.h"
#include "profile/labels.h"
#include "profile/waits.h"

/* Where a stack or a thread was last placed. Few are seen under more than one call. */
struct placement {
	uint32_t start; /* that call, plus 1 */
	uint32_t call;
};

struct builder {
	struct tk_calls *calls;
	const struct tk_profile *profile;
	const struct tk_view *view;
	const struct tk_lens *lens;
	uint32_t *location_frames;
	uint32_t *frame_captions;            /* by frame; 0 until needed */
	struct placement *thread_placements; /* by thread */
	struct tk_chains chains;
	struct placement *placements; /* of their ends */
	struct tk_map captions;       /* (name, binary) -> caption */
	struct tk_map wakers;         /* (call, stack) -> call */
	struct tk_map label_calls;    /* (a sample's labels, its program's) -> call */
	TK_VEC(uint32_t) stacks_to_place;
	tk_ids frames_to_place;
	struct tk_buffer name;
	bool failed;
};

static void builder_clear(struct builder *b)
{
	free(b->location_frames);
	free(b->frame_captions);
	free(b->thread_placements);
	free(b->placements);
	tk_map_clear(&b->captions);
	tk_map_clear(&b->wakers);
	tk_map_clear(&b->label_calls);
	tk_chains_clear(&b->chains);
	tk_vec_clear(&b->stacks_to_place);
	tk_vec_clear(&b->frames_to_place);
	tk_buffer_clear(&b->name);
}

/* Interns the text in b->name, which it consumes. */
static uint32_t take_name(struct builder *b)
{
	if (!b->name.len)
		tk_buffer_add_string(&b->name, "[unknown]");
	const char *text = tk_buffer_string(&b->name);

	b->name.len = 0;
	return tk_strings_intern(&b->calls->names, text, strlen(text));
}

/* Captions with one short name and one scope are one. */
static uint32_t intern_caption(struct builder *b, struct tk_caption caption, uint32_t scope)
{
	uint64_t key = tk_map_pair(caption.short_name, scope);
	uint32_t id = (uint32_t)tk_map_get(&b->captions, key);

	if (id)
		return id;
	id = (uint32_t)b->calls->captions.len;
	if (caption.name && caption.short_name && tk_vec_push(&b->calls->captions, caption) &&
	    tk_map_put(&b->captions, key, id))
		return id;
	b->failed = true;
	return 0;
}

/* For the text in b->name, which is no frame's. */
static uint32_t take_caption(struct builder *b, uint32_t kind)
{
	uint32_t name = take_name(b);

	return intern_caption(b, (struct tk_caption){ name, name, .kind = kind }, UINT32_MAX);
}

static const char *annotation(const struct tk_frame *frame, uint32_t kind)
{
	if (frame->inlined_into)
		return "_[i]";
	if (kind == TK_KIND_KERNEL)
		return "_[k]";
	if (frame->tier == TK_TIER_INTERPRETED)
		return "_[0]";
	if (frame->tier == TK_TIER_BASELINE)
		return "_[1]";
	return kind == TK_KIND_JIT || frame->tier == TK_TIER_OPTIMISED ? "_[j]" : "";
}

static uint32_t frame_caption(struct builder *b, uint32_t id)
{
	const struct tk_profile *profile = b->profile;
	const struct tk_view *view = b->view;
	const struct tk_frame *frame = &profile->frames.at[id];
	uint32_t kind = profile->functions.at[frame->function].kind;

	if (b->frame_captions[id])
		return b->frame_captions[id];
	struct tk_caption caption = { .frame = id,
		                          .function = frame->function,
		                          .kind = kind < TK_KIND_COUNT ? kind : TK_KIND_NATIVE };
	bool has_line = view->lines && frame->line && kind != TK_KIND_WAKER;
	const char *mark = view->annotate ? annotation(frame, kind) : "";
	tk_buffer_add_string(&b->name, (view->parts_namesakes
	                                    ? tk_function_full_name
	                                    : tk_profile_function_name)(profile, frame->function));
	if (has_line)
		tk_buffer_printf(&b->name, ":%u", frame->line);
	tk_buffer_add_string(&b->name, mark);
	caption.name = caption.short_name = take_name(b);
	if (view->parts_namesakes) {
		tk_add_frame_name(&b->name, profile, id, has_line);
		tk_buffer_add_string(&b->name, mark);
		caption.short_name = take_name(b);
	}
	bool has_scope = view->parts_namesakes && !view->compares;
	return b->frame_captions[id] = intern_caption(
			   b, caption, has_scope ? tk_same_function(profile, frame->function) : 0);
}

static uint32_t child_of(struct builder *b, uint32_t parent, uint32_t caption, bool inlined)
{
	uint32_t call = b->failed ? 0 : tk_trie_child(&b->calls->paths, parent, caption);

	b->failed |= !call || (!inlined && !tk_bits_add(&b->calls->not_inlined, call));
	return call;
}

/* For the text in b->name. */
static uint32_t group_under(struct builder *b, uint32_t parent)
{
	uint32_t call = child_of(b, parent, take_caption(b, TK_KIND_THREAD), false);

	b->failed |= !tk_bits_add(&b->calls->ends, call);
	return call;
}

static uint32_t container_call(struct builder *b, uint32_t parent, const struct tk_thread *thread)
{
	uint32_t labels = b->profile->programs.at[thread->program].labels;
	const char *name =
		tk_profile_text(b->profile, tk_profile_find_label(b->profile, labels, TK_LABEL_CONTAINER));

	tk_buffer_printf(&b->name, "[%s]", *name ? name : "host");
	return group_under(b, parent);
}

static uint32_t state_call(struct builder *b, uint32_t call, const struct tk_sample *sample)
{
	uint32_t kind = sample->state == TK_STATE_RUNNABLE ? TK_KIND_RUNNABLE : TK_KIND_BLOCKED;

	if (b->view->by_wait)
		tk_buffer_printf(&b->name, "[wait: %s]",
		                 tk_reason_name(tk_sample_reason(b->profile, sample)));
	else
		tk_buffer_printf(&b->name, "[%s]", tk_kind_name(kind));
	return child_of(b, call, take_caption(b, kind), false);
}

static uint32_t label_call(struct builder *b, const struct tk_sample *sample)
{
	const struct tk_profile *profile = b->profile;
	const char *key = b->view->by_label;
	uint32_t of_program = profile->programs.at[profile->threads.at[sample->thread].program].labels;
	uint64_t sets = tk_map_pair(sample->labels, of_program);
	uint32_t call = (uint32_t)tk_map_get(&b->label_calls, sets);

	if (call)
		return call;
	uint32_t value = tk_profile_find_label(profile, sample->labels, key)
	                     ?: tk_profile_find_label(profile, of_program, key);
	if (value)
		tk_buffer_add_string(&b->name, tk_profile_text(profile, value));
	else
		tk_buffer_printf(&b->name, "[no %s]", key);
	call = group_under(b, 0);
	b->failed |= !call || !tk_map_put(&b->label_calls, sets, call);
	return call;
}

static uint32_t thread_call(struct builder *b, uint32_t parent, const struct tk_thread *thread)
{
	const struct tk_view *view = b->view;

	/* Folded stacks and a tracer's need not name a thread. */
	if (view->split == TK_SPLIT_NONE ||
	    (!view->split && (view->by_label || view->compares || thread == b->profile->threads.at)))
		return parent;
	tk_buffer_add_string(&b->name, tk_profile_text(b->profile, thread->name));
	if (view->split == TK_SPLIT_PROCESS || view->split == TK_SPLIT_TID)
		tk_buffer_printf(&b->name, "-%u", b->profile->programs.at[thread->program].pid);
	if (view->split == TK_SPLIT_TID)
		tk_buffer_printf(&b->name, "/%u", thread->tid);
	return group_under(b, parent);
}

/* The call that the sample's stack starts under. */
static uint32_t group_call(struct builder *b, const struct tk_sample *sample)
{
	const struct tk_thread *thread = &b->profile->threads.at[sample->thread];
	uint32_t label = b->view->by_label ? label_call(b, sample) : 0;
	struct placement *known = &b->thread_placements[sample->thread];

	if (known->start != label + 1) {
		uint32_t parent = b->view->by_container ? container_call(b, label, thread) : label;

		*known = (struct placement){ label + 1, thread_call(b, parent, thread) };
	}
	return known->call;
}

static uint32_t place_location(struct builder *b, uint32_t call, uint32_t location)
{
	b->failed |= !tk_lens_frames(b->lens, b->location_frames[location], &b->frames_to_place);
	while (b->frames_to_place.len) {
		uint32_t frame = b->frames_to_place.at[--b->frames_to_place.len];

		call =
			child_of(b, call, frame_caption(b, frame), b->profile->frames.at[frame].inlined_into);
	}
	return call;
}

/* NULL unless the stack ends a chain. */
static struct placement *placement_of(const struct builder *b, uint32_t stack)
{
	return tk_chains_end_at(&b->chains, stack) ? &b->placements[tk_chains_place(&b->chains, stack)]
	                                           : NULL;
}

static uint32_t place_stack(struct builder *b, uint32_t group, uint32_t stack)
{
	const struct tk_stack *stacks = b->profile->stacks.at;
	struct placement *known = NULL;

	for (; stack && !((known = placement_of(b, stack)) && known->start == group + 1);
	     stack = stacks[stack].caller)
		b->failed |= !tk_vec_push(&b->stacks_to_place, stack);
	uint32_t call = stack ? known->call : group;
	while (b->stacks_to_place.len) {
		stack = b->stacks_to_place.at[--b->stacks_to_place.len];
		call = place_location(b, call, stacks[stack].location);
		if ((known = placement_of(b, stack)))
			*known = (struct placement){ group + 1, call };
	}
	return call;
}

/* Its root names the thread. The rest is drawn upside down, so that the two innermost frames meet.
 */
static uint32_t place_waker(struct builder *b, uint32_t call, uint32_t waker)
{
	const struct tk_stack *stacks = b->profile->stacks.at;
	uint64_t key = tk_map_pair(call, waker);
	uint32_t known = (uint32_t)tk_map_get(&b->wakers, key);
	uint32_t root = waker;

	if (known)
		return known;
	while (stacks[root].caller)
		root = stacks[root].caller;
	call = place_location(b, call, stacks[root].location);
	for (; waker != root; waker = stacks[waker].caller) {
		b->failed |= !tk_lens_frames(b->lens, b->location_frames[stacks[waker].location],
		                             &b->frames_to_place);
		for (size_t i = 0; i < b->frames_to_place.len; i++) {
			uint32_t frame = b->frames_to_place.at[i];

			call = child_of(b, call, frame_caption(b, frame),
			                b->profile->frames.at[frame].inlined_into);
		}
	}
	b->failed |= !tk_map_put(&b->wakers, key, call);
	return call;
}

static uint32_t place_sample(struct builder *b, const struct tk_sample *sample)
{
	const struct tk_view *view = b->view;

	if (!tk_lens_value(b->lens, sample))
		return 0;
	uint32_t group = group_call(b, sample);
	uint32_t call = place_stack(b, group, sample->stack);
	if (call == group && (!call || view->frames == TK_FRAMES_MANAGED)) {
		bool is_native = view->frames == TK_FRAMES_MANAGED;

		tk_buffer_add_string(&b->name, is_native ? "[native]" : "[other]");
		call =
			child_of(b, call, take_caption(b, is_native ? TK_KIND_NATIVE : TK_KIND_THREAD), false);
	}
	if ((view->by_state || view->by_wait) && sample->state != TK_STATE_RUNNING)
		call = state_call(b, call, sample);
	if (view->by_waker && sample->waker)
		call = place_waker(b, call, sample->waker);
	b->failed |= !tk_bits_add(&b->calls->ends, call);
	return call;
}

/* Thread by thread, if they are apart, since a stack is placed again whenever its group changes. */
static void place_samples(struct builder *b)
{
	const struct tk_view *view = b->view;
	size_t count = view->end_sample - TK_MIN(view->first_sample, view->end_sample);
	size_t threads = view->split == TK_SPLIT_NONE ? 1 : b->profile->threads.len;
	/* Chains of the samples' places in the view, plus 1. */
	tk_auto_free uint32_t *first = calloc(threads, sizeof(*first));
	tk_auto_free uint32_t *next = calloc(count + 1, sizeof(*next));

	b->calls->leaves = calloc(count + 1, sizeof(*b->calls->leaves));
	b->failed |= !first || !next || !b->calls->leaves;
	for (size_t at = count; at && !b->failed; at--) {
		uint32_t thread =
			threads > 1 ? b->profile->samples.at[view->first_sample + at - 1].thread : 0;

		next[at] = first[thread];
		first[thread] = (uint32_t)at;
	}
	for (size_t thread = 0; thread < threads && !b->failed; thread++) {
		for (uint32_t at = first[thread]; at && !b->failed; at = next[at])
			b->calls->leaves[at - 1] =
				place_sample(b, &b->profile->samples.at[view->first_sample + at - 1]);
	}
}

bool tk_calls_build(struct tk_calls *calls, const struct tk_lens *lens)
{
	const struct tk_profile *profile = lens->profile;
	tk_auto(builder_clear) struct builder b = {
		.calls = calls,
		.profile = profile,
		.view = &lens->view,
		.lens = lens,
		.location_frames = tk_profile_location_frames(profile),
		.frame_captions = calloc(profile->frames.len, sizeof(uint32_t)),
		.thread_placements = calloc(profile->threads.len, sizeof(struct placement)),
	};
	uint32_t name = tk_strings_intern(&calls->names, "all", 3);
	struct tk_caption all = { name, name, .kind = TK_KIND_THREAD };

	for (size_t i = lens->view.first_sample; i < lens->view.end_sample; i++) {
		if (tk_lens_value(lens, &profile->samples.at[i]))
			tk_chains_add(&b.chains, profile, profile->samples.at[i].stack);
	}
	b.placements = tk_chains_new_array(&b.chains, sizeof(struct placement));
	if (!b.location_frames || !b.frame_captions || !b.thread_placements || !b.placements ||
	    !tk_vec_push(&calls->captions, all) || !tk_trie_begin(&calls->paths) ||
	    !tk_bits_add(&calls->not_inlined, 0) || !tk_bits_add(&calls->ends, 0))
		return false;
	place_samples(&b);
	return !b.failed;
}

void tk_calls_clear(struct tk_calls *calls)
{
	tk_strings_clear(&calls->names);
	tk_vec_clear(&calls->captions);
	tk_trie_clear(&calls->paths);
	tk_vec_clear(&calls->not_inlined);
	tk_vec_clear(&calls->ends);
	free(tk_move(calls->leaves));
}
