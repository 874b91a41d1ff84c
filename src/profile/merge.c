#include "profile/merge.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "profile/chains.h"
#include "profile/heap.h"
#include "profile/metrics.h"
#include "profile/rights.h"
#include "profile/schema.h"

#define LONGEST_GAP_NS (10 * TK_SECOND)
#define LONGEST_TARGET 200

struct merger {
	struct tk_profile *into;
	const struct tk_profile *from;
	bool is_sequel;
	uint32_t *ids[TK_TABLE_COUNT]; /* by the ids of `from`, but for stacks, by the ends of these: */
	struct tk_chains chains;
};

static void merger_clear(struct merger *m)
{
	for (size_t i = 0; i < TK_COUNT(m->ids); i++)
		free(m->ids[i]);
	tk_chains_clear(&m->chains);
}

static uint32_t *new_id(const struct merger *m, enum tk_table_id table, uint64_t id)
{
	return &m->ids[table][table == TK_STACKS ? tk_chains_place(&m->chains, id) : id];
}

static uint32_t add_row(struct merger *m, enum tk_table_id table, size_t row, bool interns)
{
	const struct tk_schema *schema = &tk_schemas[table];
	struct tk_raw_table *rows = tk_profile_table(m->into, table);
	uint32_t id = (uint32_t)rows->rows.len;
	uint64_t copy[8];

	if (!tk_raw_vec_resize(&rows->rows, id + 1, schema->row_size))
		return tk_profile_checked(m->into, 0);
	uint64_t any = 0;
	for (const struct tk_column *column = schema->columns; column->size; column++) {
		uint64_t value = tk_profile_cell(m->from, table, row, column);

		any |= value = column->refers_to ? *new_id(m, column->refers_to, value) : value;
		tk_profile_set_cell(m->into, table, id, column, value);
	}
	/* A program's start is known only to the first recording that it is in. */
	if (m->is_sequel && table == TK_PROGRAMS)
		m->into->programs.at[id].start_ns = 0;
	if (!interns || !any)
		return id;
	memcpy(copy, (char *)rows->rows.at + --rows->rows.len * schema->row_size, schema->row_size);
	return tk_profile_checked(m->into, tk_raw_table_intern(rows, copy, schema->row_size));
}

/* A location takes its name along, since the other profile may have named its address otherwise. */
static bool add_locations(struct merger *m)
{
	tk_auto_free uint32_t *frames = tk_profile_location_frames(m->from);

	for (size_t id = 1; frames && id < m->from->locations.len; id++) {
		struct tk_location location = m->from->locations.at[id];

		location.binary = m->ids[TK_BINARIES][location.binary];
		location.frame = m->ids[TK_FRAMES][frames[id]];
		if (location.elf_addr || location.binary || location.frame)
			m->ids[TK_LOCATIONS][id] =
				tk_profile_checked(m->into, tk_table_intern(&m->into->locations, &location));
	}
	return frames;
}

/* Those that a filter has left without a use stay behind. */
static bool add_stacks(struct merger *m)
{
	const struct tk_profile *from = m->from;

	for (size_t id = 1; id < from->samples.len; id++) {
		tk_chains_add(&m->chains, from, from->samples.at[id].stack);
		tk_chains_add(&m->chains, from, from->samples.at[id].waker);
	}
	for (size_t id = 1; id < from->markers.len; id++)
		tk_chains_add(&m->chains, from, from->markers.at[id].stack);
	for (size_t id = 1; id < from->blocks.len; id++)
		tk_chains_add(&m->chains, from, from->blocks.at[id].stack);
	if (!(m->ids[TK_STACKS] = tk_chains_new_array(&m->chains, sizeof(uint32_t))))
		return false;
	for (uint32_t id = 1, copy = 0; id < from->stacks.len; id++) {
		const struct tk_stack *stack = &from->stacks.at[id];

		if (!tk_bits_have(&m->chains.stacks, id))
			continue;
		copy = tk_profile_intern(
			m->into, stacks, stack->caller == id - 1 ? copy : *new_id(m, TK_STACKS, stack->caller),
			m->ids[TK_LOCATIONS][stack->location]);
		if (tk_chains_end_at(&m->chains, id))
			*new_id(m, TK_STACKS, id) = copy;
	}
	return true;
}

/* Each metric is given its like, if it has one. Users choose a metric by name, so one name cannot
 * stand for two things. */
static bool pair_metrics(struct merger *m, struct tk_error *err)
{
	uint32_t *likes = m->ids[TK_METRICS] = calloc(m->from->metrics.len, sizeof(*likes));

	if (!likes)
		return tk_fail_memory(err);
	for (uint32_t id = 1; id < m->from->metrics.len; id++) {
		const struct tk_metric *metric = &m->from->metrics.at[id];
		const char *name = tk_profile_text(m->from, metric->name);
		const struct tk_metric *namesake =
			&m->into->metrics.at[tk_profile_find_metric(m->into, name)];

		if ((likes[id] = tk_profile_like_metric(m->into, m->from, id)) ||
		    namesake == m->into->metrics.at)
			continue;
		return tk_fail(err, 0, "it measures %s in %s, and what came before it measures %s in %s",
		               tk_metric_what(m->from, metric), tk_profile_text(m->from, metric->unit),
		               tk_metric_what(m->into, namesake), tk_profile_text(m->into, namesake->unit));
	}
	return true;
}

/* A side without samples has no say in the rate. */
static void add_metrics(struct merger *m)
{
	for (uint32_t id = 1; id < m->from->metrics.len; id++) {
		struct tk_metric other = m->from->metrics.at[id];
		uint32_t like = m->ids[TK_METRICS][id];
		struct tk_metric *own = &m->into->metrics.at[like];

		if (!like) {
			m->ids[TK_METRICS][id] = add_row(m, TK_METRICS, id, false);
			continue;
		}
		other.name = own->name;
		other.unit = own->unit;
		if (memcmp(own, &other, sizeof(other)) == 0 || !tk_profile_has_samples_of(m->from, id))
			continue;
		if (!tk_profile_has_samples_of(m->into, like))
			*own = other;
		own->is_exact = own->is_exact && other.is_exact;
		own->has_mixed_rates |= other.has_mixed_rates || own->period != other.period ||
		                        own->frequency_hz != other.frequency_hz;
	}
}

static bool add_table(struct merger *m, enum tk_table_id table)
{
	size_t count = tk_profile_count(m->from, table);
	bool interns = (m->is_sequel || table != TK_THREADS) && table < TK_SAMPLES;

	if (table == TK_STACKS)
		return add_stacks(m);
	if (!(m->ids[table] = calloc(count, sizeof(uint32_t))))
		return false;
	if (table == TK_LOCATIONS)
		return add_locations(m);
	for (uint32_t id = 1; id < count; id++)
		m->ids[table][id] = table == TK_STRINGS
		                        ? tk_profile_string(m->into, tk_profile_text(m->from, id))
		                        : add_row(m, table, id, interns);
	return true;
}

static bool add_tables(struct merger *m)
{
	for (enum tk_table_id table = TK_STRINGS; table < TK_SLEEPS && !m->into->failed; table++) {
		if (table == TK_METRICS)
			add_metrics(m);
		else if (table != TK_FACTS && table != TK_NAMINGS && !add_table(m, table))
			return false;
	}
	for (size_t id = 1; id < m->from->digests.len && !m->into->failed; id++)
		add_row(m, TK_DIGESTS, id, true);
	for (size_t id = 1; id < m->from->code_copies.len && !m->into->failed; id++)
		add_row(m, TK_CODE_COPIES, id, true);
	return add_table(m, TK_BLOCKS) && !m->into->failed;
}

/* The first row of each table that has times. */
struct firsts {
	size_t sample, marker, block;
};

static void delay(struct tk_profile *profile, struct firsts first, uint64_t delay_ns)
{
	for (size_t i = first.sample; i < profile->samples.len; i++)
		profile->samples.at[i].time_ns += delay_ns;
	for (size_t i = first.marker; i < profile->markers.len; i++)
		profile->markers.at[i].time_ns += delay_ns;
	for (size_t i = first.block; i < profile->blocks.len; i++) {
		struct tk_block *block = &profile->blocks.at[i];

		block->time_ns += delay_ns;
		block->end_ns += tk_block_end_ns(block) == UINT64_MAX ? 0 : delay_ns;
	}
}

/* For the blocks from `first` on that were held to the end of their recording. */
static void end_blocks(struct tk_profile *profile, size_t first, enum tk_fate fate, uint64_t end_ns)
{
	for (size_t i = first; i < profile->blocks.len; i++) {
		struct tk_block *block = &profile->blocks.at[i];

		if (tk_block_end_ns(block) == UINT64_MAX) {
			block->fate = fate;
			block->end_ns = TK_MAX(end_ns, block->time_ns + 1);
		}
	}
}

/* Returns where in time `from` starts. */
static uint64_t align(struct tk_profile *into, const struct tk_profile *from, bool keeps_gap)
{
	uint64_t start_ns = tk_profile_fact_number(into, TK_FACT_START_UNIX);
	uint64_t len_ns = tk_profile_fact_number(into, TK_FACT_DURATION);
	uint64_t other_start_ns = tk_profile_fact_number(from, TK_FACT_START_UNIX);
	uint64_t other_len_ns = tk_profile_fact_number(from, TK_FACT_DURATION);
	bool are_close = start_ns && other_start_ns &&
	                 (keeps_gap || (other_start_ns < start_ns + len_ns + LONGEST_GAP_NS &&
	                                start_ns < other_start_ns + other_len_ns + LONGEST_GAP_NS));

	if (are_close && other_start_ns < start_ns) {
		delay(into, (struct firsts){ 1, 1, 1 }, start_ns - other_start_ns);
		len_ns += start_ns - other_start_ns;
		tk_profile_move_start(into, -(int64_t)(start_ns - other_start_ns));
		start_ns = other_start_ns;
	}
	uint64_t offset_ns = are_close ? other_start_ns - start_ns : len_ns;
	tk_profile_replace_number(into, TK_FACT_DURATION, TK_MAX(len_ns, offset_ns + other_len_ns));
	return offset_ns;
}

static bool knows_its_cpu_time(const struct tk_profile *profile)
{
	return profile->samples.len < 2 || tk_profile_fact_number(profile, TK_FACT_CPU_TIME);
}

static bool samples_cpu_time(const struct tk_profile *profile)
{
	for (size_t id = 1; id < profile->metrics.len; id++) {
		if (tk_metric_covers_cpu_time(&profile->metrics.at[id]))
			return true;
	}
	return false;
}

/* What holds of either, or casts doubt on it, does so for both. */
static void join_flags(struct tk_profile *into, const struct tk_profile *from)
{
	static const char *const flags[] = { TK_FACT_STACKS_AS_GIVEN, TK_FACT_UNSTEADY,
		                                 TK_FACT_USER_ONLY,       TK_FACT_PARTIAL,
		                                 TK_FACT_HAS_BLOCKS,      TK_FACT_TIME_LIMITED };

	for (size_t i = 0; i < TK_COUNT(flags); i++) {
		if (tk_profile_fact_number(from, flags[i]))
			tk_profile_replace_number(into, flags[i], 1);
	}
}

static void join_facts(struct tk_profile *into, const struct tk_profile *from)
{
	static const char *const sums[] = { TK_FACT_CPU_TIME, TK_FACT_LOST_SAMPLES, TK_FACT_LOST_EVENTS,
		                                TK_FACT_THROTTLED, TK_FACT_SKIPPED_TICKS };
	tk_auto(tk_buffer_clear) struct tk_buffer targets = { 0 };
	const char *target = tk_profile_fact_text(into, TK_FACT_TARGET);
	const char *other = tk_profile_fact_text(from, TK_FACT_TARGET);
	struct tk_rights rights = tk_profile_rights(from);
	bool knows_cpu_time = knows_its_cpu_time(into) && knows_its_cpu_time(from) &&
	                      samples_cpu_time(into) == samples_cpu_time(from);

	for (size_t i = 0; i < TK_COUNT(sums); i++)
		tk_profile_replace_number(into, sums[i],
		                          tk_profile_fact_number(into, sums[i]) +
		                              tk_profile_fact_number(from, sums[i]));
	if (from->samples.len > 1)
		tk_profile_set_rights(
			into, into->samples.len > 1 ? tk_rights_meet(tk_profile_rights(into), rights) : rights);
	join_flags(into, from);
	if (!knows_cpu_time)
		tk_profile_replace_number(into, TK_FACT_CPU_TIME, 0);
	for (size_t id = 1; id < from->facts.len; id++) {
		if (strcmp(tk_profile_text(from, from->facts.at[id].key), TK_FACT_WARNING) == 0)
			tk_profile_warn(into, tk_profile_text(from, from->facts.at[id].text));
	}
	tk_buffer_printf(&targets, "%s%s%s", target, *target ? " + " : "", other);
	if (!strstr(target, other) && strlen(target) < LONGEST_TARGET)
		tk_profile_set_text(into, TK_FACT_TARGET, tk_buffer_string(&targets));
}

static bool merge(struct tk_profile *into, const struct tk_profile *from, bool is_sequel,
                  struct tk_error *err)
{
	tk_auto(merger_clear) struct merger m = { into, from, is_sequel };
	struct firsts first = { into->samples.len, into->markers.len, into->blocks.len };

	if (!pair_metrics(&m, err))
		return false;
	if (!is_sequel)
		end_blocks(into, into->first_open_block ?: 1, TK_FATE_KEPT,
		           tk_profile_fact_number(into, TK_FACT_DURATION));
	uint64_t offset_ns = align(into, from, is_sequel);
	/* A sequel starts with its own rows for what was still held. */
	if (is_sequel && tk_profile_fact_number(from, TK_FACT_HAS_BLOCKS)) {
		end_blocks(into, into->first_open_block ?: 1, TK_FATE_FREED, offset_ns);
		into->first_open_block = first.block;
	}
	join_facts(into, from);
	if (!add_tables(&m))
		return tk_fail_memory(err);
	if (!is_sequel) {
		end_blocks(into, first.block, TK_FATE_KEPT, tk_profile_fact_number(from, TK_FACT_DURATION));
		into->first_open_block = into->blocks.len;
	}
	delay(into, first, offset_ns);
	return true;
}

bool tk_profile_merge(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err)
{
	return merge(into, from, false, err);
}

bool tk_profile_join(struct tk_profile *into, const struct tk_profile *from, struct tk_error *err)
{
	/* Its rows have been in no index yet. */
	for (size_t id = 1; !into->programs.table.index.indexed && id < into->programs.len; id++)
		into->programs.at[id].start_ns = 0;
	return merge(into, from, true, err);
}
