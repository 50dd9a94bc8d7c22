"""What is timed. A name with a slash is another shape of data for the workload before the slash."""

import math
from dataclasses import dataclass, replace

# At ten times the records, the time for each value may grow by this factor.
MOST_GROWTH = 1.1


@dataclass(frozen=True)
class Input:
    # MODULE.FUNCTION in inputs/.
    builder: str
    # Records, unless the builder says otherwise.
    size: int
    options: str = ""

    def scaled(self, scale):
        """The builders need whole hundreds."""
        return replace(self, size=min(self.size, 100 * math.ceil(self.size * scale / 100)))

    @property
    def words(self):
        return [self.builder, str(self.size), *self.options.split()]


@dataclass(frozen=True)
class Workload:
    """Both commands run in the input's folder, which has specs/. They write to yrep/ and to peer/."""

    name: str
    input: Input
    # The arguments of yrep.
    command: str
    # A script in peers/, and its arguments.
    peer: str | None
    # Functions of agreement.py, each with any tolerance after an equals sign.
    checks: str
    # The least ratio of the peer's time to yrep's; with a base, the most growth of the time for each value.
    target: float
    # In place of a peer, the workload that has a tenth of the records.
    base: str | None = None
    # The arguments of an untimed run of yrep, which makes what the command reads.
    preparation: str | None = None
    environment: str = "peers"


def stored(name, size, options, target):
    source = Input("stored.stored", size, options)
    # NumPy reduces float32 in float32, which moves a few replicates across the observed value.
    checks = "pvalues=0.005" if "float32" in options else "pvalues"
    if name.startswith("grouped"):
        return Workload(name, source, "posterior fit.nc -s specs/grouped.yaml", "grouped.py", checks, target)
    return Workload(name, source, "posterior fit.nc", "stored.py fit.nc", checks, target)


def simulated(name, size, kind, model, target=2):
    return Workload(
        name,
        Input("models.model", size, kind),
        f"posterior fit.nc -s specs/{model}.yaml",
        f"simulation.py {model}",
        "simulated_pvalues",
        target,
        environment="peers" if model in ("autoregressive", "counts", "seasonal") else "pymc",
    )


def shaped(base, shape, /, **changes):
    """The shape is an option of the base's builder."""
    changes = {"name": f"{base.name}/{shape}", "input": replace(base.input, options=shape)} | changes
    return replace(base, **changes)


def tenfold(base):
    return shaped(base, "tenfold", peer=None, checks="tenfold", target=MOST_GROWTH, base=base.name)


def heldout(name, source, spec, peer, checks="simulated_scores", target=1):
    return Workload(
        name, source, f"heldout fit.nc --test test.csv -s specs/{spec}.yaml", peer, checks, target
    )


def new_groups(name, size, family):
    source = Input("forecasts.new_groups", size, family)
    return heldout(name, source, f"new_groups_{family}", f"new_groups.py {family}")


def sampled(name, source, check, script, n_rep, target):
    command = f"{check} --data data.csv -s specs/{script}.yaml --n-rep {n_rep}"
    return Workload(name, source, command, f"{script}.py {n_rep}", "simulated_pvalues", target)


def enumeration(name, family):
    command = f"fixed --data data.csv -s specs/{family}.yaml"
    source = Input("tables.digits", 10**6)
    return Workload(name, source, command, f"enumeration.py {family}", "pvalues enumerated", 1)


def report(name, arguments, figures):
    command, preparation = "report result -o yrep/report.html", f"posterior fit.nc {arguments} -o result"
    return Workload(name, STORED.input, command, f"report.py {figures}", "page", 2, preparation=preparation)


STORED = stored("stored", 50_000, "normal", 6)
# The tails that are smoothed differ a little: ArviZ has one relative efficiency for all the records.
LOO = Workload("loo", Input("forecasts.left_out", 10_000), "loo fit.nc", "loo.py", "scores=1e-6", 6)
CRPS = heldout("crps", Input("forecasts.observations", 10_000), "crps", "crps.py", "scores", 4)

WORKLOADS = [
    Workload("small", Input("stored.schools", 8), "posterior fit.nc", "stored.py fit.nc", "pvalues", 5),
    STORED,
    stored("grouped", 50_000, "normal", 8),
    Workload(
        "pointwise",
        STORED.input,
        "posterior fit.nc --pointwise -o yrep/out",
        "pointwise.py",
        "pvalues columns",
        2,
    ),
    report("report", "--pointwise", "records"),
    report("report-groups", "-s specs/grouped.yaml", "groups"),
    stored("compressed", 20_000, "normal zlib", 4),
    Workload("batch", Input("stored.batch", 500), "posterior fits", "stored.py fits/*.nc", "pvalues", 5),
    simulated("simulated", 50_000, "normal", "normal", 5),
    simulated("bernoulli-small", 200, "bernoulli", "bernoulli"),
    simulated("bernoulli-large", 50_000, "bernoulli", "bernoulli"),
    simulated("negbin-small", 200, "negbin", "negbin"),
    simulated("negbin-large", 50_000, "negbin", "negbin"),
    simulated("regenerated-small", 200, "normal", "regenerated"),
    simulated("regenerated-large", 50_000, "normal", "regenerated"),
    simulated("autoregressive-small", 200, "series", "autoregressive"),
    simulated("autoregressive-large", 10_000, "series", "autoregressive"),
    LOO,
    CRPS,
    new_groups("new-groups", 10_000, "normal"),
    heldout("future", Input("forecasts.future", 10_000), "future", "future.py"),
    sampled("bootstrap", Input("tables.counts", 1000), "bootstrap", "bootstrap", 1000, 5),
    Workload(
        "calibrate",
        Input("conjugate.regression", 1000),
        "posterior fit.nc -s specs/calibrate.yaml --calibrate 200 --allow-code",
        "calibrate.py 200",
        "calibrated",
        1.5,
    ),
    sampled("permutation", Input("tables.two_samples", 1000), "conditional", "permutation", 9999, 2),
    enumeration("enumeration", "binomial"),
    Workload(
        "convert",
        Input("tables.cmdstan", 1000),
        "convert chain_1.csv chain_2.csv chain_3.csv chain_4.csv --data data.json -o yrep/fit.nc",
        "convert.py",
        "fits",
        1,
    ),
    shaped(LOO, "replicates"),
    shaped(
        LOO,
        "replicates",
        name="loo/pit",
        command="loo fit.nc -o yrep/out",
        peer="loo.py pit",
        checks=f"{LOO.checks} columns=0.002",
        target=2,
    ),
    shaped(LOO, "by-draw"),
    shaped(LOO, "model", command="loo fit.nc -s specs/normal.yaml"),
    tenfold(LOO),
    shaped(CRPS, "by-draw"),
    shaped(CRPS, "model", command=CRPS.command.replace("crps", "crps_model"), checks="simulated_scores"),
    tenfold(CRPS),
    new_groups("new-groups/binary", 2000, "bernoulli"),
    sampled("permutation/large", Input("tables.two_samples", 10_000), "conditional", "permutation", 9999, 2),
    enumeration("enumeration/uniform", "uniform"),
    simulated("autoregressive/panel", 50_000, "panel", "autoregressive"),
    simulated("autoregressive/poisson", 2000, "counts", "counts"),
    simulated("autoregressive/seasonal", 20_000, "seasonal", "seasonal", target=1),
    stored("grouped/unsorted", 50_000, "normal unsorted", 8),
    stored("compressed/netcdf4", 20_000, "normal zlib netcdf4", 4),
]
for shape in ("skewed", "trending", "tied", "binary", "normal float32"):
    name = shape.removeprefix("normal ")
    WORKLOADS += [
        stored(f"stored/{name}", 50_000, f"{shape} unsorted", 6),
        stored(f"grouped/{name}", 50_000, f"{shape} unsorted", 8),
        stored(f"compressed/{name}", 20_000, f"{shape} zlib", 4),
    ]
