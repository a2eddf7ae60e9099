"""Trains scikit-learn, XGBoost and LightGBM models on a made-up table, and exports them.

Arguments choose models.
"""

import sys
from typing import Any

import numpy as np
import onnxmltools
import pandas as pd
import skl2onnx
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from recording import FOLDER, record, record_refusal
from scipy.special import expit
from sklearn import ensemble, linear_model, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier

np.random.seed(4)
ROWS, CASES = 400, 20
X = (np.random.normal(size=(ROWS, 4)) * 8).round().astype(np.float32) / 8
KIND = np.random.randint(0, 5, ROWS)
LEVEL = X[:, 0] - X[:, 1] * X[:, 2] + KIND % 2 + np.random.normal(size=ROWS) / 2
Y = (LEVEL > 0.5).astype(int)
GAPS = np.where(np.random.random(X.shape) < 0.2, np.nan, X).astype(np.float32)
TABLE = pd.DataFrame({
    "Air temperature [K]": GAPS[:, 0], "torque": X[:, 1], "type": np.array(list("LMHäX"))[KIND], "line": KIND % 3 + 10,
})
SMALL = {"n_estimators": 9, "max_depth": 3}


def convert(model: Any, data: Any, **options: Any) -> Any:
    declared = [("x", FloatTensorType([None, data.shape[1]]))]
    if type(model).__name__.startswith("XGB"):
        return onnxmltools.convert_xgboost(model, initial_types=declared)
    if type(model).__name__.startswith("LGBM"):
        return onnxmltools.convert_lightgbm(model, initial_types=declared, **options)
    return skl2onnx.to_onnx(model, data[:1], **options)


def export(name: str, model: Any, data: Any = X, target: Any = Y, settings: str = "", column: int = 1, refusal: str = "", **options: Any) -> None:
    if name not in (sys.argv[1:] or [name]):
        return
    model.fit(data, target, **options.pop("fit", {}))
    file, cases = FOLDER / f"table_{name}.onnx", data[:CASES]
    try:
        file.write_bytes(convert(model, data, **options).SerializeToString())
    except Exception as error:  # the exporters cannot write everything
        print(f"skipped {name}: {str(error)[:200]!r}")
        return
    if refusal:
        record_refusal(file, refusal, settings)
        return
    if "raw" in settings:
        outputs = model.predict(cases)
    elif "logit" in settings:
        outputs = expit(model.decision_function(cases))
    else:
        outputs = model.predict_proba(cases)[:, column]
    rows = [[None if pd.isna(v) else v for v in row] for row in pd.DataFrame(cases).astype(object).to_numpy().tolist()]
    record(file, rows, outputs, settings, list(data.columns) if isinstance(data, pd.DataFrame) else None)


def logistic(*steps: Any) -> Any:
    return make_pipeline(*steps, linear_model.LogisticRegression())


def columns(encoder: Any) -> Any:
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler())
    return make_column_transformer((numbers, ["Air temperature [K]", "torque"]), (encoder, ["type", "line"]))


def main() -> None:
    p, e = preprocessing, ensemble
    export("scalers", logistic(p.MinMaxScaler(clip=True), p.RobustScaler(), p.MaxAbsScaler(), p.Normalizer(), PCA(3), SelectKBest(k=2)))
    export("polynomial", logistic(p.PolynomialFeatures(2), p.PowerTransformer()))
    export("bins", logistic(p.KBinsDiscretizer(3, encode="onehot-dense"), p.Binarizer(threshold=0.5)))
    export("one_hot", logistic(columns(p.OneHotEncoder(handle_unknown="ignore"))), TABLE, settings="impute: true")
    export("one_hot_strict", logistic(columns(p.OneHotEncoder(drop="first"))), TABLE, settings="impute: true", target_opset=12)
    export("ordinal", make_pipeline(columns(p.OrdinalEncoder()), e.RandomForestClassifier(**SMALL)), TABLE, settings="impute: true")
    export("double", logistic(p.StandardScaler()), X.astype(np.float64))
    export("no_zipmap", linear_model.LogisticRegression(), options={"zipmap": False}, target_opset=9)
    export("text_labels", MLPClassifier((4,), "tanh"), target=np.array(["ok", "fail"])[Y], settings="class: fail", column=0, options={"zipmap": False})
    export("unclear_labels", linear_model.LogisticRegression(), target=np.array(["ok", "fail"])[Y], refusal='classes are "fail" and "ok"')
    export("clear_labels", linear_model.LogisticRegression(), target=np.array(["normal", "worn"])[Y])
    export("three_classes", linear_model.LogisticRegression(), target=np.digitize(LEVEL, [0, 1]) + 5, settings="class: 7", column=2)
    export("boolean_labels", DecisionTreeClassifier(max_depth=5), target=Y == 1)
    export("sgd", linear_model.SGDClassifier("log_loss", alpha=0.1))
    export("linear_svc", LinearSVC(), settings="logit: true")
    export("ridge_classifier", linear_model.RidgeClassifier(), refusal="logit: true")
    export("ridge", linear_model.Ridge(), target=LEVEL, settings="raw: true")
    export("naive_bayes", GaussianNB())
    export("calibrated", CalibratedClassifierCV(LinearSVC(), cv=2))
    export("isotonic", CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2), refusal="isotonic calibration")
    with_margins = {
        "linear": linear_model.LogisticRegression(), "boosting": e.GradientBoostingClassifier(n_estimators=2),
        "sgd": linear_model.SGDClassifier("log_loss"), "adaboost": e.AdaBoostClassifier(n_estimators=2),
    }
    for name, last in with_margins.items():
        export(f"calibrated_{name}_pipeline", CalibratedClassifierCV(make_pipeline(p.StandardScaler(), last), cv=2), refusal="uses margins")
    export("calibrated_twice", CalibratedClassifierCV(SVC(probability=True), cv=2), X[:40], Y[:40], refusal="uses margins")
    export("calibrated_boosting", CalibratedClassifierCV(e.GradientBoostingClassifier(n_estimators=2), cv=2))
    export("calibrated_bayes_pipeline", CalibratedClassifierCV(make_pipeline(p.StandardScaler(), GaussianNB()), cv=2))
    export("calibrated_last_step", make_pipeline(p.StandardScaler(), CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2)))
    export("lda", LinearDiscriminantAnalysis(), refusal="LinearDiscriminantAnalysis")
    export("lda_double", LinearDiscriminantAnalysis(), X.astype(np.float64), refusal="LinearDiscriminantAnalysis")
    export("lda_margin", LinearDiscriminantAnalysis(), settings="logit: true", options={"raw_scores": True})
    export("lda_three_classes", LinearDiscriminantAnalysis(), target=np.digitize(LEVEL, [0, 1]), settings="class: 1")
    export("extra_trees", e.ExtraTreesClassifier(**SMALL), options={"zipmap": False})
    export("forest_regressor", e.RandomForestRegressor(**SMALL), target=LEVEL, settings="raw: true")
    export("boosting", e.GradientBoostingClassifier(**SMALL))
    export("histogram_boosting", e.HistGradientBoostingClassifier(max_iter=9, max_depth=3), GAPS, settings="impute: true")
    export("adaboost", e.AdaBoostClassifier(n_estimators=3))
    export("bagging", e.BaggingClassifier(DecisionTreeClassifier(max_depth=3), 3))
    members = [("line", linear_model.LogisticRegression()), ("tree", DecisionTreeClassifier(max_depth=3))]
    export("voting", e.VotingClassifier(members, voting="soft", flatten_transform=False))
    export("calibrated_voting", CalibratedClassifierCV(e.VotingClassifier(members, voting="soft", flatten_transform=False), cv=2))
    export("stacking", e.StackingClassifier(members))
    export("svc", SVC(), X[:40], Y[:40], settings="logit: true")
    export("svc_no_zipmap", SVC(kernel="sigmoid"), X[:40], Y[:40], settings="logit: true", options={"zipmap": False})
    export("svc_linear", SVC(kernel="linear", probability=True), X[:40], Y[:40])
    export("svc_calibrated", CalibratedClassifierCV(SVC(kernel="poly", coef0=1), cv=2), X[:40], Y[:40])
    export("svr", SVR(), X[:40], LEVEL[:40], settings="raw: true")
    export("neighbours", KNeighborsClassifier(), X[:20], Y[:20], refusal="operator TopK")
    export("xgboost_gaps", XGBClassifier(**SMALL), GAPS, (LEVEL > 1.5).astype(int), settings="impute: true")
    export("xgboost_forest", XGBRFClassifier(**SMALL))
    export("xgboost_regressor", XGBRegressor(**SMALL), target=LEVEL, settings="raw: true")
    export("lightgbm_gaps", LGBMClassifier(**SMALL, verbose=-1), GAPS, settings="impute: true", zipmap=False)
    export("lightgbm_categories", LGBMClassifier(**SMALL, verbose=-1, min_data_per_group=5), np.c_[X, KIND].astype(np.float32), fit={"categorical_feature": [4]})
    export("lightgbm_forest", LGBMClassifier(boosting_type="rf", **SMALL, verbose=-1, subsample=0.7, subsample_freq=1), refusal="rf mode")
    export("lightgbm_regressor", LGBMRegressor(**SMALL, verbose=-1), target=LEVEL, settings="raw: true")


if __name__ == "__main__":
    main()
