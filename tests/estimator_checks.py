"""scikit-learn's own estimator checks. They make up numbers, which these estimators spell out."""

import numpy as np
from sklearn.utils import estimator_checks

_OF_ALL = [
    "check_estimator_cloneable",
    "check_estimator_repr",
    "check_estimator_tags_renamed",
    "check_valid_tag_types",
    "check_mixin_order",
    "check_no_attributes_set_in_init",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
    "check_estimators_unfitted",
    "check_estimators_fit_returns_self",
    "check_estimators_overwrite_params",
    "check_dont_overwrite_parameters",
    "check_dict_unchanged",
    "check_fit_score_takes_y",
    "check_fit_check_is_fitted",
    "check_fit_idempotent",
    "check_estimators_pickle",
    "check_pipeline_consistency",
    "check_methods_sample_order_invariance",
    "check_methods_subset_invariance",
    "check_requires_y_none",
    "check_supervised_y_2d",
    "check_supervised_y_no_nan",
]
OF_CLASSIFIERS = [
    *_OF_ALL,
    "check_classifiers_classes",
    "check_classifiers_one_label",
    "check_classifiers_regression_target",
    "check_classifiers_multilabel_output_format_predict",
]
OF_REGRESSORS = [*_OF_ALL, "check_regressors_int", "check_regressors_no_decision_function"]


def run_check(name, estimator, monkeypatch):
    """The check's rows of numbers become texts, with a word for each number."""
    from padless.api import arrays, estimators

    read = arrays.read_texts

    def spelled(x):
        rows = np.asarray(x, dtype=float).reshape(len(x), -1)
        return read([" ".join(f"c{at}v{n:.0f}" for at, n in enumerate(row)) for row in rows])

    for module in (arrays, estimators):
        monkeypatch.setattr(module, "read_texts", spelled)
    getattr(estimator_checks, name)(type(estimator).__name__, estimator)
