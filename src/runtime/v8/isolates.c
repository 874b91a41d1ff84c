#include "runtime/v8/isolates.h"

#include "base/clock.h"

#define PAGE_SIZE (256 * TK_KIB)
/* A large piece of code has several pages, and only the first has a header. */
#define MOST_PAGES_BACK 4
#define HEADER_WORDS 3
#define METADATA_WORDS 16
#define SEARCHED_WORDS 1024
#define MOST_STRANGE_PAGES 10000
#define STRANGE_TRUST_NS (100 * TK_MS)

/* No symbol gives these members of Heap, in src/heap/heap.h. But they come just before its list of
 * unmapped pages, whose entries have a tag so that a debugger can find them. */
struct counters {
	uint64_t states[3]; /* gc_state_ is one of these, and what follows it is for stress tests */
	uint64_t unused[2];
	uint32_t major_count;
	uint32_t count;
	uint64_t ineffective_count;
	uint64_t mark; /* mmap_region_base_ */
	uint32_t next_page;
	uint64_t first_page;
};

enum {
	MARK_COMPACT = 2,
	TEAR_DOWN = 4,
	PAGES_LISTED = 128,
	LEAST_TAG = 0x1ead,
	TAG_MODULUS = 16, /* its two tags end alike, and so do the addresses that they go on */
	ADDRESS_BITS = 48,
};

static bool is_in_state(const struct counters *counters, uint64_t state)
{
	return counters->states[0] == state || counters->states[1] == state ||
	       counters->states[2] == state;
}

/* A wrong match would hide every collection. So it takes no mark of 0, as in zeroed memory, though
 * one heap in 16,384 has that. */
static bool are_counters(const struct counters *counters)
{
	return counters->first_page % TAG_MODULUS == LEAST_TAG % TAG_MODULUS &&
	       counters->first_page >= LEAST_TAG && !(counters->first_page >> ADDRESS_BITS) &&
	       counters->mark && !(uint32_t)counters->mark && !(counters->mark >> ADDRESS_BITS) &&
	       counters->next_page <= PAGES_LISTED && !counters->unused[0] && !counters->unused[1] &&
	       counters->major_count <= counters->count && !is_in_state(counters, TEAR_DOWN);
}

void tk_v8_isolates_clear(struct tk_v8_isolates *isolates)
{
	for (size_t i = 0; i < isolates->all.len; i++)
		free(isolates->all.at[i]);
	tk_vec_clear(&isolates->all);
	tk_map_clear(&isolates->by_heap);
	tk_map_clear(&isolates->strange_pages);
}

/* A collection counts itself as it begins, so each look during one starts an epoch. */
static void look(struct tk_v8_isolate *isolate, const struct tk_v8_heap *heap)
{
	struct counters now;
	bool was_in_major = isolate->is_in_major;

	isolate->looked_ns = tk_now_ns();
	isolate->is_gone |=
		!tk_remote_read(&heap->remote, isolate->counters_mem_addr, &now, sizeof(now)) ||
		now.mark != isolate->mark || is_in_state(&now, TEAR_DOWN);
	isolate->is_in_major = is_in_state(&now, MARK_COMPACT);
	if (isolate->is_gone || isolate->is_in_major || was_in_major ||
	    now.major_count != isolate->major_count) {
		isolate->epoch++;
		isolate->epoch_since_ns = tk_now_ns();
	}
	if (isolate->is_gone || now.count != isolate->count)
		isolate->count_since_ns = tk_now_ns();
	isolate->major_count = now.major_count;
	isolate->count = now.count;
}

void tk_v8_isolate_catch_up(struct tk_v8_isolate *isolate, const struct tk_v8_heap *heap,
                            uint64_t time_ns)
{
	if (isolate->looked_ns <= time_ns && !isolate->is_gone)
		look(isolate, heap);
}

bool tk_v8_isolate_was_still(struct tk_v8_isolate *isolate, const struct tk_v8_heap *heap)
{
	uint64_t epoch = isolate->epoch;

	look(isolate, heap);
	return isolate->epoch == epoch;
}

static struct tk_v8_isolate *with_counters(struct tk_v8_isolates *isolates,
                                           const struct tk_v8_heap *heap, uint64_t mem_addr,
                                           uint64_t mark)
{
	for (size_t i = 0; i < isolates->all.len; i++) {
		struct tk_v8_isolate *known = isolates->all.at[i];

		if (known->counters_mem_addr == mem_addr && known->mark == mark && !known->is_gone)
			return known;
	}
	tk_auto_free struct tk_v8_isolate *isolate = malloc(sizeof(*isolate));
	if (!isolate || !tk_vec_push(&isolates->all, isolate))
		return NULL;
	*isolate = (struct tk_v8_isolate){ mem_addr, mark, ++isolates->last_number };
	look(isolate, heap);
	isolate->epoch = 1;
	return tk_move(isolate);
}

/* Near the start of what may be a Heap. */
static struct tk_v8_isolate *search(struct tk_v8_isolates *isolates, const struct tk_v8_heap *heap,
                                    uint64_t start)
{
	uint8_t bytes[SEARCHED_WORDS * TK_V8_WORD];
	size_t len = start % TK_V8_WORD || start <= UINT32_MAX / TK_KIB
	                 ? 0
	                 : heap->remote.read(&heap->remote, start, bytes, sizeof(bytes));
	struct counters counters;

	for (size_t at = 0; at + sizeof(counters) <= len; at += TK_V8_WORD) {
		memcpy(&counters, bytes + at, sizeof(counters));
		if (!are_counters(&counters))
			continue;
		struct tk_v8_isolate *isolate = with_counters(isolates, heap, start + at, counters.mark);
		if (isolate)
			tk_map_put_pointer(&isolates->by_heap, start, isolate);
		return isolate;
	}
	return NULL;
}

/* A page's header points at its Heap; or from Node 22 at a struct that does. */
static struct tk_v8_isolate *owner_of(struct tk_v8_isolates *isolates,
                                      const struct tk_v8_heap *heap, uint64_t page,
                                      uint64_t time_ns)
{
	uint64_t words[HEADER_WORDS + METADATA_WORDS];
	struct tk_v8_isolate *isolate = NULL;

	tk_remote_read(&heap->remote, page, words, HEADER_WORDS * sizeof(*words));
	tk_remote_read(&heap->remote, words[1], words + HEADER_WORDS, METADATA_WORDS * sizeof(*words));
	for (size_t i = HEADER_WORDS - 1; i < TK_COUNT(words); i++) {
		if (!(isolate = tk_map_get_pointer(&isolates->by_heap, words[i])))
			continue;
		tk_v8_isolate_catch_up(isolate, heap, time_ns);
		if (!isolate->is_gone)
			return isolate;
	}
	for (size_t i = HEADER_WORDS - 1; i < TK_COUNT(words); i++) {
		if ((isolate = search(isolates, heap, words[i])))
			return isolate;
	}
	return NULL;
}

struct tk_v8_isolate *tk_v8_isolate_at(struct tk_v8_isolates *isolates, struct tk_v8_heap *heap,
                                       uint64_t mem_addr, uint64_t time_ns)
{
	uint64_t page = mem_addr - mem_addr % PAGE_SIZE;
	uint64_t strange_ns = tk_map_get(&isolates->strange_pages, page);
	struct tk_v8_isolate *isolate = NULL;

	if (strange_ns && time_ns < strange_ns + STRANGE_TRUST_NS)
		return NULL;
	for (uint64_t back = 0; !isolate && back < MOST_PAGES_BACK; back++)
		isolate = owner_of(isolates, heap, page - back * PAGE_SIZE, time_ns);
	if (isolates->strange_pages.len > MOST_STRANGE_PAGES)
		tk_map_clear(&isolates->strange_pages);
	if (!isolate)
		tk_map_put(&isolates->strange_pages, page, time_ns);
	return isolate;
}

bool tk_v8_proof_is_current(const struct tk_v8_proof *proof, const struct tk_v8_heap *heap,
                            uint64_t time_ns)
{
	if (!proof->isolate)
		return false;
	tk_v8_isolate_catch_up(proof->isolate, heap, time_ns);
	return proof->epoch == proof->isolate->epoch;
}

bool tk_v8_proof_renew(struct tk_v8_proof *proof, const struct tk_v8_isolate *isolate,
                       uint64_t identity, uint64_t epoch)
{
	if (!identity || proof->isolate != isolate || isolate->is_gone || proof->identity != identity)
		return false;
	proof->epoch = epoch;
	return true;
}

struct tk_v8_proof tk_v8_proof_new(struct tk_v8_isolate *isolate, uint64_t identity)
{
	return (struct tk_v8_proof){ isolate, identity, isolate->epoch, isolate->epoch_since_ns };
}
