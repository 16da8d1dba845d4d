"""How many labels that were changed at random are among as many suspects, beside cleanlab's."""

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.accuracy_tables import Split, as_csv
from tests.harness import Service, ok

SUSPECTS_TABLES = ("digits", "letter", "banking")
SUSPECTS_HEADER = ("Changed", "classifyd", "cleanlab, on 5 folds of scikit-learn")

_CHANGED = 0.03


def measure_suspects(service: Service, table: Split) -> list[str]:
    random = np.random.default_rng(0)
    classes, targets = np.unique(table.train.label, return_inverse=True)
    changed = random.choice(len(targets), round(_CHANGED * len(targets)), replace=False)
    targets[changed] += random.integers(1, len(classes), len(changed))
    targets %= len(classes)

    network = service.network(as_csv(table.train.assign(label=classes[targets])))
    service.train(network)
    suspects = ok(service.get(f"{network}/versions/1/suspects", params={"limit": len(changed)}))
    ours = [suspect["row"] - 1 for suspect in suspects["items"]]

    rows = table.train.drop(columns="label")
    if rows.select_dtypes("number").empty:
        rows, peer = rows.iloc[:, 0], make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    else:
        network_peer = MLPClassifier(learning_rate_init=0.01, early_stopping=True, random_state=0)
        peer = make_pipeline(StandardScaler(), network_peer)
    probabilities = cross_val_predict(peer, rows, targets, method="predict_proba")
    theirs = np.argsort(get_label_quality_scores(targets, probabilities))[: len(changed)]
    return [str(len(changed)), *(f"{np.isin(changed, each).mean():.1%}" for each in (ours, theirs))]
