#include "process/roots.h"

#include "base/clock.h"
#include "base/util.h"
#include "process/procfs.h"

/* News of a mapping can come after its process has exited. */
#define KEEP_ROOT_NS TK_SECOND

static void free_root(struct tk_root *root)
{
	tk_root_close(root);
	free(root);
}

void tk_roots_clear(struct tk_roots *roots)
{
	for (size_t i = 0; i < roots->all.len; i++)
		free_root(roots->all.at[i]);
	tk_vec_clear(&roots->all);
	*roots = (struct tk_roots){ 0 };
}

static const struct tk_root *root_of(struct tk_roots *roots, pid_t tid)
{
	tk_auto_free struct tk_root *root = malloc(sizeof(*root));

	if (!root || !tk_root_open(root, tid))
		return NULL;
	root->used_ns = tk_now_ns();
	for (size_t i = 0; i < roots->all.len; i++) {
		if (tk_root_same(root, roots->all.at[i])) {
			roots->all.at[i]->used_ns = root->used_ns;
			tk_root_close(root);
			return roots->all.at[i];
		}
	}
	if (tk_vec_push(&roots->all, root))
		return tk_move(root);
	tk_root_close(root);
	return NULL;
}

const struct tk_root *tk_roots_get(struct tk_roots *roots, pid_t pid, uint64_t time_ns)
{
	if (roots->last.pid != pid || roots->last.time_ns != time_ns)
		roots->last =
			(__typeof__(roots->last)){ pid, time_ns, root_of(roots, tk_proc_live_thread(pid)) };
	return roots->last.root;
}

void tk_roots_sweep(struct tk_roots *roots,
                    bool (*is_needed)(const void *context, const struct tk_root *root),
                    const void *context)
{
	for (size_t i = roots->all.len; i-- > 1;) {
		struct tk_root *root = roots->all.at[i];

		if (tk_now_ns() - root->used_ns < KEEP_ROOT_NS || is_needed(context, root))
			continue;
		free_root(root);
		roots->last.pid = 0;
		roots->all.at[i] = roots->all.at[--roots->all.len];
	}
}
