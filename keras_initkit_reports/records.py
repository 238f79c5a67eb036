"""The container: length-prefixed, checksummed records, in a local or remote file.

TensorBoard's own writers import TensorFlow, or else checksum in pure Python at 0.4 s a megabyte.
"""

import io
import os
import re
import struct
import time
from collections.abc import Iterable, Iterator
from typing import Any

import google_crc32c

from keras_initkit_reports import folders

_HEADER = struct.Struct("<QI")  # the length of the data, and the checksum of that length
_FOOTER = struct.Struct("<I")  # the checksum of the data
_REMOTE_FILE_SIZE = 1 << 20
_REWRITE_INTERVAL = 1.0  # seconds. Google Cloud Storage throttles an object that changes more often.
_STAMP = re.compile(r"\d+\.\d+")  # the time in a file's name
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


def _framed(records: Iterable[bytes]) -> bytes:
    return b"".join(part for record in records for part in _frame(record))


def share_of_remote_file(records: Iterable[bytes]) -> float:
    return sum(map(len, records)) / _REMOTE_FILE_SIZE


class RecordFiles:
    """Appends records to event files in `folder`, each of which starts with `preamble`.

    No file stays open, so whatever ends the program, all that was appended is there.

    Args:
        earlier: The names of the event files that the folder holds already.
    """

    def __init__(self, filesystem: Any, folder: str, preamble: bytes, earlier: Iterable[str] = ()) -> None:
        self.names: set[str] = set()  # of the files that it has begun
        self.current: str | None = None  # the name of the one that it will append to
        self._filesystem, self._folder, self._preamble = filesystem, folder, preamble
        self._stamp = max((float(found[0]) for name in earlier if (found := _STAMP.search(name))), default=0)
        self._uploaded = b""
        self._rewritable_at = 0.0

    def append(self, records: Iterable[bytes]) -> None:
        if folders.is_local(self._filesystem):
            self._append_in_place(records)
        else:
            self._upload(records)

    def _append_in_place(self, records: Iterable[bytes]) -> None:
        # If this write fails halfway, readers stop at the torn record, so the next needs a new file.
        name, self.current = self.current, None
        if name is None:
            os.makedirs(self._folder, exist_ok=True)
            name, records = self._new_name(), [self._preamble, *records]
        with open(f"{self._folder}/{name}", "ab") as file:
            file.write(_framed(records))
        self.current = name

    def _upload(self, records: Iterable[bytes]) -> None:
        """Object stores can't append: upload the file again, and keep it small."""
        if self.current is None or len(self._uploaded) >= _REMOTE_FILE_SIZE:
            name, data = self._new_name(), _framed([self._preamble, *records])
        else:
            name, data = self.current, self._uploaded + _framed(records)
            time.sleep(max(self._rewritable_at - time.monotonic(), 0))
        try:
            folders.put(self._filesystem, f"{self._folder}/{name}", data)
        finally:
            self._rewritable_at = time.monotonic() + _REWRITE_INTERVAL
        self.current, self._uploaded = name, data

    def _new_name(self) -> str:
        """TensorBoard reads files in order of name, even if an earlier writer's clock was ahead of ours."""
        self._stamp = max(time.time(), self._stamp + 1e-3)
        name = f"events.out.tfevents.{self._stamp:.6f}.{os.getpid()}{folders.SUFFIX}"
        self.names.add(name)
        return name


def read_records(filesystem: Any, path: str, longest: float = float("inf")) -> Iterator[bytes]:
    """The records of at most `longest` bytes, up to the first that is torn or still being written."""
    # A remote file is fetched at one go, since its writer may replace it between two requests.
    local = folders.is_local(filesystem)
    with filesystem.open(path, "rb") if local else io.BytesIO(filesystem.cat_file(path)) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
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
