"""Decode JSON that contains one document, an array of documents, or a sequence of them."""

from typing import TypeVar

import msgspec

from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError

DocumentT = TypeVar("DocumentT")


def decode_documents(content: bytes | bytearray, document_type: type[DocumentT]) -> list[DocumentT]:
    decoder = msgspec.json.Decoder(document_type | list[document_type], strict=False)  # type: ignore[valid-type]
    try:
        values = decoder.decode_lines(content)
    except msgspec.ValidationError as error:
        raise FileError(f"has an unexpected shape: {error}") from None
    except msgspec.DecodeError as error:
        raise FileError(f"is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    except RecursionError:
        raise FileError(f"has more than the limit of {limits.MAX_NESTING_DEPTH} levels of nesting") from None
    return [document for value in values for document in (value if isinstance(value, list) else [value])]
