#include "user/record/launch.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "user/base/invoker.h"
#include "user/base/memory.h"

enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
	EXIT_BY_SIGNAL = 128,
};

static int become_invoker(void)
{
	struct invoker invoker = invoking_user();

	if (invoker.uid == geteuid())
		return 0;

	const struct passwd *user = getpwuid(invoker.uid);

	if (user) {
		setenv("HOME", user->pw_dir, 1);
		setenv("USER", user->pw_name, 1);
		setenv("LOGNAME", user->pw_name, 1);
	}
	return (user ? initgroups(user->pw_name, invoker.gid) : setgroups(0, NULL)) ||
	       setgid(invoker.gid) || setuid(invoker.uid);
}

/* The socket closes on exec; before that it carries the go-ahead, and back the reason for failure.
 */
static _Noreturn void run_child(int socket, char *const *command)
{
	int error = become_invoker() ? errno : 0;
	char go;

	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (read(socket, &go, 1) != 1)
		_exit(EXIT_CANNOT_RUN);
	if (!error) {
		execvp(command[0], command);
		error = errno;
	}
	send(socket, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int launch_prepare(struct launch *launch, char *const *command, bool keeps_stdout)
{
	int ends[2];

	signal(SIGCHLD, SIG_DFL); /* If it were ignored, there would be no status to wait for. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return fail_errno("cannot start %s", command[0]);

	AUTO_CLOSE int ours = ends[0];
	AUTO_CLOSE int theirs = ends[1];
	pid_t pid = fork();

	if (pid < 0)
		return fail_errno("cannot start %s", command[0]);
	if (!pid) {
		close(ours);
		if (keeps_stdout)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		run_child(theirs, command);
	}
	*launch = (struct launch){ command[0], pid, take_fd(&ours) };
	return 0;
}

static int wait_for(struct launch *launch, int flags)
{
	int status;

	if (waitpid(launch->pid, &status, flags) != launch->pid)
		return -1;
	launch->pid = 0;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
}

int launch_release(struct launch *launch)
{
	AUTO_CLOSE int socket = take_fd(&launch->socket);
	int error;

	send(socket, "", 1, MSG_NOSIGNAL);
	if (read(socket, &error, sizeof(error)) != sizeof(error))
		return 0;
	tell_user("cannot run %s: %s%s", launch->name, strerror(error),
		  error == ENOENT ? "; give its path, as sudo changes PATH" : "");
	return wait_for(launch, 0);
}

int launch_status(struct launch *launch)
{
	return wait_for(launch, WNOHANG);
}

void launch_deinit(struct launch *launch)
{
	if (!launch->pid || launch->socket < 0)
		return;
	close_at(&launch->socket);
	wait_for(launch, 0);
}
