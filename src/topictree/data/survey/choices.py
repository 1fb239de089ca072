"""Select-all answers, such as "1,3" or "Fatigue,Rash"."""

import re
from collections import Counter

from topictree.data.survey.entry import Level
from topictree.data.survey.tally import Tally, answer_key, number_in
from topictree.data.survey.words import NOTHING_CHOSEN, says_nothing

_MOST_CHOICES = 100
_SEPARATORS = (r"[;|]", r",(?! )", ",")  # "a, b,c" holds the choices "a, b" and "c"
_CODE_LIST = re.compile(r"[0-9]{1,2}(?: ?[,;|] ?[0-9]{1,2})*")


def pieces(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, (answer_key(piece) for piece in re.split("[,;|]", cell))))


def chosen_in(cell: str, choices: dict[tuple[str, ...], int]) -> tuple[list[int], bool]:
    """The choices in a cell, of which some may hold commas, and whether it holds anything else."""
    parts, chosen, start, other = pieces(cell), [], 0, False
    longest = max(map(len, choices))
    while start < len(parts):
        ends = range(min(len(parts), start + longest), start, -1)
        end = next((end for end in ends if parts[start:end] in choices), 0)
        if end:
            chosen.append(choices[parts[start:end]])
        else:
            other |= not is_no_choice(parts[start])
        start = end or start + 1
    return chosen, other


def is_no_choice(key: str) -> bool:
    return says_nothing(key) or NOTHING_CHOSEN.fullmatch(key) is not None


def find_choices(tally: Tally) -> list[Level]:
    """The choices of a select-all column, or none if it is not one."""
    if not any("," in cell or ";" in cell or "|" in cell for cell in tally.distinct.cells):
        return []
    cells = {
        cell: int(count)
        for cell, key, count in zip(
            tally.distinct.cells, tally.distinct.keys, tally.counts, strict=True
        )
        if not says_nothing(key) and not (cell.startswith("-") and number_in(key) < 0)
    }
    joined = "\n".join(cells)
    separator = next((s for s in _SEPARATORS if re.search(s, joined)), None)
    if separator is None:
        return []
    lists = {cell: [p.strip() for p in re.split(separator, cell) if p.strip()] for cell in cells}
    if all(_CODE_LIST.fullmatch(cell) for cell in cells):
        if _are_decimals(list(lists.values()), separator):
            return []
        return [(str(code),) for code in sorted(set(map(int, re.findall("[0-9]+", joined))))]
    if all(number_in(answer_key(cell)) >= 0 for cell in cells):
        return []
    return _worded_choices(lists, cells)


def _are_decimals(lists: list[list[str]], separator: str) -> bool:
    """Choices are listed in rising order, and decimals in any."""
    if separator == _SEPARATORS[0] or any(len(codes) > 2 for codes in lists):
        return False
    pairs = [codes for codes in lists if len(codes) == 2]
    if any(int(first) >= int(second) or second.startswith("0") for first, second in pairs):
        return True
    return len(pairs) > 1 and {second for _, second in pairs} <= {"5", "25", "50", "75"}


def _worded_choices(lists: dict[str, list[str]], counts: dict[str, int]) -> list[Level]:
    people: Counter[str] = Counter()
    combinations: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for cell, parts in lists.items():
        for key, part in {answer_key(part): part for part in parts}.items():
            people[key] += counts[cell]
            combinations[key] += 1
            spelling[key] = min(spelling.get(key, part), part)
    n_people = sum(counts.values())
    # What only one or two people wrote was typed under "Other", and must not be kept.
    listed = [key for key, count in people.items() if count >= (3 if n_people > 50 else 2)]
    recurring = sum(combinations[key] > 1 for key in listed)
    alone = {answer_key(parts[0]) for parts in lists.values() if len(parts) == 1}
    mixed = len(lists) > len(people) or any(combinations[key] > 1 for key in alone)
    covered = sum(people[key] for key in listed) >= 0.9 * people.total()
    if not (
        covered and mixed and 2 * recurring >= len(listed) and 2 <= len(listed) <= _MOST_CHOICES
    ):
        return []
    return [(spelling[key],) for key in sorted(listed) if not is_no_choice(key)]
