import datetime

import numpy as np
import pyarrow as pa
import pytest

import geodbscan
from geodbscan.data.times import format_iso_timestamps, to_local_times
from geodbscan.errors import AmbiguousInputError, DataError
from geodbscan.read.parse.times import parse_time_column
from tests.factories import make_point_frame, raises_with_cli_message


def parse_times(values, order=None, digits=None):
    return parse_time_column("t", pa.chunked_array([values]), order, digits)


def format_timestamps(milliseconds):
    return [
        str(np.datetime64(int(value), "ms").astype("M8[s]")) if value == value else None
        for value in milliseconds
    ]


@pytest.mark.parametrize(
    "value",
    [
        "2024-01-31 14:30",
        "2024-01-31T14:30:00.000Z",
        "2024-01-31T16:30:00+02:00",
        "2024-01-31 09:00:00-0530",
        "2024/01/31 14:30:00 UTC",
        "31.01.2024 14:30",
        "1/31/2024 2:30 PM",
        "01/31/24 02:30:00pm",
        "31-Jan-2024 14:30",
        "January 31st, 2024 14:30",
        " 31/1/2024  14:30 ",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "2024年1月31日 14:30",
        "2024-01-31T14:30:00.000123456",
        "20240131T143000Z",
        "2024:01:31 14:30:00",
        1706711400,
        1706711400000,
        1706711400.0,
        "1706711400",
        20240131143000,
        datetime.datetime(2024, 1, 31, 14, 30),
        datetime.datetime(2024, 1, 31, 14, 30, tzinfo=datetime.UTC),
    ],
)
def test_datetime_formats(value):
    assert format_timestamps(parse_times([value, None]).instants) == ["2024-01-31T14:30:00", None]


@pytest.mark.parametrize(
    "value", ["1965-01-01", "01/01/1965", "1 Jan 1965", 19650101, 1965, datetime.date(1965, 1, 1)]
)
def test_date_formats(value):
    assert format_timestamps(parse_times([value]).instants) == ["1965-01-01T00:00:00"]


def test_wall_clock_ignores_utc_offset():
    assert format_timestamps(parse_times(["2024-01-31T23:30:00-06:00"]).wall_clock) == [
        "2024-01-31T23:30:00"
    ]


def test_date_order_inferred_from_one_row():
    instants = parse_times(["01/02/2024", "13/02/2024", "2024-03-01T00:00:00Z", ""]).instants
    assert format_timestamps(instants) == [
        "2024-02-01T00:00:00",
        "2024-02-13T00:00:00",
        "2024-03-01T00:00:00",
        None,
    ]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (["01/02/2024", "03/04/2024"], "No row"),
        (["01/02/2024", "13/02/2024", "02/13/2024"], "in another"),
    ],
)
def test_ambiguous_date_order_requires_option(values, cause):
    with raises_with_cli_message(AmbiguousInputError, f"{cause}.*--date-order"):
        parse_times(values)
    assert [
        format_timestamps(parse_times(values, order).instants)[0][:10] for order in ("dmy", "mdy")
    ] == [
        "2024-02-01",
        "2024-01-02",
    ]


def test_unparsable_values_are_reported():
    assert parse_times(["2024-01-01", "2024-01-02", "soon"]).notices == [
        "'t' is not a time in 1 row, such as 'soon'."
    ]


@pytest.mark.parametrize(
    ("values", "message"),
    [(["red", "blue"], "'red'"), ([45322.5], "day counts"), ([True], "no dates")],
)
def test_non_time_column_raises(values, message):
    with raises_with_cli_message(DataError, message):
        parse_times(values)


def test_two_digit_years():
    parsed = parse_times(["1/31/65", "12/31/49", "31-Jan-65"])
    assert [timestamp[:10] for timestamp in format_timestamps(parsed.instants)] == [
        "1965-01-31",
        "2049-12-31",
        "1965-01-31",
    ]
    assert "1950 to 2049" in parsed.notices[0]
    with raises_with_cli_message(AmbiguousInputError, "dmy or --date-order ymd"):
        parse_times(["24/01/15", "24/01/16"])
    assert format_timestamps(parse_times(["24/01/15"], "ymd").instants) == ["2024-01-15T00:00:00"]


@pytest.mark.parametrize("value", [202406, 20240601, 2024060100, 202406010000])
def test_numeric_dates_with_sentinel_value(value):
    parsed = parse_times([value, value, -9999])
    assert format_timestamps(parsed.instants) == [
        "2024-06-01T00:00:00",
        "2024-06-01T00:00:00",
        None,
    ]
    assert "but for 1 row" in parsed.notices[0]


@pytest.mark.parametrize(
    ("values", "digit_format", "expected_date"),
    [
        ([10132019, 10142019], "mdy", "2019-10-13"),
        (["01022019", "13022019"], "dmy", "2019-02-01"),
        ([250724, 250725], "ymd", "2025-07-24"),
        ([250724, 250725], "dmy", "2024-07-25"),
        ([1978204, 1978366 - 1], "ordinal", "1978-07-23"),
        ([45322.5, 45323], "spreadsheet", "2024-01-31"),
        ([5, 60, 900], "epoch", "1970-01-01"),
    ],
)
def test_ambiguous_numeric_dates_require_option(values, digit_format, expected_date):
    with raises_with_cli_message(
        AmbiguousInputError, rf"{digit_format} for [^(]*\({expected_date} to"
    ) as exc_info:
        parse_times(values)
    assert {"time_digits": digit_format} in [answer.options for answer in exc_info.value.answers]
    assert (
        format_timestamps(parse_times(values, digits=digit_format).instants)[0][:10]
        == expected_date
    )


def test_date_order_applies_to_numeric_dates_but_not_epoch():
    assert format_timestamps(parse_times([1022019], "mdy").instants) == ["2019-01-02T00:00:00"]
    assert format_timestamps(parse_times([1706711400], "mdy").instants) == ["2024-01-31T14:30:00"]


def make_dated_points(times_of_day, column_name="acq_time"):
    return make_point_frame(
        [1] * len(times_of_day),
        [1] * len(times_of_day),
        day=["2021-05-04"] * len(times_of_day),
        **{column_name: times_of_day},
    )


@pytest.mark.parametrize(
    "times_of_day",
    [
        ["00:05", "14:05"], ["12:05 AM", "2:05 pm"], ["0005", "1405"], [5, 1405],
        ["000500", "140500"], [5 / 1440, 845 / 1440],
        ["0:05:00", "14:05:00.0"], [datetime.time(0, 5), datetime.time(14, 5)],
    ],
)  # fmt: skip
def test_time_of_day_is_combined_with_date(times_of_day):
    result = geodbscan.cluster(
        make_dated_points(times_of_day), eps=1, min_samples=1, time="day", time_of_day="acq_time"
    )
    time_range = result.clusters.start[0], result.clusters.end[0]
    assert [*map(str, time_range)] == ["2021-05-04 00:05:00", "2021-05-04 14:05:00"]


def test_sub_day_time_eps_on_date_only_column():
    options = {"eps": 1, "min_samples": 2, "time": "day", "time_eps": "1h"}
    fires = make_dated_points(["0405", "0410", "2015", "2020"])
    with raises_with_cli_message(AmbiguousInputError, "--time-of-day acq_time"):
        geodbscan.cluster(fires, **options)
    assert geodbscan.cluster(fires, **options, time_of_day="acq_time").store.cluster_count == 2
    assert geodbscan.cluster(fires, eps=1, time="day").hint.changes == {"time_of_day": "acq_time"}
    date_only_result = geodbscan.cluster(make_dated_points([1, 2, 3, 4], "count"), **options)
    assert date_only_result.notices == [
        "'day' holds bare dates, so a gap of 1h means the same day."
    ]


@pytest.mark.parametrize(
    "zone", ["Europe/Amsterdam", "Australia/Lord_Howe", "America/St_Johns", "-03:30"]
)
def test_local_times_and_iso_text_match_pandas(zone):
    rng = np.random.default_rng(0)
    dst_transition_ms = 1_711_846_800_000 + 1000 * np.arange(-3, 3)
    instants = pa.array(
        [None, *dst_transition_ms.tolist(), *rng.integers(0, 2 * 10**12, 5000).tolist()],
        pa.timestamp("ms", zone),
    )
    expected = instants.to_pandas()
    assert to_local_times(instants).to_pandas().equals(expected.dt.tz_localize(None))
    assert format_iso_timestamps(instants).to_pylist() == [
        None,
        *(timestamp.isoformat("T", "milliseconds") for timestamp in expected[1:]),
    ]
