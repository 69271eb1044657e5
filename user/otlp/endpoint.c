#include "user/otlp/endpoint.h"

#include <ctype.h>
#include <strings.h>

#include "user/base/text.h"
#include "user/otlp/base64.h"
#include "user/otlp/libcurl.h"

#define HTTP_PATH "/v1development/profiles"
#define GRPC_PATH "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export"
#define HTTP_PORT "4318"
#define GRPC_PORT "4317"

enum {
	SHORTEST_SECRET = 4 /* To blot out a "1" would garble every message and hide nothing. */
};

void otlp_endpoint_deinit(struct otlp_endpoint *endpoint)
{
	free(endpoint->url);
	free(endpoint->name);
	pairs_free(&endpoint->headers);
	vec_for_each(secret, &endpoint->secrets)
		free(*secret);
	vec_free(&endpoint->secrets);
	free(endpoint->certificate);
	free(endpoint->client_certificate);
	free(endpoint->client_key);
}

/* Each word is a secret by itself, as the token in "Bearer TOKEN" is. */
static void keep_secret(struct otlp_endpoint *endpoint, const char *text, const char *separators)
{
	while (text && *text) {
		size_t length = strcspn(text, separators);

		if (length >= SHORTEST_SECRET)
			vec_push(&endpoint->secrets, xstrndup(text, length));
		text += length + !!text[length];
	}
}

char *otlp_endpoint_redact(const struct otlp_endpoint *endpoint, const char *text)
{
	char *copy = xstrdup(text);

	vec_for_each(secret, &endpoint->secrets)
		for (const char *at = text; (at = strstr(at, *secret)); at++)
			memset(copy + (at - text), '*', strlen(*secret));
	return copy;
}

int otlp_endpoint_add_header(struct otlp_endpoint *endpoint, const char *name, const char *value)
{
	AUTO_FREE char *lower = xstrdup(name);
	bool is_token = *name;

	for (char *at = lower; *at; at++) {
		is_token &= isalnum((unsigned char)*at) || strchr("!#$%&'*+-.^_`|~", *at);
		*at = (char)tolower((unsigned char)*at);
	}
	if (!is_token)
		return fail("a header's name is letters, digits and hyphens; write NAME=VALUE");
	for (const char *at = value; *at; at++)
		if (iscntrl((unsigned char)*at) && *at != '\t')
			return fail("a header's value has a line break or another control "
				    "character; for a long token, use base64 -w0");
	pairs_set(&endpoint->headers, lower, value);
	keep_secret(endpoint, value, " \t");
	return 0;
}

struct url {
	const struct libcurl *curl;
	CURLU *handle;
};

static void url_close(struct url *url)
{
	url->curl->url_cleanup(url->handle);
}

/* Empty if the URL has no such part. */
static char *url_part(const struct url *url, CURLUPart part, unsigned int flags)
{
	char *text = NULL;

	url->curl->url_get(url->handle, part, &text, flags);

	char *copy = xstrdup(text ? text : "");

	url->curl->free(text);
	return copy;
}

static void url_change(struct url *url, CURLUPart part, const char *text)
{
	url->curl->url_set(url->handle, part, text, 0);
}

static bool is_loopback(const char *host)
{
	return !strcasecmp(host, "localhost") || !strcmp(host, "[::1]") ||
	       (!strncmp(host, "127.", 4) && !host[strspn(host, "0123456789.")]);
}

static void set_path(struct url *url, enum otlp_protocol protocol, bool is_whole)
{
	AUTO_FREE char *base = url_part(url, CURLUPART_PATH, 0);

	while (ends_with(base, "/"))
		base[strlen(base) - 1] = 0;

	AUTO_FREE char *path = xasprintf("%s%s", base, ends_with(base, HTTP_PATH) ? "" : HTTP_PATH);

	if (protocol == OTLP_GRPC) {
		url_change(url, CURLUPART_PATH, GRPC_PATH);
		url_change(url, CURLUPART_QUERY, NULL);
	} else if (!is_whole) {
		url_change(url, CURLUPART_PATH, path);
	}
}

/* This is the form in which a user and a password are sent. */
static void keep_basic_credentials(struct otlp_endpoint *endpoint, const struct url *url)
{
	AUTO_FREE char *user = url_part(url, CURLUPART_USER, CURLU_URLDECODE);
	AUTO_FREE char *password = url_part(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
	AUTO_FREE char *both = xasprintf("%s:%s", user, password);
	AUTO_BUFFER byte_vec encoded = { 0 };

	put_base64(&encoded, both);
	keep_secret(endpoint, buffer_string(&encoded), "");
}

static void keep_url_secrets(struct otlp_endpoint *endpoint, const struct url *url)
{
	static const CURLUPart parts[] = { CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY };

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		AUTO_FREE char *raw = url_part(url, parts[i], 0);
		AUTO_FREE char *decoded = url_part(url, parts[i], CURLU_URLDECODE);

		keep_secret(endpoint, raw, "&=");
		keep_secret(endpoint, decoded, "&=");
	}

	AUTO_FREE char *path = url_part(url, CURLUPART_PATH, 0);

	keep_basic_credentials(endpoint, url);
	if (ends_with(path, HTTP_PATH))
		path[strlen(path) - strlen(HTTP_PATH)] = 0;
	keep_secret(endpoint, path, "/");
}

static int find_scheme(const char *text, size_t length)
{
	static const char *const schemes[] = { "http", "https", "grpc", "grpcs" };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++)
		if (length == strlen(schemes[i]) && !strncasecmp(text, schemes[i], length))
			return (int)i;
	return fail("the URL must start with http://, https://, grpc:// or grpcs://");
}

int otlp_endpoint_set_address(struct otlp_endpoint *endpoint, struct otlp_address address)
{
	const struct libcurl *curl = libcurl_load();
	const char *slashes = strstr(address.text, "://");
	int scheme = slashes ? find_scheme(address.text, (size_t)(slashes - address.text)) : 0;

	if (!curl || scheme < 0)
		return -1;

	const char *rest = slashes ? slashes + 3 : address.text;
	AUTO_FREE char *plain = xasprintf("http://%s%s", *rest == ':' ? "localhost" : "", rest);
	CLEANUP(url_close) struct url url = { curl, curl->url() };

	if (*rest == '/' || curl->url_set(url.handle, CURLUPART_URL, plain, 0))
		return fail("that is not a URL such as http://localhost:4318 or "
			    "grpcs://example.com:4317; in a password, write @ / # ? as %%XX");

	AUTO_FREE char *host = url_part(&url, CURLUPART_HOST, 0);
	AUTO_FREE char *given_port = url_part(&url, CURLUPART_PORT, 0);
	bool says_grpc = scheme >= 2;
	bool uses_tls = slashes ? scheme % 2 : !address.is_insecure && !is_loopback(host);

	if (!host[strspn(host, "0")] || !strncmp(host, "0.0.", 4))
		return fail("the URL has no host; write localhost:PORT for this machine");
	if (says_grpc || (!endpoint->protocol && !strcmp(given_port, GRPC_PORT)))
		endpoint->protocol = OTLP_GRPC;
	if (!endpoint->protocol)
		endpoint->protocol = OTLP_HTTP;
	if (!*given_port && (!slashes || says_grpc))
		url_change(&url, CURLUPART_PORT,
			   endpoint->protocol == OTLP_GRPC ? GRPC_PORT : HTTP_PORT);
	url_change(&url, CURLUPART_SCHEME, uses_tls ? "https" : "http");
	keep_url_secrets(endpoint, &url);
	set_path(&url, endpoint->protocol, address.is_whole);

	AUTO_FREE char *port = url_part(&url, CURLUPART_PORT, CURLU_DEFAULT_PORT);

	endpoint->url = url_part(&url, CURLUPART_URL, 0);
	endpoint->name =
		xasprintf("%s%s://%s:%s", endpoint->protocol == OTLP_GRPC ? "grpc" : "http",
			  uses_tls ? "s" : "", host, port);
	return 0;
}
