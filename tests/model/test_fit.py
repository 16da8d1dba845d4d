"""Slices, threads, checkpoints, stopping and limits."""

import json
from dataclasses import replace

import numpy as np
import pytest

from classifyd.errors import Damaged, Invalid, TooLarge
from classifyd.limits import Limits
from classifyd.model import Training, check_job, to_safetensors
from classifyd.model.validation.choice import Choice
from tests.model.datasets import QUICK, accuracy, blobs, dataset, fit, run


def with_rare_values():
    random = np.random.default_rng(0)
    codes = random.integers(0, 700, 3000)
    return dataset(codes % 2, random.normal(size=3000), codes)


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (blobs(), QUICK | {"members": 3, "epochs": 4}),
        (blobs(60), {"epochs": 30}),
        (blobs(), {"recipe": "plain", "encoding": "floor", "batch_size": 50, "epochs": 5}),
        (blobs(60), {"recipe": "classic", "epochs": 2, "final_momentum": 0.1}),
        (with_rare_values(), QUICK | {"epochs": 2, "batch_size": 300}),
    ],
    ids=["members", "auto", "plain", "classic", "rare values"],
)
def test_resuming_after_every_slice_gives_the_uninterrupted_result(data, settings):
    whole = run(data, settings)
    checkpoint, progress = None, []
    while not (
        job := Training(data, settings, Choice(), limits=Limits(), checkpoint=checkpoint)
    ).done:
        job.advance(0, threads=1 + len(progress) % 3)
        checkpoint = job.checkpoint()
        progress.append(job.progress)
    assert len(progress) > 10
    assert progress == sorted(progress)
    assert progress[-1] == 1
    assert job.history == whole.history
    assert to_safetensors(job.finish().classifier) == to_safetensors(whole.finish().classifier)


def test_another_seed_gives_other_weights():
    first, second = (fit(blobs(), seed=seed, **QUICK).classifier for seed in (1, 2))
    assert not np.array_equal(first.weights, second.weights)


@pytest.mark.parametrize(
    "checkpoint",
    [b"", b"x" * 100, run(blobs(), QUICK).checkpoint()],
    ids=["empty", "junk", "of another job"],
)
def test_a_checkpoint_that_does_not_fit_is_refused(checkpoint):
    with pytest.raises(Damaged):
        Training(blobs(), {"recipe": "plain"}, Choice(), limits=Limits(), checkpoint=checkpoint)


@pytest.mark.parametrize("recipe", ["auto", "plain", "classic"])
def test_without_validation_it_trains_for_exactly_the_epochs(recipe):
    job = run(blobs(), {"recipe": recipe, "validation_fraction": 0, "epochs": 17})
    assert [entry["epoch"] for entry in job.history] == list(range(1, 18))
    assert job.history[-1]["validation_loss"] is None
    assert job.finish().metrics is None


def test_patience_stops_training_and_the_best_weights_are_kept():
    settings = {"recipe": "plain", "learning_rate": 0.05, "batch_size": 16}
    job = run(blobs(), settings | {"patience": 3})
    best = min(job.history, key=lambda entry: entry["validation_loss"])["epoch"]
    assert job.history[-1]["epoch"] == best + 3
    stopped_there = fit(blobs(), **settings, epochs=best).classifier
    np.testing.assert_array_equal(job.finish().classifier.weights, stopped_there.weights)


def test_max_seconds_ends_a_job_in_mid_epoch():
    job = run(blobs(), {"recipe": "classic", "epochs": 10**9, "max_seconds": 1e-9})
    assert [entry["epoch"] for entry in job.history] == [1]
    assert job.finish().metrics["rows"] == 30


def test_a_long_history_is_thinned_and_is_json():
    history = run(blobs(), {"recipe": "plain", "epochs": 1500, "patience": 1500}).history
    assert 100 < len(history) <= 500
    assert (history[0]["epoch"], history[-1]["epoch"]) == (1, 1500)
    assert json.loads(json.dumps(history, allow_nan=False)) == history


@pytest.mark.parametrize("name", ["true", "True"])
def test_class_weights_name_labels_of_any_type(name):
    data = replace(blobs(classes=2), classes=(False, True))
    data.features.numbers[:, 0] = 0
    classifier = fit(data, class_weights={name: 50}, **QUICK).classifier
    assert accuracy(classifier, replace(data, targets=np.ones(300, np.int32))) > 0.95


def submit(settings, rows=1000, columns=10, **limits):
    classes = ["cat", "dog"]
    check_job(
        settings, rows=rows, columns=columns, classes=classes, parent=None, limits=Limits(**limits)
    )


def test_a_weight_for_an_unknown_class_is_refused_at_submission():
    submit({"class_weights": {"dog": 2}})
    with pytest.raises(Invalid, match="Did you mean 'dog'"):
        submit({"class_weights": {"dogs": 2}})


def test_too_many_parameters_are_refused_at_submission():
    submit({"recipe": "plain"}, max_parameters=11 * 100 + 101 * 2)
    with pytest.raises(TooLarge, match="1,302 parameters"):
        submit({"recipe": "plain"}, max_parameters=1301)


def test_too_much_memory_is_refused_at_submission():
    submit({}, rows=10**6, columns=50)
    with pytest.raises(TooLarge, match="memory"):
        submit({}, rows=10**8, columns=50)


def test_the_fit_counts_the_inputs_that_a_category_expands_to():
    with pytest.raises(TooLarge, match="parameters"):
        run(with_rare_values(), {"recipe": "plain"}, limits=Limits(max_parameters=10_000))
