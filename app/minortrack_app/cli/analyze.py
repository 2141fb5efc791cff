"""`minortrack analyze`: the service's pipeline on a file, with no server."""

import heapq
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from minortrack_app.cli import findings
from minortrack_app.cli.command import CommandError, Exit, check_target
from minortrack_app.cli.file_options import File, Reading
from minortrack_app.cli.file_summary import (
    may_be_a_row_per_sensor,
    only_channel,
    print_summary,
    summarize,
)
from minortrack_app.cli.model_options import Config, ModelOptions
from minortrack_app.cli.server_options import AsJson
from minortrack_app.cli.terminal import counted, heading, print_json, progress, say

if TYPE_CHECKING:
    from minortrack_app.readers import Recording


def analyze(
    file: File,
    reading: Reading,
    model: ModelOptions,
    baseline: Annotated[
        Path | None,
        typer.Option(
            help="A file of normal operation, to be the warm-up.",
            metavar="NORMAL_FILE",
            readable=False,
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write each sample's results: .csv or .parquet."),
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the results: .png, .svg or .pdf.")] = None,
    fail_on_alarm: Annotated[
        bool,
        typer.Option("--fail-on-alarm", help="Exit with 5 if an event is ongoing, or persisted."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find the laws and the alarms in a file."""
    for source in filter(None, [file, baseline]):
        check_target("--output", output, source, ".csv", ".parquet")
        check_target("--plot", plot, source, ".png", ".svg", ".pdf")
    if baseline:
        if model.warmup or model.monitor is False:
            raise CommandError(
                "--baseline is the warm-up, so it cannot go with --warmup or --no-monitor"
            )
        model = replace(model, monitor=True)
    if plot:
        from minortrack_app.cli.plot import Plot

    with reading.open_whole(file, to_end=bool(plot)) as recording, ExitStack() as stack:
        if may_be_a_row_per_sensor(recording) and not (reading.columns or model.window):
            raise only_channel(recording)
        _check_size(recording, model)
        config = model.config(recording)
        reconciles = bool(output) and config["monitor"] is not None and config["dim"] > 1
        _compile(config, reconciles)
        advance = stack.enter_context(progress("Analysing"))
        from minortrack_app.cli.analysis import Analysis, Results
        from minortrack_app.cli.baseline import analysis_against

        analysis = (
            analysis_against(baseline, reading, recording, config) if baseline else Analysis(config)
        )
        sinks = []
        if output:
            from minortrack_app.cli.results_file import results_file

            sinks.append(stack.enter_context(results_file(output, recording.place)))
        if plot:
            picture = Plot(recording.n_rows or 0)
            sinks.append(picture.add)
        stream: Iterator[Results] = chain.from_iterable(map(analysis.update, recording.batches()))
        if reconciles:
            stream = analysis.reconcile(stream)
        for results in stream:
            for sink in sinks:
                sink(results)
            advance(results.samples.max(initial=0) / (recording.n_rows or 1))
        report = analysis.report()
        if plot:
            picture.save(plot, file.name, report)
    if as_json:
        print_json({**report, "input": summarize(recording)})
    else:
        print_summary(file, recording, *findings.describe_model(report["config"], baseline))
        if report["laws"] is not None:
            rows = "the normal rows" if report["monitor"] else "all the rows"
            findings.print_laws(report, f"in {rows}")
        findings.print_relations(report, report, report["config"])
        _print_alarms(report, recording.place, baseline)
        for path in filter(None, [output, plot]):
            say(f"Wrote {path}")
    if fail_on_alarm and report["monitor"] and report["monitor"]["pending"]:
        raise typer.Exit(Exit.ALARM)


def _compile(config: Config, reconciles: bool) -> None:
    from minortrack_app.pipeline import warmup

    parts = {part: config[part] is not None for part in ("dictionary", "monitor")}
    if jobs := warmup.load_kernels(warmup.jobs_for(config["dtype"], **parts, queries=reconciles)):
        with progress("Compiling kernels for this machine, once") as advance:
            warmup.compile_kernels(jobs, lambda done, total: advance(done / total), joins_in=True)


def _check_size(recording: "Recording", model: ModelOptions) -> None:
    rows, channels = recording.n_rows or 0, len(recording.channels)
    window = model.window or 1
    if channels * window == 1:
        raise only_channel(recording)
    if (needed := channels * window * (model.hop or 1) + window) > rows:
        raise CommandError(
            f"{counted(rows, 'row')} of {counted(channels, 'channel')} are too few: that takes "
            f"at least {needed:,}. If each row is a channel, use --transpose",
            Exit.BAD_FILE,
        )


def _print_alarms(report: findings.Report, place: str, baseline: Path | None) -> None:
    from minortrack_app.pipeline.events import importance

    if (counts := report["monitor"]) is None:
        return
    events, watched = report["alarms"], counts["watched"]
    since = f"against {baseline.name}" if baseline else "after the warm-up"
    if watched:
        heading(f"{counted(counts['events'], 'event')} in {counted(watched, 'sample')} {since}")
    else:
        heading("No samples were watched for alarms")
        say("  They all went into the warm-up. --warmup N shortens it, and --baseline replaces it.")
    if early := [event for event in events if event["in_warmup"]]:
        say(f"  A change began inside the warm-up, at {place} {early[0]['from']:,}.")
        say("  --warmup N ends the warm-up before it, and --baseline names a file that is normal.")
    elif watched:
        alarm, off = counted(counts["alarm"], "sample"), f"{counts['off_baseline']:,}"
        say(f"  {alarm} in alarm (a sudden change), and {off} off baseline (unlike the warm-up).")
    if len(events) > findings.SHOWN_EVENTS:
        say(f"  The {findings.SHOWN_EVENTS} that matter most; --json has the rest:")
    if events:
        foremost = heapq.nlargest(findings.SHOWN_EVENTS, events, key=importance)
        findings.print_events([event for event in events if event in foremost], place)
