"""Models that skl2onnx converts agree with scikit-learn and with ONNX Runtime."""

import numpy as np
import pytest
from skl2onnx import to_onnx
from skl2onnx.common.data_types import StringTensorType
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

from tests.support import assert_same, run_ferrule, run_reference

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

X = np.random.default_rng(0).standard_normal((500, 5)).astype(np.float32)
TARGET = X[:, 0] * X[:, 1] + X[:, 2] - X[:, 3]
LABELS = {2: (TARGET > 0).astype(np.int64), 3: np.array(list("abc"))[np.digitize(TARGET, [-1, 1])]}
TRAINING = slice(150)
FEW = {"n_estimators": 10, "random_state": 0}


def run_converted(estimator, x, **options):
    """Returns Ferrule's outputs, once they are seen to be ONNX Runtime's too."""
    model = to_onnx(estimator, x[:1], **options)
    feeds = {model.graph.input[0].name: x}
    outputs = run_ferrule(model, feeds)
    assert_same(outputs, run_reference(model, feeds), atol=1e-4)
    return outputs


def check_classifier(estimator, x, **options):
    labels, scores = run_converted(estimator, x, **options)
    assert labels.tolist() == estimator.predict(x).tolist()
    if hasattr(estimator, "predict_proba"):
        table = [[row[label] for label in estimator.classes_] for row in scores]
        np.testing.assert_allclose(table, estimator.predict_proba(x), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.LogisticRegression(),
        linear_model.RidgeClassifier(),
        naive_bayes.GaussianNB(),
        tree.DecisionTreeClassifier(random_state=0),
        ensemble.RandomForestClassifier(**FEW),
        ensemble.GradientBoostingClassifier(**FEW),
        ensemble.AdaBoostClassifier(**FEW),
        svm.LinearSVC(),
        svm.SVC(),
        svm.SVC(kernel="poly", probability=True, random_state=0),
        svm.NuSVC(kernel="sigmoid", gamma=0.02),
        neighbors.KNeighborsClassifier(3),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_classifiers(estimator, classes):
    check_classifier(estimator.fit(X[TRAINING], LABELS[classes][TRAINING]), X)


@pytest.mark.parametrize(
    "estimator",
    [
        linear_model.Ridge(),
        ensemble.ExtraTreesRegressor(**FEW),
        ensemble.GradientBoostingRegressor(**FEW),
        svm.SVR(),
        svm.SVR(kernel="linear"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
@pytest.mark.parametrize("rows", [1, 500])
def test_regressors(estimator, rows):
    estimator.fit(X[TRAINING], TARGET[TRAINING])
    (y,) = run_converted(estimator, X[:rows])
    np.testing.assert_allclose(y.ravel(), estimator.predict(X[:rows]), atol=1e-4)


@pytest.mark.parametrize(
    "estimator",
    [svm.OneClassSVM(), ensemble.IsolationForest(n_estimators=3, random_state=0)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_outlier_detectors(estimator):
    estimator.fit(X[TRAINING])
    _, scores = run_converted(estimator, X[150:], target_opset={"": 18, "ai.onnx.ml": 3})
    np.testing.assert_allclose(scores.ravel(), estimator.decision_function(X[150:]), atol=1e-4)


def test_a_pipeline_of_numbers_with_gaps_and_categories():
    x = np.column_stack([np.where(X[:, :4] > 1.5, np.nan, X[:, :4]), np.round(X[:, 4])])
    numbers = make_pipeline(SimpleImputer(), preprocessing.StandardScaler(), PCA(3))
    categories = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer([("numbers", numbers, [0, 1, 2, 3]), ("kinds", categories, [4])])
    steps = columns, SelectKBest(k=6), preprocessing.Normalizer(), linear_model.LogisticRegression()
    check_classifier(make_pipeline(*steps).fit(x[TRAINING], LABELS[3][TRAINING]), x)


def test_a_pipeline_of_text():
    texts = np.array(
        ["The cat sat on the mat", "Dogs bark, cats purr", "Stocks fell", "Bonds rose"]
    )
    pipeline = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), linear_model.LogisticRegression())
    pipeline.fit(texts, [0, 0, 1, 1])
    options = {
        "initial_types": [("x", StringTensorType([None]))],
        "options": {TfidfVectorizer: {"locale": "C"}},
    }
    check_classifier(pipeline, np.array([*texts, "the CAT fell"], dtype=object), **options)
