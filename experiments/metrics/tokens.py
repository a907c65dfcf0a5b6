"""The words that COCO's metrics count: the Penn Treebank's tokens, in lower case and without punctuation."""

import re

_ABBREVIATIONS = frozenset(
    """mr mrs ms dr drs prof st ste mt ft jr sr vs etc inc co corp ltd bros ave blvd rd sq dept univ assn est
    capt col gen gov lt sgt sen rep rev adm maj pres ph jan feb mar apr jun jul aug sep sept oct nov dec mon tue
    tues wed thu thurs fri calif fla conn mich minn ct mo va vt ky ga md tel ext bldg rt al intl natl""".split()  # noqa: SIM905
)
_CAPITALISED = frozenset({"Miss", "Mass", "Wash", "Pa", "La", "Ill", "Ore", "Ark", "Del", "Tex", "Az"})
"""These are abbreviations only with their capital."""
_JOINED = {
    "cannot": "can not",
    "gonna": "gon na",
    "wanna": "wan na",
    "gotta": "got ta",
    "lemme": "lem me",
    "gimme": "gim me",
}
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_PLAIN = str.maketrans({"’": "'", "‘": "`", "“": '"', "”": '"', "–": " ", "—": " ", "…": " ", "£": "#", "€": "$"})  # noqa: RUF001
_SIMPLE = re.compile(r"[A-Za-z ,]*")
_PART = r"(?:[dol]'(?=[^\W_]{2}))?[^\W_]+"
_OPENERS = "An?|A[st]|After|But|Her?e?|I[fnt]|Many|One|She|Some|Th(?:at|e|eir|en|ere|ese|ey|is)|We|When|While|You"
"""One letter and a full stop are an initial, unless a sentence seems to follow."""
_TOKEN = re.compile(
    rf"""
      (?P<dropped> \.{{2,}} | -{{2,}} | '' | [\"`] )
    | (?P<clitic> n't(?![a-z]) | '(?:s|m|d|re|ve|ll)(?![a-z]) | 'n' | 'n(?![a-z]) | 'em\b | '[2-9]0s | '\d\d(?=\s) )
    | (?:no|fig|pp)\.(?=\s?\d)
    | [a-z]\.(?=\s)(?!\s+(?-i:{_OPENERS})\s)
    | y'(?=[a-z]) | </?[a-z]+>
    | [a-z]+?(?=n't(?![a-z]))
    | [a-z](?:\.[a-z])+\.(?![a-z])
    | [a-z][a-z\d]*(?:[.!?][a-z][a-z\d]*)+(?:-{_PART})*
    | (?-i:[A-Z]+(?:[+&][A-Z]+)+)
    | [a-z]+[aeiouy]'[aeiou][a-z]*
    | [a-z\d]+(?:[.,][a-z\d]+)+(?:-[a-z\d]+)+
    | [-+]?\d*(?:[.:,]\d+)+
    | [-+]\d+
    | [a-z\d]+(?:-[a-z]+){{0,2}}(?:/[a-z\d]+(?:-[a-z]+){{0,2}}){{1,2}}
    | (?P<word> {_PART}(?:[-_]{_PART})* )(?:\.(?=[,;:])|(?P<stop>\.(?!\.)))?
    | [#@][a-z]+ | [!?]+ | \*+ | \#+ | _+
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PUNCTUATION = frozenset("'.?!,:-;")


def tokenize(caption: str) -> list[str]:
    """Most captions are plain words and a full stop, and take a short way."""
    text = caption.strip()
    body = text.removesuffix(".")
    if _SIMPLE.fullmatch(body) and (len(body) == len(text) or not _is_abbreviation(body.rpartition(" ")[2])):
        words = body.lower().replace(",", " ").split()
    else:
        words = [
            word for match in _TOKEN.finditer(text.translate(_PLAIN).replace("&amp;", "&")) if (word := _word(match))
        ]
    return words if _JOINED.keys().isdisjoint(words) else " ".join(_JOINED.get(word, word) for word in words).split()


def _is_abbreviation(word: str) -> bool:
    return word in _CAPITALISED or word.lower() in _ABBREVIATIONS


def _word(match: re.Match[str]) -> str | None:
    if match["dropped"] or match[0] in _PUNCTUATION:
        return None
    word = match["word"] if match["stop"] and not _is_abbreviation(match["word"]) else match[0]
    return _BRACKETS.get(word, word.lower())
