#include "runtime/ruby/name_cache.h"

#include "base/clock.h"

/* Where the count of collections cannot be found, all is read again this often. */
#define BLIND_EPOCH_NS (20 * TK_MS)

/* An epoch is a count of collections. */
struct tk_ruby_entry {
	struct tk_age age;
	struct tk_ruby_code code;
	uint64_t serial;
	uint64_t first_epoch; /* it is known to have existed since then */
	/* The addresses that it was last read at, and when. */
	uint64_t key;
	uint64_t read_ns;
	uint64_t live_epoch; /* in which it was last on a stack, at those addresses */
	uint64_t era;        /* through which it stays there, or 0 */
};

static void free_entry(void *entry)
{
	tk_ruby_code_clear(&((struct tk_ruby_entry *)entry)->code);
	free(entry);
}

static void sweep(struct tk_ruby_name_cache *name_cache, const struct tk_aging *aging)
{
	tk_aging_sweep_map(aging, &name_cache->by_thread, NULL);
	tk_aging_sweep_map(aging, &name_cache->by_addresses, NULL);
	tk_aging_sweep_map(aging, &name_cache->by_print, free_entry);
}

void tk_ruby_name_cache_clear(struct tk_ruby_name_cache *name_cache)
{
	sweep(name_cache, TK_AGING_END);
}

void tk_ruby_name_cache_begin(struct tk_ruby_name_cache *name_cache,
                              const struct tk_vm_thread *thread, uint64_t time_ns)
{
	bool is_blind = !name_cache->heap.vm.recipe.gc_count_mem_addr;

	if (tk_aging_begin_sweep(&name_cache->aging, time_ns, name_cache->by_print.len)) {
		sweep(name_cache, &name_cache->aging);
		tk_aging_end_sweep(&name_cache->aging, name_cache->by_print.len);
	}
	name_cache->time_ns = time_ns;
	name_cache->epoch = 1 + (is_blind ? time_ns / BLIND_EPOCH_NS : thread->gc_count);
	/* A reading serves each sample from before it, and later ones until the next collection. */
	if (time_ns > name_cache->era_read_ns &&
	    (!name_cache->era || thread->gc_count > name_cache->heap.gc_count))
		name_cache->era = UINT64_MAX;
	name_cache->is_gone = false;
}

static uint64_t epoch_now(struct tk_ruby_name_cache *name_cache)
{
	const struct tk_ruby_heap *heap = &name_cache->heap;
	uint64_t mem_addr = heap->vm.recipe.gc_count_mem_addr;
	uint64_t count;

	if (!mem_addr)
		return name_cache->epoch;
	/* In this order, the count is that of the collection which was marking, or of a later one. */
	bool is_marking = tk_ruby_is_marking(heap);
	if (!tk_remote_read(&heap->remote, mem_addr, &count, sizeof(count)))
		return UINT64_MAX;
	return is_marking ? count : 1 + count;
}

static uint64_t era_now(struct tk_ruby_name_cache *name_cache)
{
	if (name_cache->era == UINT64_MAX) {
		name_cache->era_read_ns = tk_now_ns();
		name_cache->era = tk_ruby_era(&name_cache->heap);
	}
	return name_cache->era;
}

/* After an exit or an exec. */
static void note_if_gone(struct tk_ruby_name_cache *name_cache)
{
	const struct tk_ruby_heap *heap = &name_cache->heap;
	uint64_t vm = heap->vm.recipe.vm_mem_addr;
	uint64_t thread = tk_ruby_member(&heap->remote, vm, TK_RUBY_VM_MAIN_THREAD);

	name_cache->is_gone = tk_ruby_member(&heap->remote, thread, TK_RUBY_THREAD_VM) != vm;
}

/* Takes the code. */
static struct tk_ruby_entry *add_entry(struct tk_ruby_name_cache *name_cache, uint64_t print,
                                       struct tk_ruby_code *code)
{
	struct tk_ruby_entry *entry = calloc(1, sizeof(*entry));

	if (!entry || !tk_map_put_pointer(&name_cache->by_print, print, entry)) {
		free(entry);
		return NULL;
	}
	entry->age = tk_age_new(&name_cache->aging);
	entry->code = *code;
	*code = (struct tk_ruby_code){ 0 };
	entry->first_epoch = epoch_now(name_cache);
	return entry;
}

static void file_under(struct tk_ruby_name_cache *name_cache, struct tk_ruby_entry *entry,
                       uint64_t key, uint64_t read_ns)
{
	/* Compaction can move it again and again. */
	if (entry->key != key && tk_map_get_pointer(&name_cache->by_addresses, entry->key) == entry)
		tk_map_remove(&name_cache->by_addresses, entry->key);
	entry->key = key;
	entry->read_ns = read_ns;
	entry->live_epoch = entry->era = 0;
	tk_map_put_pointer(&name_cache->by_addresses, key, entry);
}

/* What was read at these addresses lately enough to bear on this sample, or NULL. */
static struct tk_ruby_entry *recall(struct tk_ruby_name_cache *name_cache, uint64_t key)
{
	struct tk_ruby_entry *entry = tk_map_get_pointer(&name_cache->by_addresses, key);

	return entry && (entry->live_epoch == name_cache->epoch ||
	                 entry->read_ns >= name_cache->time_ns ||
	                 (entry->era && entry->era == era_now(name_cache)))
	           ? entry
	           : NULL;
}

/* Definitions are numbered as they are made, so one is at least as old as any with a higher number.
 */
static bool prove(struct tk_ruby_name_cache *name_cache, struct tk_ruby_entry *entry)
{
	tk_age_touch(&entry->age, &name_cache->aging);
	if (entry->first_epoch > name_cache->epoch &&
	    !(entry->serial && entry->serial <= name_cache->highest_serial))
		return false;
	entry->first_epoch = TK_MIN(entry->first_epoch, name_cache->epoch);
	entry->live_epoch = name_cache->epoch;
	name_cache->highest_serial = TK_MAX(name_cache->highest_serial, entry->serial);
	return true;
}

static struct tk_ruby_entry *read_frame(struct tk_ruby_name_cache *name_cache,
                                        const struct tk_vm_frame *frame, uint64_t key)
{
	tk_auto(tk_ruby_code_clear) struct tk_ruby_code code = { 0 };
	uint64_t read_ns = tk_now_ns();
	uint64_t era = era_now(name_cache);
	struct tk_ruby_identity identity;
	struct tk_ruby_identity again;

	if (!tk_ruby_identify(&name_cache->heap, frame, &identity))
		return NULL;
	uint64_t print = identity.print ^ (frame->flags & TK_RUBY_IS_BMETHOD);
	struct tk_ruby_entry *entry = tk_map_get_pointer(&name_cache->by_print, print);
	/* Its parts are read one by one, and must all be those of one thing. */
	if (!entry && tk_ruby_read_code(&name_cache->heap, frame, &identity, &code) &&
	    tk_ruby_identify(&name_cache->heap, frame, &again) &&
	    !memcmp(&identity.print, &again.print, sizeof(again.print)))
		entry = add_entry(name_cache, print, &code);
	if (entry) {
		entry->serial = identity.serial;
		file_under(name_cache, entry, key, read_ns);
		entry->era = identity.is_old ? era : 0;
	}
	return entry;
}

struct tk_ruby_code *tk_ruby_name_cache_find(struct tk_ruby_name_cache *name_cache,
                                             const struct tk_vm_frame *frame, bool has_pc)
{
	bool is_c = frame->flags & TK_RUBY_IS_C;
	uint64_t key = tk_hash_u64(frame->method) ^ (is_c ? 0 : frame->iseq) ^
	               (frame->flags & TK_RUBY_IS_BMETHOD ? 1 : 0);
	struct tk_ruby_entry *entry = recall(name_cache, key);

	has_pc &= !is_c;
	if (!entry || (has_pc && !tk_ruby_code_has(&entry->code, frame->pc)))
		entry = name_cache->is_gone ? NULL : read_frame(name_cache, frame, key);
	if (!entry && !name_cache->is_gone)
		note_if_gone(name_cache);
	if (!entry || (has_pc && !tk_ruby_code_has(&entry->code, frame->pc)))
		return NULL;
	return prove(name_cache, entry) ? &entry->code : NULL;
}

static struct tk_ruby_entry *read_name(struct tk_ruby_name_cache *name_cache,
                                       const struct tk_vm_thread *thread, uint64_t key)
{
	tk_auto(tk_ruby_code_clear) struct tk_ruby_code code = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t read_ns = tk_now_ns();

	if (!tk_ruby_add_string(&name_cache->heap, thread->name, &text))
		return NULL;
	uint64_t print = tk_hash_bytes(tk_buffer_string(&text), text.len) ^ key;
	struct tk_ruby_entry *entry = tk_map_get_pointer(&name_cache->by_print, print);
	if (!entry && (code.routine.name = strdup(tk_buffer_string(&text))))
		entry = add_entry(name_cache, print, &code);
	if (entry)
		file_under(name_cache, entry, key, read_ns);
	return entry;
}

const char *tk_ruby_name_cache_thread_name(struct tk_ruby_name_cache *name_cache,
                                           const struct tk_vm_thread *thread)
{
	uint64_t key = tk_hash_u64(thread->mem_addr) ^ thread->name;

	if (!thread->name || thread->name == name_cache->heap.layout->nil)
		return "";
	struct tk_ruby_entry *entry = recall(name_cache, key) ?: read_name(name_cache, thread, key);
	if (!entry)
		return NULL;
	/* Short threads come to the same addresses and names again, with others in between. */
	if (tk_map_get_pointer(&name_cache->by_thread, thread->mem_addr) != entry)
		entry->first_epoch = epoch_now(name_cache);
	tk_map_put_pointer(&name_cache->by_thread, thread->mem_addr, entry);
	return prove(name_cache, entry) ? entry->code.routine.name : NULL;
}
