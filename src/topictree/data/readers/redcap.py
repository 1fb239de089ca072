"""REDCap exports, raw or with labels, with or without the data dictionary."""

import html
import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from topictree.data.readers.source import Declared, Source, as_text, name_key
from topictree.errors import InputError
from topictree.wording import counted

_BOX = re.compile(
    r"(?P<field>.{1,100}?)___(?P<code>\w+)|(?=.*\)$)(?P<label>.*)\(choice=(?P<choice>.*)\)",
    re.DOTALL,
)
_FORM_STATUS = re.compile(r".+_complete|Complete\?( \([0-9]+\))?", re.IGNORECASE)
_SYSTEM = re.compile(
    r"redcap_\w+|\w+_timestamp|Event Name|Repeat (Instrument|Instance)|Data Access Group"
    r"|Survey (Identifier|Timestamp)( \([0-9]+\))?"
)
_GROUPS = ("redcap_event_name", "redcap_data_access_group", "Event Name", "Data Access Group")
_UNTICKED = r"0(\.0+)?|unchecked"
# The dictionary's headings as downloaded, and as the API gives them.
_DICTIONARY_COLUMNS = {
    "name": ("variable/fieldname", "field_name"),
    "type": ("fieldtype", "field_type"),
    "label": ("fieldlabel", "field_label"),
    "choices": ("choices,calculations,orsliderlabels", "select_choices_or_calculations"),
    "validation": (
        "textvalidationtypeorshowslidernumber",
        "text_validation_type_or_show_slider_number",
    ),
    "identifier": ("identifier?", "identifier"),
}
_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}


def is_dictionary(source: Source) -> bool:
    keys = {name_key(name) for name in source.cells.column_names}
    return all(keys.intersection(_DICTIONARY_COLUMNS[field]) for field in ("name", "type", "label"))


def apply_dictionary(source: Source, dictionary: Source) -> None:
    """Declare each column's label, answers and, where its type settles that, its role."""
    if not is_dictionary(dictionary):
        raise InputError(
            "That is not a REDCap data dictionary: it needs the columns 'Variable / Field Name', "
            "'Field Type' and 'Field Label'. For topictree's own codebook, use --codebook."
        )
    columns = {
        name_key(name): as_text(dictionary.cells[name]) for name in dictionary.cells.column_names
    }
    found = {
        f: columns[key] for f, keys in _DICTIONARY_COLUMNS.items() for key in keys if key in columns
    }
    rows = [
        defaultdict(str, {field: (cell or "").strip() for field, cell in row.items()})
        for row in pa.table(found).to_pylist()
    ]
    by_name = {name_key(_plain(row["label"])): row for row in rows} | {
        name_key(row["name"]): row for row in rows
    }
    n_described = 0
    for name in source.cells.column_names:
        box = _BOX.fullmatch(name)
        if row := by_name.get(name_key(box["field"] or box["label"] if box else name)):
            source.declared[name] = _declared(row, box, is_first=row is rows[0])
            n_described += 1
    if not n_described:
        raise InputError("The data dictionary describes no column of this table. Use its own.")
    source.from_survey_tool = True


def _declared(row: dict[str, str], box: re.Match[str] | None, *, is_first: bool) -> Declared:
    kind = row["type"].lower()
    declared = Declared(label=_plain(row["label"]))
    if kind in ("radio", "dropdown", "checkbox", *_FIXED_CHOICES):
        choices = (
            choice.partition(",") for choice in _FIXED_CHOICES.get(kind, row["choices"]).split("|")
        )
        declared.answers = {
            code.strip(): _plain(words) for code, _, words in choices if code.strip()
        }
    if box:
        # In a column's name, the code is in lower case with "_" for a minus sign or a point.
        words = {
            re.sub(r"\W", "_", code.lower()): words for code, words in declared.answers.items()
        }
        declared.label += f": {box['choice'] or words.get(box['code'], box['code'])}"
        declared.answers = {}
    else:
        declared.select_all = kind == "checkbox"
    if is_first:
        declared.role, declared.reason = "id", "the record ID"
    elif row["identifier"].lower() == "y" or row["validation"].startswith(
        ("email", "phone", "zip")
    ):
        declared.role, declared.reason = "ignored", "marked as an identifier"
    elif row["validation"].startswith(("date", "time")):
        declared.role, declared.reason = "date", "a date field"
    elif kind == "notes":
        declared.role, declared.reason = "free text", "a notes field"
    elif kind in ("calc", "file", "sql"):
        declared.role, declared.reason = "ignored", f"a {kind} field"
    return declared


def _plain(label: str) -> str:
    return " ".join(html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>", " ", label)).split())


def mark_redcap(source: Source) -> None:
    """If this is a REDCap export, set its system columns aside and blank the forms never opened."""
    names = source.cells.column_names
    statuses = {n for n in names if _FORM_STATUS.fullmatch(n) and _is_status(source.cells[n])}
    boxes = {name: box for name in names if (box := _BOX.fullmatch(name))}
    if not (statuses or boxes or any(name.startswith("redcap_") for name in names)):
        return
    source.from_survey_tool = True
    for name in names:
        declared = source.about(name)
        if name in statuses or _SYSTEM.fullmatch(name):
            declared.role = "group" if name in _GROUPS else "ignored"
            declared.reason = "system column"
        elif name in boxes and boxes[name]["choice"] and not declared.label:
            declared.label = f"{boxes[name]['label'].strip()}: {boxes[name]['choice']}"
    _blank_unopened(source, statuses, boxes.keys())


def _is_status(column: pa.ChunkedArray) -> bool:
    return bool(_holds(column, f"{_UNTICKED}|[12](\\.0+)?|incomplete|unverified|complete").all())


def _holds(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    """Which cells are blank or match, in any letter case."""
    cells = as_text(column).dictionary_encode(null_encoding="encode").combine_chunks()
    matches = re.compile(f"(?i)(?:{pattern})?").fullmatch
    found = [bool(matches((cell or "").strip())) for cell in cells.dictionary.to_pylist()]
    return np.array(found, dtype=bool)[cells.indices.to_numpy()]


def _blank_unopened(source: Source, statuses: Collection[str], boxes: Collection[str]) -> None:
    """A form that is not marked complete and holds nothing but unticked boxes was never opened."""
    columns = dict(zip(source.cells.column_names, source.cells.columns, strict=True))
    changed = np.zeros(len(source.cells), dtype=bool)
    form: list[str] = []
    for name in list(columns)[1:]:  # after the record ID
        if name not in statuses:
            form += [] if source.about(name).role else [name]
            continue
        if own_boxes := [field for field in form if field in boxes]:
            unopened = _holds(columns[name], f"{_UNTICKED}|incomplete")
            for field in form:
                unopened &= _holds(columns[field], _UNTICKED if field in boxes else "")
            for box in own_boxes if unopened.any() else ():
                changed |= unopened & columns[box].is_valid().to_numpy()
                columns[box] = pc.if_else(unopened, None, columns[box])
        form = []
    if changed.any():
        source.cells = pa.table(columns)
        source.notes.append(
            f"In {counted(int(changed.sum()), 'row')} a form was never opened, "
            "so its unticked boxes count as missing."
        )
