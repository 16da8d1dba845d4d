"""A model behind a Flask view, as people write it by hand."""

import joblib
import numpy as np
from flask import Flask, request

NAMES = [f"feature_{n}" for n in range(16)]

app = Flask(__name__)
model = joblib.load("model.joblib")


@app.post("/predict")
def predict():
    return {"labels": model.predict(np.array(request.json["rows"])).ravel().tolist()}


@app.post("/predict-named")
def predict_named():
    rows = [[row[name] for name in NAMES] for row in request.json["rows"]]
    return {"labels": model.predict(np.array(rows)).ravel().tolist()}
