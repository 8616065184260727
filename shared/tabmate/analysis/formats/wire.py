"""Protobuf taken apart a level at a time: one bad message then spoils no other, and a repeated one is read once."""

from collections.abc import Collection
from typing import Any

from google.protobuf.descriptor import FileDescriptor
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def fields_of(message: bytes, number: int) -> list[bytes]:
    """The messages in one field, still encoded. Raises `DecodeError`."""
    fields = UnknownFieldSet(Empty.FromString(message))
    own = (fields[position] for position in range(len(fields)))
    return [field.data for field in own if field.field_number == number and isinstance(field.data, bytes)]


def with_encoded_fields(file: FileDescriptor, fields: Collection[str]) -> dict[str, Any]:
    """The file's message classes by name, in which these fields, such as `Span.attributes`, stay bytes."""
    from google.protobuf import descriptor_pb2, message_factory  # slow to import, and JSON needs neither

    files = [descriptor_pb2.FileDescriptorProto.FromString(one.serialized_pb) for one in (file, *file.dependencies)]
    for message in files[0].message_type:
        for field in message.field:
            if f"{message.name}.{field.name}" in fields:
                field.type = field.TYPE_BYTES
                field.ClearField("type_name")
    classes = message_factory.GetMessages(files)
    return {name: classes[message.full_name] for name, message in file.message_types_by_name.items()}
