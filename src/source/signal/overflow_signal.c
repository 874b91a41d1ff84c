#include "source/signal/overflow.h"

#include "source/arch/stack_probe.h"

static struct sigaction programs;

static void on_fault(int number, siginfo_t *info, void *context)
{
	if (!tk_abandon_probe(context) && !tk_is_undelivered_signal(info, context))
		programs.sa_sigaction(number, info, context);
}

/* Only once: a handler that has come since may pass its faults on to ours. */
static bool intercept_faults(void)
{
	struct sigaction action;

	if (programs.sa_sigaction)
		return true;
	if (sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler == SIG_DFL ||
	    action.sa_handler == SIG_IGN ||
	    (action.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)) != (SA_SIGINFO | SA_ONSTACK))
		return false;
	programs = action;
	action.sa_sigaction = on_fault;
	return sigaction(SIGSEGV, &action, NULL) == 0;
}

void tk_overflow_protect(struct sigaction *action)
{
	if (!intercept_faults())
		return;
	tk_probed_handler = action->sa_sigaction;
	action->sa_sigaction = tk_probing_handler;
	sigdelset(&action->sa_mask, SIGSEGV);
}
