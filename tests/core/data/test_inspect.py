import io
import json
import subprocess
import sys
from pathlib import Path

import pytest

from padless.cli import app
from padless.cli.command import run_app

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture
def inspect(capsys):
    def inspect(*arguments):
        with pytest.raises(SystemExit) as exit_:
            run_app(app, ["inspect", *map(str, arguments)])
        return exit_.value.code, *capsys.readouterr()

    return inspect


@pytest.mark.parametrize("name", EXPECTED)
def test_files_as_people_save_them_need_no_flags(inspect, name):
    expected = EXPECTED[name]
    status, out, err = inspect(INPUTS / name, "--json")
    if "refuse" in expected:
        assert (status, out) == (2, "")
        assert all(word in err for word in expected["refuse"])
        return
    found = json.loads(out)
    assert found["rows"] == expected["rows"]
    assert found["skipped"] == expected.get("skipped", 0)
    assert found["task"] == expected.get("task", "single-label")
    assert found["labels"] == expected.get("labels", {})
    assert found["preview"][0]["text"] == expected["first"]


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("mrpc", (3668, 408, None)),
        ("mrpc/msr_paraphrase_test.txt", (1725, None, None)),
        ("chnsenticorp", (9600, 1200, 1200)),
        ("imdb", (25000, None, 25000)),
        ("sib200/zho_Hans", (701, 99, 204)),
        ("sib200/eng_Latn", (701, 99, 204)),
        ("sib200/eng_Latn/train.tsv", (701, None, None)),
        ("uci_sentences/amazon_cells_labelled.txt", (1000, None, None)),
        ("uci_sentences/imdb_labelled.txt", (1000, None, None)),
        ("uci_sentences/yelp_labelled.txt", (1000, None, None)),
    ],
)
@pytest.mark.slow
def test_public_sets_give_their_published_counts(inspect, shared, name, rows):
    found = json.loads(inspect(shared / "data" / name, "--json")[1])
    assert (found["rows"], *(found.get(s, {}).get("rows") for s in ("valid", "test"))) == rows
    assert found["skipped"] == 0
    assert len(found["labels"]) == (7 if "sib200" in name else 2)
    assert (found["preview"][0]["text_pair"] is not None) == ("mrpc" in name)
    assert found["language"] == ("chinese" if "chn" in name or "zho" in name else "english")
    if name == "chnsenticorp":
        assert (found["duplicates"], found["valid"]["seen_in_train"]) == (1351, 338)
    if name == "mrpc":
        assert found["baselines"]["commonest"]["metrics"]["accuracy"] == 279 / 408


def test_repeats_conflicts_imbalance_and_overlap_are_reported(inspect, save):
    rows = [f"an ordinary remark number {n}\tfine" for n in range(40)]
    rows += ["said twice\tfine", "said twice\tfine", "in dispute\tfine", "in dispute\tbad"]
    train = save("a.tsv", ["text\tlabel", *rows, "plainly awful\tbad"])
    valid = save("b.tsv", ["text\tlabel", "said twice\tfine", "never seen\tbad"])
    _, out, err = inspect(train, "--valid", valid, "--json")
    found = json.loads(out)
    assert (found["duplicates"], found["conflicts"], found["valid"]["seen_in_train"]) == (2, 1, 1)
    assert sum(part["rows"] for part in found["characters"]["histogram"]) == 45
    for words in ("comes again in 2 of 45", "lines 44 and 45", "imbalanced", "1 of 2 rows (50%)"):
        assert words in err
        assert words in " ".join(found["warnings"])


def test_the_report_for_people_has_every_part_and_no_control_codes(inspect, save, english, moods):
    english[0] = "\x1b[31m[bold]red[/bold] alert"
    path = save("a.tsv", [f"{t}\t{m}" for t, m in zip(english, moods, strict=True)])
    status, out, err = inspect(path)
    assert status == 0
    for part in ("12 rows", "no header", "First rows", "Labels", "Length in", "always neg"):
        assert part in out
    assert "\\x1b[31m[bold]red[/bold] alert" in out
    assert "\x1b" not in out + err


@pytest.mark.parametrize("name", ["multi_label.jsonl", "similarity_decimal_commas.csv"])
def test_every_task_can_be_shown(inspect, name):
    status, out, _ = inspect(INPUTS / name, "--tfidf")
    assert status == 0
    assert "TF-IDF, linear" in out


def test_tfidf_learns_a_word_that_the_commonest_class_cannot(inspect, save):
    rows = [f"order {n} was {'late' if n % 2 else 'early'} this time\t{n % 2}" for n in range(100)]
    baselines = json.loads(inspect(save("a.tsv", rows), "--tfidf", "--json")[1])["baselines"]
    assert baselines["commonest"]["metrics"]["accuracy"] == 0.5
    assert baselines["tfidf"]["metrics"]["accuracy"] == 1


def test_standard_input_is_read_like_a_file(inspect, monkeypatch):
    content = io.BytesIO((INPUTS / "excel_gbk.csv").read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(content))
    assert json.loads(inspect("-", "--json")[1])["labels"] == {"好评": 6, "差评": 6}


def test_the_flags_load_nothing_heavy():
    heavy = "{'numpy', 'pyarrow', 'sklearn', 'datasets', 'pandas'}"
    code = f"import sys, padless.cli.inspect; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
