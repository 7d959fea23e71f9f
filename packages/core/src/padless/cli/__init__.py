"""The `padless` command: the verbs that need no framework."""

from padless.cli.command import new_app, run_app
from padless.cli.examples import PADLESS

app = new_app(
    "padless",
    "Check data and machines, train a baseline, run an export, and compare runs.",
    PADLESS,
)
app.command("padless.cli.inspect:inspect", name="inspect")
for verb in ("baseline", "evaluate", "predict", "serve"):
    app.command(f"padless.cli.baseline:{verb}", name=verb)
app.command("padless.cli.doctor:doctor", name="doctor")
app.command("padless.cli.report:report", name="report")


def main() -> None:
    run_app(app)
