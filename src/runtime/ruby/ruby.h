/* The members of tk_runtime_ruby, which the files of this folder supply, and what they share. */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/ruby/recipe.h"
#include "runtime/runtime.h"

/* Keys of the cache that are no addresses. */
enum {
	TK_CACHE_VM_SLOT = 1,
	TK_CACHE_SYMBOLS_SLOT,
	TK_CACHE_LAYOUT,
	TK_CACHE_GC_COUNT,
	TK_CACHE_DURING_GC,
};

static inline uint64_t tk_ruby_member(const struct tk_remote *remote, uint64_t mem_addr,
                                      uint64_t word)
{
	return tk_remote_word(remote, mem_addr + word * sizeof(uint64_t));
}

/* origin.c */
enum tk_origin tk_ruby_recognise(const struct tk_module *module, struct tk_exports *exports);
bool tk_ruby_is_suggested_by(const char *word, struct tk_reader file_start);
bool tk_ruby_is_plumbing(const char *function);
enum tk_origin tk_ruby_place(const char *path, struct tk_buffer *package);

/* probe.c */
void tk_ruby_probe(struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache,
                   struct tk_error *err);

/* The value of the one variable of the interpreter's that `fits`, or 0. Its place is kept in the
 * cache. */
uint64_t tk_ruby_find_variable(const struct tk_vm *vm, const struct tk_remote *remote,
                               struct tk_map *cache, unsigned key,
                               bool (*fits)(const void *context, uint64_t value),
                               const void *context);

/* follower_signal.c */
struct tk_span tk_ruby_copy_frames(void *space, const struct tk_recipe *recipe,
                                   const struct tk_remote *remote, struct tk_copy_request request);
size_t tk_ruby_copy_space(void);

/* threads.c */
void tk_ruby_list_threads(const struct tk_vm *vm, const struct tk_remote *remote,
                          tk_mem_addrs *threads);
bool tk_ruby_inspect_thread(const struct tk_vm *vm, const struct tk_remote *remote,
                            uint64_t thread_mem_addr, struct tk_vm_status *status);
void tk_ruby_parked_regs(const struct tk_vm *vm, const struct tk_remote *remote,
                         const struct tk_vm_status *status, struct tk_regs *regs);

/* waits.c */
extern const struct tk_wait_rule tk_ruby_wait_rules[];
bool tk_ruby_explain_wait(void **state, const struct tk_vm *vm, const struct tk_remote *remote,
                          struct tk_waiter waiter, struct tk_wait *wait, struct tk_holder *holder);

/* merge.c */
void *tk_ruby_open(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache);
void tk_ruby_close(void *state);
bool tk_ruby_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged);
