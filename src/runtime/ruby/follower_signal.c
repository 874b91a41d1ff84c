/* Follows Ruby's recipe from user space. A signal handler may call this. */
#include "base/util.h"
#include "process/own_memory.h"
#include "runtime/ruby/live_reads.h"
#include "runtime/ruby/recipe_walk.h"
#include "runtime/ruby/ruby.h"

#define SEEN_CODES 8192

struct source {
	struct tk_span own; /* the VM's stack, if it is the calling thread's */
	struct tk_ruby_live_reads reads;
};

/* Only deep stacks touch most of it. */
struct follower {
	struct tk_recipe_walk walk;
	struct source source;
	uint32_t seen_codes[SEEN_CODES]; /* hashes */
	struct tk_vm_thread thread;
	struct tk_vm_frame frames[TK_MAX_CHUNKS * TK_CHUNK_FRAMES];
};

TK_WALK_INLINE bool tk_walk_fetch(const struct tk_recipe_walk *walk, void *bytes, __u32 len,
                                  __u64 mem_addr)
{
	struct source *source = walk->source;
	uint64_t offset = mem_addr - source->own.mem_addr;

	if (offset >= source->own.len || len > source->own.len - offset)
		return tk_ruby_read_live(&source->reads, mem_addr, bytes, len);
	tk_own_live_read(mem_addr, bytes, len);
	return true;
}

TK_WALK_INLINE void tk_walk_fetch_object(const struct tk_recipe_walk *walk, __u64 words[2],
                                         __u64 mem_addr)
{
	tk_ruby_read_live_object(&((struct source *)walk->source)->reads, mem_addr, (uint64_t *)words);
}

size_t tk_ruby_copy_space(void)
{
	return sizeof(struct follower);
}

/* Where a thread keeps the address of its execution context. */
static uint64_t find_context_slot(const struct tk_remote *remote,
                                  const struct tk_ruby_recipe *recipe, uint64_t thread_pointer)
{
	uint64_t dtv_mem_addr =
		tk_remote_word(remote, thread_pointer + (uint64_t)(int64_t)recipe->dtv_slot);

	return tk_remote_word(remote, dtv_mem_addr + recipe->dtv_offset) + recipe->tls_offset;
}

/* Returns whether it is the calling thread's. Its note then has that slot, which lasts as long. */
static bool copy_thread(struct follower *follower, const struct tk_ruby_recipe *recipe,
                        const struct tk_remote *remote, struct tk_copy_request request)
{
	struct tk_vm_thread *thread = &follower->thread;
	uint64_t slot_mem_addr = request.own_note ? *request.own_note : 0;
	uint64_t context_mem_addr = request.context_mem_addr;

	if (slot_mem_addr) {
		tk_own_live_read(slot_mem_addr, &context_mem_addr, sizeof(context_mem_addr));
	} else if (request.thread_pointer) {
		slot_mem_addr = find_context_slot(remote, recipe, request.thread_pointer);
		context_mem_addr = tk_remote_word(remote, slot_mem_addr);
	}
	*thread = (struct tk_vm_thread){ 0 };
	tk_walk_thread(&follower->walk, recipe, context_mem_addr, thread);
	/* Under M:N, a context that this thread has left can be in use elsewhere, or freed. */
	if (!request.own_sp || !thread->frame_count ||
	    !tk_vm_stack_has(thread->stack_start_mem_addr, thread->stack_size, request.own_sp))
		return false;
	if (request.own_note)
		*request.own_note = slot_mem_addr;
	return true;
}

/* Each is read where it lies. The innermost can be half pushed. */
static void copy_own_frames(struct follower *follower, const struct tk_ruby_recipe *recipe)
{
	const struct tk_vm_thread *thread = &follower->thread;
	struct tk_ruby_live_reads *reads = &follower->source.reads;

	follower->source.own = (struct tk_span){ thread->values_mem_addr, .len = thread->values_size };
	follower->walk.values_size = 0;
	for (uint64_t i = 0; i < thread->frame_count; i++) {
		__u64 raw[TK_RUBY_FRAME_EP + 1];

		reads->may_learn = reads->is_on && i;
		tk_own_live_read(thread->frames_mem_addr + i * recipe->frame_size, raw, sizeof(raw));
		tk_walk_frame(&follower->walk, raw, &follower->frames[i]);
	}
}

static void copy_other_frames(struct follower *follower, const struct tk_ruby_recipe *recipe)
{
	const struct tk_vm_thread *thread = &follower->thread;
	struct tk_recipe_walk *walk = &follower->walk;

	tk_ruby_live_reads_withdraw(&follower->source.reads);
	for (uint64_t i = 0; i < thread->frame_count; i++) {
		if (i % TK_CHUNK_FRAMES == 0)
			tk_walk_load_chunk(walk, thread->frames_mem_addr + i * recipe->frame_size,
			                   TK_MIN(thread->frame_count - i, TK_CHUNK_FRAMES), recipe->frame_size,
			                   thread->values_mem_addr);
		tk_walk_frame(walk, tk_walk_raw_frame(walk, i % TK_CHUNK_FRAMES, recipe->frame_size),
		              &follower->frames[i]);
	}
}

/* After a collection, an address that was seen before can hold other code. */
static bool note_codes(struct follower *follower)
{
	uint32_t gc_count = (uint32_t)follower->source.reads.gc_count;
	bool has_new = false;

	for (uint64_t i = 0; i < follower->thread.frame_count; i++) {
		const struct tk_vm_frame *frame = &follower->frames[i];
		uint64_t hash =
			tk_hash_u64(frame->method ^ (frame->flags & TK_RUBY_IS_C ? 0 : frame->iseq << 16));
		uint32_t *seen = &follower->seen_codes[hash % SEEN_CODES];
		uint32_t mark = (uint32_t)(hash >> 32) + gc_count;

		has_new |= *seen != mark;
		*seen = mark;
	}
	return has_new;
}

struct tk_span tk_ruby_copy_frames(void *space, const struct tk_recipe *any_recipe,
                                   const struct tk_remote *remote, struct tk_copy_request request)
{
	const struct tk_ruby_recipe *recipe = tk_ruby_recipe_of(any_recipe);
	struct follower *follower = space;
	struct tk_vm_thread *thread = &follower->thread;

	tk_ruby_live_reads_begin(&follower->source.reads, recipe, remote, request.own_note);
	follower->source.own.len = 0;
	follower->walk.source = &follower->source;
	if (copy_thread(follower, recipe, remote, request))
		copy_own_frames(follower, recipe);
	else
		copy_other_frames(follower, recipe);
	if (request.own_note && note_codes(follower))
		*request.has_new_code = true;
	thread->flags |= request.flags;
	return (struct tk_span){ .bytes = (const uint8_t *)thread,
		                     .len = sizeof(*thread) +
		                            thread->frame_count * sizeof(struct tk_vm_frame) };
}
