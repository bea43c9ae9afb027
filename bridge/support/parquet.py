"""Reads a user's Parquet file, and the shapes that it holds if it is GeoParquet."""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from bridge.support.input_file import GZIP_ERRORS, InputFile

MAX_CELLS = 300_000_000
DEGREES = "OGC:CRS84"


def is_parquet(file: InputFile) -> bool:
    return file.first_bytes.startswith(b"PAR1")


def read_parquet(file: InputFile, max_cells: int = MAX_CELLS) -> pa.Table:
    """The size of the file does not bound its cells, as that of text does."""
    # Few files need Arrow's Parquet library, which is slow to load.
    from pyarrow.parquet import ParquetFile

    file.counted = "row"
    with file.open() as stream:
        try:
            parquet = ParquetFile(stream)
            if (cells := parquet.metadata.num_rows * parquet.metadata.num_columns) > max_cells:
                raise file.error(f"the table has {cells:,} cells, and the limit is {max_cells:,}.")
            (whole := parquet.read()).validate(full=True)
            # Arrow decodes the titles only when they are asked for.
            _ = whole.column_names
            return whole
        except (pa.ArrowException, OSError, UnicodeDecodeError, *GZIP_ERRORS) as error:
            raise file.error(f"the Parquet file is cut short or damaged ({str(error).strip():.200}).") from None


def has_shapes(table: pa.Table) -> bool:
    return b"geo" in (table.schema.metadata or {})


def shapes(file: InputFile, table: pa.Table) -> tuple[Any, str | None]:
    """Each row's geometry or None, and the coordinate reference system as PROJ takes it, if the file states one."""
    import shapely

    try:
        geo = json.loads(table.schema.metadata[b"geo"])
        column, about = table[geo["primary_column"]].combine_chunks(), geo["columns"][geo["primary_column"]]
        if about["encoding"] == "WKB":
            found = shapely.from_wkb(column.to_numpy(zero_copy_only=False))
        else:
            found = _from_geoarrow(column, about["encoding"])
        system = about.get("crs", DEGREES)
    except (LookupError, TypeError, ValueError, AttributeError, shapely.errors.ShapelyError) as error:
        raise file.error(f"the geometry of this GeoParquet file cannot be read ({error!r:.100}).") from None
    return found, json.dumps(system) if isinstance(system, dict) else system


def point_columns(file: InputFile, table: pa.Table) -> dict[str, Any]:
    """The coordinates of a file of points. They are degrees if possible, as a map's metres may be far from true."""
    import pyproj
    import shapely

    points, system = shapes(file, table)
    if (shapely.get_type_id(points) > shapely.GeometryType.POINT).any():
        return {}
    points[shapely.is_empty(points)] = None
    axes, titles = [shapely.get_x(points), shapely.get_y(points)], ["x", "y", "z"]
    if system:
        try:
            axes = list(pyproj.Transformer.from_crs(system, DEGREES, always_xy=True).transform(axes[0], axes[1]))
        except pyproj.exceptions.ProjError:
            raise file.error(f"the projection {system!r:.100} is not known.") from None
        titles = ["longitude", "latitude", "altitude"]
    axes += [shapely.get_z(points)] * bool(shapely.has_z(points).any())
    return {title: pa.array(axis, mask=np.isnan(axis)) for title, axis in zip(titles, axes, strict=False)}


def _from_geoarrow(column: Any, kind: str) -> Any:
    """The coordinates stand in a list for each ring, part and row."""
    import shapely

    absent, offsets = np.asarray(column.is_null()), list[Any]()
    while not pa.types.is_struct(column.type):
        offsets.insert(0, np.asarray(column.offsets))
        column = column.values
    coordinates = np.column_stack([axis.to_numpy(zero_copy_only=False) for axis in column.flatten()[:3]])
    found = shapely.from_ragged_array(shapely.GeometryType[kind.upper()], coordinates, offsets or None)
    found[absent] = None
    return found
