/* The OTLP resource of a process: its host, service, container and program. */
#pragma once

#include "user/base/buffer.h"
#include "user/model/sink.h"
#include "user/otlp/pairs.h"

/* Adds those of OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME, which overrule our own. */
int otlp_read_user_attributes(pair_list *attributes);
/* Adds what is known of the stream's host, unless it is there already. */
void otlp_add_host_attributes(pair_list *attributes, const struct stream_info *info);

/* Writes the fields of the Resource that the sample's process is. */
void otlp_put_resource(byte_vec *out, const pair_list *common, const struct catalog *catalog,
		       const struct sample *sample);
