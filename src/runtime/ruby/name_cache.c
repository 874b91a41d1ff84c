#include "runtime/ruby/name_cache.h"

#include "base/clock.h"

#define MOST_ENTRIES 200000
/* Where the count of collections cannot be found, all is read again this often. */
#define BLIND_EPOCH_NS (20 * TK_MS)

/* An epoch is a count of collections. */
struct tk_ruby_entry {
	struct tk_ruby_code code;
	uint64_t serial;
	uint64_t first_epoch; /* it is known to have existed since then */
	/* The addresses that it was last read at, and when. */
	uint64_t key;
	uint64_t read_ns;
	uint64_t live_epoch; /* in which it was last on a stack, at those addresses */
	uint64_t era;        /* through which it stays there, or 0 */
};

static void forget(struct tk_ruby_catalogue *catalogue)
{
	for (size_t i = 0; i < catalogue->entries.len; i++) {
		tk_ruby_code_clear(&catalogue->entries.at[i]->code);
		free(catalogue->entries.at[i]);
	}
	tk_vec_clear(&catalogue->entries);
	tk_map_clear(&catalogue->by_print);
	tk_map_clear(&catalogue->by_addresses);
}

void tk_ruby_catalogue_clear(struct tk_ruby_catalogue *catalogue)
{
	forget(catalogue);
}

void tk_ruby_catalogue_begin(struct tk_ruby_catalogue *catalogue, const struct tk_vm_thread *thread,
                             uint64_t time_ns)
{
	bool is_blind = !catalogue->heap.resident.recipe.gc_count_mem_addr;

	if (catalogue->entries.len + catalogue->by_addresses.len > MOST_ENTRIES)
		forget(catalogue);
	catalogue->time_ns = time_ns;
	catalogue->epoch = 1 + (is_blind ? time_ns / BLIND_EPOCH_NS : thread->gc_count);
	catalogue->era = UINT64_MAX;
	catalogue->is_gone = false;
}

static uint64_t epoch_now(struct tk_ruby_catalogue *catalogue)
{
	const struct tk_ruby_heap *heap = &catalogue->heap;
	uint64_t mem_addr = heap->resident.recipe.gc_count_mem_addr;
	uint64_t count;

	if (!mem_addr)
		return catalogue->epoch;
	return tk_remote_read(&heap->remote, mem_addr, &count, sizeof(count)) ? 1 + count : UINT64_MAX;
}

static uint64_t era_now(struct tk_ruby_catalogue *catalogue)
{
	if (catalogue->era == UINT64_MAX)
		catalogue->era = tk_ruby_era(&catalogue->heap);
	return catalogue->era;
}

/* After an exit or an exec. */
static void note_if_gone(struct tk_ruby_catalogue *catalogue)
{
	const struct tk_ruby_heap *heap = &catalogue->heap;
	uint64_t vm = heap->resident.recipe.vm_mem_addr;
	uint64_t thread = tk_ruby_member(&heap->remote, vm, TK_RUBY_VM_MAIN_THREAD);

	catalogue->is_gone = tk_ruby_member(&heap->remote, thread, TK_RUBY_THREAD_VM) != vm;
}

/* Takes the code. */
static struct tk_ruby_entry *add_entry(struct tk_ruby_catalogue *catalogue, uint64_t print,
                                       struct tk_ruby_code *code)
{
	struct tk_ruby_entry *entry = calloc(1, sizeof(*entry));

	if (!entry || !tk_vec_push(&catalogue->entries, entry)) {
		free(entry);
		return NULL;
	}
	entry->code = *code;
	*code = (struct tk_ruby_code){ 0 };
	entry->first_epoch = epoch_now(catalogue);
	tk_map_put_pointer(&catalogue->by_print, print, entry);
	return entry;
}

static void file_under(struct tk_ruby_catalogue *catalogue, struct tk_ruby_entry *entry,
                       uint64_t key, uint64_t read_ns)
{
	entry->key = key;
	entry->read_ns = read_ns;
	entry->live_epoch = entry->era = 0;
	tk_map_put_pointer(&catalogue->by_addresses, key, entry);
}

/* What was read at these addresses lately enough to bear on this sample, or NULL. */
static struct tk_ruby_entry *recall(struct tk_ruby_catalogue *catalogue, uint64_t key)
{
	struct tk_ruby_entry *entry = tk_map_get_pointer(&catalogue->by_addresses, key);

	return entry && entry->key == key &&
	               (entry->live_epoch == catalogue->epoch || entry->read_ns >= catalogue->time_ns ||
	                (entry->era && entry->era == era_now(catalogue)))
	           ? entry
	           : NULL;
}

/* Definitions are numbered as they are made, so one is at least as old as any with a higher number.
 */
static bool prove(struct tk_ruby_catalogue *catalogue, struct tk_ruby_entry *entry)
{
	if (entry->first_epoch > catalogue->epoch &&
	    !(entry->serial && entry->serial <= catalogue->highest_serial))
		return false;
	entry->first_epoch = TK_MIN(entry->first_epoch, catalogue->epoch);
	entry->live_epoch = catalogue->epoch;
	catalogue->highest_serial = TK_MAX(catalogue->highest_serial, entry->serial);
	return true;
}

static struct tk_ruby_entry *read_frame(struct tk_ruby_catalogue *catalogue,
                                        const struct tk_vm_frame *frame, uint64_t key)
{
	tk_auto(tk_ruby_code_clear) struct tk_ruby_code code = { 0 };
	uint64_t read_ns = tk_now_ns();
	uint64_t era = era_now(catalogue);
	struct tk_ruby_identity identity;
	struct tk_ruby_identity again;

	if (!tk_ruby_identify(&catalogue->heap, frame, &identity))
		return NULL;
	uint64_t print = identity.print ^ (frame->flags & TK_RUBY_IS_BMETHOD);
	struct tk_ruby_entry *entry = tk_map_get_pointer(&catalogue->by_print, print);
	/* Its parts are read one by one, and must all be those of one thing. */
	if (!entry && tk_ruby_read_code(&catalogue->heap, frame, &identity, &code) &&
	    tk_ruby_identify(&catalogue->heap, frame, &again) &&
	    !memcmp(&identity.print, &again.print, sizeof(again.print)))
		entry = add_entry(catalogue, print, &code);
	if (entry) {
		entry->serial = identity.serial;
		file_under(catalogue, entry, key, read_ns);
		entry->era = identity.is_old ? era : 0;
	}
	return entry;
}

struct tk_ruby_code *tk_ruby_catalogue_find(struct tk_ruby_catalogue *catalogue,
                                            const struct tk_vm_frame *frame, bool has_pc)
{
	bool is_c = frame->flags & TK_RUBY_IS_C;
	uint64_t key = tk_hash_u64(frame->method) ^ (is_c ? 0 : frame->iseq) ^
	               (frame->flags & TK_RUBY_IS_BMETHOD ? 1 : 0);
	struct tk_ruby_entry *entry = recall(catalogue, key);

	has_pc &= !is_c;
	if (!entry || (has_pc && !tk_ruby_code_has(&entry->code, frame->pc)))
		entry = catalogue->is_gone ? NULL : read_frame(catalogue, frame, key);
	if (!entry && !catalogue->is_gone)
		note_if_gone(catalogue);
	if (!entry || (has_pc && !tk_ruby_code_has(&entry->code, frame->pc)))
		return NULL;
	return prove(catalogue, entry) ? &entry->code : NULL;
}

static struct tk_ruby_entry *read_name(struct tk_ruby_catalogue *catalogue,
                                       const struct tk_vm_thread *thread, uint64_t key)
{
	tk_auto(tk_ruby_code_clear) struct tk_ruby_code code = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer text = { 0 };
	uint64_t read_ns = tk_now_ns();

	if (!tk_ruby_add_string(&catalogue->heap, thread->name, &text))
		return NULL;
	uint64_t print = tk_hash_bytes(tk_buffer_string(&text), text.len) ^ key;
	struct tk_ruby_entry *entry = tk_map_get_pointer(&catalogue->by_print, print);
	if (!entry && (code.routine.name = strdup(tk_buffer_string(&text))))
		entry = add_entry(catalogue, print, &code);
	if (entry)
		file_under(catalogue, entry, key, read_ns);
	return entry;
}

const char *tk_ruby_catalogue_thread_name(struct tk_ruby_catalogue *catalogue,
                                          const struct tk_vm_thread *thread)
{
	uint64_t key = tk_hash_u64(thread->mem_addr) ^ thread->name;

	if (!thread->name || thread->name == catalogue->heap.layout->nil)
		return "";
	struct tk_ruby_entry *entry = recall(catalogue, key) ?: read_name(catalogue, thread, key);
	if (!entry)
		return NULL;
	/* Short threads come to the same addresses and names again, with others in between. */
	if (tk_map_get_pointer(&catalogue->by_addresses, thread->mem_addr) != entry)
		entry->first_epoch = epoch_now(catalogue);
	tk_map_put_pointer(&catalogue->by_addresses, thread->mem_addr, entry);
	return prove(catalogue, entry) ? entry->code.routine.name : NULL;
}
