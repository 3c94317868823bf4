"""Compressed observations: one or more PNG files back to back, three channels each."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
from isal import isal_zlib
from PIL import Image

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_CHUNK = struct.Struct(">I4s")
_SIZE = struct.Struct(">II")
_SIZE_AT = 16
_LAST_FILTER = 4
_PLAIN_RGB = bytes([8, 2, 0, 0, 0])
"""The end of a header that says: 8 bits, RGB, deflate, standard filters, not interlaced."""
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, isal_zlib.error, Image.DecompressionBombError)


def png_size(data: bytes) -> tuple[int, int]:
    """(height, width) of the first file."""
    if len(data) < _SIZE_AT + _SIZE.size or not data.startswith(_SIGNATURE) or data[12:16] != b"IHDR":
        raise ValueError("its compressed data is not a PNG")
    width, height = _SIZE.unpack_from(data, _SIZE_AT)
    return height, width


def split_pngs(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each file with its pixel stream. Chunks are walked, as a signature could also occur inside one."""
    start = 0
    while start < len(data):
        position, kind, stream = start + len(_SIGNATURE), b"", []
        while kind != b"IEND":
            if position + 12 > len(data):
                raise ValueError("its PNG is cut short")
            length, kind = _CHUNK.unpack_from(data, position)
            if kind == b"IDAT":
                stream.append(data[position + 8 : position + 8 + length])
            position += length + 12
        yield data[start:position], b"".join(stream)
        start = position


def inflate_png(file: bytes, stream: bytes, height: int, width: int) -> bytes:
    """`height` scanlines, each a filter byte and `width` RGB pixels. Never inflates more than that."""
    size = png_size(file)
    if size != (height, width):
        raise ValueError(f"its PNG is {size[0]} x {size[1]}, but its shape says {height} x {width}")
    stride = 1 + 3 * width
    try:
        if file[24:29] == _PLAIN_RGB:  # What Unity writes.
            lines = isal_zlib.decompressobj().decompress(stream, height * stride)
        else:
            lines = _scanlines(np.asarray(Image.open(io.BytesIO(file), formats=["PNG"]).convert("RGB")))
    except _DECODING_ERRORS as error:  # type: ignore[misc]  # isal's stub declares an instance.
        raise ValueError(f"its PNG is damaged ({error})") from None
    if len(lines) != height * stride or max(lines[::stride]) > _LAST_FILTER:
        raise ValueError("its PNG is damaged")
    return lines


def unfilter(pictures: Sequence[bytes], height: int, width: int) -> np.ndarray:
    """[len(pictures), height, width, 3] uint8, from their scanlines.

    Pillow spends longer on a call than on a small image, so they go through it as one tall image. A black
    line above each is what the filters of its first line expect.
    """
    stride = 1 + 3 * width
    lines = bytes(stride).join([b"", *pictures])
    shape = (len(pictures), 1 + height, -1)
    if any(lines[::stride]):
        size = (width, len(lines) // stride)
        tall = Image.frombytes("RGB", size, zlib.compress(lines, 0), "zip", "RGB")
        rows = np.frombuffer(tall.tobytes(), np.uint8).reshape(shape)[:, 1:]
    else:
        rows = np.frombuffer(lines, np.uint8).reshape(shape)[:, 1:, 1:]
    return rows.reshape(len(pictures), height, width, 3)


def channel_sources(channels: int, mapping: Sequence[int]) -> list[list[int]]:
    """For each output channel, the decoded channels whose mean it is."""
    if not mapping:
        return [[0, 1, 2]] if channels == 1 else [[channel] for channel in range(channels)]
    if min(mapping) < -1 or set(mapping) - {-1} != set(range(channels)):
        raise ValueError(f"its channel mapping {list(mapping)} does not give {channels} channels")
    sources: list[list[int]] = [[] for _ in range(channels)]
    for source, channel in enumerate(mapping):
        if channel >= 0:
            sources[channel].append(source)
    return sources


def mix_channels(decoded: np.ndarray, sources: list[list[int]], exact: bool) -> np.ndarray:
    """[n, H, W, decoded channels] uint8 to [n, H, W, len(sources)]. Means are rounded unless `exact`."""
    if all(len(group) == 1 for group in sources):
        order = [group[0] for group in sources]
        return decoded if order == list(range(decoded.shape[-1])) else decoded.take(order, axis=-1)
    mixed = np.empty((*decoded.shape[:-1], len(sources)), np.float32 if exact else np.uint8)
    for channel, group in enumerate(sources):
        if exact:
            mixed[..., channel] = (decoded[..., group] / np.float32(255)).mean(axis=-1)
        else:
            total = np.full(decoded.shape[:-1], len(group) // 2, np.uint32)
            for source in group:
                total += decoded[..., source]
            mixed[..., channel] = total // len(group)
    return mixed


def encode_pngs(image: np.ndarray) -> bytes:
    """[H, W, C] uint8 as Unity sends it: grey fills all three channels, and the last file is padded."""
    height, width, channels = image.shape
    if channels == 1:
        image = image.repeat(3, axis=2)
    elif channels % 3:
        image = np.pad(image, ((0, 0), (0, 0), (0, -channels % 3)))
    header = _SIGNATURE + _chunk(b"IHDR", _SIZE.pack(width, height) + _PLAIN_RGB)
    streams = (
        zlib.compress(_scanlines(image[:, :, first : first + 3]), 1) for first in range(0, image.shape[2], 3)
    )
    return b"".join(header + _chunk(b"IDAT", stream) + _chunk(b"IEND", b"") for stream in streams)


def _scanlines(image: np.ndarray) -> bytes:
    """[H, W, 3] uint8, each line led by the filter "none"."""
    lines = np.zeros((len(image), 1 + 3 * image.shape[1]), np.uint8)
    lines[:, 1:] = image.reshape(len(image), -1)
    return lines.tobytes()


def _chunk(kind: bytes, content: bytes) -> bytes:
    return _CHUNK.pack(len(content), kind) + content + zlib.crc32(kind + content).to_bytes(4, "big")
