import pickle
from dataclasses import dataclass

import pytest

import geodbscan
from geodbscan.errors import DataError, SettingError, format_user_error
from geodbscan.formatting import format_as_flag, format_as_keyword
from geodbscan.settings.labels import format_as_label
from geodbscan.settings.layers import LayerReference
from geodbscan.settings.options import OptionSet, declare_option
from tests.factories import make_point_frame, raises_with_cli_message


@dataclass(frozen=True)
class ExampleOptions(OptionSet):
    max_p: float | None = declare_option("number", "Highest p", "", min_value=0, max_value=1)
    study_area: LayerReference | None = declare_option("layer", "Study area", "")


@pytest.mark.parametrize("raw_value", ["1.5", "-0.1", "nan", "a half", True])
def test_number_option_rejects_invalid_value(raw_value):
    assert ExampleOptions(max_p=" 0.05").max_p == 0.05
    with raises_with_cli_message(SettingError, "--max-p: give a number from 0 to 1"):
        ExampleOptions(max_p=raw_value)


def test_layer_option_stores_file_name_and_passes_full_path():
    options = ExampleOptions(study_area="/home/ann/city.gpkg|layername=wards")
    assert (options.study_area.path.name, options.study_area.read_options) == (
        "city.gpkg",
        {"layer": "wards"},
    )
    assert options.to_full_dict()["study_area"] == "city.gpkg|layername=wards"
    assert options.to_arguments() == ["--study-area", "/home/ann/city.gpkg|layername=wards"]


def test_dataframe_layer_options_compare_by_identity():
    first_frame = make_point_frame([1], [1])
    second_frame = make_point_frame([1], [1])
    assert (
        ExampleOptions(study_area=first_frame)
        == ExampleOptions(study_area=first_frame)
        != ExampleOptions(study_area=second_frame)
    )


def test_error_formats_option_name_per_front_end_and_preserves_column_name():
    layer = make_point_frame([1], [1], **{"--top": ["x"]})
    with pytest.raises(DataError) as exc_info:
        geodbscan.cluster(layer, eps=1, weight="--top")
    for format_option, expected_name in (
        (format_as_flag, "--weight"),
        (format_as_keyword, "`weight`"),
        (format_as_label, "“Weight”"),
    ):
        message = format_user_error(exc_info.value, format_option)
        assert message.startswith("Column '--top' holds")
        assert message.endswith(f"another column for {expected_name}.")
    assert str(pickle.loads(pickle.dumps(exc_info.value))) == format_user_error(
        exc_info.value, format_as_keyword
    )
