import bz2
import gzip
import lzma
import pickle

import pytest

from padless.data import limits


def lines(form, texts, labels):
    return [form.format(t=t, l=l, n=n) for n, (t, l) in enumerate(zip(texts, labels, strict=True))]  # noqa: E741


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "房间很干净，服务也周到"),
        ("gbk", "這間飯店的房間很乾淨，服務也周到"),
        ("gb18030", "房间很干净，下次还来住这家酒店😀"),
        ("big5", "這間飯店的房間很乾淨，服務也周到"),
        ("cp1252", "It’s a café – “très bien” for £5"),
        ("cp1252", "Ação e emoção não faltam"),
        ("cp1252", "Café – good"),
        ("cp1252", "voilà – déjà"),
        ("cp1251", "Очень хороший и чистый номер в гостинице"),
        ("shift_jis", "部屋はとてもきれいで、スタッフも親切でした"),
        ("euc_kr", "방이 아주 깨끗하고 직원들도 정말 친절해서 다시 오고 싶습니다"),
        ("utf-16-le", "房间很干净，一上午都很安静"),
        ("utf-32", "房间很干净"),
    ],
)
def test_the_encoding_is_worked_out(save, read, moods, encoding, text):
    texts = [f"{text} {n}" for n in range(12)]
    assert read(save("a.txt", lines("{t}\t{l}", texts, moods), encoding)).texts == texts


def test_the_only_accent_may_come_after_megabytes(save, read):
    rows = [f"{'plain words ' * 90}{n}\t{n % 2}" for n in range(2000)]
    assert read(save("a.tsv", [*rows, "a café\t1"], "cp1252")).texts[-1] == "a café"


def test_broken_bytes_are_never_replaced_in_silence(save, read, refusal, chinese, moods):
    content = "\n".join(lines("{t}\t{l}", chinese, moods)).encode()
    path = save("a.tsv", content.replace("松了".encode(), "松了".encode()[:-1]))
    assert "(line 2). Correct those lines, or give --encoding utf-8" in refusal(path)
    found = read(path, encoding="utf-8")
    assert found.texts[1] == "用了一个月合页就松\ufffd"
    assert "line 2" in found.warnings


def test_a_wrong_or_unknown_encoding_flag_is_refused(save, refusal, chinese, moods):
    path = save("a.tsv", lines("{t}\t{l}", chinese, moods), "gbk")
    assert "not UTF-8" in refusal(path, encoding="utf-8")
    assert "--encoding hex is unknown" in refusal(path, encoding="hex")


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_seen_whatever_the_name(save, read, refusal, english, moods, compress):
    content = compress("\n".join(lines("{t}\t{l}", english, moods)).encode())
    assert read(save("a.csv", content)).texts == english
    assert "cut off" in refusal(save("b.csv", content[:-30]))


@pytest.mark.parametrize(
    "form",
    [
        "{l} {t}",
        "{t} {l}",
        "{t}@{l}",
        "{l}，{t}",
        "{l}|||{t}",
        "{l}\x01{t}",
        "655143193291{n}_!_{l}_!_{t}",
        "{l},{t}",
        "{t},{l}",
        "{n},{l},{t}",
        '{l}, "{t}"',
        "__label__{l} {t}",
        "__label__{l} , {t}",
        "{t}\t__label__{l}",
    ],
)
@pytest.mark.parametrize("script", ["english", "chinese"])
def test_lines_with_no_header(request, save, read, moods, form, script):
    texts = request.getfixturevalue(script)
    found = read(save("a.txt", lines(form, texts, moods)))
    assert (found.texts, found.labels) == (texts, moods)


@pytest.mark.parametrize(
    "head",
    [
        ["sep=;", "text;label"],
        ["# Exported: 2024-05-01", "# Source: the shop", "text;label"],
        ["Rows:;12", "Category:;Kitchen", "", "text;label"],
        ["Answers;Coding", "text;label"],
        ["v2;v1"],
        ["0;1"],
        ["What did you think of it?;How did you feel?"],
        ["Reviews", "", "Texto;Etiqueta"],
    ],
)
def test_whatever_is_above_the_data_is_not_data(save, read, english, moods, head):
    found = read(save("a.csv", [*head, *lines("{t};{l}", english, moods)]))
    assert (found.texts, found.labels, found.lines[0]) == (english, moods, len(head) + 1)


@pytest.mark.parametrize("first", ["Good\tpos", "review\tpos", "Is it any good at all?\tquestion"])
def test_a_first_row_of_data_is_not_taken_for_a_header(save, read, english, moods, first):
    assert len(read(save("a.tsv", [first, *lines("{t}\t{l}", english, moods)])).texts) == 13


def test_a_doubtful_header_is_pointed_out(save, read, english, moods):
    found = read(save("a.tsv", ["Fine\tmixed", *lines("{t}\t{l}", english, moods)]))
    assert "line 1 is taken for the header" in found.warnings


def test_row_names_without_a_heading(save, read, english, moods):
    found = read(save("a.tsv", ["text\tlabel", *lines("{n}\t{t}\t{l}", english, moods)]))
    assert (found.texts, found.labels) == (english, moods)


@pytest.mark.parametrize("form", ["{t}\t{l}", "{l}\t{t}", "{n}\t{t}\t{l}"])
def test_two_stray_quotes_swallow_no_rows(save, read, english, moods, form):
    english[2], english[6] = f'"{english[2]}', f'{english[6]}"'
    assert read(save("a.tsv", lines(form, english, moods))).texts == english


def test_rows_that_were_swallowed_before_saving_are_pointed_out(save, read, english, moods):
    english[0] = '"Said ""hi""\tpos\nand left\tneg\nfor good"'
    assert "look like other rows" in read(save("a.tsv", lines("{t}\t{l}", english, moods))).warnings


def test_quotes_may_first_appear_far_down(save, read):
    rows = [f"remark number {n},{n % 2}" for n in range(3000)]
    found = read(save("a.csv", ["text,label", *rows, '"one, two\nthree",1']))
    assert (len(found.texts), found.texts[-1]) == (3001, "one, two\nthree")


def test_quotes_escaped_by_backslash(save, read, english, moods):
    english[3] = 'They call it "fresh" on C:\\menu'
    escaped = [text.replace('"', '\\"') for text in english]
    path = save("a.tsv", ["id\tsentiment\treview", *lines('"{n}_8"\t{l}\t"{t}"', escaped, moods)])
    assert read(path).texts == english


def test_quotes_left_unescaped_inside_quotes(save, read, english, moods):
    english[3] = 'They call it "fresh", but it is not'
    found = read(save("a.csv", ['"text","label"', *lines('"{t}","{l}"', english, moods)]))
    assert (found.texts, found.labels) == (english, moods)
    assert "line 5" in found.warnings


@pytest.mark.parametrize("form", ["{t}\t{l}", '"{t}"\t{l}'])
def test_a_lone_carriage_return_ends_no_row(save, read, english, moods, form):
    english[4] = "first half\rsecond half"
    found = read(save("a.tsv", lines(form, english, moods)))
    assert (found.texts[4], found.lines[-1]) == ("first half\nsecond half", 12)


def test_bare_delimiters_go_back_into_the_text_with_a_warning(save, read, english, moods):
    found = read(save("a.csv", ["id,text,label", *lines("{n},{t},{l}", english, moods)]))
    assert (found.texts, found.labels) == (english, moods)
    assert "too many cells" in found.warnings
    assert "lines 4 and 5" in found.warnings


@pytest.mark.parametrize("last", ["it was fine,pos,neg", "it was fine,pos,ask Li", '"Cut off, and'])
def test_a_row_that_cannot_be_repaired_is_never_guessed(save, read, refusal, last):
    rows = [f"remark number {n},{'pos' if n % 2 else 'neg'}" for n in range(200)]
    assert "line 12: cannot tell" in refusal(save("a.csv", ["text,label", *rows[:10], last]))
    found = read(save("b.csv", ["text,label", *rows, last]))
    assert (len(found.texts), found.skipped) == (200, 1)
    assert "line 202" in found.warnings


def test_joined_files_lose_their_inner_header(save, read, english, moods):
    rows = lines("{t}\t{l}", english, moods)
    found = read(save("a.tsv", ["text\tlabel", *rows[:6], "\ufefftext\tlabel", *rows[6:]]))
    assert found.texts == english
    assert "repeat the header (line 8)" in found.warnings


def test_a_row_of_totals_is_no_class(save, read, english):
    found = read(
        save("a.tsv", ["review\tstars", *lines("{t}\t{l}", english, [1, 5] * 6), "Total\t36"])
    )
    assert found.counts == {"1": 6, "5": 6}
    assert "totals (line 14)" in found.warnings


def test_the_delimiter_flag_decides(save, read, english, moods):
    assert read(save("a.txt", lines("{l}<>{t}", english, moods)), delimiter="<>").texts == english


def test_plain_sentences_are_not_mistaken_for_labelled_data(save, refusal):
    questions = [f"{word} is item {n}, really ?" for n in range(20) for word in ("What", "Who")]
    assert "--label-column" in refusal(save("a.txt", questions))


def test_a_long_text_is_read_and_one_past_the_limit_is_refused(save, read, refusal, english, moods):
    english[5] = "word, " * 200_000 + "end"
    assert read(save("a.csv", lines('"{t}",{l}', english, moods))).texts == english
    english[5] = "x" * (limits.ROW_CHARACTERS + 1)
    message = refusal(save("b.csv", lines('"{t}",{l}', english, moods)))
    assert "line 6: a line may have at most 10,000,000" in message


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (pickle.dumps([("text", 1)]), "pickle"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>Sign in</html>", "web page"),
        (bytes(range(256)) * 8, "not text"),
        (b"", "no rows"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"PAR1\x15\x04 and no more", "damaged"),
    ],
)
def test_what_is_no_data_is_named(save, refusal, content, words):
    assert words in refusal(save("a.csv", content))


def test_a_mistyped_path_gets_a_suggestion(save, refusal):
    path = save("reviews.csv", "")
    assert f"Did you mean {path}?" in refusal(path.with_name("reveiws.csv"))


def test_a_markdown_table(save, read, english, moods):
    rows = ["| text | label |", "| --- | :---: |", *lines("| {t} | {l} |", english, moods)]
    found = read(save("a.txt", rows))
    assert (found.texts, found.labels) == (english, moods)


def test_printed_python_dicts_are_not_cut_at_their_commas(save, refusal, english):
    rows = [str({"text": text, "label": n % 2}) for n, text in enumerate(english)]
    assert "line 1: this is not valid JSON" in refusal(save("a.txt", rows))


def test_too_many_columns_are_refused(save, refusal):
    assert "at most 2,000" in refusal(save("a.csv", ["1," * 3000] * 5))


def test_a_file_of_three_rows(save, read):
    found = read(save("a.csv", ["I love it,pos", "I hate it,neg", "It will do,neu"]))
    assert found.labels == ["pos", "neg", "neu"]


def test_a_tab_in_every_quoted_text_is_no_delimiter(save, read, english, moods):
    assert (
        read(save("a.csv", lines('"{t}\tSent from my phone",{l}', english, moods))).labels == moods
    )


def test_a_heading_may_also_be_a_class(save, read, english):
    found = read(save("a.tsv", ["text\tspam", *lines("{t}\t{l}", english, ["spam", "ham"] * 6)]))
    assert found.texts == english


def test_one_usual_word_makes_no_header_of_a_later_row(save, read, english):
    lines = ["It broke after a week.\tdefect", "Poor build\tquality"]
    lines += map("\t".join, zip(english, ["price", "shipping"] * 6, strict=True))
    assert len(read(save("a.tsv", lines)).texts) == 14
    doubtful = read(save("b.tsv", ["Broke\tdefect", *lines[1:]]))
    assert "anything above it is left out" in doubtful.warnings


@pytest.mark.parametrize("extra", ["A类", "it’s", "so，there"])
def test_english_in_gbk(save, read, english, moods, extra):
    texts = [f"{text} {extra}" for text in english]
    assert read(save("a.tsv", map("\t".join, zip(texts, moods, strict=True)), "gbk")).texts == texts


def test_a_heading_that_speaks_of_text_raises_no_doubt(save, read, english, moods):
    rows = ["Customer comment\tVerdict", *map("\t".join, zip(english, moods, strict=True))]
    found = read(save("a.tsv", rows))
    assert (found.texts, found.warnings) == (english, "")
