"""Operators on strings, and the regular expressions behind two of them."""

import itertools
from random import Random

import numpy as np
import pytest

import ferrule
from tests.support import check_node, node_model, random, run_node, run_reference


def strings(values):
    return np.array(values, dtype=object)


def test_concat_broadcasts():
    check_node("StringConcat", [[["a"], [""], ["日本"]], ["", "é"]])


@pytest.mark.parametrize("delimiter", [None, ",", ", ", "é"])
@pytest.mark.parametrize("most", [-1, 0, 1])
def test_split_agrees_with_python(delimiter, most):
    texts = ["a,b, c", "", ",é,,", "  x\ty\u3000z", "caféé au"]
    rows = [text.split(delimiter, most) for text in texts]
    padded = strings([row + [""] * (max(map(len, rows)) - len(row)) for row in rows])
    attributes = {"maxsplit": most} | ({"delimiter": delimiter} if delimiter else {})
    check_node("StringSplit", [texts], 2, expected=(padded, list(map(len, rows))), **attributes)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({}, ["The", "ÉTÉ", "Дом", "the"]),
        ({"stopwords": ["the", "été"]}, ["Дом"]),
        ({"stopwords": ["the"], "is_case_sensitive": 1}, ["The", "ÉTÉ", "Дом"]),
        ({"stopwords": ["THE"], "case_change_action": "LOWER"}, ["été", "дом"]),
        ({"case_change_action": "UPPER"}, ["THE", "ÉTÉ", "ДОМ", "THE"]),
        ({"stopwords": ["the", "été", "дом"]}, [""]),
    ],
)
def test_normalizer(attributes, expected):
    check_node(
        "StringNormalizer", [[["The", "ÉTÉ", "Дом", "the"]]], expected=[expected], **attributes
    )


@pytest.mark.parametrize("change", [str.lower, str.upper])
def test_case_follows_unicode(change):
    # Later versions of Unicode gave a few Latin letters another case.
    codes = [*range(32, 0x19B), *range(0x1C4, 0x251), *range(0x370, 0x2000 - 0x400)]
    letters = [chr(code) for code in [*codes, *range(0x10400, 0x10450)]]
    letters = [letter for letter in letters if len(change(letter)) == 1]
    (y,) = run_node("StringNormalizer", [letters], case_change_action=change.__name__.upper())
    assert y.tolist() == [change(letter) for letter in letters]


TEXTS = ["".join(t) for n in range(4) for t in itertools.product("abB1 é\n", repeat=n)]
TEXTS += ["a{2", "a.b", "a]", "-", "É", "日本語", "😀", "\u212a", "k", "ab ab", "a\tb", "aaaa", "_"]

PATTERNS = r"""
    a*b+B? (a|b)* (a|)(|b) a{2} a{1,3} a{2,} a{0} a{2 a{,2} (a*)* (a+?|b??){2,3} . (?s).. .+
    [ab]+ [^a]* []a]+ [a-]+ [^\d\s]+ [\D]+ \w+ \W+ \S\s\S [[:alpha:]]+ [[:^lower:]1]+ [[:punct:]]
    \pL+ \p{Lu}+ \PL+ \p{^Ll} [\p{Lo}\pN]+ \p{Any} \p{So} (?i)ab (?i)[^b]+ (?i:b)b (?i)É (?i)k
    a(?i)b|B (?i)a(?-i)b (?i)\x{212a} ^a$ a$\n (?m)a$\n^b \Aa\z a\b.\bb a\Bb \x61\142 \x{e9}
    a\.b \Qa.b\E \Qa\E+ a\tb (?P<x>a)(?<y>b) (?:ab\s?)+ [é-😀]+ (?U)a+ \_
""".split()  # noqa: SIM905


def assert_matches_as_re2(pattern):
    (expected,) = run_reference(*node_model("RegexFullMatch", [TEXTS], pattern=pattern))
    (actual,) = run_node("RegexFullMatch", [TEXTS], pattern=pattern)
    assert list(strings(TEXTS)[actual]) == list(strings(TEXTS)[expected]), pattern


@pytest.mark.parametrize("pattern", PATTERNS)
def test_regular_expressions(pattern):
    assert_matches_as_re2(pattern)


def test_random_regular_expressions():
    choose = Random(1).choice

    def pattern(depth):
        if depth == 0:
            return choose(["a", "b", ".", "[^a]", r"\w", "é", r"\b", "$", "(?i:b)", ""])
        form = choose(["{}{}", "{}{}", "({}|{})", "({})*", "({})+", "({})?", "({}){{1,2}}"])
        return form.format(pattern(depth - 1), pattern(choose(range(depth))))

    for _ in range(100):
        assert_matches_as_re2(pattern(4))


def test_no_pattern_takes_exponential_time():
    texts = ["a" * 20000, "a" * 20000 + "b"]
    assert run_node("RegexFullMatch", [texts], pattern="(a*)*(a|aa)+b")[0].tolist() == [False, True]


@pytest.mark.parametrize(
    "pattern",
    [
        *["(a", "a)", "[a", "[b-a]", "*a", "a**", "a{3,2}", "a{1001}", "a\\", r"(a)\1", "(?=a)"],
        *["(?<!a)", r"\p{Greek}", r"\p{L", r"\x{110000}", "[[:nope:]]", r"\y", b"\xff"],
        *["(" * 200 + ")" * 200, "((a{1000}){1000}){1000}", "(((){1000}){1000}){1000}"],
    ],
)
def test_a_bad_pattern_is_refused_at_load(pattern):
    model, _ = node_model("RegexFullMatch", [["a"]], pattern=pattern)
    with pytest.raises(ferrule.ModelError, match=r'node "node".*pattern'):
        ferrule.Session(model.SerializeToString())


@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": r"[a-zé]+|\d"},
        {"tokenexp": r"\b\w\w+\b", "mark": 1},
        {"tokenexp": "a|ab|abc", "mincharnum": 2},
        {"separators": [" ", r"[,;]+"], "mincharnum": 2},
        {"separators": [""], "mark": 1},
    ],
)
def test_tokenizer(attributes):
    attributes = {"mark": 0, "mincharnum": 1, "pad_value": "#"} | attributes
    texts = [["abc de,;f 12", ""], ["été  a, ab", "x"]]
    check_node("Tokenizer", [texts], domain="com.microsoft", **attributes)


NGRAMS = {
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [6, 0, 1, 2, 3, 4, 5],
    "weights": [0.5, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0],
    "mode": "TF",
    "min_gram_length": 1,
    "max_gram_length": 3,
    "max_skip_count": 0,
}
POOL = [0, 2, 0, 1, 1, 1, 2, 0, 0, 1, 2, 2, 2, 2]


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("shortest", "longest", "skips"), [(1, 3, 0), (2, 2, 2), (1, 3, 3)])
def test_ngrams_are_counted(mode, shortest, longest, skips):
    lengths = {"min_gram_length": shortest, "max_gram_length": longest, "max_skip_count": skips}
    attributes = NGRAMS | lengths | {"mode": mode}
    x = random(3, 30, dtype=np.int32, low=0, high=4)
    check_node("TfIdfVectorizer", [x], pool_int64s=POOL, **attributes)
    check_node("TfIdfVectorizer", [x[0].astype(str)], pool_strings=[*map(str, POOL)], **attributes)


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"ngram_counts": [0, 3, 8]}, "2-grams"),
        ({"ngram_counts": [0, 2, 80]}, "2-grams"),
        ({"ngram_indexes": [0]}, "must have 7 items"),
        ({"ngram_indexes": [-1] * 7}, "holds -1"),
        ({"mode": "IDF", "weights": [1.0]}, "weights must have 7"),
        ({"min_gram_length": 0}, "min_gram_length"),
    ],
)
def test_a_bad_pool_is_refused(attributes, message):
    with pytest.raises(ferrule.ModelError, match=message):
        run_node("TfIdfVectorizer", [[1, 2]], pool_int64s=POOL, **(NGRAMS | attributes))
