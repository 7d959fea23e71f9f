from fairseq_bart.pairs.reading import Pairs
from toy import reviews


def test_near_duplicate_sources_stay_on_one_side():
    sources = [f"{text}, order {number}" for text, _ in reviews(60) for number in (1, 22, 333)]
    pairs = Pairs("rows", sources, sources, list(range(180)), ("source", "target"))
    train, held = ({one.split(",")[0] for one in part.sources} for part in pairs.split(30, 0))
    assert len(held) == 10 and not train & held
