#include "profile/tree.h"

#include "base/buffer.h"
#include "base/map.h"
#include "profile/describe.h"
#include "profile/labels.h"
#include "profile/waits.h"

/* A node in order of creation, so after its parent. */
struct draft {
	struct tk_node node;
	uint32_t parent;
	uint32_t eldest_child; /* most have no other, so it is not in the map of children */
	uint32_t first_child;
	uint32_t next_sibling;
};

/* Where a stack or a thread was last placed. Few are seen under more than one node. */
struct placement {
	uint32_t start; /* that node, plus 1 */
	uint32_t node;
};

struct builder {
	struct tk_tree *tree;
	const struct tk_profile *profile;
	const struct tk_view *view;
	struct tk_lens lens;
	uint32_t *location_frames;
	uint32_t *frame_captions;            /* by frame; 0 until needed */
	struct placement *thread_placements; /* by thread */
	struct placement *placements;        /* by stack */
	struct tk_map captions;              /* (name, binary) -> caption */
	struct tk_map children;              /* (node, caption) -> node */
	struct tk_map wakers;                /* (node, stack) -> node */
	struct tk_map label_nodes;           /* (a sample's labels, its program's) -> node */
	TK_VEC(struct draft) drafts;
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
	tk_map_clear(&b->children);
	tk_map_clear(&b->wakers);
	tk_map_clear(&b->label_nodes);
	tk_vec_clear(&b->drafts);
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
	return tk_strings_intern(&b->tree->names, text, strlen(text));
}

/* Captions with one short name and one scope are one. */
static uint32_t intern_caption(struct builder *b, struct tk_caption caption, uint32_t scope)
{
	uint64_t key = tk_map_pair(caption.short_name, scope);
	uint32_t id = (uint32_t)tk_map_get(&b->captions, key);

	if (id)
		return id;
	id = (uint32_t)b->tree->captions.len;
	if (caption.name && caption.short_name && tk_vec_push(&b->tree->captions, caption) &&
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
	uint64_t key = tk_map_pair(parent, caption);
	uint32_t eldest = b->drafts.at[parent].eldest_child;
	uint32_t id = !eldest || b->drafts.at[eldest].node.caption == caption
	                  ? eldest
	                  : (uint32_t)tk_map_get(&b->children, key);

	if (id) {
		b->drafts.at[id].node.inlined &= inlined;
		return id;
	}
	struct draft draft = { .parent = parent, .node = { .caption = caption, .inlined = inlined } };
	draft.node.depth = b->drafts.at[parent].node.depth + 1;
	id = (uint32_t)b->drafts.len;
	if (tk_vec_push(&b->drafts, draft) && (!eldest || tk_map_put(&b->children, key, id))) {
		b->drafts.at[parent].eldest_child = eldest ?: id;
		return id;
	}
	b->failed = true;
	return 0;
}

static uint32_t container_node(struct builder *b, uint32_t parent, const struct tk_thread *thread)
{
	uint32_t labels = b->profile->programs.at[thread->program].labels;
	const char *name =
		tk_profile_text(b->profile, tk_profile_find_label(b->profile, labels, TK_LABEL_CONTAINER));

	tk_buffer_printf(&b->name, "[%s]", *name ? name : "host");
	return child_of(b, parent, take_caption(b, TK_KIND_THREAD), false);
}

static uint32_t state_node(struct builder *b, uint32_t node, const struct tk_sample *sample)
{
	uint32_t kind = sample->state == TK_STATE_RUNNABLE ? TK_KIND_RUNNABLE : TK_KIND_BLOCKED;

	if (b->view->by_wait)
		tk_buffer_printf(&b->name, "[wait: %s]",
		                 tk_reason_name(tk_sample_reason(b->profile, sample)));
	else
		tk_buffer_printf(&b->name, "[%s]", tk_kind_name(kind));
	return child_of(b, node, take_caption(b, kind), false);
}

static uint32_t label_node(struct builder *b, const struct tk_sample *sample)
{
	const struct tk_profile *profile = b->profile;
	const char *key = b->view->by_label;
	uint32_t of_program = profile->programs.at[profile->threads.at[sample->thread].program].labels;
	uint64_t sets = tk_map_pair(sample->labels, of_program);
	uint32_t node = (uint32_t)tk_map_get(&b->label_nodes, sets);

	if (node)
		return node;
	uint32_t value = tk_profile_find_label(profile, sample->labels, key)
	                     ?: tk_profile_find_label(profile, of_program, key);
	if (value)
		tk_buffer_add_string(&b->name, tk_profile_text(profile, value));
	else
		tk_buffer_printf(&b->name, "[no %s]", key);
	node = child_of(b, 0, take_caption(b, TK_KIND_THREAD), false);
	b->failed |= !node || !tk_map_put(&b->label_nodes, sets, node);
	return node;
}

static uint32_t thread_node(struct builder *b, uint32_t parent, const struct tk_thread *thread)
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
	return child_of(b, parent, take_caption(b, TK_KIND_THREAD), false);
}

/* The node that the sample's stack starts under. */
static uint32_t group_node(struct builder *b, const struct tk_sample *sample)
{
	const struct tk_thread *thread = &b->profile->threads.at[sample->thread];
	uint32_t label = b->view->by_label ? label_node(b, sample) : 0;
	struct placement *known = &b->thread_placements[sample->thread];

	if (known->start != label + 1) {
		uint32_t parent = b->view->by_container ? container_node(b, label, thread) : label;

		*known = (struct placement){ label + 1, thread_node(b, parent, thread) };
	}
	return known->node;
}

static uint32_t place_location(struct builder *b, uint32_t node, uint32_t location)
{
	b->failed |= !tk_lens_frames(&b->lens, b->location_frames[location], &b->frames_to_place);
	while (b->frames_to_place.len) {
		uint32_t frame = b->frames_to_place.at[--b->frames_to_place.len];

		node =
			child_of(b, node, frame_caption(b, frame), b->profile->frames.at[frame].inlined_into);
	}
	return node;
}

static uint32_t place_stack(struct builder *b, uint32_t group, uint32_t stack)
{
	const struct tk_stack *stacks = b->profile->stacks.at;

	for (; stack && b->placements[stack].start != group + 1; stack = stacks[stack].caller)
		b->failed |= !tk_vec_push(&b->stacks_to_place, stack);
	uint32_t node = stack ? b->placements[stack].node : group;
	while (b->stacks_to_place.len) {
		stack = b->stacks_to_place.at[--b->stacks_to_place.len];
		node = place_location(b, node, stacks[stack].location);
		b->placements[stack] = (struct placement){ group + 1, node };
	}
	return node;
}

/* Its root names the thread. The rest is drawn upside down, so that the two innermost frames meet.
 */
static uint32_t place_waker(struct builder *b, uint32_t node, uint32_t waker)
{
	const struct tk_stack *stacks = b->profile->stacks.at;
	uint64_t key = tk_map_pair(node, waker);
	uint32_t known = (uint32_t)tk_map_get(&b->wakers, key);
	uint32_t root = waker;

	if (known)
		return known;
	while (stacks[root].caller)
		root = stacks[root].caller;
	node = place_location(b, node, stacks[root].location);
	for (; waker != root; waker = stacks[waker].caller) {
		b->failed |= !tk_lens_frames(&b->lens, b->location_frames[stacks[waker].location],
		                             &b->frames_to_place);
		for (size_t i = 0; i < b->frames_to_place.len; i++) {
			uint32_t frame = b->frames_to_place.at[i];

			node = child_of(b, node, frame_caption(b, frame),
			                b->profile->frames.at[frame].inlined_into);
		}
	}
	b->failed |= !tk_map_put(&b->wakers, key, node);
	return node;
}

static void add_sample(struct builder *b, size_t index)
{
	const struct tk_view *view = &b->lens.view;
	const struct tk_sample *sample = &b->profile->samples.at[index];
	uint64_t value = tk_lens_value(&b->lens, sample);

	if (!value)
		return;
	uint32_t group = group_node(b, sample);
	uint32_t node = place_stack(b, group, sample->stack);
	if (node == group && (!node || view->frames == TK_FRAMES_MANAGED)) {
		bool is_native = view->frames == TK_FRAMES_MANAGED;

		tk_buffer_add_string(&b->name, is_native ? "[native]" : "[other]");
		node =
			child_of(b, node, take_caption(b, is_native ? TK_KIND_NATIVE : TK_KIND_THREAD), false);
	}
	if ((view->by_state || view->by_wait) && sample->state != TK_STATE_RUNNING)
		node = state_node(b, node, sample);
	if (view->by_waker && sample->waker)
		node = place_waker(b, node, sample->waker);
	struct tk_node *leaf = &b->drafts.at[node].node;
	*(index < view->first_after_sample ? &leaf->self_before : &leaf->self) += value;
}

/* Thread by thread, if they are apart, since a stack is placed again whenever its group changes. */
static void add_samples(struct builder *b)
{
	const struct tk_view *view = &b->lens.view;
	size_t count = view->end_sample - TK_MIN(view->first_sample, view->end_sample);
	size_t threads = view->split == TK_SPLIT_NONE ? 1 : b->profile->threads.len;
	/* Chains of the samples' places in the view, plus 1. */
	tk_auto_free uint32_t *first = calloc(threads, sizeof(*first));
	tk_auto_free uint32_t *next = calloc(count + 1, sizeof(*next));

	b->failed |= !first || !next;
	for (size_t at = count; at && !b->failed; at--) {
		uint32_t thread =
			threads > 1 ? b->profile->samples.at[view->first_sample + at - 1].thread : 0;

		next[at] = first[thread];
		first[thread] = (uint32_t)at;
	}
	for (size_t thread = 0; thread < threads && !b->failed; thread++) {
		for (uint32_t at = first[thread]; at && !b->failed; at = next[at])
			add_sample(b, view->first_sample + at - 1);
	}
}

static void sum_up(struct builder *b)
{
	for (size_t id = b->drafts.len; id-- > 0;) {
		struct draft *draft = &b->drafts.at[id];

		draft->node.total += draft->node.self;
		draft->node.total_before += draft->node.self_before;
		if (!id)
			break;
		b->drafts.at[draft->parent].node.total += draft->node.total;
		b->drafts.at[draft->parent].node.total_before += draft->node.total_before;
	}
}

struct sorted_caption {
	const char *name;
	uint32_t id;
};

static int by_name_descending(const void *left, const void *right)
{
	const struct sorted_caption *a = left;
	const struct sorted_caption *b = right;
	int order = strcmp(b->name, a->name);

	return order ? order : TK_COMPARE(b->id, a->id);
}

/* Chains the nodes of each caption, then pushes them onto their parents' lists, last name first. */
static bool link_children_by_name(struct builder *b)
{
	size_t count = b->tree->captions.len;
	tk_auto_free struct sorted_caption *sorted = calloc(count, sizeof(*sorted));
	tk_auto_free uint32_t *first_with_caption = calloc(count, sizeof(uint32_t));
	struct draft *drafts = b->drafts.at;

	if (!sorted || !first_with_caption)
		return false;
	for (uint32_t id = 0; id < count; id++)
		sorted[id] = (struct sorted_caption){ tk_tree_name(b->tree, id), id };
	qsort(sorted, count, sizeof(*sorted), by_name_descending);
	for (uint32_t id = 1; id < b->drafts.len; id++) {
		drafts[id].next_sibling = first_with_caption[drafts[id].node.caption];
		first_with_caption[drafts[id].node.caption] = id;
	}
	for (size_t i = 0; i < count; i++) {
		for (uint32_t id = first_with_caption[sorted[i].id], next; id; id = next) {
			next = drafts[id].next_sibling;
			drafts[id].next_sibling = drafts[drafts[id].parent].first_child;
			drafts[drafts[id].parent].first_child = id;
		}
	}
	return true;
}

static bool emit_in_preorder(struct builder *b)
{
	const struct draft *drafts = b->drafts.at;
	struct tk_tree *tree = b->tree;
	uint32_t id = 0;

	if (!tk_vec_reserve(&tree->nodes, b->drafts.len))
		return false;
	do {
		tree->nodes.at[tree->nodes.len++] = drafts[id].node;
		tree->max_depth = TK_MAX(tree->max_depth, drafts[id].node.depth);
		if (drafts[id].first_child) {
			id = drafts[id].first_child;
			continue;
		}
		while (id && !drafts[id].next_sibling)
			id = drafts[id].parent;
		id = drafts[id].next_sibling;
	} while (id);
	return true;
}

bool tk_tree_build(struct tk_tree *tree, const struct tk_profile *profile,
                   const struct tk_view *view, struct tk_error *err)
{
	tk_auto(builder_clear) struct builder b = {
		.tree = tree,
		.profile = profile,
		.view = view,
		.lens = tk_lens_of(profile, view),
		.location_frames = tk_profile_location_frames(profile),
		.frame_captions = calloc(profile->frames.len, sizeof(uint32_t)),
		.thread_placements = calloc(profile->threads.len, sizeof(struct placement)),
		.placements = calloc(profile->stacks.len, sizeof(struct placement)),
	};
	uint32_t name = tk_strings_intern(&tree->names, "all", 3);
	struct tk_caption all = { name, name, .kind = TK_KIND_THREAD };

	if (!b.location_frames || !b.frame_captions || !b.thread_placements || !b.placements ||
	    !tk_vec_push(&tree->captions, all) || !tk_vec_resize(&b.drafts, 1))
		return tk_fail_memory(err);
	tree->unit = tk_lens_unit(&b.lens);
	add_samples(&b);
	sum_up(&b);
	if (b.failed || !link_children_by_name(&b) || !emit_in_preorder(&b))
		return tk_fail_memory(err);
	return true;
}

void tk_tree_clear(struct tk_tree *tree)
{
	tk_strings_clear(&tree->names);
	tk_vec_clear(&tree->captions);
	tk_vec_clear(&tree->nodes);
	*tree = (struct tk_tree){ 0 };
}

uint64_t tk_tree_threshold(const struct tk_tree *tree, size_t max_nodes)
{
	for (uint64_t least = 1;; least += least / 4 + 1) {
		size_t count = 0;

		for (size_t i = 0; i < tree->nodes.len; i++)
			count += tree->nodes.at[i].total >= least;
		if (count <= max_nodes || least > UINT64_MAX / 2)
			return least;
	}
}

void tk_tree_prune(struct tk_tree *tree, uint64_t least_total)
{
	struct tk_node *nodes = tree->nodes.at;
	size_t kept = 1;

	for (size_t i = 1; i < tree->nodes.len; i++) {
		if (nodes[i].total >= least_total)
			nodes[kept++] = nodes[i];
	}
	tree->nodes.len = kept;
}

uint32_t *tk_tree_parents(const struct tk_tree *tree)
{
	const struct tk_node *nodes = tree->nodes.at;
	uint32_t *parents = calloc(tree->nodes.len, sizeof(*parents));

	for (uint32_t id = 1; parents && id < tree->nodes.len; id++) {
		for (parents[id] = id - 1; nodes[parents[id]].depth >= nodes[id].depth;)
			parents[id] = parents[parents[id]];
	}
	return parents;
}

uint32_t *tk_tree_ends(const struct tk_tree *tree)
{
	const struct tk_node *nodes = tree->nodes.at;
	uint32_t *ends = calloc(tree->nodes.len, sizeof(*ends));

	for (uint32_t id = (uint32_t)tree->nodes.len; ends && id--;) {
		for (ends[id] = id + 1;
		     ends[id] < tree->nodes.len && nodes[ends[id]].depth > nodes[id].depth;)
			ends[id] = ends[ends[id]];
	}
	return ends;
}
