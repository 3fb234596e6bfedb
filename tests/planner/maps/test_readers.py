import math

import numpy as np
import pytest
from PIL import Image

from params.errors import BadInput
from planner.maps.building import load_building
from planner.mdp.repair import Replanner
from planner.mdp.train import train

ROS = (
    "image: {image}\nresolution: 0.5\norigin: {origin}\nnegate: {negate}\noccupied_thresh: 0.65\nfree_thresh: {free}\n"
)


def ros_map(folder, pixels, *, more="", **fields):
    Image.fromarray(pixels).save(folder / "map.png")
    settings = {"image": "map.png", "origin": "[0, 0, 0]", "negate": 0, "free": 0.196, **fields}
    (folder / "map.yaml").write_text(ROS.format(**settings) + more)
    return folder / "map.yaml"


def free_of(path, **options):
    return load_building(path, **options).floors[0].raster.free.astype(int).tolist()


@pytest.mark.parametrize(
    ("settings", "free"),
    [
        ({}, [0, 0, 0, 0, 1, 1]),
        ({"free": 0.25}, [0, 0, 0, 0, 1, 1]),
        ({"free": 0.05}, [0, 0, 0, 0, 0, 1]),
        ({"negate": 1}, [1, 1, 0, 0, 0, 0]),
        ({"more": "mode: Scale"}, [0, 0, 0, 0, 1, 1]),
        ({"more": "mode: raw"}, [1, 1, 0, 0, 0, 0]),
    ],
)
def test_ros_thresholds_and_modes_never_free_the_unknown_grey(tmp_path, settings, free):
    assert free_of(ros_map(tmp_path, np.array([[0, 10, 100, 205, 216, 254]], np.uint8), **settings)) == [free]


@pytest.mark.parametrize(
    "pixels",
    [
        np.array([[0, 205 * 257, 65535]], np.uint16),
        np.array([[(255, 0, 0), (205, 205, 205), (255, 250, 250)]], np.uint8),
        np.array([[(255, 255, 255, 0), (255, 255, 255, 200), (255, 255, 255, 255)]], np.uint8),
    ],
)
def test_deep_coloured_and_transparent_images(tmp_path, pixels):
    assert free_of(ros_map(tmp_path, pixels)) == [[0, 0, 1]]


def test_the_origin_is_the_lower_left_corner_and_the_yaw_turns_about_it(tmp_path):
    pixels = np.array([[0, 0, 255], [0, 0, 0]], np.uint8)
    raster = load_building(ros_map(tmp_path, pixels, origin=f"[10, 20, {math.pi / 2}]")).floors[0].raster
    assert raster.is_free(10 - 0.75, 20 + 1.25)
    assert not raster.is_free(10 - 0.25, 20 + 1.25)


def test_a_turned_map_has_the_same_route(tmp_path):
    pixels = np.full((12, 16), 255, np.uint8)
    pixels[:9, 8] = 0
    lengths = []
    for yaw in (0, 0.7):

        def turned(x, y, yaw=yaw):
            return 3 + x * math.cos(yaw) - y * math.sin(yaw), -2 + x * math.sin(yaw) + y * math.cos(yaw)

        table = train(load_building(ros_map(tmp_path, pixels, origin=f"[3, -2, {yaw}]"), [turned(7.05, 5.05)]))
        lengths.append(Replanner(table).route(*turned(1.05, 5.05), 0).length_m)
    assert lengths[0] > 10
    assert lengths[1] == pytest.approx(lengths[0], abs=0.1)


@pytest.mark.parametrize("image", ["./map.png", "/home/somebody/maps/map.png", r"C:\maps\map.png"])
def test_the_image_is_found_beside_a_moved_yaml(tmp_path, image):
    assert free_of(ros_map(tmp_path, np.array([[0, 255]], np.uint8), image=image)) == [[0, 1]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"origin": "[0, 0, -nan]"}, "origin"),
        ({"origin": "[0, 0, .nan]"}, "origin"),
        ({"origin": "[1e7, 0, 0]"}, "limit of 5000 m"),
        ({"image": "gone.png"}, "gone.png"),
        ({"image": "map.yaml"}, "not a map"),
        ({"free": 0.9}, "free_thresh"),
        ({"more": "mode: fuzzy"}, "mode"),
    ],
)
def test_a_bad_ros_map_names_its_cause(tmp_path, settings, cause):
    with pytest.raises(BadInput, match=cause):
        load_building(ros_map(tmp_path, np.array([[0, 255]], np.uint8), **settings))


@pytest.mark.parametrize(
    ("content", "resolution", "cause"),
    [
        (b"P5 2 1 255\n\0\xff", None, "--resolution"),
        (b"P5 2 1 255\n\0\xff", math.nan, "positive"),
        (b"P5 200 100 255\n\0\xff", 1, "damaged"),
        (b"P5 9000 9000 255\n", 1, "limit"),
        (b"P5 90000 90000 255\n", 1, "limit"),
        (b"P5 2 1 255\n\0\0", 1, "no free space"),
    ],
)
def test_a_bad_image_names_its_cause(tmp_path, content, resolution, cause):
    (tmp_path / "map.pgm").write_bytes(content)
    with pytest.raises(BadInput, match=cause):
        load_building(tmp_path / "map.pgm", resolution=resolution)


def test_movingai_rows_run_from_the_top_however_the_file_was_saved(tmp_path):
    (tmp_path / "a.MAP").write_text("\ufefftype octile\r\nWIDTH 3\r\nHeight 2\r\nmap\r\n\r\n.@T \r\nSWG\r\n\r\n")
    assert free_of(tmp_path / "a.MAP") == [[0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(("rows", "cause"), [("..\n.", "2 rows of 2"), ("..\n.?", "'\\?'")])
def test_a_bad_movingai_map_names_its_cause(tmp_path, rows, cause):
    (tmp_path / "a.map").write_text(f"type octile\nheight 2\nwidth 2\nmap\n{rows}")
    with pytest.raises(BadInput, match=cause):
        load_building(tmp_path / "a.map")


@pytest.fixture
def drawing():
    """A room of 6 x 4 m in millimetres, with a partition in nested blocks and a table on another layer."""
    document = pytest.importorskip("ezdxf").new(units=4)
    space = document.modelspace()
    space.add_lwpolyline([(0, 0), (6000, 0), (6000, 4000), (0, 4000)], close=True, dxfattribs={"layer": "x$0$Walls"})
    document.blocks.new("inner").add_line((0, 0), (1500, 0))
    document.blocks.new("outer").add_blockref("inner", (0, 0), {"xscale": 2})
    space.add_blockref("outer", (3000, 0), {"rotation": 90, "layer": "x$0$Walls"})
    space.add_circle((9000, 2000), 500, {"layer": "furniture"})
    space.add_text("hall", dxfattribs={"layer": "x$0$Walls", "insert": (-5000, 0)})
    return document


def test_dxf_units_layers_and_blocks(tmp_path, drawing):
    drawing.saveas(tmp_path / "plan.dxf")
    building = load_building(tmp_path / "plan.dxf", [(5, 1)], layers=["WALLS"])
    assert building.bounds_m[1][:2] == pytest.approx((6, 4), abs=0.02)
    route = Replanner(train(building)).route(1, 1, 0)
    assert route.points_m[:, 1].max() > 3.3
    assert load_building(tmp_path / "plan.dxf").floors[0].raster.is_free(9, 2)  # a circle is not filled
    assert load_building(tmp_path / "plan.dxf", resolution=0.002).bounds_m[1][0] == pytest.approx(19, abs=0.02)


def test_a_bad_dxf_names_its_cause(tmp_path, drawing):
    def refused(cause, **options):
        drawing.saveas(tmp_path / "plan.dxf")
        with pytest.raises(BadInput, match=cause):
            load_building(tmp_path / "plan.dxf", **options)

    refused("its layers are Walls, furniture", layers=["doors"])
    refused("limit", resolution=1)
    drawing.units = 0
    refused("names no unit")
    drawing.blocks.get("inner").add_blockref("outer", (0, 0))
    refused("blocks within each other", resolution=0.001)
    (tmp_path / "other.dxf").write_text("AutoCAD\nnonsense\n")
    with pytest.raises(BadInput, match="DXF"):
        load_building(tmp_path / "other.dxf")


@pytest.mark.parametrize(
    ("file", "way_out", "options"),
    [
        ("willow/willow-2010-02-18-0.10.yaml", (26.1, 3.5), {}),
        ("intel/intel.yaml", (32.5, 30.3), {}),
        ("ut_gdc/1/1.yaml", (-21.35, 30.1), {}),
        ("ut_gdc/2/2.yaml", (3.15, 36.15), {}),
        ("ut_gdc/3/3.yaml", (3.8, 0.25), {}),
        ("levine/levine.yaml", (0, 0), {}),
        ("nav2_depot/depot.yaml", (2, 8), {}),
        ("movingai/maze512-32-9.map", (10.5, 10.5), {}),
        ("dxf_house/floorplan.dxf", (-3, 5), {"resolution": 0.0254, "layers": ["A-WALL"]}),
    ],
)
def test_every_real_map_loads_and_sweep_leads_out_of_all_of_it(shared_data, file, way_out, options):
    building = load_building(shared_data / "maps" / file, [way_out], **options)
    counts = train(building).counts()
    assert counts["reach_exit"] == counts["reachable"] > 5000
    assert any("8,894 unknown" in note for note in building.notes) == ("depot" in file)
