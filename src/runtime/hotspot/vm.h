/* Reading one live JVM, and proving that what is read now is what a sample saw.
 *
 * A method and its code can be freed, and others put there, only after a class has been unloaded.
 * The JVM counts those. So a thing is proved if the count has not moved since before the sample, or
 * if the same thing was read at that address before the sample. One thread at a time. */
#pragma once

#include "runtime/aging.h"
#include "runtime/hotspot/tables.h"

struct tk_hotspot_vm {
	struct tk_vm found;
	struct tk_remote remote;
	const struct tk_hotspot_tables *tables;
	struct tk_aging aging; /* of all that is remembered of it */
	bool skips_zero;       /* for tk_hotspot_read_number() */
	uint64_t time_ns;      /* of the sample in hand */
	uint64_t epoch;        /* its count plus 1, or 0 if the count moved at about that time */
};

struct tk_hotspot_proof {
	uint64_t since_ns;   /* it was there by then */
	uint64_t live_epoch; /* in which it was last on a stack */
};

/* Turns to the next sample. */
void tk_hotspot_begin(struct tk_hotspot_vm *vm, const struct tk_vm_sample *sample);

/* Whether it needs no fresh look. */
static inline bool tk_hotspot_holds(const struct tk_hotspot_vm *vm,
                                    const struct tk_hotspot_proof *proof)
{
	return vm->epoch && proof->live_epoch == vm->epoch;
}

/* For a thing that has just been read. */
bool tk_hotspot_prove(const struct tk_hotspot_vm *vm, struct tk_hotspot_proof *proof);

bool tk_hotspot_is_gone(const struct tk_hotspot_vm *vm);

static inline bool tk_jvm_has(const struct tk_hotspot_vm *vm, enum tk_hotspot_member member)
{
	return vm->tables->at[member].size;
}

/* Also the value of a sizeof. */
static inline uint64_t tk_jvm_offset(const struct tk_hotspot_vm *vm, enum tk_hotspot_member member)
{
	return vm->tables->at[member].offset;
}

/* A member of a struct that has been copied, of one in the process, and a static one or a flag.
 * They are 0 where there is none. */
uint64_t tk_jvm_pick(const struct tk_hotspot_vm *vm, const struct tk_reader *copy,
                     enum tk_hotspot_member member);
uint64_t tk_jvm_get(const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                    enum tk_hotspot_member member);
uint64_t tk_jvm_static(const struct tk_hotspot_vm *vm, enum tk_hotspot_member member);

/* Copies as much as can be read. */
struct tk_reader tk_jvm_copy(const struct tk_hotspot_vm *vm, uint64_t mem_addr, void *bytes,
                             size_t len);

/* A number in HotSpot's UNSIGNED5 encoding. From JDK 20 it has no zero bytes. */
uint32_t tk_hotspot_read_number(struct tk_reader *r, bool skips_zero);
bool tk_hotspot_skips_zero(const struct tk_hotspot_vm *vm);

/* These add the text of a Symbol, and of an entry of a constant pool. */
bool tk_hotspot_add_symbol(const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                           struct tk_buffer *text);
bool tk_hotspot_add_constant(const struct tk_hotspot_vm *vm, uint64_t pool_mem_addr, uint64_t index,
                             struct tk_buffer *text);

/* Adds a UTF-16 unit as UTF-8. *high holds a first surrogate between calls, and starts as 0. */
void tk_hotspot_add_unit(struct tk_buffer *text, uint32_t unit, uint32_t *high);
