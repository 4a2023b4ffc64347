import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from clearnav.cli import main
from clearnav.errors import InputError
from clearnav.vehicle import Vehicle, load_vehicle
from clearnav_sim2real.fitting.echo import echoed_delay
from clearnav_sim2real.fitting.fit import QUANTITIES, fit_logs, fit_record, read_record
from clearnav_sim2real.fitting.record import Record, Series, Stretch
from tests.flown_logs import flown, manoeuvre, write_flight_log, write_ulog
from tests.support import rngs

SLOW = Vehicle(mass=1.3, lag=0.22, yaw_lag=0.3, delay=0.07, drag=0.35)
WRITERS = {"ulg": write_ulog, "mcap": write_flight_log}


@pytest.fixture(scope="module")
def flight():
    return flown(SLOW, manoeuvre())


@pytest.fixture(scope="module")
def logs(flight, tmp_path_factory):
    return {kind: write(tmp_path_factory.mktemp("logs") / f"log.{kind}", flight) for kind, write in WRITERS.items()}


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    """Runs the command, and gives its status and all that it printed."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["fit", *map(str, arguments)]), "".join(capsys.readouterr()))


@pytest.mark.parametrize("kind", WRITERS)
def test_it_writes_the_vehicle_that_flew_with_intervals_that_hold_it(kind, logs, fit, tmp_path):
    log = tmp_path / f"vol d'été.{kind.upper()}"
    log.write_bytes(logs[kind].read_bytes())
    assert fit(log, "--vehicle", "x500", "--json", "fit.json")[0] == 0
    written, found = load_vehicle("vol d'été.toml"), json.loads((tmp_path / "fit.json").read_text())
    for name in QUANTITIES:
        assert getattr(written, name) == pytest.approx(getattr(SLOW, name), rel=0.15)
        assert abs(found[name]["value"] - getattr(SLOW, name)) < found[name]["error"] < 0.5 * getattr(SLOW, name)
    assert (written.mass, written.camera) == (2.0, load_vehicle("x500").camera)
    assert "# ready to fly" in (tmp_path / "vol d'été.toml").read_text("utf-8")
    assert "Tilt towards north" in (tmp_path / "vol d'été.fit.html").read_text("utf-8")


@settings(max_examples=6)
@given(strategies.floats(0.06, 0.3), strategies.floats(0, 0.15), rngs)
def test_a_first_order_response_is_recovered_as_it_is(lag, delay, rng):
    sent, seen = np.arange(0, 20, 0.05), np.arange(0.013, 20, 0.02)
    commands = np.c_[rng.normal(0, 0.1, len(sent)).cumsum() % 0.4 - 0.2, np.zeros((len(sent), 4))]
    since = (seen[:, None] - sent - delay).clip(0)
    pitch = (1 - np.exp(-since / lag)) @ np.diff(commands[:, 0], prepend=0) + rng.normal(0, 1e-3, len(seen))
    attitude = np.c_[0 * pitch, np.sin(pitch / 2), 0 * pitch, np.cos(pitch / 2)]
    none = Series(np.zeros(0), np.zeros((0, 1)))
    record = Record([Stretch(Series(sent, commands), Series(seen, attitude), none, none)], onboard=False)
    found = fit_record(record, Vehicle()).estimates
    assert (found["lag"].value, found["delay"].value) == pytest.approx((lag, delay), abs=0.005)
    assert found["drag"].doubt == "the log has no velocity"


@given(strategies.floats(0.002, 0.3), rngs)
def test_the_thrust_that_the_autopilot_reports_times_the_delay_unless_it_keeps_step_or_is_smoothed(delay, rng):
    sent = np.arange(0, 10, 0.05)
    command = Series(sent, np.c_[np.zeros((len(sent), 4)), rng.normal(10, 0.5, len(sent))])

    def timed(rate, smoothed=1):
        times = np.arange(0.6, 9, 1 / rate)
        thrust = command.values[np.searchsorted(sent, times - delay) - 1, 4] * np.linspace(0.03, 0.033, len(times))
        reports = Series(times, np.convolve(thrust, np.ones(smoothed) / smoothed, "same")[:, None])
        return echoed_delay(Record([Stretch(command, reports, reports, reports)], onboard=False))

    assert timed(23).value == pytest.approx(delay, abs=0.003)
    assert timed(20) is None and timed(23, smoothed=3) is None


def test_a_hover_gives_its_thrust_and_says_what_it_did_not_excite(fit, tmp_path):
    hover = flown(SLOW, manoeuvre(10, tilt=0, surge=0, turn=0), wind=(0, 0, 0))
    status, printed = fit(write_ulog(tmp_path / "hover.ulg", hover))
    assert status == 0 and printed.count("not measured") == 4 and "sharp steps" in printed and "to and fro" in printed
    written = load_vehicle("hover.toml")
    assert written.hover_thrust == pytest.approx(SLOW.hover_thrust, rel=0.02)
    assert replace(written, max_thrust=Vehicle().max_thrust) == Vehicle()


def test_an_attitude_that_ignores_the_commands_gives_no_lag(flight, tmp_path):
    log = write_ulog(tmp_path / "other.ulg", flight | {"actions": manoeuvre(seed=1)})
    found = fit_logs([log], Vehicle()).estimates
    assert "explain only" in found["lag"].doubt and found["delay"].doubt


def test_a_ulog_never_lowers_the_delay_because_it_cannot_see_the_link(logs):
    late = Vehicle(delay=0.1)
    assert fit_logs([logs["ulg"]], late).written("delay")[0] is None
    assert fit_logs([logs["mcap"]], late).written("delay")[0] == pytest.approx(SLOW.delay, rel=0.15)


def test_a_gap_and_a_glitch_of_the_estimator_do_not_spoil_it(flight, tmp_path):
    kept = (flight["times"] < 108) | (flight["times"] > 110)
    spoilt = {name: values[kept] for name, values in flight.items()}
    spoilt["vel"][700:730] += (2, -1, 0)
    fitted = fit_logs([write_ulog(tmp_path / "gap.ulg", spoilt)], Vehicle())
    assert len(fitted.record.stretches) == 2
    for name in ("lag", "drag"):
        assert fitted.estimates[name].value == pytest.approx(getattr(SLOW, name), rel=0.15)


def test_a_cut_log_is_used_up_to_the_cut_and_says_so(logs, fit, tmp_path):
    (tmp_path / "cut.ulg").write_bytes(logs["ulg"].read_bytes()[:-20_001])
    status, printed = fit("cut.ulg")
    assert status == 0 and "cut.ulg is cut short" in printed
    assert load_vehicle("cut.toml").lag == pytest.approx(SLOW.lag, rel=0.15)


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("size", [0, 5, 12, 40, 150, 300, 1001])
def test_a_log_cut_before_any_flight_is_refused_as_cut(kind, size, logs, fit, tmp_path):
    (tmp_path / "cut.log").write_bytes(logs[kind].read_bytes()[:size])
    status, printed = fit("cut.log")
    assert status == 2 and "cut short" in printed and len(printed.splitlines()) == 1
    assert not list(tmp_path.glob("*.toml"))


@given(rngs)
def test_damaged_bytes_are_read_past_or_refused(logs, tmp_path_factory, rng):
    data = np.frombuffer(logs["ulg"].read_bytes(), np.uint8)[:30_000].copy()
    data[rng.integers(7, rng.choice([400, len(data)]), 10)] = rng.integers(0, 256, 10)
    path = tmp_path_factory.mktemp("damaged") / "log.ulg"
    path.write_bytes(data.tobytes())
    try:
        assert read_record(path).seconds < 24
    except InputError as error:
        assert "log.ulg" in str(error)


def test_logs_without_a_flight_are_refused_with_the_cause(flight, logs, fit, tmp_path):
    (tmp_path / "notes.txt").write_text("time,roll,pitch,yaw\n")
    for arguments, cause in (
        (["notes.txt"], "neither a PX4 ULog nor"),
        (["absent.ulg"], "No such file"),
        ([write_ulog(tmp_path / "bench.ulg", flight, landed=True)], "no 2 s of unbroken flight"),
        ([write_flight_log(tmp_path / "shadow.mcap", flight, sent=False)], "shadow mode"),
        (logs.values(), "one kind at a time"),
    ):
        status, printed = fit(*arguments)
        assert status == 2 and cause in printed


def test_it_overwrites_neither_a_vehicle_file_nor_a_log(logs, fit, tmp_path):
    (tmp_path / "log.toml").write_text("mine")
    before = logs["ulg"].read_bytes()
    for flags in ([], ["--out", logs["ulg"]], ["--out", "new.toml", "--json", logs["ulg"]]):
        assert fit(logs["ulg"], *flags)[0] == 2
    assert (tmp_path / "log.toml").read_text() == "mine" and logs["ulg"].read_bytes() == before


def test_a_short_base_file_and_a_fitted_one_can_be_fitted_again(logs, fit, tmp_path):
    (tmp_path / "base.toml").write_text('base = "x500"\nbody.mass_kg = 1.8\nrotors.max_thrust_n = 11')
    assert fit(logs["ulg"], "--vehicle", "base.toml", "--out", "once.toml")[0] == 0
    assert fit(logs["mcap"], "--vehicle", "once.toml", "--out", "twice.toml")[0] == 0
    assert load_vehicle("twice.toml").mass == 1.8
    assert load_vehicle("twice.toml").hover_thrust == pytest.approx(SLOW.hover_thrust, rel=0.05)
