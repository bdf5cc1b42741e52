"""Compiling loops, and running them on threads or Dask workers."""
