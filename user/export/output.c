#include "user/export/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "user/base/text.h"
#include "user/eventlog/writer.h"
#include "user/export/formats.h"
#include "user/otlp/exporter.h"

/* Each has one of the three functions. */
struct format {
	const char *name;
	const char *extension;
	enum compression compression;
	bool is_binary;
	bool shows_time;
	struct sink *(*create_writer)(struct catalog *catalog, struct outfile *file);
	int (*write)(const struct profile *profile, struct outfile *file);
	int (*draw)(const struct profile *profile, const struct profile *baseline,
		    struct outfile *file);
};

static const struct format formats[] = {
	{ "eventlog", ".eventlog", .is_binary = true, .create_writer = eventlog_writer_create },
	{ "eventlog.zst", ".eventlog.zst", COMPRESSION_ZSTD, .is_binary = true,
	  .create_writer = eventlog_writer_create },
	{ "jsonl", ".jsonl", .create_writer = jsonl_writer_create },
	{ "folded", ".folded", .write = folded_write },
	{ "html", ".html", .shows_time = true, .draw = html_draw },
	{ "svg", ".svg", .draw = svg_draw },
	{ "pprof", ".pb.gz", COMPRESSION_GZIP, .is_binary = true, .write = pprof_write },
	{ "speedscope", ".speedscope.json", .write = speedscope_write },
	{ "otlp", ".otlp.pb", .is_binary = true, .create_writer = otlp_writer_create },
};

static bool is_named(const struct format *format, const char *name)
{
	return !strcmp(name, format->name) || !strcmp(name + (*name == '.'), format->extension + 1);
}

static const struct format *choose_format(const struct output_request *request)
{
	const char *path = request->path;
	AUTO_BUFFER byte_vec known = { 0 };

	/* Standard output and the devices have no extension to go by. */
	if (!request->format &&
	    (!path || !strcmp(path, "-") || (!strncmp(path, "/dev/", 5) && !strchr(path, '.'))))
		return &formats[0];
	for (const struct format *format = formats; format < formats + ARRAY_SIZE(formats);
	     format++) {
		if (request->format ? is_named(format, request->format)
				    : ends_with(path, format->extension))
			return format;
		put_format(&known, "%s%s", known.count ? ", " : "",
			   request->format ? format->name : format->extension);
	}
	if (request->format)
		fail("unknown format '%s'; choose one of %s", request->format,
		     buffer_string(&known));
	else
		fail("the extension of %s names no format; use one of %s, or give --format", path,
		     buffer_string(&known));
	return NULL;
}

bool output_is_stdout(const struct output_request *request)
{
	const char *path = request->path;

	return path && (!strcmp(path, "-") || !strcmp(path, "/dev/stdout"));
}

bool output_is_eventlog(const struct output_request *request)
{
	const struct format *format = choose_format(request);

	return format && format->create_writer == eventlog_writer_create;
}

static bool names_directory(const char *path)
{
	struct stat status;

	return !strchr(path_base(path), '.') || (!stat(path, &status) && S_ISDIR(status.st_mode));
}

int output_choose_series(const struct output_request *request, struct series *ret)
{
	const char *path = request->path ? request->path : ".";
	bool is_directory = names_directory(path);
	const char *name = is_directory ? "stackprof.eventlog.zst" : path_base(path);
	const struct format *format =
		choose_format(&(struct output_request){ name, .format = request->format });

	if (!format || format->create_writer != eventlog_writer_create || !strcmp(path, "-"))
		return fail(
			"--rotate writes eventlogs; give -o a directory, or DIR/NAME.eventlog, and "
			"convert them later");

	size_t length = is_directory ? strlen(path) : (size_t)(name - path);
	const char *extension = strstr(name, ".eventlog");

	while (length > 1 && path[length - 1] == '/')
		length--;
	*ret = (struct series){
		.directory = length ? xstrndup(path, length) : xstrdup("."),
		.stem = xstrndup(name, extension ? (size_t)(extension - name) : strlen(name)),
		.extension = format->extension,
		.compression = format->compression,
	};
	return destination_make_directory(ret->directory);
}

static struct outfile *open_new_file(const struct format *format)
{
	time_t now = time(NULL);
	struct tm local;
	char stem[64];

	strftime(stem, sizeof(stem), "stackprof-%Y%m%d-%H%M%S", localtime_r(&now, &local));
	for (unsigned int attempt = 1;; attempt++) {
		AUTO_FREE char *path =
			attempt > 1 ? xasprintf("%s-%u%s", stem, attempt, format->extension)
				    : xasprintf("%s%s", stem, format->extension);

		if (!faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW))
			continue;

		struct outfile *file = outfile_open(path, OUTFILE_NEW, format->compression);

		if (file || errno != EEXIST)
			return file;
	}
}

static struct outfile *open_file(const struct output_request *request, const struct format *format)
{
	if (!request->path)
		return open_new_file(format);

	bool is_live = request->is_live && format->create_writer;
	struct outfile *file = outfile_open(request->path, is_live ? OUTFILE_LIVE : OUTFILE_WHOLE,
					    format->compression);

	if (file && format->is_binary && isatty(file->fd)) {
		fail("will not write %s to a terminal; redirect it, or give -o FILE or --format folded",
		     format->name);
		outfile_close(take_pointer(file));
	}
	return file;
}

/* The sink of a format that is written at the end, from the sum of all samples. */
struct collector {
	struct profile profile;
	const struct format *format;
	struct outfile *file;
};

static struct collector *collector_of(struct sink *sink)
{
	return container_of(sink, struct collector, profile.sink);
}

static int collector_end(struct sink *sink)
{
	struct collector *self = collector_of(sink);

	profile_settle(&self->profile);
	if (self->format->draw ? self->format->draw(&self->profile, NULL, self->file)
			       : self->format->write(&self->profile, self->file))
		return -1;
	return outfile_commit(self->file);
}

static void collector_destroy(struct sink *sink)
{
	struct collector *self = collector_of(sink);

	profile_deinit(&self->profile);
	outfile_close(self->file);
	free(self);
}

struct sink *output_open(const struct output_request *request, struct catalog *catalog,
			 char **ret_path)
{
	const struct format *format = choose_format(request);
	struct outfile *file = format ? open_file(request, format) : NULL;

	if (!file)
		return NULL;
	if (ret_path)
		*ret_path = xstrdup(request->path ? request->path : file->path);
	if (format->create_writer)
		return format->create_writer(catalog, file);

	struct collector *self = xcalloc(1, sizeof(*self));

	profile_init(&self->profile, catalog);
	self->profile.keeps_timeline = format->shows_time;
	self->profile.sink.end = collector_end;
	self->profile.sink.destroy = collector_destroy;
	self->format = format;
	self->file = file;
	return profile_sink(&self->profile);
}

struct change_output {
	const struct format *format;
	struct outfile *file;
};

struct change_output *change_output_open(const struct output_request *request)
{
	const struct format *format = choose_format(request);

	if (!format || !format->draw) {
		fail("a difference is drawn as a flame graph; name a .html or .svg file");
		return NULL;
	}

	struct outfile *file = open_file(request, format);

	if (!file)
		return NULL;

	struct change_output *output = xcalloc(1, sizeof(*output));

	*output = (struct change_output){ format, file };
	return output;
}

void change_output_close(struct change_output *output)
{
	if (output)
		outfile_close(output->file);
	free(output);
}

int change_output_write(struct change_output *output, const struct profile *old,
			const struct profile *new)
{
	return output->format->draw(new, old, output->file) ? -1 : outfile_commit(output->file);
}
