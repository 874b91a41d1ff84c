/* Pushes a store's finished recordings, oldest first, and notes after each batch how far it has
 * come. So a restart sends at most one batch again. One thread at a time. */
#pragma once

#include "net/pusher.h"
#include "store/store.h"

struct tk_spool;

/* The store and the pusher must outlive it. */
struct tk_spool *tk_spool_new(const struct tk_store *store, struct tk_pusher *pusher,
                              struct tk_error *err);
/* Ends its thread first, if it has one. */
void tk_spool_free(struct tk_spool *spool);
TK_DEFINE_AUTO(tk_spool_free, struct tk_spool)

/* Sends all that is waiting, or as far as the first failure. */
enum tk_push_result tk_spool_send(struct tk_spool *spool);

/* From now on a thread of its own does that, and pauses after failures. The pusher is that
 * thread's.
 */
bool tk_spool_start(struct tk_spool *spool, struct tk_error *err);
/* Tells the thread that a recording has been finished. */
void tk_spool_wake(struct tk_spool *spool);
/* Gives the thread one more try, of at most about this long, and waits for it to end. */
void tk_spool_finish(struct tk_spool *spool, uint64_t patience_ns);
