"""JSON data with arrays in it, as one uncompressed ZIP file."""

import json
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

INDEX = "model.json"


def write_archive(path: Path, content: dict[str, Any]) -> None:
    arrays: dict[int, tuple[str, np.ndarray]] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            name, _ = arrays.setdefault(id(value), (f"arrays/{len(arrays)}.npy", value))
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        raise TypeError(f"A {type(value).__name__} cannot be saved.")

    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model is the same bytes.
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(content, default=plain))
        for name, array in arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)


def read_index(archive: zipfile.ZipFile) -> Any:
    """The JSON data, with its arrays still as references."""
    size = Path(str(archive.filename)).stat().st_size
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("its members are larger than the file")
    return json.loads(archive.read(INDEX))


def with_arrays(value: Any, archive: zipfile.ZipFile, read: dict[str, np.ndarray]) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], dict | list):
        return [with_arrays(item, archive, read) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" not in value:
        return {key: with_arrays(item, archive, read) for key, item in value.items()}
    if (name := value["$array"]) not in read:
        with archive.open(name) as member:
            np.lib.format.read_magic(member)
            shape, by_columns, dtype = np.lib.format.read_array_header_1_0(member)
            if dtype.kind not in "biufU" or math.prod(max(size, 1) for size in shape) > 2**32:
                raise ValueError(f"{name} is not an array of numbers or strings")
            # Unlike np.load, this allocates only what the file really holds.
            flat = np.frombuffer(bytearray(member.read()), dtype)
            flat = flat.astype(dtype.newbyteorder("="), copy=False)
            read[name] = flat.reshape(shape, order="F" if by_columns else "C")
    return read[name]
