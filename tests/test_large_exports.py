"""The quick ways to read a large export give what the general ones give."""

import json
import random
import warnings

import pytest
from exports import EXPORTS

import crowdvote as cv
from crowdvote._core import progress
from crowdvote._read import delimited, json_text
from crowdvote._read.sheet import ROW
from crowdvote._read.source import Source


def outcome(read, *arguments, **options):
    try:
        with warnings.catch_warnings(action="ignore"):
            return read(*arguments, **options)
    except cv.InputError as error:
        return str(error)


def contents(path, **options):
    votes = cv.read(path, **options)
    times = [str(times.tolist()) for times in votes.times.read(votes.item.codes)]
    return votes.to_table().rows(), votes.dropped, votes.notes, times


def without_quick_ways(monkeypatch):
    monkeypatch.setattr(delimited, "read_regular", lambda *_: None)
    monkeypatch.setattr(delimited, "_CHUNK", 2**23)
    monkeypatch.setattr(json_text, "_CHUNK", 2**21)
    monkeypatch.setattr(json_text, "_quickly", lambda *_: json_text._UNSURE)


def test_both_csv_parsers_agree_on_odd_and_damaged_text(tmp_path, monkeypatch):
    chance, paths = random.Random(0), []
    usual = ["a", "é b ", "", '""', '"x,y"', '"say ""hi"""', '"two\nlines"', '"two\r\nlines"', '" in"', "w" * 70]
    odd = [" a", ' "a"', '5" nail', '"a"b', '"open', "a\rb", '"a\rb"', "a,b,c", "\n", "\x1c", "\ufeffa"]
    for number in range(120):
        cells, end = usual * 4 + [odd[number % len(odd)]] * (number % 2), chance.choice(["\n", "\r\n"])
        rows = [",".join(chance.choices(cells, k=chance.choice([4, 4, 4, 3]))) + end for _ in range(8)]
        paths.append(tmp_path / f"{number}.csv")
        paths[-1].write_bytes(('"q",r,s,t\n' + "".join(rows)).encode())

    def rows_of(path):
        body = delimited._Body(Source("", path), "utf-8", ",", 0, list("abcd"), 1)
        return [row for batch in body.scan(["d", "a"]) for row in batch.select("d", "a", ROW).rows()]

    answers, read_regular = [], delimited.read_regular
    monkeypatch.setattr(delimited, "read_regular", lambda *given: answers.append(read_regular(*given)) or answers[-1])
    monkeypatch.setattr(delimited, "_CHUNK", 200)
    quick = [outcome(rows_of, path) for path in paths]
    assert len(answers) > sum(one is not None for one in answers) > len(answers) / 2
    without_quick_ways(monkeypatch)
    assert quick == [outcome(rows_of, path) for path in paths]


@pytest.mark.parametrize(
    "odd",
    ["1", "NaN", "1e999", "9" * 30, r'"\ud800"', r'"\udc00"', r'"\\\"]}\\"', '{"a": "x1", "a": "y1"}', "1,", "[1", '"',
     r'{"a": "x1", "a": "\u003a"}', "[" * 70 + "]" * 70, "1}] [{"],
)  # fmt: skip
@pytest.mark.parametrize("at_once", [1, 3, 64])
def test_a_streamed_list_is_the_whole_list_or_has_its_fault(odd, at_once, tmp_path, monkeypatch):
    path, records = tmp_path / "v.json", [json.dumps({"n": [number, '}],"é\\']}) for number in range(30)]
    path.write_text("[" + ",\n".join([*records[:20], f'{{"odd": {odd}}}', *records[20:]]) + "]\n", "utf-8")
    monkeypatch.setattr(json_text, "_CHUNK", 50)
    monkeypatch.setattr(json_text, "_CHUNKS_AT_ONCE", at_once)
    streamed = outcome(lambda: list(json_text.elements(path, "utf-8")))
    without_quick_ways(monkeypatch)
    assert repr(streamed) == repr(outcome(json_text.parse_json, path.read_text("utf-8")))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mturk.csv", {"keep": "text"}),
        ("zooniverse.csv", {"workflow": "2030:306.76", "label": "T5"}),
        ("label_studio.json", {"label": "is-review-bombing", "keep": "review"}),
    ],
)
def test_real_exports_whole_and_cut_short(name, options, data, tmp_path, monkeypatch):
    paths = [data / "exports" / name, tmp_path / name]
    paths[1].write_bytes(paths[0].read_bytes()[:-150])
    monkeypatch.setattr(delimited, "_CHUNK", 2**16)
    monkeypatch.setattr(json_text, "_CHUNK", 2**12)
    quick = [outcome(contents, path, **options) for path in paths]
    assert [type(one) for one in quick] == [tuple, str]
    without_quick_ways(monkeypatch)
    assert quick == [outcome(contents, path, **options) for path in paths]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        ('"was_cancelled":false', '"was_cancelled":true'),
        ('"ground_truth":false', '"ground_truth":true'),
        ('"reviews":[]', '"reviews":[{"accepted":false}]'),
        ('"reviews":[]', '"skipped":true'),
        ('"reviews":[],', ""),
        ('"completed_by":', '"completed_by":1,"completed_by":'),
        ('"lead_time":', '"lead_time":"7.5","spare":'),
        ('"annotations":', '"completions":'),
        ('"annotations":[', '"annotations":[null,'),
        ('"choices":[', f'"choices":[{10**30}],"other":['),
    ],
)
def test_an_unusual_annotation_late_in_a_label_studio_export(usual, odd, tmp_path, monkeypatch):
    (write, question), path = EXPORTS["label-studio.json"], tmp_path / "v.json"
    write(path, 1200)
    plain = outcome(contents, path, label=question)
    path.write_text(odd.join(path.read_text("utf-8").rsplit(usual, 1)), "utf-8")
    monkeypatch.setattr(json_text, "_CHUNK", 2**14)
    quick = outcome(contents, path, label=question)
    assert (quick == plain) == (odd in ("", '"completions":'))
    without_quick_ways(monkeypatch)
    assert quick == outcome(contents, path, label=question)


@pytest.mark.parametrize("name", EXPORTS)
def test_progress_is_shown_before_the_end(name, tmp_path, monkeypatch):
    (write, question), counts = EXPORTS[name], []
    write(tmp_path / name, 60)
    monkeypatch.setattr(delimited, "_CHUNK", 2**14)
    monkeypatch.setattr("crowdvote._read.records._RECORDS_PER_REPORT", 5)
    token = progress.listener.set(lambda stage, done, total: counts.append(done))
    try:
        assert len(cv.read(tmp_path / name, label=question)) == 60
    finally:
        progress.listener.reset(token)
    assert counts[0] < 60
