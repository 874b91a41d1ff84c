/* What the BPF program and the `bpf` sampler agree on.
 *
 * A sample is one tk_bpf_sample in the ring, followed by `page_count` tk_bpf_page records from the
 * same CPU. Records of other CPUs can lie between. */
#pragma once

#include "event/vm_thread.h"
#include "event/watch.h"

/* The records of one writer do not mix. A CPU has one for each level of interrupts. */
#define TK_BPF_WRITERS_A_CPU 3
#define TK_BPF_PAGE_SIZE 4096
#define TK_BPF_MAX_FRAMES 127
#define TK_BPF_PID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define TK_BPF_REGS_SIZE 288       /* the most that any CPU needs */
#define TK_BPF_USUAL_RECIPES 4096

enum tk_bpf_record_type {
	TK_BPF_SAMPLE = 1,
	TK_BPF_PAGE = 2,
	TK_BPF_FRAMES = 3, /* a page with a chunk of a runtime's frames */
};

enum tk_bpf_flag {
	TK_BPF_HAS_USER_STACK = 1,
	TK_BPF_STACK_IS_CUT = 2,
};

enum tk_bpf_cause {
	TK_BPF_TICK,
	TK_BPF_WAKING,   /* the thread ends another's wait; its pid is 0 unless it is followed */
	TK_BPF_RESUMING, /* it is back on a CPU */
};

/* Which arguments of a probed function give its size. */
enum tk_bpf_size {
	TK_BPF_SIZE_FIRST,
	TK_BPF_SIZE_SECOND,
	TK_BPF_SIZE_THIRD,
	TK_BPF_SIZE_PRODUCT,
	TK_BPF_SIZE_RESIZED, /* the second, unless the first is NULL: it then calls malloc */
};

/* A thread's time off the CPU. */
struct tk_bpf_wait {
	__u64 out_ns;   /* 0 while it is on one */
	__u64 woken_ns; /* 0 until then, or if it was only preempted */
	__u32 blocked_ticks;
	__u32 runnable_ticks;
	__u32 is_from_before; /* it was followed, so out_ns says nothing */
	__u32 is_uninterruptible;
};

struct tk_bpf_header {
	__u32 type;
	__u32 writer;
	__u32 cause;
	__u32 pid; /* in takibi's namespace */
	/* For a waking. */
	__u32 woken_pid;
	__u32 woken_tid;
	char name[16];
	/* For a resuming. */
	struct tk_bpf_wait wait;
	__s64 call_number;
};

struct tk_bpf_sample {
	struct tk_bpf_header header;
	__u64 tid;
	__u64 time_ns;
	__u64 period;
	__u64 ticks;
	__u64 held_locks[TK_WATCHES_A_THREAD];
	__u64 goroutine_mem_addr;
	__u64 goroutine_sp;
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

/* A record has only as much of `bytes` as it needs. */
struct tk_bpf_page {
	__u32 type;
	__u32 writer;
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
	__u64 may_thin;
	__u64 lost_samples;
	__u64 skipped_ticks;
	__u64 wait_period_ns; /* for wakers, while it samples; or 0 */
	__u64 alloc_interval; /* for probes, while it samples; or 0 */
	struct tk_watches watches;
	__u64 followed[TK_BPF_PID_LIMIT / 64]; /* a bit for each process */
};
