/* The sources of allocations and of calls.
 *
 * Like samples within one slice of time are summed, and dated by the first of them. Slices divide a
 * second evenly, and begin with the recording. Where every event is counted, they double in length
 * as the samples grow many, so that memory grows only with the logarithm of the time. */
#include <ruby.h>
#include <ruby/debug.h>
#include <ruby/version.h>

#include "base/clock.h"
#include "sources.h"

#define SAMPLED_SLICE_NS TK_MS
#define SHORTEST_EXACT_SLICE_NS (TK_SECOND / 128)
#define SAMPLES_TO_DOUBLE_SLICE 30000
/* A slice is never more than this part of the time so far. */
#define FEWEST_SLICES 4
#define SHORTEST_FLUSH_INTERVAL_NS (20 * TK_MS)

struct counter {
	struct tk_inbox inbox;
	const struct tk_schedule *schedule; /* for the start of the recording */
	VALUE trace;                        /* or 0 */
	uint64_t period;
	uint64_t events_left; /* until the next sample */
	uint64_t chance;
	uint64_t slice_start_ns;
	uint64_t slice_end_ns;
};

static struct counter allocations = { TK_INBOX_CLOSED };
static struct counter calls = { TK_INBOX_CLOSED };

static struct tk_source *open_counter(struct counter *counter, const struct tk_source_setup *setup,
                                      const char *name, const char *unit)
{
	counter->schedule = &setup->polling->schedule;
	counter->period = setup->sampling.period;
	counter->slice_end_ns = 0;
	return tk_inbox_open(&counter->inbox,
	                     (struct tk_source_metric){ name, unit, TK_METRIC_COUNT,
	                                                .is_exact = counter->period == 1,
	                                                .period = counter->period });
}

static struct tk_source *open_allocations(const struct tk_source_setup *setup,
                                          __attribute__((unused)) struct tk_error *err)
{
	return open_counter(&allocations, setup, "allocations", "objects");
}

static struct tk_source *open_calls(const struct tk_source_setup *setup,
                                    __attribute__((unused)) struct tk_error *err)
{
	return open_counter(&calls, setup, "calls", "calls");
}

const struct tk_source_ops tk_rb_source_allocations = {
	.open = open_allocations,
	.close = tk_inbox_close,
	.collect = tk_inbox_collect,
};

const struct tk_source_ops tk_rb_source_calls = {
	.open = open_calls,
	.close = tk_inbox_close,
	.collect = tk_inbox_collect,
};

static uint64_t slice_ns(const struct counter *counter, uint64_t now_ns)
{
	uint64_t longest_ns = (now_ns - counter->schedule->start_ns) / FEWEST_SLICES;
	uint64_t length_ns = SHORTEST_EXACT_SLICE_NS;

	if (counter->period > 1)
		return SAMPLED_SLICE_NS;
	for (uint64_t n = tk_rb_batch_count() / SAMPLES_TO_DOUBLE_SLICE;
	     n && 2 * length_ns <= longest_ns; n--)
		length_ns *= 2;
	return length_ns;
}

/* Returns whether the batch is due for a flush. One ends the slices of both counters early. */
static bool count(struct counter *counter, uint32_t stack, uint32_t class_name)
{
	uint64_t now_ns = tk_now_ns();
	bool is_new_slice = now_ns >= counter->slice_end_ns;

	if (is_new_slice) {
		uint64_t length_ns = slice_ns(counter, now_ns);

		counter->slice_start_ns = now_ns - (now_ns - counter->schedule->start_ns) % length_ns;
		counter->slice_end_ns = counter->slice_start_ns + length_ns;
	}
	tk_rb_batch_add((struct tk_rb_sample){ &counter->inbox, rb_thread_current(), now_ns,
	                                       counter->period, 1, stack, class_name,
	                                       TK_STATE_RUNNING },
	                counter->slice_start_ns);
	return is_new_slice &&
	       now_ns - tk_rb_batch_flushed_ns() >=
	           TK_MAX(SHORTEST_FLUSH_INTERVAL_NS, slice_ns(calls.trace ? &calls : counter, now_ns));
}

/* The gaps vary, so that none keeps step with a loop. */
static void draw_gap(struct counter *counter)
{
	counter->events_left = 1 + tk_hash_u64(++counter->chance) % (2 * counter->period - 1);
}

/* The VM's own objects have no class, and others have none yet. */
static VALUE class_name_of(VALUE object)
{
	int type = RB_BUILTIN_TYPE(object);
	VALUE class = type == T_IMEMO || type == T_NODE ? 0 : RBASIC_CLASS(object);

	return class && rb_class_real(class) ? rb_class_path_cached(rb_class_real(class)) : Qnil;
}

static void on_allocation(VALUE trace, __attribute__((unused)) void *context)
{
	/* From Ruby 4.0 it hears of all Ractors, which run in parallel. */
	if (RUBY_API_VERSION_MAJOR >= 4 && !tk_rb_batch_is_here())
		return;
	if (--allocations.events_left)
		return;
	draw_gap(&allocations);
	if (!tk_inbox_is_open(&allocations.inbox) || !tk_rb_batch_wants(rb_thread_current()))
		return;
	struct tk_rb_stacks *stacks = tk_rb_batch_stacks();
	VALUE class_name = class_name_of(rb_tracearg_object(rb_tracearg_from_tracepoint(trace)));

	if (count(&allocations, tk_rb_stacks_read(stacks, rb_thread_current()),
	          tk_rb_stacks_text(stacks, class_name)))
		tk_rb_job_ask();
}

/* Unlike the hook on allocation, this one may run Ruby's methods. */
static void on_call(VALUE trace, __attribute__((unused)) void *context)
{
	if (!tk_inbox_is_open(&calls.inbox) || !tk_rb_batch_wants(rb_thread_current()))
		return;
	rb_trace_arg_t *call = rb_tracearg_from_tracepoint(trace);
	struct tk_rb_stacks *stacks = tk_rb_batch_stacks();
	uint32_t stack = tk_rb_stacks_read(stacks, rb_thread_current());

	if (rb_tracearg_event_flag(call) == RUBY_EVENT_C_CALL && !NIL_P(rb_tracearg_method_id(call)))
		stack = tk_rb_stacks_call(stacks, stack, rb_tracearg_defined_class(call),
		                          SYM2ID(rb_tracearg_method_id(call)));
	if (count(&calls, stack, 0))
		tk_rb_batch_flush();
}

static void start(struct counter *counter, rb_event_flag_t events, void (*hook)(VALUE, void *))
{
	if (!tk_inbox_is_open(&counter->inbox))
		return;
	counter->chance = tk_now_ns();
	draw_gap(counter);
	rb_gc_register_address(&counter->trace);
	counter->trace = rb_tracepoint_new(Qnil, events, hook, NULL);
	rb_tracepoint_enable(counter->trace);
}

static void stop(struct counter *counter)
{
	if (!counter->trace)
		return;
	rb_tracepoint_disable(counter->trace);
	counter->trace = 0;
	rb_gc_unregister_address(&counter->trace);
}

void tk_rb_counters_start(void)
{
	start(&calls, RUBY_EVENT_CALL | RUBY_EVENT_C_CALL, on_call);
	start(&allocations, RUBY_INTERNAL_EVENT_NEWOBJ, on_allocation);
}

void tk_rb_counters_stop(void)
{
	stop(&allocations);
	stop(&calls);
}

void tk_rb_counters_after_fork(void)
{
	tk_inbox_after_fork(&allocations.inbox);
	tk_inbox_after_fork(&calls.inbox);
}
