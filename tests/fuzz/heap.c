/* What a hooked process can write into its ring, through to the listing of memory. The input is a
 * list of records, each with a byte for its size and one for its type. */
#include "fuzz.h"

#include "profile/heap.h"
#include "record/stacks/heaps.h"
#include "report/lists.h"
#include "source/alloc/ring_reader.h"

#define MOST_BYTES (64 * TK_KIB)

static void fill(struct tk_alloc_ring *ring, struct tk_reader r)
{
	memset(ring, 0, TK_RING_HEADER_SIZE + MOST_BYTES);
	ring->lost_frees = tk_read_u8(&r) == 1;
	ring->lost_bytes = tk_read_u8(&r);
	while (tk_reader_left(&r) && ring->head < MOST_BYTES / 2) {
		struct tk_ring_record *record = tk_ring_at(ring, ring->head);
		uint32_t size = TK_RING_ALIGNMENT * (1 + tk_read_u8(&r) % 16);
		uint8_t type = tk_read_u8(&r);
		struct tk_reader rest =
			tk_read_slice(&r, TK_MIN(size - sizeof(*record), tk_reader_left(&r)));

		*record = (struct tk_ring_record){ ~ring->head, size + (type == UINT8_MAX), type % 4,
			                               1 + ring->head * 100000 };
		if (rest.len)
			memcpy(record + 1, rest.data, rest.len);
		ring->head += size;
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static _Alignas(64) uint8_t memory[TK_RING_HEADER_SIZE + MOST_BYTES];
	tk_auto(tk_ring_reader_clear) struct tk_ring_reader reader = { (void *)memory, .pid = 0,
		                                                           .interval = len % 2 * 4096 };
	tk_auto(tk_events_clear) struct tk_events events = { 0 };
	struct tk_heaps heaps = { tk_live_profile_new() };
	struct tk_profile *profile = heaps.live->profile;
	tk_auto_fclose FILE *out = fopen("/dev/null", "we");

	fill(reader.ring, tk_reader_of(data, len));
	tk_ring_read(&reader, SIZE_MAX, 0, &events);
	tk_profile_set_number(profile, TK_FACT_HAS_BLOCKS, true);
	tk_profile_append(profile, metrics, tk_profile_string(profile, TK_METRIC_ALLOC));
	for (size_t i = 0; i < events.list.len; i++) {
		const struct tk_event *event = events.list.at[i].event;

		if (event->type == TK_EVENT_HEAP)
			tk_heaps_change(&heaps, event);
		else
			tk_heaps_allocate(&heaps, event, (struct tk_block_key){ 0 });
	}
	tk_heaps_cut(&heaps, NULL);
	tk_profile_derive_heap(profile);
	struct tk_listing listing = { .limit = 9, .as_json = len % 3 == 0, .out = out };
	tk_listing_begin(&listing, profile, &(struct tk_view){ 0 });
	tk_list_memory(&listing, &(struct tk_error){ 0 });
	tk_heaps_clear(&heaps);
	tk_live_profile_free(heaps.live);
	return 0;
}
