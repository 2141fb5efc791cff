"""Each sample's results, written as they are made."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from minortrack_app.spreadsheet import as_text

if TYPE_CHECKING:
    from minortrack_app.cli.analysis import Results


@contextmanager
def results_file(path: Path, place: str) -> Iterator[Callable[["Results"], None]]:
    """Yield a function that appends results. The file appears only once it is complete."""
    is_csv = path.suffix.lower() == ".csv"
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    writer: Any = None

    def append(results: "Results") -> None:
        nonlocal writer
        if not len(results.samples):
            return
        columns: dict[str, Any] = {"sample": results.samples}
        if place != "sample":
            columns[place] = results.batch.places[results.indices]
        if times := results.batch.stamps(results.indices):
            columns["time"] = [as_text(time) for time in times] if is_csv else times
        columns |= results.values
        for channel, values in results.reconciled.items():
            name = f"{as_text(channel) if is_csv else channel}_reconciled"
            if values.dtype.kind == "c":
                columns |= {f"{name}_re": values.real, f"{name}_im": values.imag}
            else:
                columns[name] = values
        table = pa.table(columns)
        if writer is None:
            kind = pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter
            writer = stack.enter_context(kind(partial, table.schema))
        writer.write_table(table)

    try:
        with ExitStack() as stack:
            yield append
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
