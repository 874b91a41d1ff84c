/* Slots are claimed by compare-and-swap, and buckets are never freed. */
#include "hooks/addresses.h"

#include "base/map.h"
#include "base/util.h"
#include "hooks/ring.h"

#define SLOTS 3
#define PAGE_BYTES 4096

struct bucket {
	_Alignas(64) _Atomic uint64_t mem_addrs[SLOTS];
	uint64_t ids[SLOTS];
	struct bucket *_Atomic next;
};

struct tk_addresses_table {
	unsigned bits;
	_Atomic uint64_t spare; /* the next bucket of a page, or a page's end */
	struct bucket buckets[];
};

static uint64_t drop(__attribute__((unused)) uint64_t mem_addr)
{
	return 0;
}

/* One of another size stays mapped, since a thread may be looking into it. */
bool tk_addresses_reset(struct tk_hook_addresses *addresses, uint64_t interval)
{
	unsigned bits = interval >= 128 * TK_KIB ? 12 : interval >= 4 * TK_KIB ? 16 : 20;
	struct tk_addresses_table *table = addresses->table;

	tk_addresses_move(addresses, drop);
	if (table && table->bits >= bits)
		return true;
	if (!(table = tk_hook_map(sizeof(*table) + (sizeof(struct bucket) << bits))))
		return false;
	table->bits = bits;
	addresses->table = table;
	return true;
}

static void count(struct tk_hook_addresses *addresses, uint64_t mem_addr, int change)
{
	_Atomic uint8_t *at = &addresses->counts[tk_address_hash(mem_addr)];
	uint8_t old = *at;

	while (old != UINT8_MAX && !atomic_compare_exchange_weak(at, &old, (uint8_t)(old + change)))
		continue;
}

static struct bucket *new_bucket(struct tk_addresses_table *table)
{
	uint64_t spare = table->spare;

	while (spare % PAGE_BYTES) {
		if (atomic_compare_exchange_weak(&table->spare, &spare, spare + sizeof(struct bucket)))
			return tk_map_pointer(spare);
	}
	struct bucket *page = tk_hook_map(PAGE_BYTES);
	if (page)
		atomic_compare_exchange_strong(&table->spare, &spare, (uintptr_t)(page + 1));
	return page;
}

static struct bucket *first_bucket(struct tk_addresses_table *table, uint64_t mem_addr)
{
	return table ? &table->buckets[tk_hash_u64(mem_addr) >> (64 - table->bits)] : NULL;
}

bool tk_addresses_add(struct tk_hook_addresses *addresses, uint64_t mem_addr, uint64_t id)
{
	struct tk_addresses_table *table = addresses->table;

	for (struct bucket *bucket = first_bucket(table, mem_addr); bucket; bucket = bucket->next) {
		for (int i = 0; i < SLOTS; i++) {
			if (bucket->mem_addrs[i] ||
			    !atomic_compare_exchange_strong(&bucket->mem_addrs[i], &(uint64_t){ 0 }, mem_addr))
				continue;
			bucket->ids[i] = id;
			count(addresses, mem_addr, 1);
			return true;
		}
		if (!bucket->next)
			atomic_compare_exchange_strong(&bucket->next, &(struct bucket *){ NULL },
			                               new_bucket(table));
	}
	return false;
}

static uint64_t take_slot(struct tk_hook_addresses *addresses, struct bucket *bucket, int slot,
                          uint64_t mem_addr)
{
	uint64_t id = bucket->ids[slot];

	if (!atomic_compare_exchange_strong(&bucket->mem_addrs[slot], &(uint64_t){ mem_addr }, 0))
		return 0;
	count(addresses, mem_addr, -1);
	return id;
}

uint64_t tk_addresses_take(struct tk_hook_addresses *addresses, uint64_t mem_addr)
{
	for (struct bucket *bucket = first_bucket(addresses->table, mem_addr); bucket && mem_addr;
	     bucket = bucket->next) {
		for (int i = 0; i < SLOTS; i++) {
			if (bucket->mem_addrs[i] == mem_addr)
				return take_slot(addresses, bucket, i, mem_addr);
		}
	}
	return 0;
}

void tk_addresses_move(struct tk_hook_addresses *addresses, uint64_t (*move)(uint64_t mem_addr))
{
	struct tk_addresses_table *table = addresses->table;

	for (size_t n = 0; table && n < (size_t)1 << table->bits; n++) {
		for (struct bucket *bucket = &table->buckets[n]; bucket; bucket = bucket->next) {
			for (int i = 0; i < SLOTS; i++) {
				uint64_t old = bucket->mem_addrs[i];
				uint64_t moved = old ? move(old) : 0;
				uint64_t id = moved != old ? take_slot(addresses, bucket, i, old) : 0;

				if (id && moved)
					tk_addresses_add(addresses, moved, id);
			}
		}
	}
}
