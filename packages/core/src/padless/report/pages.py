"""Fill the templates. Everything is escaped, so a user's text is never markup."""

import re
from collections.abc import Sequence
from functools import cache
from os.path import commonprefix

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from padless import __version__
from padless.notices import printable
from padless.report import charts, classes, comparison, entities, paired, wording
from padless.report.run import ReportedRun
from padless.report.verdict import cure, remarks, verdict
from padless.settings import flag


def run_page(run: ReportedRun) -> str:
    samples = [_marked(sample) for sample in run.details.get("samples", [])]
    return render(
        "run.html",
        run=run,
        verdict=verdict(run),
        cure=cure,
        remarks=remarks(run),
        charts=charts.run_charts(run),
        samples=samples,
    )


def comparison_page(runs: Sequence[ReportedRun]) -> str:
    found, tables = paired.compare(runs), comparison.score_tables(runs)
    alike = max((table.runs for table in tables if table.split == "valid"), key=len, default=[])
    return render(
        "comparison.html",
        runs=runs,
        paired=found,
        conclusion=comparison.conclusion(runs, found),
        tables=tables,
        differences=comparison.differences(runs),
        charts=charts.overlaid_charts(runs, alike if len(alike) > 1 else []),
    )


def render(template: str, package: str = "padless.report", **values: object) -> str:
    """Fill a template of `package`, which may extend the report's own."""
    page = _environment(package).get_template(template).render(values)
    return page.encode(errors="backslashreplace").decode()


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("padless.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for spell in (wording.metric, wording.split, wording.score, wording.percent, wording.answer):
        environment.filters[spell.__name__] = spell
    environment.filters |= {"counted": wording.count, "duration": wording.duration, "flag": flag}
    environment.filters |= {"setting": wording.setting, "short_path": wording.short_path}
    environment.filters |= {"meaning": wording.meaning, "prose": _prose, "headings": _headings}
    environment.globals |= {"confusions": classes.confusions, "weakest": classes.weakest}
    environment.globals |= {"pieces": entities.pieces, "mistake_kinds": entities.MISTAKE_KINDS}
    environment.globals |= {"version": __version__, "colours": charts.COLOURS}
    environment.globals["reliability_chart"] = charts.reliability_chart
    environment.globals["coverage_chart"] = charts.coverage_chart
    environment.globals["regression_chart"] = charts.regression_chart
    return environment


def _visible(value: object) -> object:
    """Escape control characters, which a browser drops and which are often why a row went wrong."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return value


def _prose(message: str) -> Markup:
    """A message as the terminal prints it, with what is in backticks shown as code."""
    escaped = str(escape(printable(message)))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def _headings(body: str) -> list[tuple[str, str]]:
    """The id and the title of each section that has an id. Users' text is escaped by now."""
    return re.findall(r'<section id="([\w-]+)"[^>]*>\s*<h2>([^<]+?) *<', body)


def _marked(sample: dict[str, str]) -> dict[str, tuple[str, str, str]]:
    """Each version of a BART sample as (before, the part that differs, after)."""
    texts = {"Given": sample["source"], "Model": sample["filled"], "Original": sample["target"]}
    start = len(commonprefix(list(texts.values())))  # noqa: RUF071 (these are no paths)
    end = len(commonprefix([text[start:][::-1] for text in texts.values()]))  # noqa: RUF071
    return {
        name: (text[:start], text[start : len(text) - end], text[len(text) - end :])
        for name, text in texts.items()
    }
