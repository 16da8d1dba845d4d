"""scikit-learn behind a Flask view, as people write it by hand."""

import joblib
import numpy as np
from flask import Flask, request

app = Flask(__name__)
model = joblib.load("model.joblib")


@app.post("/predict")
def predict():
    return {"labels": model.predict(np.array(request.json["rows"])).tolist()}
