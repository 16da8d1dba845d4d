"""The one reader that batches, predictions and evaluations share.

    bytes --read_table--> Table --prepare_batch--> stored bytes --build_dataset--> Dataset
                          Table --Converter--> Features

A Table holds cells as they were sent. `cells`, `numerals` and `dates` say what one cell
means, `reading` applies that to a column, and `profile` guesses a column's kind.
"""

from classifyd.tables.batch import Batch, prepare_batch
from classifyd.tables.converter import Converter
from classifyd.tables.csv_output import to_csv
from classifyd.tables.dataset import build_dataset
from classifyd.tables.formats.records import table_from_columns, table_from_matrix, table_from_query
from classifyd.tables.imported import column_from_json
from classifyd.tables.labels import check_classes
from classifyd.tables.notes import Notes
from classifyd.tables.options import ReadOptions
from classifyd.tables.reader import read_chunks, read_table
from classifyd.tables.stored import load_batch
from classifyd.tables.summary import Summary
from classifyd.tables.table import Table
from classifyd.tables.typed import Column, Dataset, Features, Kind, Label

__all__ = [
    "Batch",
    "Column",
    "Converter",
    "Dataset",
    "Features",
    "Kind",
    "Label",
    "Notes",
    "ReadOptions",
    "Summary",
    "Table",
    "build_dataset",
    "check_classes",
    "column_from_json",
    "load_batch",
    "prepare_batch",
    "read_chunks",
    "read_table",
    "table_from_columns",
    "table_from_matrix",
    "table_from_query",
    "to_csv",
]
