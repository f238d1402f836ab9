"""Takes off text what doesn't change its meaning: typography and decoration. Everything takes linear time."""

import re
import unicodedata
from collections.abc import Iterator

import regex

# Not NFKC, which would make 10² equal 102.
_PLAIN_FORMS = {
    **{code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)},  # full-width
    **dict.fromkeys(map(ord, "‘’‚‛ʼ"), "'"),
    **dict.fromkeys(map(ord, "“”„‟"), '"'),
    **dict.fromkeys([0x2010, 0x2011, 0x2012, 0x2013, 0x2212, 0xFE63], "-"),
    **dict.fromkeys([0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000], " "),
    **dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF], ""),
}
_SUPERSCRIPT = re.compile("[⁰¹²³⁴-⁹⁻]+")
_ON_THE_LINE = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
_MOST_LAYERS = 12
_PAIRS = ("**", "__", "``", '""', "''", "«»", "「」", "『』")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3}|_{1,3})(?=[^\s*_])([^*\n]{1,200}?)(?<=\S)\1(?![\w*])")
_LABEL = re.compile(r"(?:#+ )?(?:the |my )?(?:final |correct )?answer(?: is\b ?:?| ?:)(?=.)")
_FINAL_STOP = re.compile(r"(?<=.)[.。।۔]|(?<=[^\W\d]{2})!")  # 5! and n! are factorials

_LETTER = (  # of scripts that set their words apart
    r"(?:(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\p{Script=Common}\p{Variation_Selector}])[\p{L}\p{M}])"
)
_WITHIN_WORD_OR_NUMBER = regex.compile(
    rf"(?<={_LETTER}){_LETTER}|(?<=\d)[.,]?\d|(?<=\d[.,]|(?<![^\W_])[-.])\d|(?<=\d)[⁰¹²³⁴-⁹¼-¾⅐-⅞]"
)


def plain(text: str) -> str:
    """With curly quotes, odd spaces and dashes, and full-width characters in their plain forms."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_PLAIN_FORMS))
    return text.replace("\r\n", "\n")


def with_carets(text: str) -> str:
    """With superscripts as LaTeX writes them: 10^{2}."""
    return _SUPERSCRIPT.sub(lambda found: f"^{{{found[0].translate(_ON_THE_LINE)}}}", text)


def folded(text: str) -> str:
    """Plain, and without letter case or outer white space."""
    return plain(plain(text).casefold()).strip()


def undecorated(text: str) -> str:
    """Folded, and without Markdown emphasis, outer quotes, a leading "Answer:" or a final stop."""
    text = " ".join(folded(text).split())
    for _ in range(_MOST_LAYERS):
        if (inner := _without_a_layer(text).strip()) in ("", text):
            break
        text = inner
    return text


def _without_a_layer(text: str) -> str:
    if (unstressed := _EMPHASIS.sub(r"\2", text)) != text:
        return unstressed
    if label := _LABEL.match(text):
        return text[label.end() :]
    if text[:1] + text[-1:] in _PAIRS:
        marks = min(len(text) - len(text.lstrip(text[0])), len(text) - len(text.rstrip(text[-1])))
        return text[marks:-marks]
    return text[:-1] if text and _FINAL_STOP.match(text, len(text) - 1) else text


def whole_occurrences(text: str, wanted: str) -> Iterator[int]:
    """Where `wanted` starts in the text, other than as part of a longer word or number."""
    start = text.find(wanted) if wanted else -1
    while start >= 0:
        if not any(_WITHIN_WORD_OR_NUMBER.match(text, edge) for edge in (start, start + len(wanted))):
            yield start
        start = text.find(wanted, start + 1)
