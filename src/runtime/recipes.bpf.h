/* What the runtimes' parts of the BPF program share: each process's recipe, and the way into the
 * ring. */
#pragma once

#include "event/bpf_abi.h"
#include "runtime/walk.h"

/* By pid. A tick may use only a map whose memory is all there beforehand, so this one is small. */
struct recipe_map {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, TK_BPF_USUAL_RECIPES);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct tk_recipe));
} recipes SEC(".maps");

/* When that is full, the sampler puts a large one here. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__array(values, struct recipe_map);
} more_recipes SEC(".maps");

static __always_inline void *get_more_recipes(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&more_recipes, &key);
}

static __always_inline struct tk_recipe *find_recipe(__u32 pid)
{
	struct tk_recipe *recipe = bpf_map_lookup_elem(&recipes, &pid);
	void *more = recipe ? NULL : get_more_recipes();

	return more ? bpf_map_lookup_elem(more, &pid) : recipe;
}

/* A forked process has its parent's runtime. */
static __always_inline void inherit_recipe(__u32 parent, __u32 child)
{
	struct tk_recipe *recipe = find_recipe(parent);

	if (!recipe || !bpf_map_update_elem(&recipes, &child, recipe, BPF_ANY))
		return;
	void *more = get_more_recipes();
	if (more)
		bpf_map_update_elem(more, &child, recipe, BPF_ANY);
}

/* For a page with that many bytes of frames, which must be some. False if the ring is full. */
static __always_inline bool send_frames(struct tk_bpf_page *page, __u64 len)
{
	len--;
	TK_WALK_OPAQUE(len);
	len = len % TK_BPF_PAGE_SIZE + 1;
	page->type = TK_BPF_FRAMES;
	page->writer = current_writer();
	page->len = len;
	return !bpf_ringbuf_output(get_ring(), page, sizeof(*page) - TK_BPF_PAGE_SIZE + len,
	                           BPF_RB_NO_WAKEUP);
}
