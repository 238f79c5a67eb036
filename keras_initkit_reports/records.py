"""The container: length-prefixed, checksummed records, in a local or remote file.

TensorBoard's own writers import TensorFlow, or else checksum in pure Python at 0.4 s a megabyte.
"""

import os
import struct
import time
from collections.abc import Iterable, Iterator
from typing import Any

import google_crc32c

from keras_initkit_reports.folders import SUFFIX

_HEADER = struct.Struct("<QI")  # the length of the data, and the checksum of that length
_FOOTER = struct.Struct("<I")  # the checksum of the data
_REMOTE_FILE_SIZE = 1 << 20
_LONGEST_RECORD = 256 << 20  # A sample takes about 3 KB for each layer.


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _frame(data: bytes) -> tuple[bytes, ...]:
    return (
        _HEADER.pack(len(data), _checksum(struct.pack("<Q", len(data)))),
        data,
        _FOOTER.pack(_checksum(data)),
    )


class RecordFiles:
    """Appends records to event files in `folder`, each of which starts with `preamble`.

    No file stays open, so whatever ends the program, all that was appended is there.
    """

    def __init__(self, filesystem: Any, folder: str, preamble: bytes) -> None:
        self._filesystem, self._folder, self._preamble = filesystem, folder, preamble
        self._local = "file" in filesystem.protocol
        self._path: str | None = None
        self._uploaded = b""

    def append(self, records: Iterable[bytes]) -> None:
        # If this write fails halfway, readers stop at the torn record, so the next needs a new file.
        path, self._path = self._path, None
        if path is None:
            self._filesystem.makedirs(self._folder, exist_ok=True)
            path = f"{self._folder}/events.out.tfevents.{time.time():.6f}.{os.getpid()}{SUFFIX}"
            records, self._uploaded = [self._preamble, *records], b""
        data = b"".join(part for record in records for part in _frame(record))
        if self._local:
            with open(path, "ab") as file:
                file.write(data)
        else:  # Object stores can't append: upload the file again, and keep it small.
            self._uploaded += data
            self._filesystem.pipe_file(path, self._uploaded)
        self._path = path if len(self._uploaded) < _REMOTE_FILE_SIZE else None


def read_records(filesystem: Any, path: str, longest: float = float("inf")) -> Iterator[bytes]:
    """The records of at most `longest` bytes, up to the first that is torn or still being written."""
    size = filesystem.size(path)
    with filesystem.open(path, "rb") as file:
        while len(header := file.read(_HEADER.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            end = file.tell() + length + _FOOTER.size
            if checksum != _checksum(header[:8]) or end > size:
                return
            if length > _LONGEST_RECORD:
                raise ValueError(f"{path!r} has a record of over {_LONGEST_RECORD >> 20} MiB, the limit.")
            if length <= longest:
                data = file.read(length)
                if _FOOTER.pack(_checksum(data)) != file.read(_FOOTER.size):
                    return
                yield data
            file.seek(end)
