"""The report, used as a reader would use it."""

import csv
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from conftest import ROOT, skip_or_fail
from crowds import noisy
from firefox import firefox
from playwright.sync_api import sync_playwright
from webkit import webkit

import crowdvote as cv
from crowdvote._analysis.report import page as report_page
from crowdvote._analysis.report import sections
from crowdvote._analysis.report.sections import section_of

CLASSES = ["<script>document.title='x'</script>", "猫\u3000犬", '"><img src=missing.png>', "می\u200cشود", "=1+1"]
LONG_ID = "https://example.org/" + "folder/" * 25
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or skip_or_fail(f"{names[0]} is not on the PATH")


@pytest.fixture(scope="module")
def chromium():
    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(chromium):
    """Open a report at a phone's width. Any error, breach of its policy or request fails the test."""
    page, problems = chromium.new_page(viewport={"width": 375, "height": 700}), []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or problems.append(request.url))

    def open_report(path):
        page.goto(path.as_uri())
        page.wait_for_selector("#search:visible")
        return page

    yield open_report
    page.close()
    assert problems == []


@pytest.fixture
def without_charts(monkeypatch):
    """They take most of a small report's time."""
    monkeypatch.setattr(sections, "section_of", lambda result, level, *_: section_of(result, level, False))


def report_on(folder, votes, **options):
    result = cv.aggregate(votes, **options)
    cv.report(result, folder / "report.html")
    return result, folder / "report.html"


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    votes = noisy(0, items=400, annotators=120, classes=5, per_item=6)[0].select(
        item=pl.when(pl.col("item") == 0).then(pl.lit(LONG_ID)).otherwise(pl.format("i{}", "item")),
        annotator=pl.format("<b>{}", "annotator"),
        label=pl.col("label").replace_strict(dict(enumerate(CLASSES))),
        text=pl.format('@say "<i>{}</i>",\n👩\u200d👩\u200d👧', "item"),
    )
    return votes, *report_on(tmp_path_factory.mktemp("report"), votes, keep="text")


def rows_of(table):
    return table.locator("tbody tr").evaluate_all(CELLS)


def downloaded(table):
    with table.page.expect_download() as download:
        table.get_by_text("Download as CSV").click()
    with download.value.path().open(encoding="utf-8", newline="") as file:
        assert file.read(1) == "\ufeff"
        return list(csv.DictReader(file))


def search(page, query):
    """Open the best match from the keyboard, and give its card's tables."""
    page.keyboard.press("Escape")
    page.locator("#search input").fill(query)
    page.keyboard.press("Enter")
    return page.locator("#card .table")


def votes_in(table):
    return sorted(tuple(row[:2]) for row in rows_of(table))


def matrix_of(table):
    said = [title.removeprefix("voted ") for title in table.locator("th").all_text_contents()[1:]]
    cells = {(row[0], vote): times for row in rows_of(table) for vote, times in zip(said, row[1:], strict=True)}
    return {cell: int(times) for cell, times in cells.items() if times != "0"}


def labelled_votes(votes, result, annotator):
    labels = result.items.select("item", meant="label")
    return votes.filter(pl.col("annotator") == annotator).join(labels, on="item")


def assert_matrix_gives_row(matrix, result, annotator):
    row = result.annotators.filter(annotator=annotator).row(0, named=True)
    for name in map(str, result.classes):
        met = sum(times for (meant, _), times in matrix.items() if meant == name)
        assert row[f"recall_{name}"] == (pytest.approx(matrix.get((name, name), 0) / met) if met else None)
    mistakes = [times for (meant, said), times in matrix.items() if meant != said]
    assert row["times"] == matrix.get((str(row["when_it_is"]), str(row["often_says"])), 0) == max(mistakes, default=0)


def test_a_judges_card_counts_the_gold(visit, real_set, tmp_path, without_charts):
    real = real_set("llm_judge_dl23")
    votes, gold = real.votes.to_table(), real.split(300, 0)[0]
    result, path = report_on(tmp_path, votes, gold=gold)
    matrix = matrix_of(search(page := visit(path), "w10").first)
    theirs = votes.filter(annotator="w10").join(gold, on="item").cast(pl.String)
    assert matrix == Counter(theirs["label_right", "label"].rows())
    assert_matrix_gives_row(matrix, result, "w10")
    facts = page.locator("#card .facts").first
    shown = dict(zip(*(facts.locator(tag).all_text_contents() for tag in ("dt", "dd")), strict=True))
    assert shown["rests on"] == "gold"
    assert ("guesses" in page.locator("#card").text_content()) == (shown.get("flag") == "guesses")
    assert shown["accuracy"] == f"{(theirs['label_right'] == theirs['label']).mean():.1%}"


def test_search_leads_to_items_and_annotators(visit, awkward):
    votes, result, path = awkward
    page, of_item = visit(path), votes.filter(item="i7")
    assert votes_in(search(page, "<I>7</i>")) == sorted(of_item["annotator", "label"].rows())
    assert page.locator("#card .texts dd").text_content() == of_item["text"][0]
    page.locator("#card").get_by_role("button", name=of_item["annotator"][0], exact=True).press("Enter")
    theirs, tables = labelled_votes(votes, result, of_item["annotator"][0]), page.locator("#card .table")
    assert_matrix_gives_row(matrix_of(tables.first), result, of_item["annotator"][0])
    wrong = theirs.filter(pl.col("label") != pl.col("meant"))["item"].to_list()
    assert sorted(row["item"] for row in downloaded(tables.last)) == sorted(wrong) != []
    page.get_by_role("button", name="Back").click()
    assert page.locator("#card-title").text_content() == "Item i7"
    search(page, "example.org")
    assert page.locator("#card-title").text_content() == f"Item {LONG_ID}"
    assert {row[0] for row in rows_of(page.locator("#classes"))} == set(CLASSES)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.title() == "Crowd report"


def test_all_rows_are_sorted_filtered_and_downloaded(visit, awkward):
    votes, result, path = awkward
    page = visit(path)
    table, accuracies = page.locator("#annotators"), result.annotators["accuracy"].sort().to_numpy()
    place = table.locator("th").all_text_contents().index("accuracy")
    for expected in (accuracies, accuracies[::-1]):
        table.locator("th button").nth(place).press("Enter")
        assert [float(row[place][:-1]) for row in rows_of(table)] == pytest.approx(100 * expected[:15], abs=0.051)
    table.get_by_label("Column to filter").select_option("accuracy")
    table.get_by_label("Filter", exact=True).fill(">60")
    assert len(downloaded(table)) == np.count_nonzero(accuracies.round(3) > 0.6) > 15
    table.locator(".scroll").evaluate("box => box.scrollLeft = 500")
    assert 0 < table.locator("td").first.bounding_box()["x"] < 30

    table = page.locator("#items")
    assert {row["item"] for row in downloaded(table)} == set(votes["item"])
    table.get_by_label("Keep the first").fill("40")
    rows, doubtful = downloaded(table), cv.diagnose(result).doubtful.head(40)
    assert [row["item"] for row in rows] == doubtful["item"].to_list()
    assert [row["label"] for row in rows] == doubtful["label"].replace("=1+1", "'=1+1").to_list()
    texts = dict(votes["item", "text"].rows())
    assert all(row["text"] == "'" + texts[row["item"]] for row in rows)
    assert "apostrophe" in table.text_content()


def test_the_page_says_something_without_scripts(chromium, awkward):
    _, result, path = awkward
    page, diagnosis = chromium.new_page(java_script_enabled=False), cv.diagnose(result)
    page.goto(path.as_uri())
    assert page.locator("#findings li").all_text_contents() == diagnosis.findings
    assert page.locator("#items td:first-child").all_text_contents() == diagnosis.doubtful["item"][:15].to_list()
    page.close()


def test_print_is_legible_and_loses_no_column(visit, awkward, tmp_path):
    page = visit(awkward[2])
    table = page.locator("#annotators")
    table.get_by_label("Rows on a page").select_option("100")
    shown = rows_of(table)
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    command = [program("pdftohtml"), "-xml", "-stdout", "-i", "-zoom", "3", "-nomerge", tmp_path / "report.pdf"]
    sheets = ElementTree.fromstring(subprocess.run(command, capture_output=True, check=True).stdout).findall("page")
    zoom = int(sheets[0].get("width")) / 595  # A4, in points
    assert int(sheets[0].get("height")) / zoom == pytest.approx(842, abs=2)
    # Some fallback fonts are embedded as unnamed drawings (Type 3), whose size Poppler only guesses from their widths.
    fonts = [font for sheet in sheets for font in sheet.iter("fontspec") if "+" in font.get("family")]
    assert min(int(font.get("size")) for font in fonts) / zoom >= 8
    words = [" ".join("".join(text.itertext()) for text in sheet.iter("text")).split() for sheet in sheets]
    with_rows = [line for line in words if sum(word.startswith("<b>") for word in line) > 20]
    assert len(with_rows) >= 3
    assert all("annotator" in line or "first" in line for line in with_rows)
    figures = Counter(cell for row in shown for cell in row if re.fullmatch(r"[\d.]+%?", cell))
    assert figures.total() > 800
    assert figures - Counter(word for line in words for word in line) == {}


def test_an_item_of_a_job_shows_every_question(visit, tmp_path, without_charts):
    options = {"label": ["spam", "stars"], "scale": "interval", "keep": "text"}
    result, path = report_on(tmp_path, ROOT / "examples/reviews.csv", **options)
    page, of_item = visit(path), pl.read_csv(ROOT / "examples/reviews.csv", infer_schema=False).filter(item="r5")
    labels, votes = search(page, "r5").all()
    assert [row[0] for row in rows_of(labels)] == result.questions
    assert sorted(tuple(row[:3]) for row in rows_of(votes)) == sorted(of_item["annotator", "spam", "stars"].rows())
    search(page, "w2")
    page.locator("#card summary", has_text="stars").click()
    rows = downloaded(page.locator("#card details", has_text="furthest").locator(".table"))
    ratings = dict(result["stars"].items["item", "rating"].rows())
    assert len(rows) == result["stars"].annotators.filter(annotator="w2")["votes"].item()
    gaps = [float(row["vote"]) - ratings[row["item"]] for row in rows]
    assert [float(row["difference"]) for row in rows] == pytest.approx(gaps, abs=0.002)


def test_counts_of_items_that_two_columns_name(visit, tmp_path, without_charts):
    counts = pl.DataFrame({"doc": ["a", "a", "b|c"], "line": ["1", "2", "1"], "cat": [300, 1, 2], "dog": [4, 5, 0]})
    page = visit(report_on(tmp_path, cv.Votes.from_counts(counts, item="doc,line"))[1])
    assert sorted((row["doc"], row["line"]) for row in downloaded(page.locator("#items"))) == counts[:, :2].rows()
    search(page, "a | 1")
    assert re.search(r"cat\W+\(300\), \Wdog\W+\(4\)", page.locator("#card").text_content())


@pytest.fixture(scope="module")
def large():
    votes = cv.simulate(items=20_000, annotators=5_000, votes_per_item=5, classes=3).votes.to_table()
    return votes, cv.aggregate(votes, max_iter=3)


def test_the_stated_size_is_held_whole(visit, large, tmp_path, without_charts):
    cv.report(large[1], tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 5_000_000
    assert [len(downloaded(page.locator(name))) for name in ("#items", "#annotators")] == [20_000, 5_000]
    assert not page.locator("#limits").count()


def test_a_page_without_room_keeps_the_worst(visit, large, tmp_path, monkeypatch, without_charts):
    votes, result = large
    monkeypatch.setattr(report_page, "_MOST_BYTES", 300_000)
    monkeypatch.setattr(report_page, "_LEAST_ROOM", 0)
    cv.report(result, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 300_000
    assert "--annotators annotators.csv" in page.locator("#limits").text_content()
    items, annotators = (
        [int(row[name]) for row in downloaded(page.locator(f"#{name}s"))] for name in votes.columns[:2]
    )
    assert len(items) < 20_000
    assert items[:500] == cv.diagnose(result).doubtful["item"][:500].to_list()
    worst = result.annotators.sort("accuracy", nulls_last=True)["annotator"][:20]
    assert set(worst) < set(annotators)
    busiest = result.annotators.sort("votes")["annotator"][-1]
    assert_matrix_gives_row(matrix_of(search(page, str(busiest)).first), result, busiest)


def saved(table, path):
    with table.page.expect_download() as download:
        table.get_by_text("Download as CSV").click()
    download.value.save_as(path)
    return download.value.suggested_filename


IDS = ["-a", "'-a", "''-a", "@b", "=c", "+d", "'e", "e", "'=f", "-5", "'-5", "x | '-y", "\uff1dg"]


@pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")
@pytest.mark.parametrize("item", ["item", "item,part"])
def test_a_download_is_harmless_and_comes_back_as_reviews(visit, tmp_path, without_charts, item):
    votes = noisy(0, items=len(IDS), annotators=5, classes=3, per_item=5)[0].with_columns(
        pl.col("item").replace_strict(dict(enumerate(IDS))),
        pl.col("label").replace_strict({0: "-", 1: "'-", 2: "+"}),
        part=pl.lit("@p"),
    )
    result, path = report_on(tmp_path, votes, item=item)
    saved(visit(path).locator("#items"), tmp_path / "items.csv")
    cells = pl.read_csv(tmp_path / "items.csv", infer_schema=False)
    assert {cell for column in cells for cell in column if cell and cell[0] in "=+-@\uff1d"} == {"-5"}
    for row in range(len(IDS)):  # alone, so that no other row says how to read it
        again = cv.aggregate(votes, method="mv", item=item, reviewed=cells[row])
        (fixed,) = np.flatnonzero(again.votes.reviewed)
        name = cv.diagnose(result).doubtful["item"][row]
        assert again.items["item", "label"].row(fixed) == (name, result.items.filter(item=name)["label"].item())


@pytest.mark.filterwarnings("ignore::crowdvote.CrowdvoteWarning")
@pytest.mark.parametrize("text", ["text", "question"])
def test_a_download_names_its_question(visit, tmp_path, without_charts, text):
    votes = pl.read_csv(ROOT / "examples/reviews.csv").with_columns(item="-" + pl.col("item")).rename({"text": text})
    options = {"item": "item", "label": ["spam", "stars"], "keep": text}
    page = visit(report_on(tmp_path, votes, **options)[1])
    page.locator("main summary", has_text="stars").click()
    assert saved(page.locator("#items-2"), tmp_path / "items.csv") == "items-stars.csv"
    again = cv.aggregate(votes, reviewed=pl.read_csv(tmp_path / "items.csv"), **options)
    assert again["stars"].votes.reviewed.all()
    assert again["spam"].votes.reviewed is None


def test_the_filter_does_what_its_hint_says(visit, awkward):
    _, result, path = awkward
    table, chances = visit(path).locator("#items"), cv.diagnose(result).doubtful["chance_right"]
    box = table.get_by_label("Filter", exact=True)
    box.fill(box.get_attribute("placeholder"))
    assert box.evaluate("box => box.scrollWidth <= box.clientWidth")
    box.fill("<60")
    assert 0 < len(downloaded(table)) == (chances.round(3) < 0.6).sum() < len(chances)
    assert "chance right <60" in table.text_content()
    box.fill("<script>")
    assert 0 < len(downloaded(table)) < len(chances)


LONG_LABEL = "The answer is partly right but leaves out something that the reader would need to know " * 2 + "first"


@pytest.fixture
def wordy(tmp_path, without_charts):
    labels = {0: "no", 1: LONG_LABEL, 2: "uncharacteristically"}
    votes = noisy(0, items=60, annotators=6, classes=3, per_item=5)[0].with_columns(
        pl.col("label").replace_strict(labels), text=pl.lit("Some words of a kept text. " * 9)
    )
    return report_on(tmp_path, votes, keep="text")


def test_an_id_is_found_as_the_page_calls_it(visit, wordy):
    page = visit(wordy[1])
    for query in ("Item 5", "Annotator 5", "Item 50"):
        search(page, query.lower())
        assert page.locator("#card-title").text_content() == query


def test_a_long_label_leaves_the_heading_short(visit, wordy):
    page = visit(wordy[1])
    assert page.locator("#annotators thead").bounding_box()["height"] < 80
    assert page.locator("#annotators").get_by_title(f"recall of {LONG_LABEL}").count() == 1


def test_the_findings_spell_a_name_as_typed(visit, tmp_path, without_charts):
    names = {"spam": "a\\b", "stars": "it's\\c"}
    votes = pl.read_csv(ROOT / "examples/reviews.csv").rename(names)
    page = visit(report_on(tmp_path, votes, label=list(names.values()))[1])
    assert {text[1:-1] for text in page.locator("#findings bdi").all_text_contents()} >= set(names.values())


def test_the_browsers_back_closes_a_card(visit, wordy):
    page = visit(wordy[1])
    first, second = page.locator("#kappas tbody tr").first.get_by_role("button").all()
    first.click()
    assert page.locator("#card-title").text_content() == f"Annotator {first.text_content()}"
    page.locator("#card td button").first.click()
    page.go_back()
    page.wait_for_selector("#card", state="hidden")
    assert page.url == wordy[1].as_uri()
    second.click()
    assert page.locator("#card-title").text_content() == f"Annotator {second.text_content()}"
    with page.expect_event("framenavigated"):
        page.keyboard.press("Escape")
    page.go_back()  # a closed card leaves no step behind
    assert page.url == "about:blank"


def test_print_keeps_words_whole(visit, wordy, tmp_path):
    page = visit(wordy[1])
    words = page.locator("main").inner_text().split() + page.locator("dd").all_text_contents()
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    command = [program("pdftotext"), "-raw", tmp_path / "report.pdf", "-"]
    printed = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    assert "uncharacteristically" in printed
    assert set(re.findall("[a-z]+", printed.lower())) - set(re.findall("[a-z]+", " ".join(words).lower())) == set()


BROWSERS = {
    "firefox": lambda folder: firefox(program("firefox-esr", "firefox"), folder),
    "webkit": lambda folder: webkit(program("xvfb-run"), program("WebKitWebDriver"), folder),
}


@pytest.mark.parametrize("browser", BROWSERS)
def test_in_other_browsers(awkward, tmp_path, browser):
    votes, _, path = awkward
    with BROWSERS[browser](tmp_path) as send:

        def find(selector):
            (element,) = send("FindElement", using="css selector", value=selector).values()
            return element

        def run(script):
            return send("ExecuteScript", script=f"return {script}", args=[])

        send("Navigate", url=path.as_uri())
        send("ElementSendKeys", id=find("#search:not([hidden]) input"), text="item i7\ue007")  # and Enter
        find("#card[open]")
        rows = run(f"({CELLS})([...document.querySelectorAll('#card tbody tr')])")
        assert sorted(tuple(row[:2]) for row in rows) == sorted(votes.filter(item="i7")["annotator", "label"].rows())
        run("history.back()")
        find("#card:not([open])")
        assert run("document.querySelector('#annotators thead').offsetHeight") < 80


def test_disputed_spans_and_boxes_are_drawn_and_their_text_stays_text(visit, tmp_path):
    text, tag = "👩\u200d👩\u200d👧 <img src=missing.png> بنك القاهرة & " + "x" * 70, "<i>place"
    bank, city = text.index("بنك"), text.index("القاهرة")
    marks = {"start": [bank, city, 6], "end": [city + 7, city + 7, 10], "label": ["bank", tag, "bank"]}
    spans = pl.DataFrame({"item": "a", "annotator": ["<b>ann", "<b>ann", "bob"], **marks, "text": text})
    page = visit(report_on(tmp_path, spans, kind="spans")[1])
    answers = page.locator(".exhibit dl > div:not(.result)")
    assert answers.locator("dt").all_text_contents() == ["<b>ann", "bob"]
    assert answers.locator("mark").all_text_contents() == ["بنك ", "القاهرة", "<img"]
    assert answers.locator(".nested").all_text_contents() == ["القاهرة"]
    assert answers.locator(".tag").all_text_contents() == [tag, "bank", "bank"]
    without_tags = "all => all.map(p => [...p.childNodes].filter(n => !n.matches?.('.tag')).map(n => n.textContent))"
    assert list(map("".join, page.locator(".passage").evaluate_all(without_tags))) == [text] * 3
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert [row[0] for row in rows_of(search(page, "bob"))] == ["a"]

    marks = {"x": [0, 100], "y": 50, "width": 100, "height": 50, "label": tag, "image_width": 400, "image_height": 100}
    boxes = pl.DataFrame({"item": "a", "annotator": ["ann", "bob"], **marks, "image": "missing.png"})
    frame = visit(report_on(tmp_path, boxes, kind="boxes")[1]).locator(".exhibit svg").last
    whole, box = frame.bounding_box(), frame.locator("rect").bounding_box()
    assert frame.locator("title").text_content() == f"{tag} at 100, 50: 100 by 50"
    assert [box["x"] - whole["x"], box["width"]] == pytest.approx([whole["width"] / 4] * 2, abs=4)
