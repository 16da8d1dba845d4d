"""A network's table handling from upload to features, without the service around it."""

import csv
import io
import json

import numpy as np

from classifyd.limits import Limits
from classifyd.tables import (
    Converter,
    Notes,
    ReadOptions,
    Summary,
    build_dataset,
    prepare_batch,
    read_table,
    table_from_query,
)
from classifyd.tables.arrays import to_list
from classifyd.web.schemas import ReadQuery, read_options

LIMITS = Limits()


def read(body, limits=LIMITS, **options):
    """Bytes and text are read as they are, and anything else as JSON."""
    if not isinstance(body, bytes):
        body = (body if isinstance(body, str) else json.dumps(body)).encode()
    query = {f"_{name}": value for name, value in options.items() if value is not None}
    return read_table(body, read_options(ReadQuery().load(query)), limits)


def cells(table):
    return {table.name(at): list(to_list(column)) for at, column in enumerate(table.columns)}


def as_csv(rows, separator=",", **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(
        text, rows[0], delimiter=separator, **{"lineterminator": "\n"} | dialect
    )
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def labelled(**columns):
    """Rows with those columns, and labels that alternate unless they are given."""
    length = len(next(iter(columns.values())))
    columns.setdefault("label", ["ab"[row % 2] for row in range(length)])
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def by_code(notices):
    return {notice.code: notice for notice in notices}


def same_features(one, other):
    np.testing.assert_array_equal(one.numbers, other.numbers)
    np.testing.assert_array_equal(one.codes, other.codes)
    np.testing.assert_array_equal(one.texts, other.texts)


class Network:
    def __init__(self, *bodies, classes=None, columns=None, limits=LIMITS):
        self.settings = {"label": "label", "classes": classes, "columns": columns or {}}
        self.limits = limits
        self.batches = []
        self.summary = Summary.merge([])
        for body in bodies:
            self.upload(body)

    def upload(self, body, **options):
        table = read(body, **options)
        batch = prepare_batch(table, known=self.summary, limits=self.limits, **self.settings)
        self.batches.append(batch)
        merged = Summary.merge([self.summary, batch.summary])
        self.summary = Summary.from_json(json.loads(json.dumps(merged.to_json(), sort_keys=True)))
        return batch

    def dataset(self, parent=None, **options):
        inherited = (
            {"parent_columns": parent.columns, "parent_classes": parent.classes} if parent else {}
        )
        return build_dataset(
            [batch.data for batch in self.batches], **self.settings, **inherited, **options
        )

    def kinds(self):
        """The kinds of a job, which must also be those that the network showed beforehand."""
        kinds = {column.name: column.kind for column in self.dataset().columns}
        assert kinds == self.summary.kinds(self.settings["columns"])
        return kinds

    def converter(self):
        dataset = self.dataset()
        return Converter(dataset.columns, dataset.label, dataset.classes)

    def convert(self, body, **options):
        notes = Notes()
        return self.converter().features(read(body, **options), notes), by_code(notes.to_list())

    def query(self, **row):
        notes = Notes()
        features = self.converter().features(table_from_query(row.items(), ReadOptions()), notes)
        return features, by_code(notes.to_list())
