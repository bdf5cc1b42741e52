"""A fit's state as plain arrays in one .npz file. Nothing is pickled, so opening one runs no code."""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.covariates import Covariates

Parts = dict[str, dict[str, Any]]
"""Named parts, each with named values: arrays, or anything that JSON holds."""


def plain(value: Any) -> Any:
    """For `json.dumps`: NumPy's values as Python's, and anything else as text."""
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _packed_text(values: Array) -> tuple[Array, Array]:
    """UTF-8 end to end, and offsets: at a fixed width, one long text would pad all the others."""
    text = pa.array(values.ravel(), pa.large_string(), from_pandas=True).fill_null("")
    offsets = np.frombuffer(text.buffers()[1], np.int64)[: len(text) + 1]
    return np.frombuffer(text.buffers()[2] or b"", np.uint8)[: offsets[-1]], offsets


def _unpacked_text(data: Array, offsets: Array) -> Array:
    text = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))
    text.validate(full=True)
    return text.to_numpy(zero_copy_only=False)


def write_archive(path: Path, parts: Parts) -> None:
    arrays: dict[str, Any] = {}
    index: dict[str, dict[str, Any]] = {part: {} for part in parts}
    for part, values in parts.items():
        for name, value in values.items():
            key = f"{part}.{len(index[part])}"
            if not hasattr(value, "__array__"):
                index[part][name] = {"value": value}
            elif (value := np.asarray(value)).dtype == object:
                arrays[key], arrays[f"{key}.offsets"] = _packed_text(value)
                index[part][name] = {"text": key, "shape": value.shape}
            else:
                arrays[key], index[part][name] = value, {"array": key}
    np.savez(path, index=np.frombuffer(json.dumps(index, default=plain).encode(), np.uint8), **arrays)


def read_archive(path: Path) -> Parts:
    with np.load(path, allow_pickle=False) as arrays:

        def read(entry: dict[str, Any]) -> Any:
            if key := entry.get("text"):
                return _unpacked_text(arrays[key], arrays[f"{key}.offsets"]).reshape(entry["shape"])
            return arrays[entry["array"]] if "array" in entry else entry["value"]

        index = json.loads(arrays["index"].tobytes())
        return {part: {name: read(entry) for name, entry in values.items()} for part, values in index.items()}


def cascades_part(cascades: Cascades) -> dict[str, Any]:
    part = {field.name: getattr(cascades, field.name) for field in fields(cascades)}
    for kind in cascades.covariates:
        part |= {f"{kind}.{name}": value for name, value in vars(part.pop(f"{kind}_covariates")).items()}
    return part


def cascades_from(part: dict[str, Any]) -> Cascades:
    values = {name: value for name, value in part.items() if "." not in name}
    for kind in (name.partition(".")[0] for name in part if name.endswith(".levels")):
        names, levels, *arrays = (part[f"{kind}.{field.name}"] for field in fields(Covariates))
        values[f"{kind}_covariates"] = Covariates(tuple(names), tuple(map(tuple, levels)), *arrays)
    return replace(Cascades(**values), topic_names=tuple(part["topic_names"]))


def frame_part(frame: pd.DataFrame) -> dict[str, Array]:
    return {str(name): values.to_numpy() for name, values in frame.items()}
