#include "user/base/address.h"

#include <stdint.h>
#include <string.h>

#include "user/base/memory.h"

const char *address_after(const char *address, const char *prefix)
{
	return strncmp(address, prefix, strlen(prefix)) ? NULL : address + strlen(prefix);
}

bool is_socket_address(const char *address)
{
	return address_after(address, UNIX_PREFIX) || address_after(address, TCP_PREFIX);
}

int unix_address(const char *path, struct sockaddr_un *ret)
{
	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof(ret->sun_path))
		return fail("a socket's path has from 1 to at most %zu bytes; give a relative one",
			    sizeof(ret->sun_path) - 1);
	memcpy(ret->sun_path, path, strlen(path));
	return 0;
}

struct addrinfo *tcp_addresses(const char *place)
{
	const char *colon = strrchr(place, ':');
	const char *port = colon ? colon + 1 : place;
	size_t length = colon ? (size_t)(colon - place) : 0;
	size_t brackets = length >= 2 && *place == '[' && colon[-1] == ']';
	AUTO_FREE char *host = xstrndup(place + brackets, length - 2 * brackets);
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *addresses = NULL;
	int error = 0;

	if (!*port || port[strspn(port, "0123456789")])
		fail("a TCP address is tcp:HOST:PORT, or tcp:PORT on loopback");
	else if (strtol(port, NULL, 10) > UINT16_MAX)
		fail("a port is at most %d", UINT16_MAX);
	else if ((error = getaddrinfo(*host ? host : "127.0.0.1", port, &hints, &addresses)))
		fail("cannot find that address: %s", gai_strerror(error));
	return addresses;
}

int connect_to(const struct sockaddr *address, socklen_t size)
{
	AUTO_CLOSE int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	return fd < 0 || connect(fd, address, size) ? -1 : take_fd(&fd);
}
