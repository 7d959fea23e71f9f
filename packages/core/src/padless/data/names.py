"""What the names of columns, files and sheets say, in English and Chinese."""

import re
import unicodedata
from collections.abc import Sequence


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_TEXT = _set("""
    text texts sentence sentences sent review reviews content contents comment comments tweet
    tweets message messages msg body document doc utterance query question phrase post article
    feedback input sms passage string texta sentence1 reviewtext reviewbody commenttext tweettext
    文本 内容 正文 评论 句子 语句 文字 留言 问题 问句 短信 微博 语料 反馈 评论内容 文本内容
    评价内容 评论文本 微博内容 新闻内容 留言内容 反馈内容 內容 評論
""")
_LESSER_TEXT = _set("""
    title headline summary description abstract subject answer response premise hypothesis
    tokens reply evidence candidate paragraph context
    标题 摘要 描述 简介 回答 评价 详情 新闻 答案 回复 段落 文档
""")
_LABEL = _set("label labels goldlabel truelabel y 标签 標籤 标签列 类别标签 分类标签 情感标签")
_LESSER_LABEL = _set("""
    label labels target targets class classes category categories sentiment polarity emotion
    cats intent topic topics tag tags stance quality duplicate spam gold annotation
    标签 类别 分类 类型 类目 情感 情绪 极性 倾向 意图 主题 标注 類別 分類
""")
_SCORE = _set("""
    score scores rating ratings star stars similarity relatedness
    评分 分数 得分 打分 分值 星级 相似度
""")
_QUANTITY = _set("""
    price cost amount salary hours minutes seconds duration 价格 单价 金额 时长
""")
_EARLIER = _set("old previous prev original orig predicted pred 原 旧")
_ID = _set("""
    id ids idx index no uid guid uuid pid qid key row unnamed url link path hash
    序号 编号 索引 行号 单号 链接
""")
_DATE = _set("date time timestamp datetime year month day created updated 日期 时间 年份")
_ABOUT_THE_ROW = _set("""
    split fold set subset source src lang language locale user username author annotator file
    filename genre keyword keywords location country city count length len votes likes
    confidence weight remark remarks note notes prediction
    来源 用户 作者 昵称 语言 地区 备注 点赞 字数 关键词 标注人 标注员 处理人 姓名
""")
_USER = _set("""
    user username author annotator annotators approver labeler labeller rater reviewer worker coder
    email by 用户 用户名 作者 昵称 姓名 账号 标注人 标注员 标注者 审核人 审核员 处理人
""")
_PAIRS = (
    ("premise", "hypothesis"),
    ("text", "textpair"),
    ("text", "pair"),
    ("text", "text2"),
    ("text", "textb"),
    ("question", "sentence"),
    ("question", "passage"),
    ("query", "title"),
    ("query", "passage"),
    ("query", "document"),
    ("query", "doc"),
    ("前提", "假设"),
)
_SIDES = {
    "first": r"(search|user)?(query|question|prompt|claim|premise|context)(text)?|q"
    r"|查询词?|搜索词|问题|问句|前提|上下文",
    "second": r"hypothesis|aspect(term|category)?|假设|方面词?|评价对象",
}
_ASPECT = _set("target entity topic category term feature attribute 对象 目标 实体 属性 类别 话题")
_REASON = _set("reason explanation rationale justification span quote why 理由 原因 依据 说明")
_ENTAILMENT = re.compile(r"(not|non)?entail\w*|contradict\w*|neutral|蕴[含涵]|矛盾|中[立性]")
_CLASS = re.compile(r"class|categor|topic|intent|code|类|意图")
_SLOT = re.compile(
    r"\d+|(?<![a-z])[a-e]\b|\b(first|second|third|primary|secondary|tertiary|main|other|extra"
    r"|additional|unnamed|column|st|nd|rd|th)\b|[第一二三四五主次副]要?|其他|s\b| "
)
_PREDICTED = re.compile(
    r"(prediction|confidence|familiarity|abstained|evidence|similar|top_\d+(_probability)?)(_\d+)?"
)
_FIRST_TO_SECOND = {"1": "2", "a": "b", "left": "right", "first": "second", "一": "二"}
_SPLITS = {
    "train": _set("train training trainset 训练 訓練"),
    "valid": _set("dev devset val valid validation testa eval development 验证 开发 驗證"),
    "test": _set("test testb testing testset 测试 測試"),
}
_SPLIT_COLUMN = _set("""
    split splits set subset partition fold dataset usage traintest trainortest
    划分 数据集 集合 子集 拆分 切分 劃分
""")
_SPLIT_NAME = re.compile(r"train|dev|val|valid|validation|eval|test|(训练|验证|开发|测试)集")
_SPLIT_FLAG = re.compile(
    r"(?:is|in|for|use|usefor|usedfor|usein|是否|是否为|是否用于|用于)?"
    r"(train(?:ing)?|test(?:ing)?|dev|val|valid(?:ation)?|holdout|heldout|训练|测试|验证)"
    r"(?:set|data|row|split|flag|mask|集)?"
)
_STAGE = _set("env environment stage branch server team department 环境 阶段 部门")
_TOPIC_OR_TITLE = _set("subject subj 主题 主題 主旨")
_TITLE = _TOPIC_OR_TITLE | _set("title headline heading 标题 標題 题目 題目")
_TITLED = _TEXT | _set("email mail ticket issue news story thread 邮件 新闻 文章 工单 帖子 评价")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[一二]|[^\W\d_A-Za-z一二]+")


def words(name: str) -> list[str]:
    """Split a name into lower-case words: `reviewText_2` has review, text and 2."""
    return [word.casefold() for word in _WORD.findall(unicodedata.normalize("NFKC", name))]


def key(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(words(name))


def text_rank(name: str) -> int:
    """2 for a usual name of a text column, 1 for a name that hints at one, else 0."""
    return 2 if key(name) in _TEXT else int(_mentions(name, _TEXT | _LESSER_TEXT))


def label_rank(name: str) -> int:
    """2 for a name that says "label", 1 for one that is often the label, else 0."""
    if key(name) in _LABEL:
        return 2
    # `category_id` is the category, but `annotation_id` and `label_time` are bookkeeping.
    is_record = _ends_in(name, _DATE | _USER) or re.match(r"(annotation|标注)(id|编号)", key(name))
    return int(
        _mentions(name, _LESSER_LABEL | _SCORE) and not (is_record or is_about_the_row(name))
    )


def is_score(name: str) -> bool:
    return _mentions(name, _SCORE)


def is_quantity(name: str) -> bool:
    return _mentions(name, _SCORE | _QUANTITY)


def is_earlier(name: str) -> bool:
    """Whether this names a label that the row's own has replaced, as `old_label` does."""
    return _mentions(name, _EARLIER)


def is_query(name: str) -> bool:
    return re.search(r"query|^q$|查询|搜索", key(name)) is not None


def is_class(name: str) -> bool:
    return _CLASS.search(name.casefold()) is not None


def may_be_one_label(name: str) -> bool:
    """Whether a name that hints at the label column, as `quality` does, may be a label itself."""
    return _mentions(name, _SCORE | {"quality", "spam", "duplicate"})


def is_fact(name: str) -> bool:
    return bool({"is", "has", "verified"} & set(words(name))) or name.startswith("是否")


def is_slot_beside(name: str, first: str) -> bool:
    """Whether two names differ only as `tag1` and `tag2`, or `topic` and `other topic`, do."""
    stem, other = (_SLOT.sub("", " ".join(words(one))) for one in (name, first))
    return stem in (other, "")


def added_by_predict(columns: Sequence[str]) -> list[str]:
    """The columns that `predict --out` added, if it wrote this header."""
    added = [name for name in columns if _PREDICTED.fullmatch(name)]
    own = [name.partition("_")[0] for name in added]
    return added[own.index("prediction") :] if {"prediction", "confidence"} <= set(own) else []


def side_of_pair(name: str) -> str | None:
    """Which side such a column is, as `query` is the first and `hypothesis` the second."""
    return next((side for side, form in _SIDES.items() if re.fullmatch(form, key(name))), None)


def is_reason(name: str) -> bool:
    """Whether this names what an annotator gave as the grounds for a label."""
    return _mentions(name, _REASON)


def may_be_aspect(name: str) -> bool:
    return _mentions(name, _ASPECT)


def is_entailment(label: str) -> bool:
    """Whether this is a label of natural language inference, or the dash for none."""
    return label == "-" or _ENTAILMENT.fullmatch(key(label)) is not None


def is_date(name: str) -> bool:
    return _mentions(name, _DATE)


def is_id_or_date(name: str) -> bool:
    return _mentions(name, _ID | _DATE)


def is_user(name: str) -> bool:
    """Whether this names a person: `labelled_by` and `user_name` do, and `user_rating` does not."""
    return _ends_in(re.sub(r"(?i)[\W_]*(name|\d+)$", "", name), _USER) or _ends_in(name, _USER)


def is_about_the_row(name: str) -> bool:
    """Whether this names a fact such as a row's source or author, which is seldom its label."""
    return _mentions(name, _ABOUT_THE_ROW)


def is_usual(name: str) -> bool:
    """Whether a cell is wholly a common column name, perhaps numbered, and not just a text."""
    whole = key(name) if len(name) <= 40 else ""
    return any(stem in _USUAL for stem in (whole, whole.strip("12"), whole.removesuffix("b")))


def pairs_among(columns: Sequence[str]) -> list[tuple[int, int]]:
    """Positions of the columns that are named as the first and the second of a pair."""
    position = {key(column): at for at, column in enumerate(columns)}
    found = list(_PAIRS)
    for parts in map(words, columns):
        for at, word in enumerate(parts):
            if word in _FIRST_TO_SECOND:
                second = [*parts[:at], _FIRST_TO_SECOND[word], *parts[at + 1 :]]
                found.append(("".join(parts), "".join(second)))
    found.append(("texta", "textb"))
    pairs = {(position[a], position[b]) for a, b in found if a in position and b in position}
    return sorted(pairs)


def split_of(name: str) -> str | None:
    """The split that a file, folder, sheet or key is named for, if exactly one."""
    found = [split for split, spellings in _SPLITS.items() if _mentions(name, spellings)]
    return found[0] if len(found) == 1 else None


def is_split_column(name: str) -> bool:
    """Whether a column is named as one that says which split each row is in."""
    return key(name) in _SPLIT_COLUMN or (_mentions(name, _SPLIT_COLUMN) and not label_rank(name))


def is_split_name(value: str) -> bool:
    """Whether the value names a split and could hardly mean anything else, unlike "training"."""
    return _SPLIT_NAME.fullmatch(value.casefold()) is not None


def is_stage(name: str) -> bool:
    """Whether "dev" and "test" in a column of this name are about software, not about the rows."""
    return _mentions(name, _STAGE)


def split_marked_by(value: str) -> str | None:
    """The split that a cell names."""
    return "test" if key(value) in ("holdout", "heldout") else split_of(value)


def split_flagged_by(name: str) -> str | None:
    """The split of the true rows in a column such as `training` or `is_test`."""
    found = _SPLIT_FLAG.fullmatch(key(name))
    return split_marked_by(found[1]) if found else None


def is_title(name: str, body: str = "") -> bool:
    """Whether it names a text's own title: `review_title` does, and `job_title` does not."""
    whole = key(name).replace("subjectline", "subject")
    owners = [whole.removesuffix(title) for title in _TITLE if whole.endswith(title)]
    return any(not owner or owner in _TITLED or key(body).startswith(owner) for owner in owners)


def may_be_topic(name: str) -> bool:
    return key(name) in _TOPIC_OR_TITLE


def natural_order(name: str) -> tuple[list[tuple[float, str]], str]:
    """A sort key that puts -1 before 2, 2 before 10, and class2 before class10."""
    if re.fullmatch(r"[-+]?\d+(\.\d+)?", name):
        return [(float("-inf"), ""), (float(name), "")], name
    parts = re.split(r"(\d+)", name.casefold())
    return [(float(part), "") if at % 2 else (0, part) for at, part in enumerate(parts)], name


def _ends_in(name: str, vocabulary: frozenset[str]) -> bool:
    last = "".join(words(name)[-1:])
    return last in vocabulary if last.isascii() else last.endswith(tuple(vocabulary))


def _mentions(name: str, vocabulary: frozenset[str]) -> bool:
    # Chinese has no spaces, so there a word counts wherever it stands.
    return any(
        word in vocabulary if word.isascii() else any(known in word for known in vocabulary)
        for word in words(name)
    )


_USUAL = _TEXT | _LESSER_TEXT | _LABEL | _LESSER_LABEL | _SCORE | (_ID - {"no"}) | {"date", "日期"}
_USUAL |= {"nertags", "entities"}
