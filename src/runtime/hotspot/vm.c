#include "runtime/hotspot/vm.h"

#include "base/text.h"

#define LONGEST_SYMBOL 1024
#define USUAL_SYMBOL 128

void tk_hotspot_begin(struct tk_hotspot_vm *vm, const struct tk_vm_sample *sample)
{
	const struct tk_vm *found_vm = sample->vm;

	vm->time_ns = sample->time_ns;
	vm->epoch = found_vm->epoch_since_ns <= vm->time_ns ? found_vm->epoch + UINT64_C(1) : 0;
}

bool tk_hotspot_prove(const struct tk_hotspot_vm *vm, struct tk_hotspot_proof *proof)
{
	uint32_t count;

	if (proof->since_ns > vm->time_ns &&
	    !(tk_remote_read(&vm->remote, vm->found.epoch_mem_addr, &count, sizeof(count)) &&
	      count + UINT64_C(1) == vm->epoch))
		return false;
	*proof = (struct tk_hotspot_proof){ TK_MIN(proof->since_ns, vm->time_ns), vm->epoch };
	return true;
}

bool tk_hotspot_is_gone(const struct tk_hotspot_vm *vm)
{
	return !tk_jvm_static(vm, TK_JVM_INTERPRETER);
}

static uint64_t read_value(struct tk_reader r, const struct tk_hotspot_place *place)
{
	return place->is_signed ? (uint64_t)tk_read_int(&r, place->size)
	                        : tk_read_uint(&r, place->size);
}

uint64_t tk_jvm_pick(const struct tk_hotspot_vm *vm, const struct tk_reader *copy,
                     enum tk_hotspot_member member)
{
	return read_value(tk_reader_at(copy, tk_jvm_offset(vm, member)), &vm->tables->at[member]);
}

uint64_t tk_jvm_get(const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                    enum tk_hotspot_member member)
{
	const struct tk_hotspot_place *place = &vm->tables->at[member];
	uint8_t bytes[sizeof(uint64_t)];

	return read_value(tk_jvm_copy(vm, mem_addr + place->offset, bytes, place->size), place);
}

uint64_t tk_jvm_static(const struct tk_hotspot_vm *vm, enum tk_hotspot_member member)
{
	return tk_jvm_get(vm, vm->found.bias, member);
}

struct tk_reader tk_jvm_copy(const struct tk_hotspot_vm *vm, uint64_t mem_addr, void *bytes,
                             size_t len)
{
	return tk_reader_of(bytes, len ? vm->remote.read(&vm->remote, mem_addr, bytes, len) : 0);
}

uint32_t tk_hotspot_read_number(struct tk_reader *r, bool skips_zero)
{
	enum {
		LAST_BYTES = 192,
		MOST_BYTES = 5
	};
	uint32_t sum = 0;

	for (unsigned i = 0; i < MOST_BYTES; i++) {
		uint32_t byte = tk_read_u8(r);

		sum += (byte - skips_zero) << 6 * i;
		if (byte < LAST_BYTES)
			break;
	}
	return sum;
}

/* JDK 8, which has one code heap, calls its VM version 25. */
bool tk_hotspot_skips_zero(const struct tk_hotspot_vm *vm)
{
	return tk_jvm_has(vm, TK_JVM_CLASS_FIELD_STREAM) ||
	       (!tk_jvm_has(vm, TK_JVM_ONE_HEAP) && tk_jvm_static(vm, TK_JVM_MAJOR_VERSION) >= 20);
}

void tk_hotspot_add_unit(struct tk_buffer *text, uint32_t unit, uint32_t *high)
{
	uint32_t point =
		*high && unit >> 10 == 0x37 ? 0x10000 + ((*high & 0x3ff) << 10) + (unit & 0x3ff) : unit;

	*high = unit >> 10 == 0x36 ? unit : 0;
	if (*high || !point)
		return;
	for (uint32_t bytes = tk_utf8_encode(point); bytes; bytes >>= 8)
		tk_buffer_add_uint(text, bytes, 1);
}

/* A class file has UTF-8, but for each surrogate on its own. */
static void add_class_file_text(struct tk_reader r, struct tk_buffer *text)
{
	for (uint32_t high = 0; tk_reader_left(&r);) {
		uint32_t unit = tk_read_u8(&r);
		unsigned more = (unit >= 0xc0) + (unit >= 0xe0);

		for (unit &= more ? 0x3fU >> more : 0xff; more; more--)
			unit = unit << 6 | (tk_read_u8(&r) & 0x3f);
		tk_hotspot_add_unit(text, unit, &high);
	}
}

bool tk_hotspot_add_symbol(const struct tk_hotspot_vm *vm, uint64_t mem_addr,
                           struct tk_buffer *text)
{
	uint8_t bytes[LONGEST_SYMBOL];
	struct tk_reader copy = tk_jvm_copy(vm, mem_addr, bytes, USUAL_SYMBOL);
	uint64_t start = tk_jvm_offset(vm, TK_JVM_SYMBOL_BODY);
	uint64_t end = TK_MIN(start + tk_jvm_pick(vm, &copy, TK_JVM_SYMBOL_LEN), sizeof(bytes));

	if (end > copy.len)
		copy = tk_jvm_copy(vm, mem_addr, bytes, end);
	if (end <= start || end > copy.len)
		return false;
	add_class_file_text(tk_reader_of(bytes + start, end - start), text);
	return !text->failed;
}

bool tk_hotspot_add_constant(const struct tk_hotspot_vm *vm, uint64_t pool_mem_addr, uint64_t index,
                             struct tk_buffer *text)
{
	uint64_t slot = pool_mem_addr + tk_jvm_offset(vm, TK_JVM_POOL_SIZE) + index * sizeof(uint64_t);

	return index &&
	       tk_hotspot_add_symbol(vm, tk_remote_word(&vm->remote, slot) & ~UINT64_C(1), text);
}
