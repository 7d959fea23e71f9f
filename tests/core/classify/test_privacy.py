"""Only the report and its quoted rows hold the user's text."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from padless.report.pages import run_page
from padless.report.run import ReportedRun
from padless.studies.baseline import Baseline
from padless.tokens.ngrams import HashedNgrams, hash_terms
from planted import PLANTED, files_with_secrets
from toy import Toy, reviews

pytestmark = pytest.mark.slow

ROWS = [*reviews(80), (f"{PLANTED} awful awful", "good")]


@pytest.mark.parametrize("kind", [Baseline, Toy])
@pytest.mark.parametrize("flags", [{}, {"folds": 2}])
def test_a_planted_row_is_in_no_model_and_no_record(kind, flags, tmp_path):
    kind(out=tmp_path, **flags).train(ROWS, test=[(f"{PLANTED} lovely", "bad")])
    assert set(files_with_secrets(tmp_path)) <= {"quoted_rows.json", "report.html"}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("This report quotes rows") < page.index('id="verdict"') < page.index("Zebed")
    (tmp_path / "quoted_rows.json").unlink()
    page = run_page(ReportedRun.read(tmp_path))
    assert "Confusion matrix" in page and "Zebed" not in page and "quotes rows" not in page


def test_a_rows_own_number_cannot_be_guessed_from_the_hashes(tmp_path):
    shared = [(f"{text} call 95588123", label) for text, label in reviews(4)]
    Baseline(out=tmp_path).train(ROWS + shared)
    stored = np.concatenate([one.hashes for one in Baseline.load(tmp_path).predictor.model.ngrams])
    guesses = hash_terms(["13812345678", "49291", "048817", "95588123"])
    assert np.isin(guesses, stored).tolist() == [False, False, False, True]


@pytest.mark.parametrize("grams", [("word", 1, 2), ("char_wb", 2, 5), ("char", 1, 3)])
@pytest.mark.parametrize("most", [50, 10_000])
def test_hashed_features_are_scikit_learns(grams, most):
    texts = [t for t, _ in reviews(40)] + ["房间很干净", "The\tROOM,\u00a0the  room\r\nİ ΟΔΟΣ"]
    new = ["an unheard-of room", "", "很干净", " ", "Room room ΟΔΟΣ İ"]
    options = {"ngram_range": grams[1:], "sublinear_tf": True, "max_features": most}
    plain = TfidfVectorizer(analyzer=grams[0], **options).fit(texts)
    hashed, features = HashedNgrams.fit(texts, grams, most)
    order = hash_terms(plain.get_feature_names_out()).argsort()
    for found, given in ((features, texts), *((hashed.transform(x), x) for x in (new, ["", " "]))):
        expected = plain.transform(given).toarray()[:, order]
        np.testing.assert_allclose(found.toarray(), expected, atol=1e-6)
