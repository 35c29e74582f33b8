"""Texts as words, which are compared without their case and punctuation and given back with both."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

Words = tuple[int, ...]

# Scripts without spaces go by the character, and so do symbols, which tell C++ from C.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_LETTER = rf"[\w--{_UNSPACED}]"
_NUMBER = r"(?:\B-)?(?:\B\.)?[0-9]+(?:[.,:/][0-9]+)*"  # -1.5 is not 15
_CHARACTER = r"\p{Regional_Indicator}{2}|[\w\p{S}](?:[\p{M}\p{Emoji_Modifier}]|\u200d\p{S})*"  # an emoji stays whole
_WORD = rf"(?:(?:{_NUMBER}|{_LETTER})+(?:['\u2019]{_LETTER}+)*|{_CHARACTER})"
_GAP = r"[^\w\p{S}]"
_PIECE = rf"{_GAP}*?{_WORD}(?:{_GAP}+$|[\p{{P}}--\p{{Ps}}\p{{Pi}}]*\s*)"


@dataclass(frozen=True)
class Texts:
    typed: list[str]
    words: list[Words]  # each text's, as numbers
    pieces: pl.Series  # each text's words as typed, with the punctuation and spaces around them
    vocabulary: pl.Series

    @classmethod
    def of(cls, typed: pl.Series) -> "Texts":
        pieces = typed.str.extract_all(_PIECE)
        flat = pieces.filter(pieces.list.len() > 0).explode()
        spellings = flat.unique()
        plain = spellings.str.extract(_WORD, 0).str.normalize("NFKC").str.to_lowercase()
        plain = plain.str.replace_many({"\u2019": "'", "\ufe0f": ""})  # the second only asks for an emoji in colour
        vocabulary = plain.unique().sort()
        numbers = flat.replace_strict(spellings, vocabulary.search_sorted(plain)).to_list()
        sizes = pieces.list.len()
        words = [tuple(numbers[end - size : end]) for size, end in zip(sizes, sizes.cum_sum(), strict=True)]
        return cls(typed.to_list(), words, pieces, vocabulary)

    @cached_property
    def _is_unspaced(self) -> list[bool]:
        return self.vocabulary.str.contains(f"[{_UNSPACED}]").to_list()

    def joined(self, places: Sequence[tuple[int, int]]) -> str:
        """One text from words of several, each given as a text and a position in it."""
        pieces = {text: self.pieces[text].to_list() for text in {text for text, _ in places}}
        parts: list[str] = []
        last, usual_next = 0, None
        for text, position in places:
            word = self.words[text][position]
            is_new_seam = parts and (word,) != usual_next and not parts[-1][-1].isspace()
            if is_new_seam and not (self._is_unspaced[last] or self._is_unspaced[word]):
                parts.append(" ")
            parts.append(pieces[text][position])
            last, usual_next = word, self.words[text][position + 1 : position + 2]
        return "".join(parts).strip()
