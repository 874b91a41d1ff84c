#include "source/alloc/jvms.h"

#include "runtime/hotspot/vm.h"
#include "source/alloc/jvm_attach.h"

void tk_jvms_clear(struct tk_jvms *jvms)
{
	for (size_t i = 0; i < jvms->list.len; i++)
		tk_jvm_attach_free(jvms->list.at[i].attach);
	tk_vec_clear(&jvms->list);
}

static struct tk_jvm *find(const struct tk_jvms *jvms, pid_t pid)
{
	for (size_t i = 0; i < jvms->list.len; i++) {
		if (jvms->list.at[i].pid == pid)
			return &jvms->list.at[i];
	}
	return NULL;
}

bool tk_jvms_have_failed(const struct tk_jvms *jvms, pid_t pid)
{
	return find(jvms, pid) && find(jvms, pid)->has_failed;
}

static void fail(struct tk_jvm *jvm, struct tk_error *why, struct tk_events *events)
{
	jvm->has_failed = true;
	if (tk_proc_has_exited(jvm->pid))
		return;
	tk_error_wrap(why, "its Java objects are missing");
	if (!strchr(why->message, '\n'))
		tk_error_advise(why, "Launch it with takibi: takibi record -e alloc -- java ...");
	tk_warn_about(jvm->pid, why->message, events);
}

/* ZGC came with JDK 11, as did the sampling of objects. */
static bool can_attach(const struct tk_process_vm *found, struct tk_error *why)
{
	struct tk_hotspot_vm vm = { found->vm, found->remote, found->vm.layout };

	if (!tk_jvm_has(&vm, TK_JVM_USES_ZGC))
		return tk_fail(why, 0, "this JVM cannot sample them\nThat needs JDK 11 or later.");
	return !tk_jvm_static(&vm, TK_JVM_REFUSES_ATTACH) ||
	       tk_fail(why, 0, "it was started with -XX:+DisableAttachMechanism");
}

static void meet(struct tk_jvms *jvms, const struct tk_process_vm *found,
                 const struct tk_rings *rings, struct tk_events *events)
{
	struct tk_jvm jvm = { found->remote.pid, found->since_ns };
	struct tk_error why;

	if (!tk_vec_reserve(&jvms->list, jvms->list.len + 1))
		return;
	if (!tk_rings_find(rings, jvm.pid, TK_RING_IS_OF_JVM) &&
	    !(can_attach(found, &why) &&
	      (jvm.attach = tk_jvm_attach_start(jvm.pid, jvms->setup->alloc,
	                                        !tk_rings_find(rings, jvm.pid, UINT64_MAX) &&
	                                            !jvms->setup->alloc->uses_probes,
	                                        &why))))
		fail(&jvm, &why, events);
	jvms->list.at[jvms->list.len++] = jvm;
}

static void finish_attach(struct tk_jvm *jvm, struct tk_rings *rings, struct tk_events *events)
{
	struct tk_error why;
	struct tk_alloc_ring *ring = tk_jvm_attach_take(jvm->attach, &why);

	if (ring)
		tk_rings_add(rings, ring, jvm->pid, events);
	else
		fail(jvm, &why, events);
	tk_jvm_attach_free(tk_move(jvm->attach));
}

void tk_jvms_review(struct tk_jvms *jvms, struct tk_rings *rings, struct tk_events *events)
{
	const struct tk_vms *vms = jvms->setup->vms;
	size_t kept = 0;

	for (size_t i = 0; i < jvms->list.len; i++) {
		struct tk_jvm *jvm = &jvms->list.at[i];
		const struct tk_process_vm *found = tk_vms_find_runtime(vms, jvm->pid, &tk_runtime_hotspot);

		if (jvm->attach && tk_jvm_attach_is_done(jvm->attach))
			finish_attach(jvm, rings, events);
		if (jvm->attach || (found && found->since_ns == jvm->since_ns))
			jvms->list.at[kept++] = *jvm;
	}
	jvms->list.len = kept;
	for (size_t i = 0; jvms->setup->alloc->jvm_agent.len && i < vms->by_pid.cap; i++) {
		pid_t pid = (pid_t)vms->by_pid.slots[i].key;
		const struct tk_process_vm *found =
			vms->by_pid.slots[i].value ? tk_vms_find_runtime(vms, pid, &tk_runtime_hotspot) : NULL;

		/* One that has only been forked is about to run another program. */
		if (found && found->vm.presence == TK_RUNTIME_READY && found->probed_ns && !find(jvms, pid))
			meet(jvms, found, rings, events);
	}
}
