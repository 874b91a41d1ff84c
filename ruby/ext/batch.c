#include "batch.h"

#include <ruby/ractor.h>

#include "base/clock.h"

/* A rolling recording can go on for ever, so its tables start afresh at this size. */
#define MOST_ROLLING_ROWS 50000
#define MOST_ROLLING_THREADS 256

struct thread {
	VALUE self;
	pid_t tid;
	uint32_t name; /* an id in the stacks' texts */
	uint64_t first_seen_ns;
	uint64_t name_due_ns;
	bool is_in_own_call;
};

static struct {
	bool is_open;
	bool is_rolling;
	bool is_sending;
	VALUE wanted_threads;
	VALUE own_folder;
	struct tk_rb_stacks stacks;
	TK_VEC(struct thread) threads;
	struct tk_map thread_numbers; /* indexes plus 1, by the Thread */
	TK_VEC(struct tk_rb_sample) samples;
	struct tk_map sample_numbers; /* likewise, by a hash of what makes samples alike */
	uint64_t count;
	uint64_t flushed_ns;
} batch;

/* It has a value in the main Ractor only. */
static rb_ractor_local_key_t ractor_key;

static void keep_alive(__attribute__((unused)) void *pointer)
{
	tk_rb_stacks_keep_alive(&batch.stacks);
	for (size_t i = 0; i < batch.threads.len; i++)
		rb_gc_mark(batch.threads.at[i].self);
	rb_gc_mark(batch.wanted_threads);
	rb_gc_mark(batch.own_folder);
}

static void clear_tables(void)
{
	tk_rb_stacks_clear(&batch.stacks);
	tk_vec_clear(&batch.threads);
	tk_map_clear(&batch.thread_numbers);
	tk_vec_clear(&batch.samples);
	tk_map_clear(&batch.sample_numbers);
}

void tk_rb_batch_begin(VALUE threads, VALUE own_folder, bool is_rolling)
{
	static const rb_data_type_t type = { "Takibi's samples", { keep_alive } };

	if (!ractor_key) {
		rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &type, &batch));
		ractor_key = rb_ractor_local_storage_ptr_newkey(NULL);
	}
	rb_ractor_local_storage_ptr_set(ractor_key, &batch);
	batch.stacks = (struct tk_rb_stacks){ RSTRING_PTR(own_folder), .gives_ids = !is_rolling };
	batch.own_folder = own_folder;
	batch.wanted_threads = threads;
	batch.is_rolling = is_rolling;
	batch.count = 0;
	batch.flushed_ns = tk_now_ns();
	batch.is_open = true;
}

bool tk_rb_batch_end(void)
{
	bool failed = batch.is_open && batch.stacks.failed;

	batch.is_open = false;
	batch.wanted_threads = Qnil;
	clear_tables();
	return !failed;
}

bool tk_rb_batch_is_here(void)
{
	return ractor_key && rb_ractor_local_storage_ptr(ractor_key) && batch.is_open;
}

struct tk_rb_stacks *tk_rb_batch_stacks(void)
{
	return &batch.stacks;
}

uint64_t tk_rb_batch_count(void)
{
	return batch.count;
}

uint64_t tk_rb_batch_flushed_ns(void)
{
	return batch.flushed_ns;
}

static struct thread *find_thread(VALUE self)
{
	uint64_t number = tk_map_get(&batch.thread_numbers, self);

	return number ? &batch.threads.at[number - 1] : NULL;
}

/* NULL when memory runs out. */
static struct thread *add_thread(VALUE self)
{
	if (tk_map_get(&batch.thread_numbers, self))
		return find_thread(self);
	struct thread thread = { self, self == rb_thread_current() ? gettid() : 0,
		                     .first_seen_ns = tk_now_ns() };
	batch.stacks.failed |= !tk_vec_push(&batch.threads, thread) ||
	                       !tk_map_put(&batch.thread_numbers, self, batch.threads.len);
	return find_thread(self);
}

pid_t tk_rb_batch_tid(VALUE thread)
{
	const struct thread *known = batch.is_open ? add_thread(thread) : NULL;

	return known ? known->tid : 0;
}

bool tk_rb_batch_wants(VALUE thread)
{
	const struct thread *known = find_thread(thread);

	if (!batch.is_open || batch.is_sending || (known && known->is_in_own_call))
		return false;
	for (long i = 0; !NIL_P(batch.wanted_threads) && i < RARRAY_LEN(batch.wanted_threads); i++) {
		if (RARRAY_AREF(batch.wanted_threads, i) == thread)
			return true;
	}
	return NIL_P(batch.wanted_threads);
}

static bool is_like(const struct tk_rb_sample *a, const struct tk_rb_sample *b)
{
	return a->stack == b->stack && a->thread == b->thread && a->class_name == b->class_name &&
	       a->inbox == b->inbox && a->state == b->state;
}

void tk_rb_batch_add(struct tk_rb_sample sample, uint64_t since_ns)
{
	uint64_t key = tk_hash_u64(sample.thread + (uintptr_t)sample.inbox) ^
	               tk_map_pair(sample.class_name, sample.stack);
	uint64_t number = tk_map_get(&batch.sample_numbers, key);
	struct tk_rb_sample *like = number ? &batch.samples.at[number - 1] : NULL;

	if (like && is_like(like, &sample) && like->time_ns >= since_ns &&
	    like->ticks <= UINT32_MAX - sample.ticks) {
		like->ticks += sample.ticks;
		like->weight += sample.weight;
	} else if (sample.stack && add_thread(sample.thread)) {
		batch.stacks.failed |= !tk_vec_push(&batch.samples, sample) ||
		                       !tk_map_put(&batch.sample_numbers, key, batch.samples.len);
		batch.count++;
	}
}

struct call {
	VALUE receiver;
	ID method;
};

static VALUE make_call(VALUE argument)
{
	const struct call *call = tk_map_pointer(argument);

	return rb_funcall(call->receiver, call->method, 0);
}

static VALUE set_in_own_call(VALUE is_in)
{
	struct thread *thread = batch.is_open ? add_thread(rb_thread_current()) : NULL;

	if (thread)
		thread->is_in_own_call = RTEST(is_in);
	return Qnil;
}

VALUE tk_rb_batch_call(VALUE receiver, const char *method)
{
	struct call call = { receiver, rb_intern(method) };

	set_in_own_call(Qtrue);
	return rb_ensure(make_call, (VALUE)&call, set_in_own_call, Qfalse);
}

/* Only a method tells a thread's name. In a postponed job, Ruby discards an exception that another
 * thread happens to raise into such a call. So a name is asked for rarely: whenever the time that
 * the thread has been known for has doubled. */
static void ask_for_name(VALUE self, uint64_t now_ns)
{
	struct thread *thread = find_thread(self);

	if (!thread || now_ns < thread->name_due_ns)
		return;
	thread->name_due_ns = now_ns + (now_ns - TK_MIN(now_ns, thread->first_seen_ns));
	VALUE tid = thread->tid ? INT2FIX(thread->tid) : tk_rb_batch_call(self, "native_thread_id");
	VALUE name = tk_rb_batch_call(self, "name");

	if (!(thread = find_thread(self)))
		return;
	thread->name = tk_rb_stacks_text(&batch.stacks, name);
	thread->tid = FIXNUM_P(tid) ? FIX2INT(tid) : 0;
}

/* An M:N thread has no id while it waits. */
static void send_sample(const struct tk_rb_sample *sample)
{
	const struct thread *thread = find_thread(sample->thread);
	struct tk_named_stack named = {
		&tk_runtime_ruby,
		TK_KIND_RUBY,
		tk_rb_owner(sample->thread),
		tk_strings_get(&batch.stacks.texts, thread->name),
		sample->class_name ? "class" : "",
		tk_strings_get(&batch.stacks.texts, sample->class_name),
	};

	if (!tk_rb_stacks_name(&batch.stacks, sample->stack, &named))
		return;
	struct tk_event *event = tk_event_new_named_sample(0, thread->tid ?: getpid(), &named);
	batch.stacks.failed |= !event;
	if (!event)
		return;
	event->sample.state = sample->state;
	event->sample.weight = sample->weight;
	event->sample.ticks = sample->ticks;
	event->sample.since_ns = sample->time_ns;
	event->sample.duration_ns = sample->state == TK_STATE_RUNNING ? 0 : sample->weight;
	tk_inbox_add(sample->inbox, event, SIZE_MAX);
}

static VALUE send_samples(VALUE nothing)
{
	for (size_t i = 0; i < batch.samples.len; i++)
		send_sample(&batch.samples.at[i]);
	batch.samples.len = 0;
	return nothing;
}

static VALUE end_sending(VALUE nothing)
{
	batch.is_sending = false;
	batch.stacks.failed |= batch.samples.len > 0;
	batch.samples.len = 0;
	tk_map_clear(&batch.sample_numbers);
	if (batch.is_rolling &&
	    (batch.stacks.nodes.len > MOST_ROLLING_ROWS || batch.threads.len > MOST_ROLLING_THREADS))
		clear_tables();
	return nothing;
}

void tk_rb_batch_flush(void)
{
	if (!tk_rb_batch_is_here() || !batch.samples.len)
		return;
	uint64_t now_ns = batch.flushed_ns = tk_now_ns();

	for (size_t i = 0; i < batch.samples.len; i++)
		ask_for_name(batch.samples.at[i].thread, now_ns);
	batch.is_sending = true;
	rb_ensure(send_samples, Qnil, end_sending, Qnil);
}

void tk_rb_batch_flush_for_name(void)
{
	const struct thread *thread = tk_rb_batch_is_here() ? find_thread(rb_thread_current()) : NULL;

	if (thread && tk_now_ns() >= thread->name_due_ns)
		tk_rb_batch_flush();
}
