"""Reading back what W&B's own client wrote. It ships no Python reader for its log."""

import json
import struct

from wandb.proto.wandb_internal_pb2 import Record

# LevelDB's log format: blocks of chunks, record with a checksum, a length and a kind.
BLOCK_SIZE, HEADER, FILE_HEADER_SIZE = 32_768, struct.Struct("<IHB"), 7
FULL_CHUNK, LAST_CHUNK = 1, 4


def _parse_records(data):
    offset, pending = FILE_HEADER_SIZE, b""
    while offset < len(data):
        if -offset % BLOCK_SIZE < HEADER.size:
            offset += -offset % BLOCK_SIZE
        _, length, kind = HEADER.unpack_from(data, offset)
        offset += HEADER.size + length
        pending += data[offset - length : offset]
        if kind in (FULL_CHUNK, LAST_CHUNK):
            yield Record.FromString(pending)
            pending = b""


def _parse_items(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


class OfflineRun:
    def __init__(self, path):
        self.files = path.parent / "files"
        self.records = list(_parse_records(path.read_bytes()))
        self.run = self.get_records("run")[0]
        self.config = _parse_items(self.run.config.update)
        self.rows = [_parse_items(row.item) for row in self.get_records("history")]
        self.summary = _parse_items(
            item for record in self.get_records("summary") for item in record.update
        )

    def get_records(self, kind):
        return [getattr(record, kind) for record in self.records if record.HasField(kind)]


def read_offline_runs(run_directory):
    """A run directory's segments, oldest first."""
    paths = run_directory.glob("wandb/offline-run-*/*.wandb")
    return [OfflineRun(path) for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns)]
