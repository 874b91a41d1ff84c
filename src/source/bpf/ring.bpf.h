/* The ring, and what each CPU remembers as it writes to it, for capture.bpf.c. */
#pragma once

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct ring_map {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16); /* a multiple of any size of page */
};

/* When the first ring proves too small, the sampler puts another here. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__array(values, struct ring_map);
} larger_ring SEC(".maps");

static __always_inline void *get_ring(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&larger_ring, &key) ?: &ring;
}

struct cpu_state {
	__u32 depth; /* samples begun and not ended: a tick can interrupt a hook of --wakers */
	struct tk_thinning thinning;
	__u64 copy_ns[2]; /* how long the last two ticks took */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct cpu_state));
} cpus SEC(".maps");

static __always_inline struct cpu_state *get_cpu(void)
{
	__u32 key = 0;

	return bpf_map_lookup_elem(&cpus, &key);
}

static __always_inline __u32 current_level(void)
{
	struct cpu_state *cpu = get_cpu();

	return cpu ? cpu->depth - 1 : 0;
}

static __always_inline __u32 current_writer(void)
{
	return bpf_get_smp_processor_id() * TK_BPF_WRITERS_A_CPU + current_level();
}

/* Whether the reader is to be woken. */
__noinline int is_ring_filling(void)
{
	void *current = get_ring();

	return bpf_ringbuf_query(current, BPF_RB_AVAIL_DATA) >=
	       bpf_ringbuf_query(current, BPF_RB_RING_SIZE) / 4;
}
