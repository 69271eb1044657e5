#include "user/stream/listener.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/stat.h>

#include "user/base/address.h"
#include "user/base/invoker.h"
#include "user/base/memory.h"

#define SOCKET_TYPE (SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK)

enum {
	KEEPALIVE_SECONDS = 60
};

/* A socket that nobody listens on is what a kill leaves behind. */
static int remove_stale_socket(const struct destination *place, const struct sockaddr_un *address)
{
	struct stat status;

	if (fstatat(place->directory, place->name, &status, AT_SYMLINK_NOFOLLOW))
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return fail("something that is not a socket is there; choose another path");

	AUTO_CLOSE int probe = socket(AF_UNIX, SOCKET_TYPE, 0);

	if (!connect(probe, (const struct sockaddr *)address, sizeof(*address)) ||
	    errno != ECONNREFUSED)
		return fail("another program listens there; choose another path");
	return unlinkat(place->directory, place->name, 0) ? fail_errno("cannot replace it") : 0;
}

/* Through a descriptor, so that nothing can be put in the socket's place meanwhile. */
static int give_to_invoker(struct listener *listener)
{
	struct invoker owner = invoking_user();
	AUTO_CLOSE int node = openat(listener->socket.directory, listener->socket.name,
				     O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (node < 0 || fstat(node, &status) || !S_ISSOCK(status.st_mode) || status.st_nlink != 1)
		return fail("the socket was replaced as it was made; choose another directory");
	listener->inode = status.st_ino;
	if (owner.uid != geteuid() && fchownat(node, "", owner.uid, owner.gid, AT_EMPTY_PATH))
		return fail_errno("cannot give the socket to user %u", owner.uid);
	return 0;
}

static int bind_unix(struct listener *listener, const char *path)
{
	struct sockaddr_un address;

	if (unix_address(path, &address) || destination_find(path, &listener->socket))
		return -1;

	/* There is no bindat(), and the directory that was checked must be the one that is used. */
	AUTO_FREE char *checked_path =
		xasprintf("/proc/self/fd/%d/%s", listener->socket.directory, listener->socket.name);

	if (unix_address(checked_path, &address))
		return fail("the socket's name is too long; keep its last part to 80 bytes");
	if (remove_stale_socket(&listener->socket, &address))
		return -1;
	listener->fd = socket(AF_UNIX, SOCKET_TYPE, 0);
	/* The file takes its mode from the socket, so it is never open to others. */
	if (listener->fd < 0 || fchmod(listener->fd, S_IRUSR | S_IWUSR) ||
	    bind(listener->fd, (struct sockaddr *)&address, sizeof(address)))
		return fail_errno("cannot make the socket");
	listener->address = xasprintf(UNIX_PREFIX "%s", path);
	return give_to_invoker(listener);
}

static int bind_tcp(struct listener *listener, const char *place)
{
	struct addrinfo *addresses = tcp_addresses(place);
	struct sockaddr_storage bound = { 0 };
	socklen_t size = sizeof(bound);
	char host[NI_MAXHOST];
	char port[NI_MAXSERV];

	if (!addresses)
		return -1;
	for (struct addrinfo *each = addresses; each && listener->fd < 0; each = each->ai_next) {
		listener->fd = socket(each->ai_family, SOCKET_TYPE, 0);
		setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
		if (listener->fd >= 0 && bind(listener->fd, each->ai_addr, each->ai_addrlen))
			close_at(&listener->fd);
	}
	freeaddrinfo(addresses);
	if (listener->fd < 0 || getsockname(listener->fd, (struct sockaddr *)&bound, &size) ||
	    getnameinfo((struct sockaddr *)&bound, size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV))
		return fail("%s; choose another address or port", strerror(errno));
	listener->address = bound.ss_family == AF_INET6
				    ? xasprintf(TCP_PREFIX "[%s]:%s", host, port)
				    : xasprintf(TCP_PREFIX "%s:%s", host, port);
	return 0;
}

int listener_open(struct listener *listener, const char *address)
{
	const char *path = address_after(address, UNIX_PREFIX);
	const char *place = address_after(address, TCP_PREFIX);

	*listener = (struct listener){ .fd = -1, .socket.directory = -1 };
	if (path ? bind_unix(listener, path) : bind_tcp(listener, place ? place : ""))
		return fail("cannot listen on %s: %s", address, error_message());
	return listen(listener->fd, SOMAXCONN) ? fail_errno("cannot listen on %s", address) : 0;
}

void listener_close(struct listener *listener)
{
	const struct destination *place = &listener->socket;
	struct stat status;

	if (listener->inode &&
	    !fstatat(place->directory, place->name, &status, AT_SYMLINK_NOFOLLOW) &&
	    status.st_ino == listener->inode)
		unlinkat(place->directory, place->name, 0);
	close_at(&listener->socket.directory);
	close_at(&listener->fd);
	free(take_pointer(listener->address));
}

int listener_accept(const struct listener *listener)
{
	AUTO_CLOSE int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;

	if (fd < 0)
		return -1;
	if (!listener->inode) {
		/* While nothing is sent, only this shows that a client has gone. */
		setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){ 1 }, sizeof(int));
		setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){ KEEPALIVE_SECONDS }, sizeof(int));
		return take_fd(&fd);
	}
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    !is_trusted_user(peer.uid))
		return -1;
	return take_fd(&fd);
}
