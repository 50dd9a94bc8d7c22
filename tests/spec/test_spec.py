from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

import yrep
from fits import SAMPLES, refused
from yrep.spec.spec import load_spec


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return load_spec(tmp_path / "s.yaml")

    return loaded


def definitions(spec):
    return spec.resolved()["statistics"]


def test_scalars_mean_what_they_say(load, tmp_path):
    spec = load("observed: no\nseries: 1.10\nn_rep: 1e3\nseed: 010\ndata: d.csv\norder:\n")
    assert (spec.observed, spec.series, spec.n_rep, spec.seed, spec.order) == (
        ("no",),
        ("1.10",),
        1000,
        10,
        (),
    )
    assert spec.data == (tmp_path / "d.csv",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends(load, encoding):
    assert load("observed: größe\r\n", encoding).observed == ("größe",)


def test_an_empty_spec_has_the_defaults(load):
    assert list(definitions(load("# nothing yet\n"))) == ["mean", "std", "min", "max", "median"]


def test_options_override_the_spec(load):
    spec = load("n_rep: 5\nseed: 3\ndata: a.csv\nstatistics:\n  top: max(y)\n  low: min(y)\n")
    given = ["top", "sd", "z = mean(y == 0, by=g)", "mean(y >= 1, by=g)"]
    spec = spec.overridden(n_rep=9, seed=0, data=(Path("b.csv"),), statistics=given)
    assert (spec.n_rep, spec.seed, spec.data) == (9, 0, (Path("b.csv"),))
    assert definitions(spec) == {"top": "max(y)", "sd": "sd", "z": "mean(y == 0, by=g)", given[3]: given[3]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nobserve: y\n", "(?s)line 2: unknown key `observe`.*Did you mean `observed`"),
        ("seed: 1\nseed: 2\n", "line 2: `seed` stands on line 1 too"),
        ("n_rep: many\n", "line 1: expected a whole number"),
        ("n_rep: 0\n", "from 1 up"),
        ("index_base: 2\n", "`0`, `1` or `labels`"),
        ("statistics: [quantile(y, 0.9)]\n", "flow style"),
        ("statistics: {m: max(y, 0)}\n", "flow style"),
        ("statistics:\n  a: mean(y\n", "line 2: expected"),
        ("statistics:\n  a: !y\n", "tag"),
        ("statistics:\n  a:\n    pyton: x.py:f\n", "line 3: a statistic has no key `pyton`"),
        ("statistics: []\n", "no statistic"),
        ("statistics:\n  a: sd\n\tm: mean\n", "line 3: not valid YAML: this line is indented with a tab"),
        ("seed: !!python/object/apply:os.getpid []\n", "tag"),
        ("- mean\n", "key: value"),
        ("observed: &a [*a]\n", "nests more than"),
        ("observed: " + "[" * 3000, "nests more than"),
        (
            "dims:\n  a0: &a0 [x, x]\n"
            + "".join(f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)),
            "aliases",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_messages(load, text, message):
    with refused(message):
        load(text)


def test_the_schema_takes_the_samples_and_rejects_mistakes():
    jsonschema.Draft7Validator.check_schema(yrep.schema())
    validator = jsonschema.Draft7Validator(yrep.schema())
    samples = [YAML(typ="safe").load(path) for path in SAMPLES.glob("*.yaml")]
    assert len(samples) >= 3
    assert all(map(validator.is_valid, [*samples, {"statistics": {"m": {"python": "a.py:f"}}}]))
    assert not any(
        map(validator.is_valid, [{"statistcs": []}, {"n_rep": 0}, {"statistics": {"m": {"r": "f"}}}])
    )
