/* Goroutines that no thread runs. Each has a machine stack of its own. */
#include "runtime/go/go.h"
#include "source/poll/coroutines.h"

#define MOST_TRIES 3
#define MOST_STACK_BYTES (256 * TK_KIB)

struct goroutines {
	struct tk_span list;
	uint8_t stack[MOST_STACK_BYTES];
};

static size_t list(void *state, const struct tk_process_vm *process_vm)
{
	struct goroutines *source = state;

	source->list = tk_go_list(&process_vm->vm, &process_vm->remote);
	return source->list.len;
}

static struct tk_event *copy(struct goroutines *source, const struct tk_process_vm *process_vm,
                             const struct tk_goroutine *goroutine)
{
	uint64_t sp = goroutine->regs.at[tk_arch_host()->sp_reg];
	size_t len = TK_MIN(goroutine->stack_top_mem_addr - sp, sizeof(source->stack));
	struct tk_sample_room room = { .spans = 2, .stack_bytes = len + sizeof(goroutine->bytes) };
	struct tk_sample_builder builder;

	if (!tk_remote_read(&process_vm->remote, sp, source->stack, len) ||
	    !tk_go_is_still(&process_vm->vm, &process_vm->remote, goroutine) ||
	    !tk_sample_begin(&builder, &room, NULL, NULL))
		return NULL;
	tk_sample_add_memory(&builder, sp, source->stack, len);
	tk_sample_add_memory(&builder, goroutine->mem_addr, goroutine->bytes, sizeof(goroutine->bytes));
	struct tk_sample_event *sample = &builder.event->sample;
	sample->snapshot.regs = goroutine->regs;
	sample->snapshot.is_at_return = !goroutine->is_runnable;
	sample->snapshot.stack_is_cut = len == sizeof(source->stack);
	sample->snapshot.goroutine_mem_addr = goroutine->mem_addr;
	sample->state = goroutine->is_runnable ? TK_STATE_RUNNABLE : TK_STATE_BLOCKED;
	sample->wait = goroutine->wait;
	return builder.event;
}

/* NULL if it is not parked. One that is garbled, or never keeps still, is a lost sample. */
static struct tk_event *look_at(void *state, __attribute__((unused)) struct tk_vms *vms,
                                const struct tk_process_vm *process_vm, size_t index)
{
	struct goroutines *source = state;
	uint64_t slot_mem_addr = source->list.mem_addr + index * sizeof(uint64_t);
	struct tk_goroutine goroutine = { tk_remote_word(&process_vm->remote, slot_mem_addr) };

	for (int tries = 0; tries < MOST_TRIES; tries++) {
		if (!tk_remote_read(&process_vm->remote, goroutine.mem_addr, goroutine.bytes,
		                    sizeof(goroutine.bytes)))
			break;
		enum tk_goroutine_look look = tk_go_inspect(&process_vm->vm, &goroutine);
		struct tk_event *event =
			look == TK_GOROUTINE_PARKED ? copy(source, process_vm, &goroutine) : NULL;

		if (event || look == TK_GOROUTINE_ELSEWHERE)
			return event;
	}
	/* It may just have exited. */
	if (!tk_go_list(&process_vm->vm, &process_vm->remote).len)
		return NULL;
	return tk_event_new_span(0, 0, TK_STATE_BLOCKED, tk_stack_of(0), 0, 0, 0);
}

const struct tk_coroutine_ops tk_goroutines = { &tk_runtime_go, "goroutines",
	                                            sizeof(struct goroutines), list, look_at };
