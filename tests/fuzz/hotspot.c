/* HotSpot's readers and its walker, on a JVM whose tables, memory and stack are all the input. */
#include "fuzz.h"

#include "runtime/hotspot/step.h"
#include "runtime/hotspot/waits.h"

#define MOST_READS 1000
#define MOST_BYTES (16 * TK_KIB)
#define CODE_SIZE (UINT64_C(1) << 40)

/* The readers copy their tk_remote, so nothing can follow it. */
static struct {
	struct tk_reader bytes;
	unsigned reads;
	size_t len;
} image;

static void renew_budget(void)
{
	image.reads = 0;
	image.len = 0;
}

static size_t read_image(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                         uint8_t *bytes, size_t len)
{
	if (image.reads++ > MOST_READS || len > TK_KIB || image.len > MOST_BYTES)
		return 0;
	image.len += len;
	for (size_t i = 0; i < len; i++)
		bytes[i] = image.bytes.data[(mem_addr + i) % image.bytes.len];
	return len;
}

static void walk(struct tk_hotspot *jvm, struct tk_vm_sample *sample, struct tk_reader r)
{
	struct tk_span stack = { tk_read_u16(&r), r.data, r.len };
	struct tk_snapshot snapshot = { .regs.pc = tk_read_u32(&r), .stack = { &stack, 1 } };
	struct tk_merged merged = { 0 };

	for (unsigned reg = 0; reg < tk_arch_host()->pc_reg; reg++)
		tk_regs_set(&snapshot.regs, reg, tk_read_u16(&r));
	sample->snapshot = &snapshot;
	renew_budget();
	tk_hotspot_unwind(jvm, sample, &merged);
	tk_vec_clear(&merged.frames);
	sample->snapshot = NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct tk_reader r = image.bytes = tk_reader_of(data, len);
	struct tk_hotspot_tables tables = { 0 };
	struct tk_elf elf = { 0 };
	struct tk_module module = { .id = 1, .elf = &elf };
	struct tk_vm found_vm = { .module = &module, .layout = &tables };
	tk_auto(tk_map_clear) struct tk_map cache = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer name = { 0 };
	tk_auto(tk_unwinder_clear) struct tk_unwinder unwinder = { 0 };
	struct tk_space space = { 0 };
	struct tk_vm_sample sample = { &unwinder, &space, .time_ns = UINT64_MAX / 2, .vm = &found_vm };

	if (!len || !tk_unwinder_init(&unwinder, tk_arch_host()))
		return 0;
	for (size_t i = 0; i < TK_COUNT(tables.at); i++) {
		uint8_t byte = data[i % len];

		tables.at[i] =
			(struct tk_hotspot_place){ byte & 0x7c, (uint8_t)(1 << byte % 4), byte >> 7 };
	}
	renew_budget();
	struct tk_hotspot *jvm = tk_hotspot_open(&found_vm, &(struct tk_remote){ read_image }, &cache);
	jvm->guide.code_mem_addr = 0;
	jvm->guide.code_size = CODE_SIZE;
	walk(jvm, &sample, r);
	renew_budget();
	tk_hotspot_method_at(&jvm->methods, &jvm->vm, tk_read_u16(&r));
	tk_hotspot_add_thread_name(&jvm->threads.objects, &jvm->vm, tk_read_u16(&r), &name);
	tk_hotspot_close(jvm);
	void *waits = NULL;
	renew_budget();
	tk_hotspot_explain_wait(&waits, &found_vm, &(struct tk_remote){ read_image },
	                        (struct tk_waiter){ tk_read_u8(&r), .wants_holder = true },
	                        &(struct tk_wait){ 0 }, &(struct tk_holder){ 0 });
	tk_hotspot_end_waits(waits);
	return 0;
}
