"""A voyage's answer as a short mail, for a satellite link that charges by the byte and carries only ASCII."""

import textwrap
import unicodedata
from typing import NamedTuple

from tasks.console import printable
from tasks.voyage import words
from tasks.voyage.answer import Answer
from tasks.voyage.labels import shortened

# Under 2 kB, even when each line feed becomes the two bytes that mail uses.
MAX_BYTES = 1999
LINE_CHARACTERS = 69
MAX_TITLE_CHARACTERS = 60
# Room for the whole of the credit that the ensemble's licence asks for.
MAX_SENTENCE_CHARACTERS = 450
FIRST_NOTES = 2
SPELLINGS = str.maketrans({"°": " deg", "≥": ">=", "–": "-", "…": "...", "’": "'"})
SHORT_SCOPE = "Cyclone wind and seas only, not swell or other weather. Official warnings come first."


class Sentence(NamedTuple):
    # Where there is not room for all, the lowest ranks are kept.
    rank: int
    paragraph: str
    text: str


def plain_text(answer: Answer) -> str:
    """The verdict, and then as much as fits, by how much it matters. It says how much is left out."""
    sentences = _sentences(answer)
    by_rank = sorted(range(len(sentences)), key=lambda index: sentences[index].rank)
    # Each takes several bytes, so no more than this could fit.
    count = min(len(sentences), MAX_BYTES // 20)
    while True:
        text = _laid_out([sentences[index] for index in sorted(by_rank[:count])], left_out=len(sentences) - count)
        if len(text) + text.count("\n") <= MAX_BYTES:
            return text
        count -= 1


def _sentences(answer: Answer) -> list[Sentence]:
    """In the order in which they are read."""
    title = shortened(words.title(answer), MAX_TITLE_CHARACTERS)
    sentences = [
        Sentence(0, "headline", words.headline(answer)),
        Sentence(0, "passage", f"{title}. {words.timing(answer)}"),
        *(Sentence(2, "chances", text) for text in (*words.expectation(answer), *_chances(answer))),
        *(Sentence(1, "unknowns", text) for text in words.unknowns(answer)),
        *(Sentence(2, "alarms", text) for text in words.alarms(answer)),
        *(Sentence(1, "advice", text) for text in words.advice(answer)),
    ]
    for number, storm in enumerate(words.storms(answer)):
        rank = 3 if number == 0 else 5
        state, *details = storm.facts
        sentences += [Sentence(rank, f"storm {number}", text) for text in (state, *storm.encounter)]
        sentences += [Sentence(rank + 3, f"storm {number}", text) for text in details]
    sentences += [Sentence(9, "other storms", text) for text in words.other_storms(answer)]
    # The first notes say where the ship is taken to be, or that its route crosses land.
    notes = enumerate(words.notes(answer))
    sentences += [Sentence(2 if number < FIRST_NOTES else 4, "notes", text) for number, text in notes]
    return [*sentences, *(Sentence(1, "sources", text) for text in answer.known.unformed.notes)]


def _chances(answer: Answer) -> list[str]:
    if answer.conditions is None:
        return []
    chances = {f"{wind_kt:g} kt": answer.planned.chance(wind_kt) for wind_kt in answer.thresholds_kt.values()}
    chances["4 m seas"] = answer.high_seas_chance
    cells = [f"{name} {words.chance_cell(chance, answer.status == 'assessed')}" for name, chance in chances.items()]
    return [f"Chances: {', '.join(cells)}."]


def _laid_out(sentences: list[Sentence], left_out: int) -> str:
    paragraphs: dict[str, list[str]] = {}
    for sentence in sentences:
        paragraphs.setdefault(sentence.paragraph, []).append(_in_ascii(sentence.text))
    paragraphs["end"] = [f"Sentences left out for room: {left_out}.", SHORT_SCOPE] if left_out else [SHORT_SCOPE]
    headline, *others = [" ".join(texts) for texts in paragraphs.values()]
    # The headline stays one line, so that it can be the mail's subject.
    return "\n\n".join([headline, *(textwrap.fill(text, LINE_CHARACTERS) for text in others)]) + "\n"


def _in_ascii(text: str) -> str:
    """Accents are dropped, and a letter that has no Latin form becomes a question mark."""
    letters = unicodedata.normalize("NFKD", printable(text).translate(SPELLINGS))
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return shortened(unaccented, MAX_SENTENCE_CHARACTERS).translate(SPELLINGS).encode("ascii", "replace").decode()
