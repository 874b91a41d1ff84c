/* The members of tk_runtime_python, which the files of this folder supply. */
#pragma once

#include "runtime/python/layout.h"
#include "runtime/runtime.h"

/* origin.c */
enum tk_origin tk_python_recognise(const struct tk_module *module, struct tk_exports *exports);
bool tk_python_is_suggested_by(const char *word, struct tk_reader file_start);
bool tk_python_is_plumbing(const char *function);
bool tk_python_is_plumbing_code(const char *name, const char *file);
enum tk_origin tk_python_place(const char *path, struct tk_buffer *package);

/* probe.c */
void tk_python_probe(struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache,
                     struct tk_error *err);

/* follower_signal.c */
struct tk_span tk_python_copy_frames(void *space, const struct tk_recipe *recipe,
                                     const struct tk_remote *remote,
                                     struct tk_copy_request request);
size_t tk_python_copy_space(void);
/* The same for at least one frame that no thread runs, outermost first. Empty on failure. */
struct tk_span tk_python_copy_suspended(void *space, const struct tk_recipe *recipe,
                                        const struct tk_remote *remote, const uint64_t *frames,
                                        size_t count);

/* threads.c */
/* The oldest interpreter, or 0. */
uint64_t tk_python_main_interpreter(const struct tk_vm *vm, const struct tk_remote *remote);
void tk_python_list_threads(const struct tk_vm *vm, const struct tk_remote *remote,
                            tk_mem_addrs *threads);
bool tk_python_inspect_thread(const struct tk_vm *vm, const struct tk_remote *remote,
                              uint64_t thread_mem_addr, struct tk_vm_status *status);

/* waits.c */
extern const struct tk_wait_rule tk_python_wait_rules[];
bool tk_python_explain_wait(void **state, const struct tk_vm *vm, const struct tk_remote *remote,
                            struct tk_waiter waiter, struct tk_wait *wait,
                            struct tk_holder *holder);

/* merge.c */
void *tk_python_open(const struct tk_vm *vm, const struct tk_remote *remote, struct tk_map *cache);
void tk_python_close(void *state);
bool tk_python_unwind(void *state, const struct tk_vm_sample *sample, struct tk_merged *merged);
