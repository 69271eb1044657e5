#include "user/capture/stand_in.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "user/base/memory.h"

struct stand_in {
	pthread_t thread;
	int epoll_fd;
	int bell_fd;
	int dismissal_fd;
	void (*answer)(void *context);
	void *context;
};

static void *serve(void *argument)
{
	struct stand_in *stand_in = argument;
	struct epoll_event ready = { .data.fd = -1 };

	while (epoll_wait(stand_in->epoll_fd, &ready, 1, -1) < 0 ||
	       ready.data.fd != stand_in->dismissal_fd)
		stand_in->answer(stand_in->context);
	return NULL;
}

int watch_edges(int epoll_fd, int fd)
{
	struct epoll_event interest = { .events = EPOLLIN | EPOLLET, .data.fd = fd };

	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &interest))
		return fail_errno("cannot watch a ring");
	return 0;
}

static void destroy(struct stand_in *stand_in)
{
	close_at(&stand_in->epoll_fd);
	close_at(&stand_in->dismissal_fd);
	free(stand_in);
}

struct stand_in *stand_in_start(int bell_fd, void (*answer)(void *context), void *context)
{
	struct stand_in *stand_in = xcalloc(1, sizeof(*stand_in));

	*stand_in = (struct stand_in){
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.bell_fd = bell_fd,
		.dismissal_fd = eventfd(0, EFD_CLOEXEC),
		.answer = answer,
		.context = context,
	};
	if (!watch_edges(stand_in->epoll_fd, bell_fd) &&
	    !watch_edges(stand_in->epoll_fd, stand_in->dismissal_fd) &&
	    !(errno = pthread_create(&stand_in->thread, NULL, serve, stand_in)))
		return stand_in;
	fail_errno("cannot start a thread to watch the rings");
	destroy(stand_in);
	return NULL;
}

void stand_in_dismiss(struct stand_in *stand_in)
{
	if (!stand_in)
		return;
	eventfd_write(stand_in->dismissal_fd, 1);
	pthread_join(stand_in->thread, NULL);
	destroy(stand_in);
}

void stand_in_set_on_duty(struct stand_in *stand_in, bool is_on_duty)
{
	struct epoll_event interest = { .events = is_on_duty ? EPOLLIN | EPOLLET : EPOLLET,
					.data.fd = stand_in->bell_fd };

	epoll_ctl(stand_in->epoll_fd, EPOLL_CTL_MOD, stand_in->bell_fd, &interest);
}
