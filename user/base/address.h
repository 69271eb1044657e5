/* The addresses of streams: "unix:PATH" and "tcp:HOST:PORT". */
#pragma once

#include <netdb.h>
#include <stdbool.h>
#include <sys/un.h>

#define UNIX_PREFIX "unix:"
#define TCP_PREFIX "tcp:"

/* What follows the prefix, or NULL if `address` does not start with it. */
const char *address_after(const char *address, const char *prefix);
bool is_socket_address(const char *address);

int unix_address(const char *path, struct sockaddr_un *ret);
/* `place` is HOST:PORT, or a port alone, which is on loopback. Free with freeaddrinfo(). */
struct addrinfo *tcp_addresses(const char *place);

/* Sets errno and records no failure. */
int connect_to(const struct sockaddr *address, socklen_t size);
