#include "user/record/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "user/base/memory.h"

atomic_bool user_is_impatient;

static sigset_t ending_signals(void)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler != SIG_IGN) /* As under nohup. */
		sigaddset(&signals, SIGHUP);
	return signals;
}

int signals_open(struct signals *signals, bool has_command)
{
	sigset_t ending = ending_signals();

	/* Ctrl-\ is meant for the command: a JVM prints its threads, and carries on. */
	if (has_command)
		signal(SIGQUIT, SIG_IGN);
	pthread_sigmask(SIG_BLOCK, &ending, NULL);
	*signals = (struct signals){ .fd = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK) };
	return signals->fd < 0 ? fail_errno("cannot watch for signals") : 0;
}

void signals_close(struct signals *signals)
{
	close_at(&signals->fd);
}

bool signals_take(struct signals *signals)
{
	struct signalfd_siginfo signal;

	if (read(signals->fd, &signal, sizeof(signal)) <= 0)
		return false;
	signals->has_come = true;
	signals->came_from_terminal |= signal.ssi_code == SI_KERNEL;
	return true;
}

static void note_impatience(int signal)
{
	user_is_impatient = true;
}

void signals_let_through(struct signals *signals)
{
	struct sigaction action = { .sa_handler = note_impatience,
				    .sa_flags = SA_RESETHAND | SA_RESTART };
	sigset_t ending = ending_signals();

	while (signals_take(signals))
		continue;
	for (int number = 1; number < SIGRTMIN; number++)
		if (sigismember(&ending, number))
			sigaction(number, &action, NULL);
	pthread_sigmask(SIG_UNBLOCK, &ending, NULL);
}
