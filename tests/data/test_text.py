import unicodedata

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

from topictree import InputError
from topictree.data.text import learn_vocabulary
from topictree.data.text import tokens as tokens_module
from topictree.data.text.tokens import fold, tokenize


def column(texts):
    return pa.chunked_array([pa.array(texts, pa.large_string())])


def words(text):
    tokens = tokenize(column([text]))
    return [tokens.words[number] for number in tokens.stream]


def terms(texts, **settings):
    return set(learn_vocabulary(column(texts), **settings)[0].terms)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("IL-6, COVID-19 and C++ or C#.", "il-6 covid-19 and c++ or c#"),
        ("An x-ray in the U.S. isn't fine-tuned", "an x-ray in the u.s isn t fine tuned"),
        ("<p class='a'>Hi</p> &amp; https://a.b/c?d=e me@home.org bye", "hi bye"),
        (r"$\mathcal{O}(n)$ Schr\"odinger, K\"{a}hler", "o n schrodinger kahler"),
        ("a<b and c>d", "a b and c d"),
        ("ＦＵＬＬ ﬁne Stra\u00adße İstanbul", "full fine straße istanbul"),
        ("हिन्दी भाषा में किताबें", "हिन्दी भाषा में किताबें"),
        ("الكِتَاب، مدرسة", "الكِتَاب مدرسة"),
        ("я ёж 🙂\ufe0f ok", "я ёж ok"),
        ("東京大学で機械学習を", "東京 大学 で 機械 学習 を"),
        ("中国经济发展", "中国 经济 发展"),
        ("ภาษาไทยง่าย", "ภาษา ไทย ง่าย"),
        ("", ""),
        ("a-", "a"),
        ("c+", "c"),
    ],
)
def test_words(text, expected):
    assert words(text) == expected.split()


def test_composed_and_decomposed_accents_are_one_word():
    text = "Café Müller がっこう 한국어"
    assert words(unicodedata.normalize("NFD", text)) == words(text)
    assert words(text)[:2] == ["café", "müller"]


@pytest.mark.parametrize("seed", range(5))
def test_a_document_is_read_alike_alone_and_in_a_batch(seed):
    rng = np.random.default_rng(seed)
    alphabet = list("ab1 -.+#'\\é中ि\n\0🙂")
    texts = ["".join(rng.choice(alphabet, rng.integers(12))) for _ in range(200)]
    tokens = tokenize(column(texts))
    for text, stream in zip(texts, np.split(tokens.stream, tokens.starts[1:-1]), strict=True):
        assert [tokens.words[number] for number in stream] == words(text)


def test_counts_of_words_equal_scikit_learns(documents):
    vocabulary, counts = learn_vocabulary(column(documents[0]))
    expected = CountVectorizer(vocabulary=vocabulary.terms).transform(documents[0])
    assert len(vocabulary.terms) == 50
    assert_array_equal(counts.toarray(), expected.toarray())
    assert (vocabulary.count(column(documents[0])) != counts).nnz == 0


def test_terms_of_art_survive(documents):
    wanted = ["vitamin D", "IL-6", "C++", "COVID-19", "back pain", "interest rate", "side", "bill"]
    texts = [f"{text}, {wanted[i % 8]}. In 1999" for i, text in enumerate(documents[0])]
    found = terms(texts)
    assert found >= {term.lower() for term in wanted} | {"back", "interest", "vitamin"}
    assert not found & {"the", "d", "1999"}


def test_a_phrase_is_counted_beside_its_words_and_not_across_punctuation(documents):
    texts = [
        f"{text}. Deep neural network" * (i % 5 == 0) or text for i, text in enumerate(documents[0])
    ]
    vocabulary, _ = learn_vocabulary(column(texts))
    counts = vocabulary.count(column(["deep neural-network", "deep, neural. Network"])).toarray()
    found = [{vocabulary.terms[j] for j in np.flatnonzero(row)} for row in counts]
    assert found[1] == {"deep", "neural", "network"}
    assert found[0] == found[1] | {"deep neural network"}


@pytest.mark.parametrize(
    ("language", "text", "kept", "dropped"),
    [
        (
            "de",
            "Die Regierung und der Kanzler sind nicht in Wien, aber das Recht",
            "recht",
            "nicht",
        ),
        ("fr", "Le gouvernement et la banque sont dans une crise de l'état", "état", "dans"),
        ("hi", "भारत की सरकार ने कहा कि यह किताब बहुत अच्छी है और वह घर में है", "सरकार", "और"),
        ("ar", "ذهب الطالب إلى المدرسة في الصباح مع هذا الكتاب من البيت على", "الطالب", "إلى"),
        ("zh", "我们的经济在发展，但是他们和这个市场也有问题", "经济", "但是"),
        ("ja", "これは東京の大学で、その学生が研究をしています", "大学", "その"),
    ],
)
def test_stop_words_follow_the_language(language, text, kept, dropped):
    vocabulary, _ = learn_vocabulary(column([text]))
    assert vocabulary.languages[0] == language
    assert kept in vocabulary.terms
    assert dropped not in vocabulary.terms


def test_keywords_are_not_mistaken_for_another_language():
    assert terms(["war die hat", "war tank", "man war army"]) >= {"war", "die", "hat", "man"}


def test_own_stop_words_and_tokenizer(documents):
    assert "goal" not in terms(documents[0], stop_words=["GOAL"])
    assert terms(["A.b|x y|x", "A.b|7"], tokenizer=lambda text: text.split("|")) >= {
        "A.b",
        "x y",
        "7",
    }
    with pytest.raises(InputError, match="list of strings"):
        terms(["a b"], tokenizer=str.lower)
    with pytest.raises(InputError, match="Use one of"):
        terms(["a b"], language="klingon")


def test_words_of_one_document_are_dropped_however_often_it_is_copied(documents):
    texts = [*documents[0], "zebra " * 500, *["please unsubscribe immediately friend"] * 300]
    vocabulary, _ = learn_vocabulary(column(texts))
    assert not {"zebra", "unsubscribe", "friend"} & {*vocabulary.terms, *vocabulary.words}


def test_nothing_but_stop_words_is_an_error():
    with pytest.raises(InputError, match="No word is left"):
        terms(["the and", "", "of 12"])


def test_the_quick_lower_case_gives_the_words_of_the_full_folding(monkeypatch):
    rng = np.random.default_rng(0)
    alone = [f"A{chr(code)}b {chr(code)}" for code in range(0x80, 0x3400)]
    mixed = [*"aeEZ  -ÉßẞİΣσΑЖЙи’“…²ﬁK한😂中", *"\u00a0\u00ad\u0301\u0306\ufe0f\u1112\u1161\u11ab"]
    texts = column([*alone, "", *("".join(rng.choice(mixed, 4)) for _ in range(20_000))])
    quick = tokenize(texts)
    monkeypatch.setattr(
        tokens_module, "_folded", lambda texts: pa.array(map(fold, texts.to_pylist()), texts.type)
    )
    full = tokenize(texts)
    assert quick.words == full.words
    for name in "stream", "adjacent", "starts":
        assert_array_equal(getattr(quick, name), getattr(full, name))


DISCLAIMER = (
    "This message is confidential and meant solely for its addressee, so delete any stray copy."
)


def notes(count, length=20):
    rng = np.random.default_rng(0)
    return [" ".join(f"w{n}x" for n in rng.integers(300, size=length)) for _ in range(count)]


def test_a_shared_disclaimer_changes_no_count():
    clean = notes(400)
    signed = [f"{text} {DISCLAIMER}" if n % 4 == 0 else text for n, text in enumerate(clean)]
    signed[1] = f"{DISCLAIMER.upper()}\n{clean[1]}"
    expected, expected_counts = learn_vocabulary(column(clean), language="en")
    vocabulary, counts = learn_vocabulary(column(signed), language="en")
    assert vocabulary.passages == [" ".join(words(DISCLAIMER))]
    assert vocabulary.terms == expected.terms
    assert (counts != expected_counts).nnz == 0


def test_a_passage_stays_where_it_is_the_message():
    signed = [f"{text} {DISCLAIMER}" for text in notes(20)]
    retweets = [f"RT @w{n}x: {DISCLAIMER}" for n in range(20)]
    vocabulary, counts = learn_vocabulary(column([*signed, *retweets, *notes(200)]))
    column_of_word = counts[:, [vocabulary.terms.index("confidential")]].toarray().ravel()
    assert_array_equal(np.flatnonzero(column_of_word), range(20, 40))
    assert (vocabulary.count(column([signed[0], retweets[0]])) != counts[[0, 20]]).nnz == 0


@pytest.mark.parametrize(
    "texts",
    [
        [f"{text} {DISCLAIMER}" for text in notes(150, 6)] + notes(50),  # a template
        [f"{text} {DISCLAIMER}" for text in notes(9)] + notes(200),  # too few
        [f"{text} {DISCLAIMER * 20}" for text in notes(2)] + notes(200),
        [f"{notes(1)[0]} {DISCLAIMER}"] * 50 + notes(200),  # copies of one document
    ],
)
def test_what_is_no_repeated_passage(texts):
    assert learn_vocabulary(column(texts))[0].passages == []
