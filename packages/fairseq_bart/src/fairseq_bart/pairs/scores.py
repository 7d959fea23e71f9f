"""BLEU from sacreBLEU, ROUGE-L from rouge-score, and exact match, each from 0 to 1."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import regex
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu import BLEU

from padless.data.language import detect_language
from padless.tasks.base import Floats
from padless.tasks.comparing import resamples

NAMES = ("bleu", "rouge_l", "exact")
ROUGE, WIDTH = 10, 13
"""A row's statistics: BLEU's ten counts, its ROUGE-L, whether it is exact, and 1."""
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# rouge-score's own tokenizer keeps only a to z and digits. On such text this one is the same.
_WORD = regex.compile(rf"[{_UNSPACED}]|(?:(?![{_UNSPACED}])[\p{{L}}\p{{M}}\p{{N}}])+")


def bleu_tokenizer(targets: Sequence[str]) -> str:
    """Choose sacreBLEU's tokenizer. Its default would take a Chinese sentence for one word."""
    if detect_language(targets) == "chinese":
        return "zh"
    words = _WORD.findall(" ".join(targets[:1000]))
    unspaced = sum(bool(regex.match(f"[{_UNSPACED}]", word)) for word in words)
    return "char" if 2 * unspaced > len(words) else "zh" if 10 * unspaced > len(words) else "13a"


def row_statistics(outputs: Sequence[str], targets: Sequence[str], tokenizer: str) -> Floats:
    """Each row's statistics, [rows, WIDTH]. They add up over rows, ranks and resamples."""
    bleu = BLEU(tokenize=tokenizer, force=True)
    words = SimpleNamespace(tokenize=lambda text: _WORD.findall(text.lower()))
    rouge, rows = RougeScorer(["rougeL"], tokenizer=words), []
    for output, target in zip(outputs, targets, strict=True):
        one = bleu.corpus_score([output], [[target]])
        longest = rouge.score(target, output)["rougeL"].fmeasure
        exact = output.split() == target.split()
        rows.append([*one.counts, *one.totals, one.sys_len, one.ref_len, longest, exact, 1])
    return np.array(rows, dtype=np.float64).reshape(-1, WIDTH)


def scores_of(sums: Floats) -> dict[str, float]:
    counts, (rouge, exact, rows) = sums[:ROUGE].round().astype(int).tolist(), sums[ROUGE:].tolist()
    bleu = BLEU.compute_bleu(counts[:4], counts[4:8], counts[8], counts[9], "exp").score
    return {"bleu": min(bleu / 100, 1.0), "rouge_l": rouge / rows, "exact": exact / rows}


def intervals(statistics: Floats) -> dict[str, list[float]]:
    """Each score's 95% interval, by resampling the rows."""
    found = [[*scores_of(weights @ statistics).values()] for weights in resamples(len(statistics))]
    return dict(zip(NAMES, np.percentile(found, [2.5, 97.5], axis=0).T.tolist(), strict=True))
