"""Other classifiers on their default settings, each given the table as its users would."""

import time
import warnings
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

REFERENCE = "sklearn_mlp"


def timed_fit(peer: Any, rows: Any, labels: Any) -> float:
    """Seconds that the fit takes on one thread."""
    unconverged = warnings.catch_warnings(action="ignore", category=ConvergenceWarning)
    with threadpool_limits(1), unconverged:
        start = time.perf_counter()
        peer.fit(rows, labels)
        return time.perf_counter() - start


def _as_matrix() -> Any:
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    categories = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (categories, make_column_selector(dtype_exclude="number")),
    )


def _categories_as_text(rows: pd.DataFrame) -> pd.DataFrame:
    names = rows.select_dtypes("category").columns
    return rows.assign(**{name: rows[name].astype(object).fillna("").map(str) for name in names})


def _catboost(rows: pd.DataFrame) -> Any:
    from catboost import CatBoostClassifier

    categories = tuple(rows.select_dtypes("category").columns)
    quiet = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
    classifier = CatBoostClassifier(cat_features=categories, **quiet)
    return make_pipeline(FunctionTransformer(_categories_as_text), classifier)


def _realmlp(rows: pd.DataFrame) -> Any:
    from pytabkit import RealMLP_TD_Classifier

    medians = rows.median(numeric_only=True)
    classifier = RealMLP_TD_Classifier(device="cpu", n_threads=1, random_state=0)
    return make_pipeline(FunctionTransformer(lambda each: each.fillna(medians)), classifier)


def _torch(_: pd.DataFrame) -> Any:
    from benchmarks.peers_torch import TorchNetwork

    return make_pipeline(_as_matrix(), TorchNetwork())


def _lightgbm(_: pd.DataFrame) -> Any:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


def _logistic(**options: Any) -> Any:
    search = {"scoring": "neg_log_loss", "use_legacy_attributes": False, "l1_ratios": [0]}
    return make_pipeline(_as_matrix(), LogisticRegressionCV(**search | options))


class _AutoGluon:
    """Its default preset, on one core."""

    def fit(self, rows: pd.DataFrame, labels: Any) -> None:
        from autogluon.tabular import TabularPredictor

        self._folder = TemporaryDirectory()
        self._predictor = TabularPredictor("label", path=self._folder.name, verbosity=0)
        self._predictor.fit(rows.assign(label=labels), num_cpus=1)
        self.classes_ = np.unique(labels)

    def predict_proba(self, rows: pd.DataFrame) -> Any:
        return (
            self._predictor.predict_proba(rows).reindex(columns=self.classes_, fill_value=0).values
        )


PEERS: dict[str, Callable[[pd.DataFrame], Any]] = {
    REFERENCE: lambda _: make_pipeline(_as_matrix(), MLPClassifier(random_state=0)),
    "hist_gb": lambda _: HistGradientBoostingClassifier(random_state=0),
    "torch_mlp": _torch,
    "logistic": lambda _: _logistic(),
    "lasso": lambda _: _logistic(l1_ratios=[1], solver="liblinear", random_state=0),
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    "realmlp": _realmlp,
    "autogluon": lambda _: _AutoGluon(),
}
