"""The one reader that batches, predictions and evaluations share.

    bytes --read/--> Table --prepare_batch--> batch file --build_dataset--> Dataset
                     Table --Converter--> Features

A Table holds cells as they were sent. parse/ says what they mean, and infer/ guesses each column's
kind from that. Imports run from the later steps to the earlier ones, and never back.
"""

from classifyd.tables.batch import prepare_batch
from classifyd.tables.batch_file import BatchFile, load_batch
from classifyd.tables.convert import Converter
from classifyd.tables.csv_output import to_csv
from classifyd.tables.dataset import build_dataset
from classifyd.tables.edit import erase_row
from classifyd.tables.infer.summary import Summary
from classifyd.tables.notes import Notes
from classifyd.tables.options import ReadOptions
from classifyd.tables.parse.labels import check_classes
from classifyd.tables.read import read_chunks, read_table
from classifyd.tables.read.records import (
    table_from_columns,
    table_from_matrix,
    table_from_query,
    table_from_rows,
)
from classifyd.tables.table import Table
from classifyd.tables.typed import Column, Dataset, Features, Kind, Label

__all__ = [
    "BatchFile",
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
    "erase_row",
    "load_batch",
    "prepare_batch",
    "read_chunks",
    "read_table",
    "table_from_columns",
    "table_from_matrix",
    "table_from_query",
    "table_from_rows",
    "to_csv",
]
