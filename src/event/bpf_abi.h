/* What the BPF program and the `bpf` sampler agree on.
 *
 * A sample is one tk_bpf_sample in the ring, followed by `page_count` tk_bpf_page records from the
 * same CPU. Records of other CPUs can lie between. */
#pragma once

#include "event/vm_thread.h"

#define TK_BPF_PAGE_SIZE 4096
#define TK_BPF_MAX_FRAMES 127
#define TK_BPF_PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define TK_BPF_REGS_SIZE 168
#define TK_BPF_USUAL_RECIPES 4096

enum tk_bpf_record_type {
	TK_BPF_SAMPLE = 1,
	TK_BPF_PAGE = 2,
	TK_BPF_FRAMES = 3, /* a page with a chunk of a runtime's frames, and only as long as those */
};

enum tk_bpf_flag {
	TK_BPF_HAS_USER_STACK = 1,
	TK_BPF_STACK_IS_CUT = 2,
};

struct tk_bpf_sample {
	__u32 type;
	__u32 cpu;
	__u32 pid; /* in takibi's namespace */
	__u32 tid;
	__u64 time_ns;
	__u64 period;
	__u32 flags;
	__u32 page_count;
	__u32 kernel_len;
	__u32 fp_chain_len;
	struct tk_vm_thread vm_thread;
	__u64 frames_len;                 /* of the runtime's frames, in bytes */
	__u64 regs[TK_BPF_REGS_SIZE / 8]; /* a struct pt_regs */
	__u64 kernel[TK_BPF_MAX_FRAMES];
	__u64 fp_chain[TK_BPF_MAX_FRAMES];
};

struct tk_bpf_page {
	__u32 type;
	__u32 cpu;
	__u64 mem_addr;
	__u64 len;
	__u8 bytes[TK_BPF_PAGE_SIZE];
};

struct tk_bpf_name_query {
	__u64 mem_addr;
	char name[128];
};

/* Memory that both sides read and write. */
struct tk_bpf_shared {
	__u64 pid_namespace; /* the inode number of takibi's */
	__u64 wake_at_bytes;
	__u64 lost_samples;
	__u64 followed[TK_BPF_PID_LIMIT / 64]; /* a bit for each process */
};
