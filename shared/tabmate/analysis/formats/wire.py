"""Protobuf taken apart a level at a time, so that one bad message, as with text that is not UTF-8, spoils no other."""

from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet


def fields_of(message: bytes, number: int) -> list[bytes]:
    """The messages in one field, still encoded. Raises `DecodeError`."""
    fields = UnknownFieldSet(Empty.FromString(message))
    own = (fields[position] for position in range(len(fields)))
    return [field.data for field in own if field.field_number == number and isinstance(field.data, bytes)]
