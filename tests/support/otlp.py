"""Decodes OTLP requests with OpenTelemetry's own package, and checks the rules of the format."""

from dataclasses import dataclass

import pytest

service = pytest.importorskip(
    "opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2",
    reason="opentelemetry-proto is missing: run scripts/setup test",
)
TABLES = ("mapping", "location", "function", "link", "string", "attribute", "stack")


@dataclass
class Event:
    """One timestamp of a Sample."""

    time_ns: int
    value: int
    kind: tuple  # Sample type, its unit, period type, its unit, period.
    resource: dict
    attributes: dict
    locations: list

    @property
    def names(self):
        """Leaf first."""
        return [line["name"] for location in self.locations for line in location["lines"]]


def plain(value):
    return getattr(value, value.WhichOneof("value"))


def unique(pairs):
    assert len(dict(pairs)) == len(pairs), f"a key is repeated in {pairs}"
    assert all(key and value != "" for key, value in pairs)
    return dict(pairs)


class Dictionary:
    def __init__(self, message):
        self.tables = {name: getattr(message, f"{name}_table") for name in TABLES}
        self.used = {name: {0} for name in TABLES}
        for name, table in self.tables.items():
            entries = [each if name == "string" else each.SerializeToString() for each in table]
            assert not entries[0], f"entry 0 of the {name} table is not empty"
            assert len(set(entries)) == len(entries), f"the {name} table has duplicates"

    def get(self, name, index):
        self.used[name].add(index)
        return self.tables[name][index]

    def attributes(self, indices):
        entries = [self.get("attribute", index) for index in indices]
        return unique([(self.get("string", e.key_strindex), plain(e.value)) for e in entries])

    def value_type(self, message):
        return self.get("string", message.type_strindex), self.get("string", message.unit_strindex)

    def line(self, line):
        function = self.get("function", line.function_index)
        name = self.get("string", function.name_strindex)
        file = self.get("string", function.filename_strindex)
        assert name or file
        return {"name": name, "file": file, "line": line.line}

    def location(self, index):
        location = self.get("location", index)
        mapping = self.get("mapping", location.mapping_index)
        facts = self.attributes([*mapping.attribute_indices, *location.attribute_indices])
        if location.mapping_index:
            assert any(key.startswith("process.executable.build_id.") for key in facts)
            assert mapping.memory_start <= location.address < mapping.memory_limit
        path = self.get("string", mapping.filename_strindex)
        return facts | {"path": path, "lines": [self.line(line) for line in location.lines]}

    def check_all_used(self):
        for name, table in self.tables.items():
            assert len(self.used[name]) == len(table), f"the {name} table has unused entries"


def events_of_profile(dictionary, resource, profile):
    types = dictionary.value_type(profile.sample_type) + dictionary.value_type(profile.period_type)
    identities = {(sample.stack_index, *sample.attribute_indices) for sample in profile.samples}
    assert all(types)
    assert len(identities) == len(profile.samples) > 0, "equal samples are not merged"
    for sample in profile.samples:
        stack = dictionary.get("stack", sample.stack_index)
        locations = [dictionary.location(index) for index in stack.location_indices]
        attributes = dictionary.attributes(sample.attribute_indices)
        times = sample.timestamps_unix_nano
        # Pyroscope refuses a sample that has both a period and several values.
        assert times and locations and not (profile.period and sample.values)
        for time, value in zip(times, sample.values or [1] * len(times), strict=True):
            assert 0 <= time - profile.time_unix_nano < profile.duration_nano
            yield Event(time, value, (*types, profile.period), resource, attributes, locations)


def parse(body):
    return service.ExportProfilesServiceRequest.FromString(body)


def decode(*bodies):
    """The events of these requests, in time order."""
    events = []
    for request in map(parse, bodies):
        dictionary = Dictionary(request.dictionary)
        for each in request.resource_profiles:
            resource = unique([(pair.key, plain(pair.value)) for pair in each.resource.attributes])
            (scope,) = each.scope_profiles
            assert scope.scope.name == "stackprof-bpf"
            for profile in scope.profiles:
                events += events_of_profile(dictionary, resource, profile)
        dictionary.check_all_used()
    return sorted(events, key=lambda event: event.time_ns)


def partial_success(rejected, message):
    fields = {"rejected_profiles": rejected, "error_message": message}
    return service.ExportProfilesServiceResponse(partial_success=fields).SerializeToString()
