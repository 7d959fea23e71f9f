"""`finetune` and `generate`."""

import csv
import itertools
import json
from types import SimpleNamespace

import openpyxl
import pytest
import torch
import transformers
from safetensors.torch import load_file

import fairseq_bart
from fairseq_bart.engine.bart import load_bart
from fairseq_bart.model.kernels import projected_loss
from fairseq_bart.model.sources import find_source
from fairseq_bart.pair_learner import PairLearner

WHO = ["farmer", "senator", "engineer", "schoolteacher"]
PAIRS = [
    (f"In {year} the {who} {does} the old bridge.", f"the {who} and the {who} again")
    for year, who, does in itertools.product(range(1900, 1910), WHO, ["repaired", "visited"])
]
TEXTS = [PAIRS[0][0], "the senator", "In 1999 the engineer forgot </s> the <mask> public library."]


def write(path, rows, header=("source", "target")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def in_plain_transformers(folder, texts):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    found = [model.generate(**tokenizer(text, return_tensors="pt"))[0] for text in texts]
    return [tokenizer.decode(ids, skip_special_tokens=True).strip() for ids in found]


def assert_same_weights(*runs, **tolerance):
    weights = (load_file(run / "best_model/model.safetensors") for run in runs)
    torch.testing.assert_close(*weights, **{"atol": 0, "rtol": 0} | tolerance)


@pytest.fixture(scope="module")
def tuned(cli, trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    data = write(folder / "pairs.csv", [row[::-1] for row in PAIRS], ("title", "abstract"))
    flags = ["--epochs", 20, "--lr", 0.01, "--batch-size", 8, "--dropout", 0, "--precision", "fp32"]
    flags += ["--test-fraction", 0.1, "--out", folder / "run", "--json"]
    done = cli("finetune", data, "--model", trained.run, *flags)
    return SimpleNamespace(run=folder / "run", data=data, result=done.json)


def test_it_learns_the_task_and_reports_it_beside_copying(tuned, trained):
    assert tuned.result.keys() == trained.result.keys()
    ours, copying = (tuned.result[part]["test"] for part in ("metrics", "baseline"))
    assert ours["exact"] == ours["rouge_l"] == 1 and ours["bleu"] == pytest.approx(1)
    assert copying["exact"] == 0 and 0 < copying["rouge_l"] < 0.5
    page = (tuned.run / "report.html").read_text(encoding="utf-8")
    assert "Clearly better than copying the source" in page
    assert " again</p>" in page.split("Worst outputs")[-1]


def test_plain_transformers_writes_the_same(tuned):
    outputs = fairseq_bart.generate(tuned.run, TEXTS)
    assert outputs == in_plain_transformers(tuned.run / "best_model", TEXTS)
    assert outputs[0] == PAIRS[0][1]


def test_special_tokens_in_a_text_are_text(tuned):
    folder = tuned.run / "best_model"
    ids = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS[2]).input_ids
    assert ids == find_source(str(folder)).vocabulary.text_tokenizer.encode(TEXTS[2]).ids
    assert ids.count(ids[-1]) == 1


def test_a_file_keeps_its_columns_and_rows(cli, tuned, tmp_path):
    rows = [("=1+1", PAIRS[2][0]), ("blank", ""), ("long", "the farmer " * 100)]
    data, out = write(tmp_path / "in.csv", rows, ("source", "abstract")), tmp_path / "out.jsonl"
    done = cli("generate", tuned.run, data, "--out", out, "--beams", 1, "--json")
    assert done.json["generations"][:2] == [PAIRS[2][1], ""] and done.json["cut"] == 1
    first = json.loads(out.read_text().splitlines()[0])
    assert first == {"source": "=1+1", "abstract": PAIRS[2][0], "generation": PAIRS[2][1]}
    assert "replace the input" in cli("generate", tuned.run, data, "--out", data, status=2).err
    assert cli("generate", tuned.run, "--text", PAIRS[0][0]).out == f"{PAIRS[0][1]}\n"


def test_generate_keeps_a_workbook_and_a_file_of_the_users(cli, tuned, tmp_path):
    book, data, out = openpyxl.Workbook(), tmp_path / "in.xlsx", tmp_path / "out.xlsx"
    rows = [("id", "abstract"), ("=1+1", PAIRS[0][0]), (), (2, PAIRS[2][0])]
    for row in rows:
        book.active.append(row)
    book.save(data)
    out.write_text("my work")
    assert "--overwrite" in cli("generate", "no-run", data, "--out", out, status=2).err
    cli("generate", tuned.run, data, "--out", out, "--overwrite")
    sheet = openpyxl.load_workbook(out).active
    assert [cell.value for cell in sheet["C"]] == ["generation", PAIRS[0][1], None, PAIRS[2][1]]
    assert sheet["A2"].value == "=1+1"


@pytest.mark.parametrize("verb", ["train", "finetune"])
def test_an_occupied_folder_is_refused_before_the_data_is_read(cli, tmp_path, verb):
    (tmp_path / "notes.txt").write_text("my work")
    assert "is not a run" in cli(verb, "missing.csv", "--out", tmp_path, status=2).err


def test_evaluate_scores_pairs(cli, tuned, tmp_path):
    data = write(tmp_path / "a.csv", [PAIRS[0], (PAIRS[2][0], "something else entirely")])
    assert cli("evaluate", tuned.run, data, "--json").json["metrics"]["exact"] == 0.5


def test_it_resumes_exactly_and_counts_what_it_cuts(trained, tmp_path, monkeypatch):
    def run(name):
        settings = {"model": trained.run, "max_steps": 8, "save_every": 3, "max_length": 8}
        return fairseq_bart.finetune(PAIRS, out=tmp_path / name, valid="none", **settings).run

    whole, update = run("whole"), PairLearner.update
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(PairLearner, "update", lambda s, n, lr: update(s, n, lr) if n < 5 else 1 / 0)
        run("cut")
    assert_same_weights(whole, run("cut"))
    warnings = json.loads((whole / "run.json").read_text())["warnings"]
    assert "80 of 80 train sources are longer than 8 tokens" in warnings[0]


@pytest.mark.slow
def test_two_devices_make_the_updates_and_the_bleu_of_one(trained, tmp_path):
    settings = {"model": trained.run, "max_steps": 5, "dropout": 0, "precision": "fp32"}
    settings |= {"best_metric": "bleu", "device": "cpu"}
    for devices in (1, 2):
        out = tmp_path / str(devices)
        done = fairseq_bart.finetune(
            PAIRS, out=out, devices=devices, batch_size=16 // devices, **settings
        )
        last = json.loads((out / "metrics.jsonl").read_text().splitlines()[-1])
        assert last["rouge_l"] == pytest.approx(done.metrics["valid"]["rouge_l"])
    assert_same_weights(tmp_path / "1", tmp_path / "2", atol=1e-4)


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_smoothed_loss_and_its_gradients_are_torchs(smoothing, monkeypatch):
    monkeypatch.setattr("fairseq_bart.model.kernels._LOGITS_AT_ONCE", 200)
    torch.manual_seed(0)
    inputs = [torch.randn(rows, 8, requires_grad=True) for rows in (11, 50)]
    target, logits = torch.randint(50, (11,)), inputs[0] @ inputs[1].T
    expected, plain = (
        torch.nn.functional.cross_entropy(logits, target, reduction="sum", label_smoothing=share)
        for share in (smoothing, 0)
    )
    gradients = torch.autograd.grad(expected, inputs)
    for on_cpu in (True, False):
        monkeypatch.setattr("fairseq_bart.model.kernels._is_plain_cpu", lambda _, on=on_cpu: on)
        found = projected_loss(*inputs, target, smoothing)
        torch.testing.assert_close(found, (expected, plain))
        torch.testing.assert_close(torch.autograd.grad(found[0], inputs), gradients)


@pytest.fixture(scope="module")
def chinese_bart(tmp_path_factory):
    """Laid out as the common Chinese BART is, with settings that would harm a fine-tuned model."""
    folder = tmp_path_factory.mktemp("chinese")
    tokens = ["[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "\u2028"]
    tokens += [*"今天明气很好冷热。", "gp", "##u"]
    (folder / "vocab.txt").write_text("\n".join(tokens) + "\n", encoding="utf-8")
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "BertTokenizer"}')
    ids = {"pad_token_id": 0, "bos_token_id": 3, "eos_token_id": 4, "decoder_start_token_id": 4}
    shape = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{side}coder_{name}": n for side in ("en", "de") for name, n in shape.items()}
    config = transformers.BartConfig(
        vocab_size=len(tokens), d_model=32, max_position_embeddings=40, **ids, **sizes
    )
    config.init_std = 0.2  # from smaller weights, a short run ignores its encoder
    torch.manual_seed(0)
    model = transformers.BartForConditionalGeneration(config)
    model.generation_config.no_repeat_ngram_size = 1
    model.save_pretrained(folder)
    return folder


def test_a_model_with_berts_tokenizer_computes_as_in_transformers(chinese_bart):
    text, bart = "今天 GPU 很热。？", load_bart(find_source(str(chinese_bart)))
    theirs = torch.tensor(
        [transformers.AutoTokenizer.from_pretrained(chinese_bart)(text).input_ids]
    )
    ours = torch.tensor([bart.vocabulary.text_tokenizer.encode(text).ids])
    order = torch.tensor(bart.vocabulary.stored_ids)
    assert torch.equal(order[ours], theirs)
    stock = transformers.AutoModelForSeq2SeqLM.from_pretrained(chinese_bart)
    expected = stock(input_ids=theirs, decoder_input_ids=theirs.roll(1)).logits[..., order]
    torch.testing.assert_close(bart.model(ours, None, ours.roll(1))[0], expected)


def test_it_can_be_continued_and_then_fine_tuned(chinese_bart, tmp_path):
    rows = [(f"{day}天天气很{how}。", f"{how}gpu很{how}") for day in "今明" for how in "好冷热"]
    (text := tmp_path / "a.txt").write_text("\n".join(a * 2 for a, _ in rows * 5), "utf-8")
    first = fairseq_bart.train(
        text, model=chinese_bart, max_length=32, max_steps=2, out=tmp_path / "first"
    )
    settings = {"max_steps": 150, "lr": 0.005, "dropout": 0, "precision": "fp32", "valid": "none"}
    sources, targets = map(list, zip(*rows, strict=True))
    for name, start in {"direct": chinese_bart, "continued": first.run}.items():
        run = fairseq_bart.finetune(rows * 50, model=start, out=tmp_path / name, **settings).run
        assert fairseq_bart.generate(run, sources) == targets
        assert in_plain_transformers(run / "best_model", sources) == targets
