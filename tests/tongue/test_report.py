"""The tongue report of a made-up corpus. Its model is PCA, which needs no training."""

import base64
import dataclasses
import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy import stats

from aai_jax import ShapeCorpus
from aai_jax.reports import fonts, style, tongue, tongue_figures
from aai_jax.tongue.model import Statistics, TongueModel
from aai_jax.tongue.results import Results, paired_p
from aai_jax.tongue.scoring import Errors

# In millimetres along two ways of moving. The speakers' u differ, and only Bo has an e.
VOWELS = {
    "Al": {"a": (0, -4), "i": (-5, 3), "u": (-1, 5)},
    "Bo": {"a": (0, -4), "e": (-3, 0), "i": (-5, 3), "u": (6, 2)},
}


def results_of(vowels, repeats=8):
    rows = [(who, *it) for who, own in vowels.items() for it in own.items() for _ in range(repeats)]
    speakers, labels, places = zip(*rows, strict=True)
    ways = np.cos(np.outer([1, 2], np.linspace(0, np.pi, 13)))
    noise = np.random.default_rng(0).normal(0, 0.3, (len(rows), 13))
    anatomy = 15 + 4 * (np.array(speakers) == "Bo")[:, None]
    splits = ["train", "test"] * (len(rows) // 2)
    mm = anatomy + np.array(places) @ ways + noise
    corpus = ShapeCorpus.from_arrays(mm, vowels=labels, speakers=speakers, splits=splits)
    statistics = Statistics.measure(corpus.train, corpus.geometry)
    model = TongueModel(statistics.pca, statistics, corpus.geometry)
    return Results.of(model, corpus, "surface", "made up", "none")


@pytest.fixture(scope="module")
def results():
    return results_of(VOWELS)


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    tongue.write_report(folder, results)
    (folder / "next.html").write_text("<p>Another page.")
    return folder / "report.html"


def millimetres(page):
    return np.array(re.findall(r"-?\d+\.\d+", page.inner_text("#readout")), float)[2:]


def test_a_speaker_has_their_own_points_and_labels_even_after_back(page, report, results):
    shapes = results.corpus.shapes
    page.goto(report.as_uri())
    for speaker, vowels in VOWELS.items():
        page.select_option("#speaker", speaker)
        assert page.locator("#map .vowel").all_text_contents() == list(vowels)
        assert page.locator("#dots circle").count() == 8 * len(vowels)
        page.hover("#map .vowel:text-is('u')")
        own = shapes.mm[(shapes.speakers == speaker) & (shapes.vowels == "u")]
        np.testing.assert_allclose(millimetres(page), own.mean(axis=0), atol=0.4)
    mean = page.get_attribute("#mean", "points")
    page.evaluate("addEventListener('unload', () => {})")  # So that Back loads the page anew.
    page.goto(report.with_name("next.html").as_uri())
    page.go_back(timeout=10_000)
    assert (page.input_value("#speaker"), page.get_attribute("#mean", "points")) == ("Bo", mean)


def test_a_click_holds_a_point_and_a_place_without_data_is_marked(page, report):
    page.goto(report.as_uri())
    page.click("#map .vowel:text-is('a')")
    held, corner = millimetres(page), {"x": 9, "y": 9}
    page.hover("#map", position=corner)
    np.testing.assert_array_equal(millimetres(page), held)
    assert not page.is_visible("#guess")
    page.click("#map .vowel:text-is('a')")
    page.hover("#map", position=corner)
    assert np.abs(millimetres(page) - held).max() > 1
    assert page.is_visible("#guess")
    assert page.get_attribute("#tongue", "class") == "guess"


@pytest.mark.parametrize(
    ("ratio", "p", "words"),
    [
        (0.74, 0.001, "beats PCA, with 26% less error"),
        (0.74, 0.2, "ties with PCA"),
        (0.99, 0.001, "ties with PCA"),
        (1.5, 0.001, "is worse than PCA, with 50% more error"),
        (0.74, np.nan, "cannot tell"),
    ],
)
def test_the_verdict_says_how_much_better_or_a_tie(results, ratio, p, words):
    scores = {"test": {"rmse_mm": 2 * ratio}, "pca": {"rmse_mm": 2}, "rmse_over_pca": ratio}
    assert words in dataclasses.replace(results, scores=scores | {"p_against_pca": p}).verdict


def test_frames_of_one_token_count_once_against_pca():
    ours, theirs = np.random.default_rng(0).uniform(1, 2, (2, 6))
    shapes = ShapeCorpus.from_arrays(np.ones((60, 3)), tokens=np.arange(6).repeat(10)).shapes
    errors = (Errors(each.repeat(10), np.ones(60)) for each in (ours, theirs))
    assert paired_p(shapes, *errors) == pytest.approx(stats.ttest_rel(ours**2, theirs**2).pvalue)


def test_figure_6_tells_many_close_vowels_apart():
    close = {f"v{n}": (n % 2, n / 50) for n in range(14)} | {"a": (-6, -6), "u": (6, 6)}
    crowded = results_of({"Al": close}, repeats=2)
    figure = tongue_figures.vowel_maps({"PCA": crowded.model}, crowded.corpus.shapes)
    FigureCanvasAgg(figure).draw()
    (legend,) = figure.legends
    assert [it.get_text() for it in legend.texts] == [*sorted(close), "test", "training"]
    assert len({it.get_color() for it in legend.legend_handles[:-2]}) == len(close)
    boxes = [it.get_window_extent() for it in figure.axes[0].texts if it.get_visible()]
    assert len(boxes) == len(close)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.fixture
def installed(monkeypatch):
    """The machine's font files. There are none, until a test adds one."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(fonts, "_family_with", fonts._family_with.__wrapped__)  # Or it remembers.
    return paths


def chinese_figure():
    figure = Figure((2, 1))
    axes = figure.subplots()
    axes.set_yticks([0], ["衣 i"])
    axes.set_title("衣", weight="bold")
    return figure


def drawn_texts(figure):
    FigureCanvasAgg(figure).draw()  # It warns of a box, which fails the test.
    return [figure.axes[0].get_title(), figure.axes[0].get_yticklabels()[0].get_text()]


def test_without_a_font_the_browser_draws_chinese_and_the_pdf_names_it(installed, tmp_path, caplog):
    kind, picture = style.publish(figure := chinese_figure(), tmp_path / "x.pdf").split(",")
    assert kind == "data:image/svg+xml;base64"
    svg = ElementTree.fromstring(base64.b64decode(picture))
    assert {"衣", "衣 i"} < {it.text for it in svg.iterfind(".//{*}text")}
    assert drawn_texts(figure) == ["U+8863", "U+8863 i"]
    assert b"LastResort" not in (tmp_path / "x.pdf").read_bytes()
    assert "no font on this machine has 衣" in caplog.text


def test_any_installed_font_that_has_a_character_draws_it(installed, tmp_path, caplog):
    builder, glyphs = FontBuilder(1000), [".notdef", "clothes"]
    builder.setupGlyphOrder(glyphs)
    builder.setupCharacterMap({ord("衣"): "clothes"})
    builder.setupGlyf({name: TTGlyphPen().glyph() for name in glyphs})
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Tiny", "styleName": "Regular", "psName": "Tiny"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(tmp_path / "tiny.ttf")
    installed.append(str(tmp_path / "tiny.ttf"))
    assert style.publish(figure := chinese_figure(), tmp_path / "x.pdf").startswith(
        "data:image/png"
    )
    assert drawn_texts(figure) == ["衣", "衣 i"]
    assert b"+Tiny" in (tmp_path / "x.pdf").read_bytes()
    assert "font" not in caplog.text
