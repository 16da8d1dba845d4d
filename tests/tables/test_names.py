"""Columns are matched by name, across batches and at prediction."""

import numpy as np
import pytest

from classifyd.errors import Invalid
from classifyd.tables import Notes, ReadOptions, table_from_query
from classifyd.tables.typed import MISSING, UNSEEN
from tests.tables.pipeline import Network, by_code, labelled, read, same_features

PENGUINS = "id,bill_length,island,mass,label\n1,39.1,Dream,3750,a\n2,46.5,Biscoe,,b\n"


@pytest.fixture
def penguins():
    return Network(PENGUINS)


def refusal_of(action, *arguments, **keywords):
    with pytest.raises(Invalid) as refusal:
        action(*arguments, **keywords)
    return refusal.value


def test_order_case_and_spacing_of_names_do_not_matter(penguins):
    penguins.upload("Label,MASS,Island ,Bill Length\na,1,Dream,2\n")
    assert penguins.dataset().features.numbers[-1].tolist() == [2, 1]
    features, warnings = penguins.convert({"Mass": 3, "billLength": 4, " island": "dream"})
    assert (features.numbers.tolist(), features.codes.tolist(), warnings) == ([[4, 3]], [[1]], {})


def test_columns_that_differ_only_in_case_stay_apart():
    network = Network("Skew.Max,Skew.max,label\n1,2,a\n3,4,b\n")
    network.upload([{"Skew.max": 6, "label": "a"}, {"Skew.Max": 7, "label": "b"}])
    expected = [[np.nan, 6], [7, np.nan]]
    np.testing.assert_array_equal(network.dataset().features.numbers[2:], expected)
    np.testing.assert_array_equal(
        network.convert([{"Skew.max": 6}, {"Skew.Max": 7}])[0].numbers, expected
    )
    assert refusal_of(network.query, **{"SKEW.MAX": "1"}).code == "misspelt_column"


def test_a_name_spelled_differently_from_row_to_row_is_one_column():
    network = Network([{"Age": 1, "label": "a"}, {"age": 2, "Label": "b"}])
    assert network.dataset().features.numbers.tolist() == [[1], [2]]


@pytest.mark.parametrize("missing", [{}, {"bill_length": None}, {"bill_length": ""}])
def test_a_missing_value_draws_a_warning_only_where_training_saw_none(penguins, missing):
    features, warnings = penguins.convert({"island": "Dream"} | missing)
    assert np.isnan(features.numbers).all()
    assert [(code, warning.column) for code, warning in warnings.items()] == [
        ("missing_value", "bill_length")
    ]


def test_an_unknown_column_is_ignored_with_a_warning_but_the_label_and_ids_need_none(penguins):
    _, warnings = penguins.query(bill_length="1", island="Dream", id="9", label="a", colour="red")
    assert [(code, warning.column) for code, warning in warnings.items()] == [
        ("unknown_column", "colour")
    ]


def test_an_unseen_category_is_named_once_for_all_its_rows(penguins):
    features, warnings = penguins.convert(
        [{"bill_length": 1, "island": name} for name in ["Dream", "Atlantis", "Atlantis", "N/A"]]
    )
    assert features.codes[:, 0].tolist() == [1, UNSEEN, UNSEEN, MISSING]
    assert "'Atlantis'" in warnings["unseen_category"].message
    assert "2 rows (the first is row 2)" in warnings["unseen_category"].message


def test_a_short_code_in_another_case_matches_only_where_case_never_mattered():
    network = Network(labelled(state=["TX", "NY", "TX"], allele=["Aa", "AA", "bb"]))
    features, warnings = network.query(state="tx", allele="BB")
    assert features.codes.tolist() == [[1, UNSEEN]]
    assert (warnings["case_folded"].column, warnings["unseen_category"].column) == (
        "state",
        "allele",
    )


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ({"bill_lenght": 1, "island": "Dream"}, "misspelt_column", "Did you mean 'bill_length'?"),
        ([{"mass": 1}, {"mas": 2}], "misspelt_column", "Did you mean 'mass'?"),
        ("bill_length,iland,mass\n1,Dream,2\n", "misspelt_column", "Did you mean 'island'?"),
        ("bill_length,island\n1,Dream\n", "missing_column", "'mass'"),
        ({"colour": "red", "id": 3}, "no_known_column", "'bill_length'"),
        ({}, "no_known_column", "'bill_length'"),
        ("1,39.1,Dream,3750\n2,46.5,Biscoe,3\n", "no_known_column", "_header_row"),
        ([[39.1, "Dream", 3750]], "wrong_row_length", "exactly 4 values"),
        ("mass,island,mass \n1,Dream,2\n", "duplicate_column", "'mass'"),
    ],
)
def test_what_looks_like_a_mistake_is_refused(penguins, body, code, words):
    refusal = refusal_of(penguins.convert, body)
    assert refusal.code == code
    assert words in refusal.detail


def test_a_repeated_query_key_is_refused():
    assert refusal_of(table_from_query, [("a", "1"), ("a", "2")], ReadOptions()).column == "a"


def test_a_later_batch_is_held_to_the_same_rules(penguins):
    assert (
        refusal_of(penguins.upload, "bill_length,iland,mass,label\n1,x,2,a\n").code
        == "misspelt_column"
    )
    assert refusal_of(penguins.upload, "bill_length,island,label\n1,x,a\n").code == "missing_column"
    batch = penguins.upload("bill_length,island,mass,year,label\n1,Dream,2,2024,a\n")
    assert by_code(batch.warnings)["new_column"].column == "year"
    assert penguins.convert("bill_length,island,mass\n1,Dream,2\n")[1] == {}


def test_positional_rows_follow_the_networks_columns(penguins):
    penguins.upload({"rows": [[3, 40, "Dream", 50]], "labels": ["b"]})
    assert penguins.dataset().features.numbers[-1].tolist() == [40, 50]
    assert penguins.convert([[4, 41, "Dream", 51]])[0].numbers.tolist() == [[41, 51]]
    assert '"labels"' in refusal_of(penguins.upload, [[3, 40, "Dream", 50, "b"]]).detail
    assert Network({"rows": [[0, 1]], "labels": [0]}).summary.column_names == ("x1", "x2")


def test_a_sparse_event_converts_alone_as_it_does_among_others():
    events = [
        {"type": "click", "page": {"title": "Home", "ms": 120}, "item_1": 2, "label": "a"},
        {"type": "buy", "cart": {"total": "1,200.50"}, "at": "2024-01-31", "label": "b"},
        {"type": "buy", "page": {"ms": 80.5}, "label": "a"},
    ]
    requests = [
        *events,
        {"Type": "CLICK", "item_2": 1, "page": {"time": 3}},
        {"type": 7, "page": {"ms": "slow"}, "at": None},
        {"type": None, "item_1": True, "page": {"ms": " 12 "}},
    ]
    converter = Network(*events).converter()
    together = converter.features(read(requests), Notes())
    for row, request in enumerate(requests):
        same_features(converter.features(read(request), Notes()), together.take(np.array([row])))


def test_a_remembered_header_does_not_excuse_a_later_slip(penguins):
    converter = penguins.converter()
    converter.features(read({"mass": 1, "mas": 2}), Notes())
    slip = read([{"mass": 1}, {"mas": 2}])
    assert refusal_of(converter.features, slip, Notes()).code == "misspelt_column"
