"""`discrim fit`: its options. `fitting` does the work."""

from typing import Annotated, Literal

import typer

from discrim.cli import options as o
from discrim.cli.console import check_outputs, command_line
from discrim.cli.values import costs_file


def fit(
    context: typer.Context,
    data: o.Data,
    label: o.Label = None,
    n_classes: o.Classes = None,
    target: o.Target = None,
    method: o.Method = "lda",
    features: o.Features = None,
    exclude: o.Exclude = None,
    categorical: o.Categorical = None,
    group: o.Group = None,
    weight: o.Weight = None,
    priors: o.Priors = None,
    costs: o.Costs = None,
    reject: o.Reject = None,
    test: Annotated[
        str | None, typer.Option(metavar="DATA", help="Labelled rows to judge the rule by.")
    ] = None,
    estimate: Annotated[
        list[str] | None,
        typer.Option(
            metavar="METHODS", help="Further error rates: kfold, split, bootstrap or posterior."
        ),
    ] = None,
    folds: o.Folds = 10,
    model: o.ModelFile = None,
    report: o.Report = None,
    as_json: o.Json = False,
    stepwise: Annotated[
        bool, typer.Option("--stepwise", help="Select columns by Wilks' lambda, in every fold.")
    ] = False,
    direction: Annotated[
        Literal["both", "forward", "backward"] | None,
        typer.Option(help="stepwise: the direction of selection. Default: both."),
    ] = None,
    enter: Annotated[
        float | None, typer.Option(metavar="P", help="stepwise: p-value to enter. Default: 0.15.")
    ] = None,
    stay: Annotated[
        float | None, typer.Option(metavar="P", help="stepwise: p-value to stay. Default: 0.15.")
    ] = None,
    covariance: o.Covariance = None,
    shrinkage: o.Shrinkage = None,
    divisor: o.Divisor = None,
    pooling: o.Pooling = None,
    n_components: o.Components = None,
    pooled: o.Pooled = None,
    unlabeled_weight: o.UnlabeledWeight = None,
    n_init: o.Starts = None,
    max_iter: o.MaxIter = None,
    tol: o.Tolerance = None,
    bandwidth: o.Bandwidth = None,
    kernel: o.Kernel = None,
    metric: o.Metric = None,
    k: o.Neighbours = None,
    weights: o.Votes = None,
    seed: o.Seed = 0,
    missing: o.Missing = None,
    unlabeled: o.Unlabeled = None,
    real_label: o.RealLabel = None,
    similar_labels: o.SimilarLabels = "refuse",
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    encoding: o.Encoding = None,
    header_row: o.HeaderRow = None,
    sheet: o.Sheet = None,
    test_sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The sheet of the --test workbook.")
    ] = None,
    stream: o.Stream = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Train a rule from all, some or no labels, and estimate its error."""
    options = dict(locals())
    inputs = [data, test, costs_file(costs), covariance]
    check_outputs({"--model": model, "--report": report}, inputs)
    from discrim.cli.fitting import run_fit

    run_fit(options, command_line(context))
