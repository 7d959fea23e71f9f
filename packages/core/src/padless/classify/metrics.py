"""A classifier's metrics. A name means the same in every package and command."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from padless.classify.head import Head, Scores, log_probabilities
from padless.data.schema import Schema


def metric_names(schema: Schema) -> list[str]:
    """The first picks the best model, unless the package or the user says otherwise."""
    if schema.task == "regression":
        return ["mse", "pearson", "spearman", "loss"]
    if schema.task == "multi-label":
        return ["micro_f1", "macro_f1", "loss"]
    return ["accuracy", *["f1"] * (len(schema.labels) == 2), "macro_f1", "mcc", "loss"]


def compute_metrics(head: Head, logits: Scores, targets: NDArray[Any]) -> dict[str, float]:
    """`loss` is the plain mean over rows: no class weights, no temperature."""
    loss = {"loss": float(row_losses(logits, targets, head.schema).mean())}
    if not np.isfinite(logits).all():
        return {"loss": float("nan")}
    return loss | answer_metrics(head.decide(logits), targets, head.schema)


def answer_metrics(
    answers: NDArray[Any], targets: NDArray[Any], schema: Schema
) -> dict[str, float]:
    from scipy import stats
    from sklearn.metrics import f1_score, matthews_corrcoef

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about constant answers, which have no correlation
        if schema.task == "regression":
            several = len(targets) > 1
            values = {
                "mse": np.mean((answers - targets) ** 2),
                "pearson": stats.pearsonr(answers, targets)[0] if several else np.nan,
                "spearman": stats.spearmanr(answers, targets)[0] if several else np.nan,
            }
        elif schema.task == "multi-label":
            truth = targets.astype(bool)
            present = np.flatnonzero((truth | answers).any(axis=0))
            values = {
                f"{kind}_f1": f1_score(truth, answers, average=kind, labels=present)
                if len(present)
                else 0.0
                for kind in ("micro", "macro")
            }
        else:
            values = {"accuracy": np.mean(answers == targets)}
            if len(schema.labels) == 2:
                positive = schema.labels.index(schema.positive_label or schema.labels[1])
                values["f1"] = f1_score(targets == positive, answers == positive)
            values["macro_f1"] = f1_score(targets, answers, average="macro")
            values["mcc"] = matthews_corrcoef(targets, answers)
    return {name: float(value) for name, value in values.items()}


def per_class(head: Head, logits: Scores, targets: NDArray[Any]) -> dict[str, dict[str, float]]:
    """Precision, recall, F1 and the number of rows, by label. Empty for regression."""
    from sklearn.metrics import precision_recall_fscore_support

    labels = head.schema.labels
    if not labels:
        return {}
    precision, recall, f1, rows = precision_recall_fscore_support(
        targets.astype(int),
        head.decide(logits).astype(int),
        labels=range(len(labels)),
        zero_division=0,
    )
    return {
        label: {
            "precision": float(precision[index]),
            "recall": float(recall[index]),
            "f1": float(f1[index]),
            "rows": int(rows[index]),
        }
        for index, label in enumerate(labels)
    }


def row_losses(logits: Scores, targets: NDArray[Any], schema: Schema) -> Scores:
    """Cross-entropy in nats (for multi-label, the mean over labels), or the squared error."""
    if schema.task == "regression":
        return np.asarray((logits[:, 0] - targets) ** 2)
    with np.errstate(invalid="ignore"):
        logs = log_probabilities(logits, schema)
    if schema.task == "multi-label":
        return np.asarray(-(logs - (1 - targets) * logits).mean(axis=1))
    return np.asarray(-logs[np.arange(len(targets)), targets])
