#include "user/eventlog/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zstd_errors.h>

#include "user/base/address.h"
#include "user/base/buffer.h"
#include "user/base/cursor.h"

enum {
	PIECE_SIZE = 128 << 10,
	PATIENCE_MS = 100,
};

static int cannot_connect(void)
{
	fail_errno("cannot connect");
	return fail("%s; is the program running, and listening there?", error_message());
}

static int connect_unix(const char *path)
{
	struct sockaddr_un address;

	if (unix_address(path, &address))
		return -1;

	int fd = connect_to((struct sockaddr *)&address, sizeof(address));

	return fd < 0 ? cannot_connect() : fd;
}

static int connect_tcp(const char *place)
{
	struct addrinfo *addresses = tcp_addresses(place);
	int fd = -1;

	if (!addresses)
		return -1;
	for (struct addrinfo *each = addresses; each && fd < 0; each = each->ai_next)
		fd = connect_to(each->ai_addr, each->ai_addrlen);
	if (fd < 0)
		cannot_connect();
	freeaddrinfo(addresses);
	return fd;
}

static int open_location(const char *location)
{
	const char *path = address_after(location, UNIX_PREFIX);
	const char *place = address_after(location, TCP_PREFIX);

	if (path || place)
		return path ? connect_unix(path) : connect_tcp(place);

	int fd = strcmp(location, "-") ? open(location, O_RDONLY | O_NOCTTY | O_CLOEXEC)
				       : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

	if (fd < 0 && errno == ENXIO)
		return fail("it is a socket; read it as unix:%s", location);
	return fd < 0 ? fail_errno("cannot open") : fd;
}

int input_open(struct input *input, const char *location)
{
	struct stat status;

	*input = (struct input){
		.name = strcmp(location, "-") ? location : "standard input",
		.fd = open_location(location),
	};
	if (input->fd < 0)
		return -1;
	if (fstat(input->fd, &status))
		return fail_errno("cannot open");
	if (S_ISDIR(status.st_mode))
		return fail("it is a directory with no .eventlog or .eventlog.zst file in it");
	if (isatty(input->fd))
		return fail("it is a terminal; name a recording, or pipe one in");
	input->is_file = S_ISREG(status.st_mode);
	input->is_socket = S_ISSOCK(status.st_mode);
	if (input->is_file) {
		off_t start = MAX(lseek(input->fd, 0, SEEK_CUR), 0);

		input->file_start = (uint64_t)start;
		input->file_size = (uint64_t)MAX(status.st_size - start, 0);
	}
	return 0;
}

void input_close(struct input *input)
{
	close_at(&input->fd);
	ZSTD_freeDCtx(take_pointer(input->zstd));
	vec_free(&input->packed);
}

static enum input_status read_raw(struct input *input, byte_vec *out)
{
	struct pollfd wanted = { .fd = input->fd, .events = POLLIN };

	if (!input->is_file && poll(&wanted, 1, PATIENCE_MS) <= 0)
		return INPUT_OPEN;
	vec_reserve(out, PIECE_SIZE);

	ssize_t size = read(input->fd, out->items + out->count, PIECE_SIZE);

	if (size < 0 && (errno == EINTR || errno == EAGAIN))
		return INPUT_OPEN;
	if (size < 0 && errno != ECONNRESET)
		return fail_errno("cannot read");
	if (size <= 0 && input->is_socket && !input->bytes_read)
		return fail(
			"the server hung up before it sent anything; it may have too many clients, or serve only its owner");
	if (size <= 0)
		return INPUT_ENDED;
	out->count += (size_t)size;
	input->bytes_read += (uint64_t)size;
	return INPUT_OPEN;
}

static enum input_status unpack(struct input *input, byte_vec *out)
{
	if (input->packed_taken == input->packed.count && !input->zstd_has_more) {
		input->packed.count = input->packed_taken = 0;

		enum input_status status = read_raw(input, &input->packed);

		if (!input->packed.count)
			return status;
	}
	vec_reserve(out, PIECE_SIZE);

	ZSTD_inBuffer from = { input->packed.items, input->packed.count, input->packed_taken };
	ZSTD_outBuffer to = { out->items + out->count, PIECE_SIZE, 0 };
	size_t result = ZSTD_decompressStream(input->zstd, &to, &from);

	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return fail(
			"it was compressed with a window over the limit of 128 MB; pipe it in through zstd -dc --long=31");
	if (ZSTD_isError(result))
		return fail("cannot decompress: %s", ZSTD_getErrorName(result));
	input->packed_taken = from.pos;
	input->zstd_has_more = to.pos == to.size;
	out->count += to.pos;
	return INPUT_OPEN;
}

static bool starts_zstd(const byte_vec *bytes)
{
	struct cursor start = cursor_over(bytes->items, bytes->count);
	uint32_t magic = cursor_le32(&start);

	return magic == ZSTD_MAGICNUMBER ||
	       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

enum input_status input_read(struct input *input, byte_vec *out)
{
	if (input->zstd)
		return unpack(input, out);
	if (input->bytes_read >= sizeof(uint32_t))
		return read_raw(input, out);

	/* The first bytes wait here until they show whether they are compressed. */
	enum input_status status = read_raw(input, &input->packed);

	if (starts_zstd(&input->packed)) {
		input->zstd = ZSTD_createDCtx();
		return input->zstd ? status : fail("cannot decompress: out of memory");
	}
	if (status == INPUT_ENDED || input->bytes_read >= sizeof(uint32_t)) {
		put_bytes(out, input->packed.items, input->packed.count);
		vec_free(&input->packed);
	}
	return status;
}
