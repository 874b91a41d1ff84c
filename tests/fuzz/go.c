/* Go's readers, on a process whose memory is the input, over and over. */
#include "fuzz.h"

#include "runtime/go/heap.h"

/* The readers copy their tk_remote, so nothing can follow it. */
static struct tk_reader image;

static size_t read_image(__attribute__((unused)) const struct tk_remote *remote, uint64_t mem_addr,
                         uint8_t *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++)
		bytes[i] = image.data[(mem_addr + i) % image.len];
	return len;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct tk_reader r = image = tk_reader_of(data, len);
	struct tk_remote remote = { read_image };
	struct tk_go_layout layout = { tk_read_u8(&r), .has_label_list = len % 2 };
	static struct tk_module module;
	struct tk_vm vm = { .module = &module, .layout = &layout };
	struct tk_goroutine goroutine = { tk_read_u8(&r) };
	struct tk_go_bucket bucket = { 0 };
	tk_auto(tk_buffer_clear) struct tk_buffer labels = { 0 };

	if (!len)
		return 0;
	layout.context = tk_read_u8(&r);
	layout.context_bp = tk_read_u16(&r);
	layout.status = tk_read_u8(&r);
	layout.reason = tk_read_u16(&r);
	tk_go_list(&vm, &remote);
	tk_remote_read(&remote, goroutine.mem_addr, goroutine.bytes, sizeof(goroutine.bytes));
	if (tk_go_inspect(&vm, &goroutine) == TK_GOROUTINE_PARKED)
		tk_go_is_still(&vm, &remote, &goroutine);
	tk_go_read_labels(&layout, &remote, tk_read_u8(&r), &labels);
	if (tk_go_read_bucket(&vm, &remote, tk_read_u8(&r), &bucket))
		tk_go_count_bucket(&remote, &bucket, 0, 0, &(struct tk_go_counts){ 0 });
	tk_vec_clear(&bucket.stack);
	return 0;
}
