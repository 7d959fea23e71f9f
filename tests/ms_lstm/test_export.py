import hashlib
import json

import numpy as np
import pytest

from ms_lstm import Classifier, export, onnx_graph
from ms_lstm.architecture import Architecture, Description, first_weights
from ms_lstm.lstm import LstmModel
from ms_lstm.model import Network
from ms_lstm.runtime import Tensor, ms, nn
from padless import UserError
from padless.models.predictor import Predictor
from padless.tokens.words import tokenize


def test_an_export_holds_all_that_a_prediction_needs(trained, command, tmp_path):
    folder = tmp_path / "shipped"
    status, out, _ = command("export", trained.run, "--out", folder, "--json")
    assert (status, json.loads(out)["agreement"]) == (0, 1)
    assert json.loads(out)["max_difference"] < 1e-5

    text = "We so very HOTEL, zebra!"
    known = (folder / "vocabulary.txt").read_text(encoding="utf-8").split()
    hashes = [hashlib.sha256(token.encode()).hexdigest()[:16] for token in tokenize(text)]
    ids = np.array([[known.index(one) if one in known else 1] for one in hashes], np.int32)
    graph = nn.GraphCell(ms.load(str(folder / "model.mindir")))
    logits = graph(Tensor(ids), Tensor([len(ids)], ms.int32)).asnumpy()[0]
    head = json.loads((folder / "padless.json").read_text())
    odds = np.exp(logits.astype(float) / head["temperature"])
    found = dict(zip(head["schema"]["labels"], odds / odds.sum(), strict=True))
    expected = Classifier.load(trained.run).predict(text)[0].probabilities
    assert found == pytest.approx(expected, abs=1e-5)

    with pytest.raises(UserError, match="is an export"):
        Classifier.load(folder)


@pytest.mark.parametrize("shape", [(2, True, "max"), (2, False, "last")], ids=str)
def test_other_architectures_export_too(shape, trained, tmp_path):
    source = Classifier.load(trained.run).predictor
    vocabulary = source.model.description.vocabulary
    architecture = Architecture(len(vocabulary), 4, 4, *shape, 3)
    network = Network(architecture, first_weights(architecture, vocabulary, None, 0))
    scorer = LstmModel(Description(architecture, vocabulary, 40), network)
    result = export.export_model(Predictor(source.head, scorer), tmp_path / "out")
    assert result.max_difference < 1e-5


def test_an_export_that_disagrees_fails_and_is_not_kept(trained, command, tmp_path, monkeypatch):
    def write_shuffled(folder, description, write=export.write_description):
        write(folder, description)
        file = folder / "vocabulary.txt"
        file.write_bytes(b"\n".join(reversed(file.read_bytes().split())))

    monkeypatch.setattr(export, "write_description", write_shuffled)
    status, _, err = command("export", trained.run, "--out", tmp_path / "out")
    assert (status, "disagrees with the model" in err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_graph_with_its_words_in_other_rows_is_not_kept(trained, tmp_path, monkeypatch):
    def with_rows_swapped(shape, weights, build=onnx_graph.onnx_graph):
        return build(shape, weights | {"embedding": weights["embedding"][::-1]})

    monkeypatch.setattr(onnx_graph, "onnx_graph", with_rows_swapped)
    with pytest.raises(UserError, match="disagrees with the model"):
        Classifier.load(trained.run).export(tmp_path / "out", onnx=True)
    assert not list(tmp_path.iterdir())


def test_an_export_never_replaces_other_files(trained):
    with pytest.raises(UserError, match="something other than an export"):
        Classifier.load(trained.run).export(trained.run / "best_model")
    assert (trained.run / "best_model" / "model.ckpt").exists()
