import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

from beatit_core import Motion
from beatit_core.keyframes import read_keyframes
from beatit_core.motion import rotations as rot
from beatit_core.motion.formats import read_motion
from beatit_core.motion.formats.bvh import _parse
from beatit_core.motion.skeleton import ARMS, LEGS, REST_PELVIS_M, Y_UP_TO_Z_UP, Joint
from beatit_core.music.beat_files import read_beats
from dance_common import InputError
from helpers import random_motion, relative


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


@pytest.mark.parametrize("suffix", [".npz", ".bvh", ".glb"])
@given(seed=st.integers(0, 1000), frames=st.integers(1, 9), fps=st.sampled_from([24, 30, 60]))
def test_round_trips_hold_joints_and_duration(folder, suffix, seed, frames, fps):
    motion = random_motion(seed, frames, fps)
    motion.save(folder / f"a{suffix}")
    again = read_motion(folder / f"a{suffix}")
    assert again.duration == motion.duration
    assert np.abs(again.joints - motion.joints).max() < 1e-4


def test_the_npz_is_an_amass_file(folder, dance):
    dance.save(folder / "a.npz")
    stored = np.load(folder / "a.npz", allow_pickle=False)
    assert (stored["poses"].shape, stored["mocap_framerate"], stored["mocap_frame_rate"]) == ((300, 156), 30, 30)
    assert np.allclose(stored["trans"] + REST_PELVIS_M, stored["joints"][:, 0], atol=1e-5)
    assert np.allclose(Motion.load(folder / "a.npz").joints, stored["joints"], atol=1e-5)
    assert np.array_equal(stored["beats"], dance.beats)


def test_bvh_angles_do_not_jump(folder, dance):
    dance.transformed(rot.about_z(np.pi)).save(folder / "a.bvh")
    values = np.array((folder / "a.bvh").read_text().split("Frame Time:")[1].split()[1:], float).reshape(300, -1)
    assert np.abs(np.diff(values, axis=0)).max() < 150


def test_aist_and_edge_pickles_are_told_apart(folder, dance):
    upright = dance.resampled(60).transformed(Y_UP_TO_Z_UP.T)
    aist = {
        "smpl_poses": upright.poses.reshape(-1, 72),
        "smpl_trans": (upright.root + np.array([0, 0.9, 0])) * 90,
        "smpl_scaling": [90.0],
    }
    edge = {"smpl_poses": dance.poses.reshape(-1, 72), "smpl_trans": dance.root, "full_pose": dance.joints}
    for stored in (aist, edge):
        (folder / "a.pkl").write_bytes(pickle.dumps(stored))
        assert np.abs(Motion.load(folder / "a.pkl").joints - dance.joints).max() < 0.01


def test_a_bvh_with_other_names_and_units_is_retargeted(folder, dance):
    big = replace(dance, root=dance.root * 100, offsets=dance.offsets * 100)
    big.save(folder / "a.bvh")
    text = re.sub(r"(JOINT|ROOT) ", r"\1 rig:", (folder / "a.bvh").read_text()).replace("Hand\n", "Wrist\n")
    (folder / "a.bvh").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert np.linalg.norm(relative(Motion.load(folder / "a.bvh")) - relative(dance.centred()), axis=-1).mean() < 0.03


@pytest.mark.parametrize(
    ("name", "bones"),
    [
        ("cmu_131_03", ("LeftElbow", "LeftKnee")),
        ("mixamo_gangnam", ("mixamorig:LeftForeArm", "mixamorig:LeftLeg")),
        ("bandai_namco_dance", ("LowerArm_L", "LowerLeg_L")),
    ],
)
def test_real_bvh_files_keep_their_elbows_and_knees(real_data, name, bones):
    file = real_data / "media/formats/bvh" / f"{name}.bvh"
    rig, joints = _parse(file.read_text(), file), read_motion(file).joints

    def bend(points, chain):
        upper, lower = np.moveaxis(rot.unit(np.diff(points[:, chain], axis=1)), 1, 0)
        return np.arccos((upper * lower).sum(-1).clip(-1, 1))

    for bone, limb in zip(map(rig.names.index, bones), (ARMS[0], LEGS[0]), strict=True):
        assert (
            np.abs(
                bend(rig.in_world()[1][1:], [rig.parents[bone], bone, bone + 1]) - bend(joints, list(limb[:3]))
            ).max()
            < 0.02
        )
    assert 1.2 < np.median(joints[:, Joint.HEAD, 2]) < 1.7


@pytest.mark.parametrize("suffix", [".npz", ".bvh", ".glb"])
@given(share=st.floats(0, 0.97))
def test_a_file_that_is_cut_short_is_refused(folder, suffix, share):
    file = folder / f"cut{suffix}"
    random_motion(0, 4).save(file)
    file.write_bytes(file.read_bytes()[: int(share * file.stat().st_size)])
    with pytest.raises(InputError, match=file.name):
        Motion.load(file)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"trans": np.full((3, 3), np.nan)}, "NaN"),
        ({"poses": np.zeros((3, 10))}, "66"),
        ({"format_version": 99}, "newer"),
    ],
)
def test_a_bad_npz_is_refused_with_the_cause(folder, change, cause):
    np.savez(
        folder / "bad.npz", **{"poses": np.zeros((3, 72)), "trans": np.zeros((3, 3)), "mocap_framerate": 30} | change
    )
    with pytest.raises(InputError, match=cause):
        Motion.load(folder / "bad.npz")


@pytest.mark.parametrize("line", ["{0}", "{0}\t1", "{0}\t{0}\tchorus\n\\\t100.0\t200.0", "{0},3", " {0} ;x", '"{0}"'])
@given(
    times=st.lists(st.integers(0, 10**6), min_size=1, max_size=9),
    ending=st.sampled_from(["\n", "\r\n", "\n\n"]),
    heading=st.sampled_from(["", "\ufeff", "time\n"]),
)
def test_beat_lists_as_people_save_them(folder, line, times, ending, heading):
    (folder / "b.txt").write_bytes(
        (heading + ending.join(line.format(f"{time / 1000:.3f}") for time in times)).encode()
    )
    assert np.allclose(read_beats(folder / "b.txt"), np.unique(times) / 1000)


@pytest.mark.parametrize(
    "stored",
    [
        b"0,52;1\n1,04;2\n",
        b"My song\r\nbar;time (s)\r\n2;1,04\r\n;\r\n1;0,52\r\n",
        b",time\n0,0.52\n1,1.04\n",
        b"time,label\n-,-\n0.52,a\n0:01.04,b",
        b"0.52\t0.52\tcaf\xe9\n# a comment\n1.04 s",
    ],
)
def test_the_time_is_found_in_tables_with_any_columns_marks_and_labels(folder, stored):
    (folder / "b.txt").write_bytes(stored)
    assert read_beats(folder / "b.txt").tolist() == [0.52, 1.04]


@pytest.mark.parametrize(
    "text",
    [
        "0,52\n1,04",
        "0.5\nsoon\n1.5",
        "0.5 1.0 1.5 2.0",
        "1,0.52\n2,1.04",
        "-3",
        "time",
        "time,bar\nn/a,1\n1.04,2",
        "0,5\n1,0",
        "time,label\nn/a,kick\n1.04,snare",
        "time,bar\n#DIV/0!,1\n1.04,2",
        "0,52;a\n1.200,25;b",
        "1 200,25;b",
    ],
)
def test_unclear_beat_lists_are_refused(folder, text):
    (folder / "b.txt").write_text(text)
    with pytest.raises(InputError, match=r"b\.txt"):
        read_beats(folder / "b.txt")


@pytest.mark.parametrize(
    "text",
    [
        "{",
        "{}",
        '[{"time": 1}]',
        '[{"motion": "m.npz"}]',
        '[{"time": 1, "motion": "m.npz", "frame": 99}]',
        '[{"tim": 1, "motion": "m.npz"}]',
    ],
)
def test_bad_keyframe_lists_are_refused(folder, text):
    random_motion(0).save(folder / "m.npz")
    (folder / "k.json").write_text(text)
    with pytest.raises(InputError, match=r"k\.json"):
        read_keyframes(folder / "k.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_keyframes_as_windows_and_scripts_write_them(folder, encoding):
    random_motion(0).save(folder / "é.npz")
    entries = [{"time": "1:05", "beat": None, "motion": "é.npz", "frame": 4.0}, {"beat": "2", "motion": "é.npz"}]
    (folder / "k.json").write_text(json.dumps(entries, ensure_ascii=False), encoding)
    assert [(key.time, key.beat, key.frame) for key in read_keyframes(folder / "k.json")] == [
        (65, None, 4),
        (None, 2, 0),
    ]


def test_a_beat_list_in_utf_16_is_refused_with_the_remedy(folder):
    (folder / "b.txt").write_text("0.52\r\n", "utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_beats(folder / "b.txt")


def test_a_bvh_with_decimal_commas_and_blank_lines_is_the_same_motion(folder):
    motion = random_motion(0)
    motion.save(folder / "a.bvh")
    (folder / "a.bvh").write_text((folder / "a.bvh").read_text().replace(".", ",").replace("\n", " \n\n"))
    assert np.abs(read_motion(folder / "a.bvh").joints - motion.joints).max() < 1e-4


def test_motion_past_the_limits_is_refused_before_it_is_built(folder):
    random_motion(0).save(folder / "long.bvh")
    (folder / "long.bvh").write_text((folder / "long.bvh").read_text().replace("Frames: 12", "Frames: 999999"))
    nested = [0.0] * 3
    for _ in range(30):
        nested = [nested, nested]
    (folder / "nested.pkl").write_bytes(pickle.dumps({"smpl_poses": nested, "smpl_trans": nested}))
    np.savez(folder / "far.npz", poses=np.zeros((3, 72)), trans=np.full((3, 3), 1e300), fps=30)
    for name, cause in (("long.bvh", "longer than"), ("nested.pkl", "other than numbers"), ("far.npz", "distances")):
        with pytest.raises(InputError, match=cause):
            Motion.load(folder / name)


def test_resampling_in_pieces_is_one_spline():
    motion, frames = random_motion(0, 700), np.arange(0, 699, 0.5)
    assert np.allclose(
        motion.at(frames / 30).root, CubicSpline(np.arange(700), motion.root)(frames), atol=1e-12, rtol=0
    )
