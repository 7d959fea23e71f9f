import re
import sys


def test_each_forbidden_import_is_caught(checkout, run):
    forbidden = {
        "core/src/padless": [
            "torch",
            "transformers",
            "mindspore",
            "fairseq",
            "accelerate",
            "ms_lstm",
        ],
        "hf_trainer/src/hf_trainer": ["mindspore", "fairseq", "fairseq_bart"],
        "ms_lstm/src/ms_lstm": ["torch", "transformers", "fairseq", "hf_trainer"],
        "fairseq_bart/src/fairseq_bart": ["mindspore", "accelerate", "ms_lstm"],
    }
    for folder, names in forbidden.items():
        late_imports = "def late():\n" + "".join(f"    import {name}\n" for name in names)
        (checkout / "packages" / folder / "stray.py").write_text(late_imports)

    report = run(sys.executable, "scripts/import_rules.py", cwd=checkout, status=1)

    assert set(re.findall(r"(\w+)\.stray -> (\w+)", report)) == {
        (folder.rpartition("/")[2], name) for folder, names in forbidden.items() for name in names
    }
