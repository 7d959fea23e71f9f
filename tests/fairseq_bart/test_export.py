"""To and from transformers, and from checkpoints that stock fairseq wrote."""

import fairseq_bart.engine  # noqa: F401  # isort: skip

import argparse
import json
import shutil

import pytest
import torch
from fairseq import checkpoint_utils
from fairseq.data import Dictionary
from fairseq.data.encoders.gpt2_bpe_utils import get_encoder
from fairseq.models.bart import BARTModel
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, BartConfig
from transformers import BartForConditionalGeneration as Theirs

from fairseq_bart.corpus.options import NoiseOptions
from fairseq_bart.corpus.vocabulary import PAD
from fairseq_bart.engine.bart import build_task, load_bart
from fairseq_bart.engine.options import parse_options
from fairseq_bart.engine.unpadded import collate
from fairseq_bart.engine.weights import checkpoint_types
from fairseq_bart.fill import fill_text
from fairseq_bart.model.architecture import Architecture
from fairseq_bart.model.sources import find_source
from fairseq_bart.noise import noised_samples


@pytest.fixture(scope="module")
def batch(prepared):
    samples = noised_samples(prepared, "valid", NoiseOptions(), 48, 1)
    return collate([samples.get(index) for index in range(4)])


@torch.no_grad()
def difference(fairseq_model, transformers_model, batch):
    inputs = batch["net_input"]
    ours = fairseq_model.eval()(**inputs)[0]
    theirs = transformers_model.eval()(
        input_ids=inputs["src_tokens"],
        attention_mask=inputs["src_tokens"] != PAD,
        decoder_input_ids=inputs["prev_output_tokens"],
    ).logits
    assert ours.std() > 0.1
    return (ours - theirs[..., : ours.shape[-1]])[batch["target"] != PAD].abs().max()


def shaken(model):
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return model


def stock_checkpoint(folder, vocabulary, *options):
    """In the layout of the released ones: options under "args", and every copy of the weights."""
    arguments = parse_options(Architecture(32, 1, 2, 2, 4, 40, 48, 64), options)
    model = shaken(BARTModel.build_model(arguments, build_task(arguments, vocabulary)))
    model.load_state_dict(model.state_dict())
    vocabulary.save_for_fairseq(folder)
    torch.save({"args": arguments, "model": model.state_dict()}, folder / "model.pt")
    return model


def test_best_model_agrees_with_the_checkpoint_as_stock_fairseq_loads_it(trained, batch):
    step = json.loads((trained.run / "run.json").read_text())["results"]["best_step"]
    folder = trained.run / f"checkpoints/step-{step:08d}"
    with checkpoint_types():
        [model], _, _ = checkpoint_utils.load_model_ensemble_and_task(
            [str(folder / "checkpoint.pt")], {"data": str(folder)}
        )
    exported, report = AutoModelForSeq2SeqLM.from_pretrained(
        trained.run / "best_model", output_loading_info=True
    )
    assert not any(report.values())
    assert difference(model, exported, batch) < 1e-4


def test_token_ids_are_fairseqs_with_the_mask_included(trained, prepared):
    bpe = get_encoder(prepared.folder / "encoder.json", prepared.folder / "vocab.bpe")
    dictionary = Dictionary.load(str(prepared.folder / "dict.txt"))
    dictionary.add_symbol("<mask>")
    before, after = (" ".join(map(str, bpe.encode(text))) for text in ("In 1901 the", " it. 你好"))
    expected = dictionary.encode_line(f"<s> {before} <mask> {after}", add_if_not_exist=False)
    tokenizer = AutoTokenizer.from_pretrained(trained.run / "best_model")
    assert tokenizer("In 1901 the <mask> it. 你好")["input_ids"] == expected.tolist()
    assert len(tokenizer) == len(dictionary)


@pytest.mark.parametrize(
    "config", [{}, {"scale_embedding": True, "activation_function": "gelu_new"}]
)
def test_a_transformers_model_gives_the_same_logits_in_fairseq(prepared, batch, tmp_path, config):
    sizes = vars(Architecture(32, 2, 1, 4, 2, 48, 40, 64)) | config
    theirs = shaken(Theirs(BartConfig(vocab_size=len(prepared.vocabulary), **sizes)))
    theirs.save_pretrained(tmp_path)
    prepared.vocabulary.save_for_transformers(tmp_path, 64)
    assert difference(load_bart(find_source(str(tmp_path))).model, theirs, batch) < 1e-4


@pytest.mark.parametrize("fillers", [0, 7])
def test_export_converts_a_stock_checkpoint(cli, prepared, batch, tmp_path, fillers):
    entries = (*prepared.vocabulary.entries, *((f"madeupword{n:04}", 0) for n in range(fillers)))
    vocabulary = type(prepared.vocabulary)(
        entries, prepared.vocabulary.encoder, prepared.vocabulary.merges
    )
    model = stock_checkpoint(tmp_path, vocabulary)
    done = cli("export", tmp_path / "model.pt", "--out", tmp_path / "out", "--json")
    assert done.json["max_logit_difference"] < 1e-4
    assert difference(model, Theirs.from_pretrained(tmp_path / "out"), batch) < 1e-4
    mask = AutoTokenizer.from_pretrained(tmp_path / "out").mask_token_id
    assert mask == prepared.vocabulary.mask + fillers
    assert "left alone" in cli("export", tmp_path, "--out", tmp_path / "out", status=2).err


def test_export_names_what_is_wrong_with_a_checkpoint(cli, prepared, tmp_path):
    def refusal():
        return cli("export", tmp_path / "model.pt", "--out", tmp_path / "out", status=2).err

    stock_checkpoint(tmp_path, prepared.vocabulary, "--encoder-normalize-before")
    assert "--encoder-normalize-before" in refusal()
    stock_checkpoint(tmp_path, prepared.vocabulary)
    (tmp_path / "dict.txt").write_text("1 1\n2 1\n")
    assert "Use the dict.txt that the model was trained with" in refusal()
    (tmp_path / "model.pt").write_text("not a checkpoint")
    assert "damaged" in refusal()
    (tmp_path / "dict.txt").unlink()
    assert "--dictionary" in refusal()
    assert not (tmp_path / "out").exists()


def test_a_checkpoint_cannot_run_code(cli, prepared, tmp_path):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return shutil.copy, (str(tmp_path / "dict.txt"), str(marker))

    stock_checkpoint(tmp_path, prepared.vocabulary)
    with checkpoint_types():
        state = torch.load(tmp_path / "model.pt")
    # fairseq passes this option to eval() when it builds a model.
    state["args"].encoder_xformers_att_config = f"open({str(marker)!r}, 'w')"
    torch.save(state, tmp_path / "model.pt")
    cli("fill", tmp_path, "The <mask>.")
    torch.save({"args": argparse.Namespace(), "model": Payload()}, tmp_path / "model.pt")
    assert "could run code" in cli("fill", tmp_path, "The <mask>.", status=2).err
    assert not marker.exists()


@pytest.mark.slow
def test_the_released_bart_base_agrees_and_fills():
    bart = load_bart(find_source("facebook/bart-base"))
    tokenizer = AutoTokenizer.from_pretrained("facebook/bart-base")
    texts = ["The <mask> of the Union is strong.", "Paris is the <mask> of France, 你好 <mask>."]
    ids = tokenizer(texts, padding=True, return_tensors="pt")["input_ids"]
    assert bart.vocabulary.tokenizer.encode(texts[1]).ids == ids[1].tolist()
    previous = torch.cat([torch.full((2, 1), 2), ids[:, :-1]], dim=1)
    inputs = {"src_tokens": ids, "src_lengths": None, "prev_output_tokens": previous}
    theirs = Theirs.from_pretrained("facebook/bart-base")
    assert difference(bart.model, theirs, {"net_input": inputs, "target": ids}) < 1e-4

    answers = fill_text(bart, texts[0], 4, 2)
    assert ["state"] in [[span.lower() for span in answer.spans] for answer in answers]
    source, target = (torch.tensor([tokenizer.encode(t)]) for t in (texts[0], answers[0].text))
    scores = theirs(input_ids=source, labels=target).logits.log_softmax(-1)[0]
    # "<s>The" is given, and so is not scored.
    expected = scores.gather(1, target.T)[2:].sum().item()
    assert answers[0].log_probability == pytest.approx(expected, abs=1e-3)
