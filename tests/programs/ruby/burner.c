/* A Ruby extension that burns time: with the GVL, without it, around a block, and between waits. */
#include <poll.h>
#include <ruby.h>
#include <ruby/thread.h>
#include <signal.h>
#include <sys/mman.h>

#define KEEP_FRAME __asm__ volatile("")

void Init_burner(void);

static __attribute__((noinline)) void burn(long count)
{
	for (long i = 0; i < count; i++)
		KEEP_FRAME;
}

static VALUE burn_with_gvl(VALUE self, VALUE count)
{
	burn(NUM2LONG(count));
	return self;
}

static void *burn_alone(void *count)
{
	burn(*(long *)count);
	return count;
}

static VALUE burn_without_gvl(VALUE self, VALUE count)
{
	long number = NUM2LONG(count);

	rb_thread_call_without_gvl(burn_alone, &number, NULL, NULL);
	return self;
}

static __attribute__((noinline)) void call_block(void)
{
	rb_yield(Qnil);
	KEEP_FRAME;
}

static VALUE call_back(VALUE self)
{
	call_block();
	return self;
}

/* Counts the short waits that a signal cuts, which Ruby's own methods would hide. */
static VALUE count_interruptions(__attribute__((unused)) VALUE self)
{
	int count = 0;

	for (int i = 0; i < 300; i++) {
		burn(2000000);
		count += poll(NULL, 0, 1) != 0;
	}
	return INT2NUM(count);
}

/* The state in which Ruby ends a thread, but for longer, and with no chance to get away with it. */
static VALUE burn_without_signal_stack(VALUE self, VALUE count)
{
	size_t size = (size_t)64 * 1024;
	stack_t gone = { .ss_sp = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
		             .ss_size = size };
	stack_t before;

	if (sigaltstack(&gone, &before) != 0)
		rb_sys_fail("sigaltstack");
	burn(NUM2LONG(count));
	sigaltstack(&before, NULL);
	return self;
}

static volatile long deepest;

/* NOLINTNEXTLINE(misc-no-recursion) */
static __attribute__((noinline)) void descend(long depth, long slow_from)
{
	volatile char frame[200];

	frame[0] = 0;
	deepest = depth;
	if (depth > slow_from)
		burn(2000000);
	if (!frame[0])
		descend(depth + 1, slow_from);
	KEEP_FRAME;
}

/* A slow one lingers in the last 24 KiB that the one before it reached. */
static VALUE overflow(VALUE self, VALUE is_slow)
{
	descend(0, RTEST(is_slow) ? deepest - 110 : LONG_MAX);
	return self;
}

static VALUE read_at(__attribute__((unused)) VALUE self, VALUE address)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	return INT2NUM(*(volatile const char *)NUM2ULL(address));
}

static void *volatile hoarded;

static VALUE hoard(VALUE self, VALUE size)
{
	hoarded = malloc(NUM2SIZET(size));
	return self;
}

void Init_burner(void)
{
	VALUE burner = rb_define_module("Burner");

	rb_define_singleton_method(burner, "with_gvl", burn_with_gvl, 1);
	rb_define_singleton_method(burner, "without_gvl", burn_without_gvl, 1);
	rb_define_singleton_method(burner, "without_signal_stack", burn_without_signal_stack, 1);
	rb_define_singleton_method(burner, "overflow", overflow, 1);
	rb_define_singleton_method(burner, "read_at", read_at, 1);
	rb_define_singleton_method(burner, "hoard", hoard, 1);
	rb_define_singleton_method(burner, "call_back", call_back, 0);
	rb_define_singleton_method(burner, "interruptions", count_interruptions, 0);
}
