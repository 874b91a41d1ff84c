#include "record/live_profile.h"

#include "base/clock.h"
#include "process/container_files.h"
#include "profile/copy.h"
#include "profile/labels.h"

struct tk_live_profile *tk_live_profile_new(void)
{
	tk_auto_free struct tk_live_profile *live = calloc(1, sizeof(*live));

	if (!live || !(live->profile = tk_profile_new()))
		return NULL;
	pthread_mutex_init(&live->lock, NULL);
	return tk_move(live);
}

void tk_live_profile_free(struct tk_live_profile *live)
{
	if (!live)
		return;
	pthread_mutex_destroy(&live->lock);
	tk_vec_clear(&live->modules);
	tk_profile_free(live->profile);
	free(live);
}

static void copy_description(struct tk_profile *into, const struct tk_profile *from)
{
	static const char *const texts[] = { TK_FACT_VERSION, TK_FACT_TARGET, TK_FACT_SAMPLER,
		                                 TK_FACT_SAMPLER_REASON };
	static const char *const numbers[] = { TK_FACT_ALL_PROCESSES, TK_FACT_USER_ONLY,
		                                   TK_FACT_PARTIAL, TK_FACT_HAS_BLOCKS,
		                                   TK_FACT_TIME_LIMITED };

	for (size_t id = 1; id < from->metrics.len; id++) {
		struct tk_metric metric = from->metrics.at[id];

		metric.name = tk_profile_string(into, tk_profile_text(from, metric.name));
		metric.unit = tk_profile_string(into, tk_profile_text(from, metric.unit));
		into->failed |= !tk_vec_push(&into->metrics, metric);
	}
	for (size_t i = 0; i < TK_COUNT(texts); i++)
		tk_profile_set_text(into, texts[i], tk_profile_fact_text(from, texts[i]));
	for (size_t i = 0; i < TK_COUNT(numbers); i++)
		tk_profile_set_number(into, numbers[i], tk_profile_fact_number(from, numbers[i]));
}

struct tk_live_profile *tk_live_profile_continue(struct tk_live_profile *live, uint64_t start_ns)
{
	struct tk_live_profile *next = tk_live_profile_new();

	if (!next)
		return NULL;
	copy_description(next->profile, tk_live_profile_lock(live));
	next->labels = tk_profile_copy_labels(next->profile, live->profile, live->labels);
	tk_live_profile_unlock(live);
	next->kernel_base_mem_addr = live->kernel_base_mem_addr;
	next->services = live->services;
	next->number = live->number + 1;
	next->start_ns = start_ns;
	next->awaits_handover = tk_profile_fact_number(next->profile, TK_FACT_HAS_BLOCKS);
	tk_profile_set_number(next->profile, TK_FACT_START_MONOTONIC, start_ns);
	/* It is read afresh, since the clock can be set. */
	tk_profile_set_number(next->profile, TK_FACT_START_UNIX,
	                      tk_clock_ns(CLOCK_REALTIME) - (tk_now_ns() - start_ns));
	if (next->profile->failed) {
		tk_live_profile_free(next);
		return NULL;
	}
	live->next = next;
	return next;
}

void tk_live_profile_hand_over(const struct tk_live_profile *live)
{
	struct tk_live_profile *next = live->next;

	if (!next || !next->awaits_handover)
		return;
	struct tk_profile *profile = tk_live_profile_lock(next);
	tk_auto(tk_copier_clear) struct tk_copier copier = { profile, live->profile };

	for (size_t id = 1; id <= next->carried_blocks && id < profile->blocks.len; id++) {
		struct tk_block *block = &profile->blocks.at[id];
		const struct tk_block *old =
			&live->profile->blocks.at[block->stack < live->profile->blocks.len ? block->stack : 0];

		block->thread = tk_copy_row(&copier, TK_THREADS, old->thread);
		block->stack = tk_copy_row(&copier, TK_STACKS, old->stack);
		block->labels = tk_copy_row(&copier, TK_LABELS, old->labels);
	}
	next->awaits_handover = false;
	tk_live_profile_unlock(next);
}

uint32_t tk_live_profile_add_binary(struct tk_live_profile *live, struct tk_module *module,
                                    const char *path, struct tk_binary binary)
{
	struct tk_profile *profile = live->profile;
	uint32_t id = (uint32_t)profile->binaries.len;

	binary.path = tk_profile_string(profile, path);
	binary.build_id =
		tk_profile_string(profile, module && module->elf ? module->elf->build_id : "");
	if (!tk_vec_resize(&live->modules, id + 1))
		return tk_profile_checked(profile, 0);
	live->modules.at[id] = module;
	return tk_profile_checked(profile, tk_vec_push(&profile->binaries, binary) ? id : 0);
}

static uint32_t with_label(struct tk_profile *profile, uint32_t labels, const char *key,
                           struct tk_slice value)
{
	char text[TK_CONTAINER_ID_SIZE];

	if (!value.len || tk_profile_find_label(profile, labels, key))
		return labels;
	snprintf(text, sizeof(text), "%.*s", TK_SLICE_ARGS(value));
	uint32_t key_id = tk_profile_string(profile, key);
	return tk_profile_intern(profile, labels, labels, key_id, tk_profile_string(profile, text));
}

uint32_t tk_live_profile_program_labels(struct tk_live_profile *live, const char *container,
                                        const char *unit, const char *name)
{
	struct tk_profile *profile = live->profile;
	char better[2 * TK_CONTAINER_ID_SIZE];

	if (live->services)
		tk_services_name(live->services, container, better, sizeof(better));
	struct tk_container_place place =
		tk_container_place_of(live->services ? better : container ?: "");
	uint32_t labels = with_label(profile, live->labels, TK_LABEL_CONTAINER, place.container);
	labels = with_label(profile, labels, TK_LABEL_POD, place.pod);
	labels = with_label(profile, labels, TK_LABEL_NAMESPACE, place.namespace);
	if (!live->services && !place.pod.len)
		return labels;
	return with_label(profile, labels, TK_LABEL_SERVICE,
	                  place.service.len ? place.service : tk_slice_of(unit && *unit ? unit : name));
}
