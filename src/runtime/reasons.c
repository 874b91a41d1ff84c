#include "runtime/reasons.h"

#include <string.h>

#include "base/map.h"
#include "profile/labels.h"

typedef const struct tk_wait_rule *verdict;

/* Stands for "no rule", where NULL is "not yet looked up". */
static const struct tk_wait_rule no_rule;

struct explainer {
	struct tk_profile *profile;
	uint32_t *location_frames;
	verdict *of_functions;
	verdict *of_stacks;
	TK_VEC(uint32_t) pending;
	struct tk_map labels; /* the final ones plus 1, by a stack and its first labels */
	struct tk_map locks;  /* that have waiters, by lock_key() */
};

static void explainer_clear(struct explainer *e)
{
	free(e->location_frames);
	free(e->of_functions);
	free(e->of_stacks);
	tk_vec_clear(&e->pending);
	tk_map_clear(&e->labels);
	tk_map_clear(&e->locks);
}

/* What is known after a call of the function, given what its callers said. */
static verdict after_call(struct explainer *e, verdict outer, uint32_t function)
{
	const struct tk_profile *profile = e->profile;
	verdict *own = &e->of_functions[function];
	bool is_managed = tk_kind_is_managed(profile->functions.at[function].kind);

	if (!*own)
		*own = tk_wait_rule_for(profile, function) ?: &no_rule;
	if (is_managed &&
	    (outer->runs_own_block || tk_profile_origin(profile, function) == TK_ORIGIN_APP))
		outer = &no_rule;
	return outer == &no_rule || (*own)->overrules ? *own : outer;
}

static verdict after_frame(struct explainer *e, verdict outer, uint32_t frame)
{
	uint32_t functions[64]; /* innermost first */
	size_t count = 0;

	for (; frame && count < TK_COUNT(functions); frame = e->profile->frames.at[frame].inlined_into)
		functions[count++] = e->profile->frames.at[frame].function;
	while (count)
		outer = after_call(e, outer, functions[--count]);
	return outer;
}

static verdict verdict_on(struct explainer *e, uint32_t stack)
{
	const struct tk_stack *stacks = e->profile->stacks.at;

	for (; !e->of_stacks[stack]; stack = stacks[stack].caller)
		e->profile->failed |= !tk_vec_push(&e->pending, stack);
	verdict found = e->of_stacks[stack];
	while (e->pending.len) {
		stack = e->pending.at[--e->pending.len];
		found = after_frame(e, found, e->location_frames[stacks[stack].location]);
		e->of_stacks[stack] = found;
	}
	return found;
}

static const char *label_of(const struct tk_profile *profile, uint32_t labels, const char *key)
{
	return tk_profile_text(profile, tk_profile_find_label(profile, labels, key));
}

/* A system call leaves these open. What a runtime or the scheduler has said stands. */
static bool is_open(enum tk_reason reason, const char *on)
{
	return reason == TK_REASON_IDLE || reason == TK_REASON_SLEEP || reason == TK_REASON_NETWORK ||
	       reason == TK_REASON_PIPE || reason == TK_REASON_OTHER ||
	       (reason == TK_REASON_LOCK && strcmp(on, TK_WAIT_ON_FUTEX) == 0);
}

static uint32_t final_labels(struct explainer *e, const struct tk_sample *sample)
{
	struct tk_profile *profile = e->profile;
	enum tk_reason reason = tk_sample_reason(profile, sample);
	const char *on = label_of(profile, sample->labels, TK_LABEL_WAIT_ON);
	const char *lock = label_of(profile, sample->labels, TK_LABEL_LOCK);
	verdict rule = is_open(reason, on) ? verdict_on(e, sample->stack) : &no_rule;

	if (rule->reason) {
		on = rule->on ?: rule->reason == reason ? on : "";
		reason = rule->reason;
	}
	bool is_lock = tk_reason_is_lock(reason);
	return tk_profile_label_wait(profile, sample->labels, reason,
	                             is_lock || strcmp(on, TK_WAIT_ON_FUTEX) != 0 ? on : "",
	                             is_lock ? lock : "");
}

static uint64_t lock_key(const struct tk_profile *profile, const struct tk_sample *sample)
{
	uint64_t lock = tk_map_pair(tk_profile_find_label(profile, sample->labels, TK_LABEL_LOCK),
	                            tk_profile_find_label(profile, sample->labels, TK_LABEL_WAIT_ON));

	return tk_hash_u64(lock) ^ profile->threads.at[sample->thread].program;
}

static void explain(struct explainer *e, struct tk_sample *sample)
{
	struct tk_profile *profile = e->profile;
	uint64_t key = tk_map_pair(sample->state == TK_STATE_RUNNABLE ? UINT32_MAX : sample->stack,
	                           sample->labels);
	uint64_t known = tk_map_get(&e->labels, key);

	sample->labels = known ? (uint32_t)known - 1 : final_labels(e, sample);
	profile->failed |= !known && !tk_map_put(&e->labels, key, sample->labels + UINT64_C(1));
	if (tk_profile_find_label(profile, sample->labels, TK_LABEL_LOCK))
		profile->failed |= !tk_map_put(&e->locks, lock_key(profile, sample), 1);
}

/* Only a futex's name is a guess. A recording that has been cut down to its holders keeps them. */
static bool is_false_holder(const struct explainer *e, const struct tk_sample *sample)
{
	const struct tk_profile *profile = e->profile;

	if (profile->metrics.at[sample->metric].kind != TK_METRIC_BLOCKING)
		return false;
	const char *on = label_of(profile, sample->labels, TK_LABEL_WAIT_ON);
	return (strcmp(on, TK_WAIT_ON_MUTEX) == 0 || strcmp(on, TK_WAIT_ON_RWLOCK) == 0) &&
	       !tk_map_get(&e->locks, lock_key(profile, sample));
}

void tk_profile_explain_waits(struct tk_profile *profile)
{
	size_t first = 1;

	while (first < profile->samples.len && profile->samples.at[first].state == TK_STATE_RUNNING)
		first++;
	if (first >= profile->samples.len)
		return;
	tk_auto(explainer_clear) struct explainer e = {
		profile,
		tk_profile_location_frames(profile),
		calloc(profile->functions.len, sizeof(verdict)),
		calloc(profile->stacks.len, sizeof(verdict)),
	};
	if (!e.location_frames || !e.of_functions || !e.of_stacks) {
		profile->failed = true;
		return;
	}
	e.of_stacks[0] = &no_rule;
	for (size_t i = first; i < profile->samples.len; i++) {
		if (profile->samples.at[i].state != TK_STATE_RUNNING)
			explain(&e, &profile->samples.at[i]);
	}
	size_t kept = 1;
	for (size_t i = 1; i < profile->samples.len; i++) {
		if (!is_false_holder(&e, &profile->samples.at[i]))
			profile->samples.at[kept++] = profile->samples.at[i];
	}
	profile->samples.len = kept;
}
