"""Reading and reducing files that are too large for one machine, as tasks on a Dask cluster."""
