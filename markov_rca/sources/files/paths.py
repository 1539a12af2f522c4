"""From the paths that people give to plain files: folders, globs and compression."""

import glob
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import pyarrow as pa
from polars.exceptions import ComputeError

from markov_rca.errors import InputError
from markov_rca.sources import limits

_COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": None, ".zip": None}
_UNPACKED_ANYWAY_BYTES = 2**28
_BROKEN_FILE = (
    OSError,
    EOFError,
    pa.ArrowException,
    ComputeError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
)


def find_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, however many of the paths lead to it, and whether it was asked for by its name."""
    found: dict[Path, tuple[Path, bool]] = {}
    for path in map(Path.expanduser, paths):
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        if not matches:
            raise InputError(f"There is no file or folder at {path}: check the path.")
        files: dict[Path, bool] = {}
        for match in matches:
            if match.is_dir():
                inside = (f for f in sorted(match.rglob("*")) if f.is_file())
                files |= {f: False for f in inside if not _is_hidden(f.relative_to(match))}
            elif (is_named := match == path or bool(path.suffix)) or not _is_hidden(Path(match.name)):
                files[match] = is_named
        if not files:
            raise InputError(
                f"{path} holds no CSV, TSV, JSON, JSON Lines, Parquet or xlsx file: check the path."
            )
        found |= {file.resolve(): (file, is_named) for file, is_named in files.items()}
    return dict(found.values())


def plain_files(path: Path, name: str | None = None, depth: int = 0) -> Iterator[tuple[Path, str]]:
    """The file, or what it holds, with a name for messages. An unpacked one lasts until the next."""
    name = name or path.name
    suffix = path.suffix.lower()
    if path.is_file() and (suffix not in _COMPRESSED or depth > 2):
        yield path, name
        return
    with reading_errors(name), TemporaryDirectory(prefix="markov-rca-") as folder:
        for inner_name, stream in _packed_streams(path, suffix):
            plain = Path(folder) / Path(inner_name).name
            with stream:
                _copy(
                    stream,
                    plain,
                    max(path.stat().st_size * limits.MAX_UNPACKED_RATIO, _UNPACKED_ANYWAY_BYTES),
                    name,
                )
            yield from plain_files(plain, f"{name}/{inner_name}" if suffix == ".zip" else name, depth + 1)
            plain.unlink()


@contextmanager
def reading_errors(name: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise InputError(f"{name} is not text in one encoding throughout: save it as UTF-8.") from None
    except _BROKEN_FILE as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:160]
        raise InputError(
            f"Cannot read {name} ({cause}): check that the file is whole and readable."
        ) from None


def _packed_streams(path: Path, suffix: str) -> Iterator[tuple[str, IO[bytes]]]:
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            for member in sorted(
                m for m in archive.namelist() if not (m.endswith("/") or _is_hidden(Path(m)))
            ):
                if archive.getinfo(member).flag_bits & 1:
                    raise InputError(f"{path.name} needs a password: unpack it first.")
                yield member, archive.open(member)
    elif suffix == ".xz":
        yield path.stem, lzma.open(path)  # noqa: SIM115
    elif suffix in _COMPRESSED:
        yield path.stem, pa.input_stream(path, compression=_COMPRESSED[suffix])
    else:  # a pipe, which can be read only once
        yield path.name, path.open("rb")


def _copy(stream: IO[bytes], target: Path, most_bytes: int, name: str) -> None:
    with target.open("wb") as output:
        while block := stream.read(2**20):
            output.write(block)
            if output.tell() > most_bytes:
                raise InputError(
                    f"{name} unpacks to over {limits.MAX_UNPACKED_RATIO:,} times its size, the limit: "
                    "if it really is a log, unpack it first."
                )


def _is_hidden(path: Path) -> bool:
    """A marker, a lock file or a hidden copy that some program left beside the data."""
    return any(part.startswith((".", "_", "~$")) for part in path.parts)
