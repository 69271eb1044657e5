#include "user/otlp/resource.h"

#include <sys/utsname.h>

#include "user/base/protobuf.h"
#include "user/base/text.h"
#include "user/otlp/dictionary.h"

int otlp_read_user_attributes(pair_list *attributes)
{
	AUTO_FREE char *list = environment_value("OTEL_RESOURCE_ATTRIBUTES");
	AUTO_FREE char *service = environment_value("OTEL_SERVICE_NAME");

	if (list && pairs_parse(attributes, list))
		return fail("OTEL_RESOURCE_ATTRIBUTES: %s", error_message());
	if (service)
		pairs_set(attributes, "service.name", service);
	return 0;
}

static void set_default(pair_list *attributes, const char *name, const char *value)
{
	if (!pairs_get(attributes, name))
		pairs_set(attributes, name, value);
}

void otlp_add_host_attributes(pair_list *attributes, const struct stream_info *info)
{
	struct utsname own;

	/* Only our own recordings name their host. */
	if (!info->host || !*info->host)
		return;
	set_default(attributes, "host.name", info->host);
	set_default(attributes, "os.type", "linux");
	if (!uname(&own) && !strcmp(own.nodename, info->host))
		set_default(attributes, "host.arch",
			    strcmp(own.machine, "x86_64") ? "arm64" : "amd64");
}

/* The systemd service that a cgroup is, without its instance; or NULL. */
static char *unit_name(const char *cgroup)
{
	static const char suffix[] = ".service";
	const char *unit = path_base(cgroup);

	if (!ends_with(unit, suffix) || !strncmp(unit, "user@", 5))
		return NULL;

	char *name = xstrndup(unit, strlen(unit) - strlen(suffix));

	name[strcspn(name, "@")] = 0;
	return name;
}

/* The mark of a cut, and the frames of --root, stand below the outermost code. */
static bool is_kernel_thread(const struct catalog *catalog, const struct sample *sample)
{
	enum frame_kind kind = FRAME_MARKER;

	for (uint32_t i = sample->depth; i && kind == FRAME_MARKER; i--)
		kind = catalog_frame(catalog, sample->frames[i - 1])->kind;
	return kind == FRAME_KERNEL && !catalog_process(catalog, sample->process)->executable;
}

static char *service_name(const struct catalog *catalog, const struct sample *sample)
{
	const struct process *process = catalog_process(catalog, sample->process);
	const char *name = catalog_string(catalog, process->name);
	const char *program = path_base(catalog_string(catalog, process->executable));
	char *unit =
		process->container ? NULL : unit_name(catalog_string(catalog, process->cgroup));

	if (unit && *unit)
		return unit;
	free(unit);
	if (is_kernel_thread(catalog, sample))
		return xstrdup("kernel");
	/* A process is named after its script, but the kernel keeps only 15 bytes of a name. */
	if (*program && (!*name || (strlen(name) == 15 && !strncmp(program, name, 15))))
		return xstrdup(program);
	return xstrdup(*name ? name : "unknown_service");
}

static void put_key(byte_vec *attribute, const char *name)
{
	AUTO_BUFFER byte_vec valid = { 0 };

	put_escaped(&valid, TEXT_UTF8, name);
	protobuf_nest(attribute, ATTRIBUTE_KEY, &valid);
}

static void put_attribute(byte_vec *out, const char *name, const char *value)
{
	AUTO_BUFFER byte_vec attribute = { 0 };

	if (!*value)
		return;
	put_key(&attribute, name);
	otlp_put_text_value(&attribute, value);
	protobuf_nest(out, RESOURCE_ATTRIBUTES, &attribute);
}

void otlp_put_resource(byte_vec *out, const pair_list *common, const struct catalog *catalog,
		       const struct sample *sample)
{
	const struct process *process = catalog_process(catalog, sample->process);
	const char *executable = catalog_string(catalog, process->executable);
	AUTO_FREE char *service = service_name(catalog, sample);
	AUTO_BUFFER byte_vec pid = { 0 };
	const char *const own[][2] = {
		{ "service.name", service },
		{ "process.executable.name",
		  *executable ? path_base(executable) : catalog_string(catalog, process->name) },
		{ "process.executable.path", executable },
		{ "process.linux.cgroup", catalog_string(catalog, process->cgroup) },
		{ "container.id", catalog_string(catalog, process->container) },
	};

	vec_for_each(pair, common)
		put_attribute(out, pair->name, pair->value);
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (!pairs_get(common, own[i][0]))
			put_attribute(out, own[i][0], own[i][1]);
	if (!process->pid || pairs_get(common, "process.pid"))
		return;
	put_key(&pid, "process.pid");
	otlp_put_number_value(&pid, ANY_INTEGER, process->pid);
	protobuf_nest(out, RESOURCE_ATTRIBUTES, &pid);
}
