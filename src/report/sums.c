#include "report/sums.h"

void tk_sums_clear(struct tk_sums *sums)
{
	tk_table_clear(&sums->keys);
	tk_vec_clear(&sums->weights);
	tk_vec_clear(&sums->ranked);
}

uint32_t tk_sums_add(struct tk_sums *sums, uint32_t a, uint32_t b, uint32_t c, uint64_t weight)
{
	uint32_t id = tk_table_intern(&sums->keys, (&(struct tk_sum_key){ a, b, c, true }));

	if (!id || (id >= sums->weights.len && !tk_vec_resize(&sums->weights, id + 1))) {
		sums->failed = true;
		return 0;
	}
	sums->weights.at[id] += weight;
	return id;
}

bool tk_sums_rank(struct tk_sums *sums)
{
	struct entry {
		uint64_t key; /* the weight, inverted */
		uint32_t id;
	};
	tk_auto(tk_vec_clear) TK_VEC(struct entry) entries = { 0 };
	bool ok = !sums->failed;

	for (uint32_t id = 1; ok && id < sums->weights.len; id++)
		ok = tk_vec_push(&entries, (struct entry){ ~sums->weights.at[id], id });
	ok = ok && tk_vec_sort_by_key(&entries);
	for (size_t i = 0; ok && i < entries.len; i++)
		ok = tk_vec_push(&sums->ranked, entries.at[i].id);
	return ok;
}
