"""Posterior draws for ArviZ: in memory, and as posterior.nc."""

import io
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.registry.model import Estimate

Variables = dict[str, tuple[tuple[str, ...], Array]]
ATTRIBUTES = {"inference_library": "tcascade"}


def _axes(variables: Variables, coords: Mapping[str, Array]) -> dict[str, Array]:
    """Labels along each dimension: the estimate's own, or else 0, 1, 2 and so on."""
    sizes = {
        dim: size
        for dims, values in variables.values()
        for dim, size in zip(dims, np.shape(values), strict=True)
    }
    return {dim: np.asarray(coords[dim]) if dim in coords else np.arange(size) for dim, size in sizes.items()}


def to_arviz(estimate: Estimate, more: Mapping[str, Variables]) -> Any:
    """An `xarray.DataTree`, which is ArviZ's container."""
    if not estimate.groups:
        raise InputError("this fit has no posterior draws; fit with a --method other than map")
    import xarray

    groups: dict[str, Any] = {
        name: xarray.Dataset(variables, _axes(variables, estimate.coords), ATTRIBUTES)
        for name, variables in {**estimate.groups, **more}.items()
    }
    return xarray.DataTree.from_dict(groups)


def netcdf_bytes(estimate: Estimate) -> memoryview:
    """In memory, since HDF5 does not recover from a full disk; without xarray, which is slow to import."""
    import h5netcdf

    buffer = io.BytesIO()
    with h5netcdf.File(buffer, "w") as file:
        for name, variables in estimate.groups.items():
            group, axes = file.create_group(name), _axes(variables, estimate.coords)
            group.attrs.update(ATTRIBUTES)
            group.dimensions = {dim: len(labels) for dim, labels in axes.items()}
            for key, (dims, values) in (
                {dim: ((dim,), labels) for dim, labels in axes.items()} | variables
            ).items():
                _write_variable(group, key, dims, np.asarray(values))
    return buffer.getbuffer()


def _write_variable(group: Any, name: str, dims: tuple[str, ...], values: Array) -> None:
    import h5py

    if values.dtype.kind in "OU":
        group.create_variable(name, dims, h5py.string_dtype(), data=values.astype(object))
    elif values.dtype == bool:  # netCDF has no such type; this is how xarray marks one
        group.create_variable(name, dims, data=values.astype(np.int8)).attrs["dtype"] = "bool"
    else:
        group.create_variable(name, dims, data=values)


def read_netcdf(data: bytes) -> tuple[dict[str, Variables], dict[str, Array]]:
    """An estimate's `groups` and `coords` again."""
    import h5netcdf

    groups: dict[str, Variables] = {}
    coords = {}
    with h5netcdf.File(io.BytesIO(data), "r", decode_vlen_strings=True) as file:
        for name, group in file.groups.items():
            groups[name] = {}
            for key, variable in group.variables.items():
                values = np.asarray(variable[...], variable.attrs.get("dtype"))
                if key in group.dimensions:
                    coords[key] = values
                else:
                    groups[name][key] = (variable.dimensions, values)
    return groups, coords


class Deferred(Mapping[str, Any]):
    """A mapping whose keys are known, and whose values are read when one is first asked for."""

    def __init__(self, names: list[str], read: Callable[[], Mapping[str, Any]]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self._read()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
