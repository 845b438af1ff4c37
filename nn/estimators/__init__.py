"""scikit-learn estimators. They need scikit-learn: the `sklearn` extra."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..data.checks import precision, whole_number
from ..data.frames import warn_if_misaligned
from ..data.samples import Floats
from ..layers import MLP, Activation
from ..losses import Loss, binary_cross_entropy_with_logits, cross_entropy, mse
from ..training.validation import stratified
from .inputs import class_numbers, dense, indicators, refuse_large_sparse, rows_that_count
from .standardised import Scaling, Settings, StandardisedTraining

__all__ = ["MLPClassifier", "MLPRegressor"]
_LEAST_UPDATES = 2000


class _Network(BaseEstimator):  # type: ignore[misc]
    """What the two estimators share: an `nn.MLP`, trained with Adam on standardised columns."""

    model_: MLP
    _training: StandardisedTraining | None = None
    dtype: DTypeLike = "float64"  # for a pickle that has none

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (64,),
        activation: Activation = "relu",
        *,
        lr: float = 1e-3,
        weight_decay: float = 1e-4,
        batch_size: int = 32,
        epochs: int | None = None,
        patience: int | None = None,
        validation_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = None,
        dtype: DTypeLike = "float64",
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.lr = lr
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.epochs = epochs
        self.patience = patience
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.dtype = dtype

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _read(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, **options: bool
    ) -> tuple[Floats, NDArray[Any]]:
        warn_if_misaligned(X, y)
        warn_if_misaligned(X, sample_weight, name="sample_weight")
        refuse_large_sparse(X, "X")
        refuse_large_sparse(y, "y")
        rows, targets = validate_data(
            self, X, dense(y), accept_sparse="csr", multi_output=True, dtype=np.float64, **options
        )
        return dense(rows), targets

    def _train(
        self,
        X: Floats,
        y: NDArray[Any],
        sample_weight: ArrayLike | None,
        n_out: int,
        loss: Loss,
        is_partial: bool,
    ) -> None:
        batch_size = whole_number("batch_size", self.batch_size)
        settings = Settings(loss, self.lr, self.weight_decay, batch_size, precision(self.dtype))
        X, y, weights = rows_that_count(X, y, sample_weight)
        is_new = not (is_partial and hasattr(self, "model_"))
        if not is_new and n_out != (before := len(self.model_.layers[-1].neurons)):
            raise ValueError(f"y has {n_out} columns, but the earlier y had {before}")
        training = None if is_new else self._training
        if training is None:  # as also in a pickle from release 0.1
            seed = int(check_random_state(self.random_state).randint(2**31 - 1))
            targets = _scaling(y, weights) if loss is mse else None
            training = StandardisedTraining(_scaling(X, weights), targets, seed)
        sizes = [*np.atleast_1d(self.hidden_layer_sizes).tolist(), n_out]
        model = (
            MLP(X.shape[1], sizes, self.activation, seed=training.seed) if is_new else self.model_
        )
        stopping = None if is_partial else self._when_to_stop(len(X), settings.batch_size)
        if stopping and self.patience is not None and loss is cross_entropy:
            stopping["validation"] = stratified(y, self.validation_fraction, training.seed)
        history = training.run(model, is_new, (X, y, weights), settings, stopping)
        self.model_, self._training = model, training
        if is_new:
            self.history_ = history
        else:
            self.history_.loss += history.loss

    def _when_to_stop(self, n_rows: int, batch_size: int) -> dict[str, Any]:
        updates = math.ceil(n_rows / batch_size)
        return {
            "epochs": max(100, _LEAST_UPDATES // updates) if self.epochs is None else self.epochs,
            "validation": None if self.patience is None else self.validation_fraction,
            "patience": self.patience,
        }

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        refuse_large_sparse(X, "X")
        rows = dense(validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64))
        return self.model_.predict(rows).reshape(len(rows), -1)


def _scaling(columns: Floats, weights: Floats | None) -> Scaling:
    scaler = StandardScaler().fit(columns, sample_weight=weights)
    return Scaling(scaler.mean_, scaler.scale_)


class MLPRegressor(RegressorMixin, _Network):  # type: ignore[misc]
    """A scikit-learn regressor: an `nn.MLP`, trained with Adam on the mean squared error.

    The columns of `X` and `y` are standardised for training. That scaling is then folded into the
    weights, so the trained network takes and gives the data's own units.

    Args:
        hidden_layer_sizes: The number of neurons in each hidden layer, or one number for one layer.
        activation: The activation of the hidden layers: "identity", "relu", "sigmoid", "softplus",
            "step", "tanh", or any function of one `Value`.
        lr: Adam's learning rate.
        weight_decay: The strength of Adam's L2 penalty.
        batch_size: The number of rows in each update.
        epochs: The number of passes over the data. `None` means 100, or as many more as it takes to
            make 2,000 updates.
        patience: Stop after this many epochs with no better validation loss, and keep the best.
        validation_fraction: The share of the rows to hold out for that. Rows are held out only if
            `patience` is set.
        random_state: Fixes the starting weights and the order of the rows.
        dtype: "float64", or "float32" to train in single precision.

    After training, `model_` is the `nn.MLP` and `history_` is its `nn.History`, whose losses are in
    the standardised units.

    >>> from nn.estimators import MLPRegressor
    >>> X, y = [[0], [1], [2]], [1, 3, 5]
    >>> regressor = MLPRegressor(2, "identity", lr=0.1, epochs=100, random_state=0).fit(X, y)
    >>> regressor.predict([[3]]).round().tolist()
    [7.0]
    """

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network, and return the estimator.

        Args:
            X: The inputs, with a row for each sample. A sparse matrix is made dense.
            y: A target for each row, or a column for each of several targets.
            sample_weight: How much each row counts in the loss, the scaling and the validation
                loss. Only the ratios within one call matter, and a row of weight 0 is left out.

        >>> from nn.estimators import MLPRegressor
        >>> MLPRegressor(2, "identity", epochs=1).fit([[0], [1], [2]], [1, 3, 5]).model_
        MLP(Layer(1, 2, 'identity'), Layer(2, 1, 'identity'))
        """
        return self._fit(X, y, sample_weight, is_partial=False)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one more epoch, on these rows, and return the estimator.

        It continues from `fit` or from an earlier call, even after pickling, and ignores `epochs`
        and `patience`. It keeps Adam's state and the scaling from the first call, so make the first
        rows many and typical.

        Args:
            X: The inputs, with a row for each sample.
            y: The targets, as for `fit`.
            sample_weight: How much each row counts, as for `fit`.

        >>> from nn.estimators import MLPRegressor
        >>> regressor = MLPRegressor(2, "identity").partial_fit([[0], [1], [2]], [1, 3, 5])
        >>> len(regressor.partial_fit([[3], [4], [5]], [7, 9, 11]).history_.loss)
        2
        """
        return self._fit(X, y, sample_weight, is_partial=True)

    def _fit(self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, is_partial: bool) -> Self:
        is_new = not (is_partial and hasattr(self, "model_"))
        rows, targets = self._read(X, y, weights, reset=is_new, y_numeric=True)
        columns = targets.reshape(len(rows), -1).astype(float)
        self._train(rows, columns, weights, columns.shape[1], mse, is_partial)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Predict the target for each row of `X`. With several targets, each has a column.

        >>> from nn.estimators import MLPRegressor
        >>> regressor = MLPRegressor(2, "identity", epochs=1).fit([[0], [1], [2]], [1, 3, 5])
        >>> regressor.predict([[3], [4]]).shape
        (2,)
        """
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class MLPClassifier(ClassifierMixin, _Network):  # type: ignore[misc]
    """A scikit-learn classifier: an `nn.MLP`, trained with Adam on the cross-entropy.

    The columns of `X` are standardised for training. That scaling is then folded into the weights,
    so the trained network takes the data's own units.

    Args:
        hidden_layer_sizes: The number of neurons in each hidden layer, or one number for one layer.
        activation: The activation of the hidden layers: "identity", "relu", "sigmoid", "softplus",
            "step", "tanh", or any function of one `Value`.
        lr: Adam's learning rate.
        weight_decay: The strength of Adam's L2 penalty.
        batch_size: The number of rows in each update.
        epochs: The number of passes over the data. `None` means 100, or as many more as it takes to
            make 2,000 updates.
        patience: Stop after this many epochs with no better validation loss, and keep the best.
        validation_fraction: The share of the rows to hold out for that, taken from each class in
            proportion. Rows are held out only if `patience` is set.
        random_state: Fixes the starting weights and the order of the rows.
        dtype: "float64", or "float32" to train in single precision.

    After training, `model_` is the `nn.MLP`, whose outputs are logits, and `history_` is its
    `nn.History`. `classes_` has the labels, in the order of the columns of `predict_proba`.

    >>> from nn.estimators import MLPClassifier
    >>> classifier = MLPClassifier(2, "identity", lr=0.1, epochs=20, random_state=0)
    >>> classifier.fit([[0], [1]], ["no", "yes"]).predict([[1]]).tolist()
    ['yes']
    """

    classes_: NDArray[Any]
    _is_multilabel = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Train a new network, and return the estimator.

        Args:
            X: The inputs, with a row for each sample. A sparse matrix is made dense.
            y: A label for each row. If a row can have several labels, a dense or sparse matrix of
                0s and 1s, with a column for each label.
            sample_weight: How much each row counts in the loss, the scaling and the validation
                loss. Only the ratios within one call matter, and a row of weight 0 is left out.

        >>> from nn.estimators import MLPClassifier
        >>> classifier = MLPClassifier(2, "identity", epochs=1).fit([[0], [1]], ["no", "yes"])
        >>> classifier.classes_.tolist()
        ['no', 'yes']
        """
        return self._fit(X, y, sample_weight, None, is_partial=False)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        classes: ArrayLike | None = None,
    ) -> Self:
        """Train for one more epoch, on these rows, and return the estimator.

        It continues from `fit` or from an earlier call, even after pickling, and ignores `epochs`
        and `patience`. It keeps Adam's state and the scaling from the first call, so make the first
        rows many and typical.

        Args:
            X: The inputs, with a row for each sample.
            y: The labels, as for `fit`.
            sample_weight: How much each row counts, as for `fit`.
            classes: Every label that can occur. The first call needs it, since later rows may have
                other labels.

        >>> from nn.estimators import MLPClassifier
        >>> classifier = MLPClassifier(2, "identity")
        >>> classifier.partial_fit([[0], [1]], [0, 0], classes=[0, 1]).classes_.tolist()
        [0, 1]
        """
        named = None if classes is None else np.unique(classes)
        if hasattr(self, "model_"):
            if named is not None and not np.array_equal(named, self.classes_):
                raise ValueError(f"classes is {named}, but was {self.classes_} in an earlier call")
            named = self.classes_
        return self._fit(X, y, sample_weight, named, is_partial=True)

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        weights: ArrayLike | None,
        classes: NDArray[Any] | None,
        is_partial: bool,
    ) -> Self:
        is_new = not (is_partial and hasattr(self, "model_"))
        rows, labels = self._read(X, y, weights, reset=is_new)
        is_multilabel = labels.ndim == 2 and labels.shape[1] > 1
        if not is_new and is_multilabel != self._is_multilabel:
            before = "a column for each label" if self._is_multilabel else "one label for each row"
            raise ValueError(f"y has shape {labels.shape}, but the earlier y had {before}")
        if is_multilabel:
            targets, loss = indicators(labels), binary_cross_entropy_with_logits
            if is_new and classes is not None and len(classes) != labels.shape[1]:
                raise ValueError(f"y has {labels.shape[1]} columns, but classes is {classes}")
            self._train(rows, targets, weights, labels.shape[1], loss, is_partial)
            classes = np.arange(labels.shape[1]) if classes is None else classes
        else:
            labels = column_or_1d(labels, warn=True)
            if classes is None:
                if is_partial:
                    raise ValueError(
                        "classes must be passed on the first call to partial_fit, since later rows "
                        "may have other labels: partial_fit(X, y, classes=np.unique(all_labels))"
                    )
                classes = np.unique(labels)
            check_classification_targets(labels)
            numbers = class_numbers(labels, classes)
            self._train(rows, numbers, weights, len(classes), cross_entropy, is_partial)
        self.classes_, self._is_multilabel = classes, is_multilabel
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the most likely label for each row of `X`.

        After training on several labels for each row, it gives a dense array of 0s and 1s, with a
        column for each label.

        >>> from nn.estimators import MLPClassifier
        >>> classifier = MLPClassifier(2, "identity", lr=0.1, epochs=20, random_state=0)
        >>> classifier.fit([[0], [1]], ["no", "yes"]).predict([[0], [1]]).tolist()
        ['no', 'yes']
        """
        logits = self._outputs(X)
        if self._is_multilabel:
            return (logits > 0.0).astype(int)
        return np.asarray(self.classes_[logits.argmax(axis=1)])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Give the probability of each of `classes_`, for each row of `X`.

        Each row adds up to 1, unless a sample can have several labels.

        >>> from nn.estimators import MLPClassifier
        >>> classifier = MLPClassifier(2, "identity", epochs=1).fit([[0], [1]], ["no", "yes"])
        >>> classifier.predict_proba([[0.5]]).shape
        (1, 2)
        """
        if self._is_multilabel:
            return np.exp(self.predict_log_proba(X))
        logits = self._outputs(X)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        """Give the logarithm of `predict_proba(X)`. It is finite even where that rounds to 0.

        >>> from nn.estimators import MLPClassifier
        >>> classifier = MLPClassifier(2, "identity", epochs=1).fit([[0], [1]], ["no", "yes"])
        >>> float(classifier.predict_log_proba([[1e6]]).min()) > float("-inf")
        True
        """
        logits = self._outputs(X)
        if self._is_multilabel:
            return -np.logaddexp(0.0, -logits)
        shifted = logits - logits.max(axis=1, keepdims=True)
        return np.asarray(shifted - np.logaddexp.reduce(shifted, axis=1, keepdims=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
