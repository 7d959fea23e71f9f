import json
import os
import socket
import subprocess
import sys

import pytest

from hf_trainer.choices import choose_model
from hf_trainer.tokenizing import find_stages
from tiny_encoders import tiny_tokenizer


def test_train_evaluate_and_predict_print_one_json_object_each(command, encoder, data, tmp_path):
    status, out, _ = command(
        "train",
        data,
        "--model",
        encoder,
        "--test",
        data,
        "--recipe",
        "plain",
        "--max-steps",
        3,
        "--out",
        tmp_path,
        "--json",
    )
    result = json.loads(out)
    assert (status, result["run"], result["steps"]) == (0, str(tmp_path), 3)
    assert set(result["metrics"]["valid"]) == {"loss", "accuracy", "f1", "macro_f1", "mcc"}

    scored = json.loads(command("evaluate", tmp_path, data, "--json")[1])
    assert scored["rows"] == 150
    assert scored["metrics"] == pytest.approx(result["metrics"]["test"])

    (found,) = json.loads(command("predict", tmp_path, "--text", "lovely", "--json")[1])[
        "predictions"
    ]
    assert found["confidence"] == found["probabilities"][found["prediction"]] >= 0.5


def test_plan_gives_the_worked_example(command):
    flags = ["--examples", 1000, "--epochs", 200, "--batch-size", 5, "--grad-accum", 2]
    assert json.loads(command("plan", *flags, "--devices", 4, "--json")[1])["steps"] == 5000
    assert "25 x 200 epoch(s) = 5,000" in command("plan", *flags, "--devices", 4)[1]


@pytest.mark.parametrize(
    "flags",
    [
        ["--epochs", 2, "--batch-size", 23, "--grad-accum", 2],
        ["--max-steps", 7, "--batch-size", 100, "--valid", "none"],
        ["--max-steps", 50, "--epochs", 1, "--padding", "grouped", "--valid-fraction", 0.33],
    ],
)
@pytest.mark.parametrize("recipe", [[], ["--recipe", "plain"]], ids=["auto", "plain"])
def test_plan_equals_what_train_does(command, encoder, data, tmp_path, flags, recipe):
    flags = [*flags, *recipe]
    planned, done = (
        json.loads(command(verb, data, "--model", encoder, *flags, "--out", tmp_path, "--json")[1])
        for verb in ("plan", "train")
    )
    assert planned["steps"] == done["steps"]


def test_plan_shows_truncation_and_the_waste_of_each_strategy(command, encoder, data):
    flags = ["--model", encoder, "--max-length", 13, "--long-texts", "cut", "--json"]
    plan = json.loads(command("plan", data, *flags)[1])
    waste = plan["padding"]
    assert 0 == waste["none"] < waste["grouped"] < waste["longest"] <= waste["max"]
    assert waste["max"] == pytest.approx(1 - plan["tokens"] / (13 * plan["examples"]))
    assert 0.02 < plan["truncated"] < 0.25  # one length in eight is too long


@pytest.mark.slow
def test_tokenize_gives_the_worked_example(command):
    text, model = "[CLS] 上海是沿海城市 [SEP]", "google-bert/bert-base-chinese"
    stages = json.loads(command("tokenize", text, "--model", model, "--json")[1])
    assert " ".join(stages["wordpiece"]) == "[CLS] 上 ##海 ##是 ##沿 ##海 ##城 ##市 [SEP]"
    assert stages["ids"] == [101, 101, 677, 3862, 3221, 3784, 3862, 1814, 2356, 102, 102]
    assert stages["basic_ids"] == stages["ids"][1:-1]


def test_tokenize_points_out_unknown_words_and_doubled_special_tokens(command, encoder):
    stages = find_stages(tiny_tokenizer(), "[CLS] Slowly, zebra")
    assert stages.basic == ["[CLS]", "slowly", ",", "zebra"]
    assert stages.wordpiece == ["[CLS]", "[UNK]", "[UNK]"]
    assert stages.tokens == ["[CLS]", "[CLS]", "slow", "##ly", ",", "[UNK]", "[SEP]"]
    printed = command("tokenize", "[CLS] Slowly, zebra", "--model", encoder)[1]
    assert "[CLS]: typed in the text" in printed
    assert "lacks: zebra" in printed


def test_a_tokenizer_without_wordpiece_shows_the_stages_it_has():
    from transformers import RobertaTokenizer

    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "a", "b", "Ġ", "ab"]
    tokenizer = RobertaTokenizer({t: n for n, t in enumerate(tokens)}, [("a", "b")])
    stages = find_stages(tokenizer, "ab a")
    assert (stages.basic, stages.wordpiece) == (["ab", "Ġa"], None)
    assert stages.tokens == ["<s>", "ab", "Ġ", "a", "</s>"]


@pytest.mark.parametrize(
    ("text", "model"),
    [
        ("The staff were kind and the room was clean", "bert-base-uncased"),
        ("房间很干净，服务也周到", "bert-base-chinese"),
        ("Номер был чистым, персонал вежливым", "xlm-roberta-base"),
    ],
)
def test_the_model_is_chosen_by_language_and_announced(text, model, capsys):
    assert choose_model(None, [text] * 5).endswith(model)
    assert "--model" in capsys.readouterr().err


def test_help_and_plan_import_no_framework():
    script = (
        "import sys; from hf_trainer.cli import app; app(['train', '--help']);"
        "app(['plan', '--examples', '9']);"
        "print('loaded', {'torch', 'transformers', 'sklearn', 'numpy'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("loaded set()\n")


@pytest.mark.slow
def test_an_unreachable_hub_is_explained(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        hub = {
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "HF_HOME": str(tmp_path),
        }
        done = subprocess.run(
            [sys.executable, "-c", "from hf_trainer.cli import main; main()", "tokenize", "hello"],
            env=os.environ | hub,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 2
    assert "Traceback" not in done.stderr
    for word in ("HF_ENDPOINT", "HTTPS_PROXY", "HF_HUB_OFFLINE", "local folder"):
        assert word in done.stderr
