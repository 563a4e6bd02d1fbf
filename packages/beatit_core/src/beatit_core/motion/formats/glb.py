"""Binary glTF: a skinned mesh on the skeleton, with the dance as its one animation. Y up, facing +Z, in metres."""

import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from beatit_core.motion import rotations as rot
from beatit_core.motion import skeleton
from beatit_core.motion.formats.rig import BONE_NAMES, Rig, rig_to_motion, y_up_channels
from beatit_core.motion.motion import FPS, Motion
from beatit_core.motion.skeleton import PARENTS
from dance_common import InputError

COMPONENT_TYPES = {"float32": 5126, "uint16": 5123, "uint32": 5125}
ACCESSOR_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
VERTEX_DATA, INDEX_DATA = 34962, 34963
STICK_RADIUS_M = 0.025
CLAY = [0.8, 0.55, 0.35, 1]
MOST_FRAMES = 500_000


@dataclass(frozen=True)
class Texture:
    png: bytes
    places: Float[np.ndarray, "vertices 2"]
    """Across and down the picture, from 0 to 1."""


@dataclass(frozen=True)
class SkinnedMesh:
    """In the skeleton's rest pose, with the pelvis at the origin."""

    vertices: Float[np.ndarray, "vertices 3"]
    normals: Float[np.ndarray, "vertices 3"]
    faces: Int[np.ndarray, "faces 3"]
    weights: Float[np.ndarray, "vertices 24"]
    texture: Texture | None = None


def _sticks(joints: Float[np.ndarray, "24 3"]) -> SkinnedMesh:
    """An octahedron for each bone: importers make an armature only for a skin that something uses."""
    starts, bones = joints[PARENTS[1:]], joints[1:] - joints[PARENTS[1:]]
    outward = np.array([(0, 0, -1), (1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0), (0, 0, 1)], float)
    normals = rot.rotate(rot.shortest_turn(outward[-1], bones)[:, None], outward)
    along = np.array([0, 0.2, 0.2, 0.2, 0.2, 1])[:, None]
    vertices = starts[:, None] + along * bones[:, None] + STICK_RADIUS_M * normals * (outward[:, 2:] == 0)
    faces = np.array(
        [face for side in range(4) for face in ((0, (side + 1) % 4 + 1, side + 1), (5, side + 1, (side + 1) % 4 + 1))]
    )
    faces = faces + 6 * np.arange(len(bones))[:, None, None]
    return SkinnedMesh(
        vertices.reshape(-1, 3), normals.reshape(-1, 3), faces.reshape(-1, 3), np.eye(24)[PARENTS[1:]].repeat(6, axis=0)
    )


def _continuous(quaternions: Float[np.ndarray, "time ... 4"]) -> Float[np.ndarray, "time ... 4"]:
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * flips.cumprod(axis=0)])


def write_glb(motion: Motion, path: Path, mesh: SkinnedMesh | None = None) -> None:
    import pygltflib as gl

    file, blob = gl.GLTF2(asset=gl.Asset(generator="make-dance")), bytearray()

    def view(data: bytes, target: int | None = None) -> int:
        file.bufferViews.append(gl.BufferView(buffer=0, byteOffset=len(blob), byteLength=len(data), target=target))
        blob.extend(data + bytes(-len(data) % 4))
        return len(file.bufferViews) - 1

    def store(values: np.ndarray, dtype: str = "float32", target: int | None = None, *, bounds: bool = False) -> int:
        data = np.ascontiguousarray(values.reshape(len(values), -1), dtype)
        limits = {"min": data.min(axis=0).tolist(), "max": data.max(axis=0).tolist()} if bounds else {}
        kind = {"componentType": COMPONENT_TYPES[dtype], "type": ACCESSOR_TYPES[data.shape[1]]}
        file.accessors.append(gl.Accessor(bufferView=view(data.tobytes(), target), count=len(data), **kind, **limits))
        return len(file.accessors) - 1

    joints = skeleton.rest_joints(motion.offsets)
    mesh = mesh or _sticks(joints)
    standing = np.array([0, skeleton.TOE_HEIGHT_M - joints[:, 1].min(), 0])
    bones = np.argsort(-mesh.weights, axis=1)[:, :4]
    weights = np.take_along_axis(mesh.weights, bones, axis=1)
    weights = (weights / weights.sum(axis=1, keepdims=True) * 2**16).round() / 2**16  # so that they add up exactly
    weights[:, 0] += 1 - weights.sum(axis=1)
    attributes = gl.Attributes(
        POSITION=store(mesh.vertices + standing, target=VERTEX_DATA, bounds=True),
        NORMAL=store(mesh.normals, target=VERTEX_DATA),
        JOINTS_0=store(bones * (weights > 0), "uint16", VERTEX_DATA),
        WEIGHTS_0=store(weights, target=VERTEX_DATA),
    )
    surface = gl.PbrMetallicRoughness(baseColorFactor=CLAY, metallicFactor=0)
    if mesh.texture:
        attributes.TEXCOORD_0 = store(mesh.texture.places, target=VERTEX_DATA)
        file.images = [gl.Image(bufferView=view(mesh.texture.png), mimeType="image/png")]
        file.textures = [gl.Texture(source=0)]
        surface = gl.PbrMetallicRoughness(baseColorTexture=gl.TextureInfo(index=0), metallicFactor=0)
    file.materials = [gl.Material(pbrMetallicRoughness=surface, doubleSided=mesh.texture is not None)]
    file.meshes = [
        gl.Mesh(
            primitives=[
                gl.Primitive(attributes=attributes, indices=store(mesh.faces.ravel(), "uint32", INDEX_DATA), material=0)
            ]
        )
    ]
    inverse_binds = np.tile(np.eye(4), (24, 1, 1))
    inverse_binds[:, 3, :3] = -(joints + standing)  # glTF stores matrices by columns
    file.skins = [gl.Skin(name="Dancer", inverseBindMatrices=store(inverse_binds), joints=list(range(24)), skeleton=0)]
    for joint, name in enumerate(BONE_NAMES):
        children = [child for child, parent in enumerate(PARENTS) if parent == joint]
        file.nodes.append(
            gl.Node(name=name, translation=(motion.offsets[joint] if joint else standing).tolist(), children=children)
        )
    file.nodes.append(gl.Node(name="Body", mesh=0, skin=0))
    file.scenes, file.scene = [gl.Scene(nodes=[0, 24])], 0

    rotations, root = y_up_channels(motion)
    quaternions = _continuous(Rotation.from_matrix(rotations.reshape(-1, 3, 3)).as_quat().reshape(-1, 24, 4))
    times = store(np.arange(len(motion)) / motion.fps, bounds=True)
    tracks = [(0, "translation", root), *((joint, "rotation", quaternions[:, joint]) for joint in range(24))]
    file.animations = [
        gl.Animation(
            name="Dance",
            samplers=[gl.AnimationSampler(input=times, output=store(values)) for *_, values in tracks],
            channels=[
                gl.AnimationChannel(sampler=index, target=gl.AnimationChannelTarget(node=node, path=kind))
                for index, (node, kind, _) in enumerate(tracks)
            ],
            extras={"fps": motion.fps, "beats": motion.beats.tolist()},
        )
    ]
    file.buffers = [gl.Buffer(byteLength=len(blob))]
    file.set_binary_blob(bytes(blob))
    file.save_binary(str(path))


def _floats(file: Any, index: int) -> Float[np.ndarray, "count values"]:
    accessor = file.accessors[index]
    if accessor.componentType != COMPONENT_TYPES["float32"]:
        raise ValueError("quantised animation")
    width = next(width for width, name in ACCESSOR_TYPES.items() if name == accessor.type)
    start = (file.bufferViews[accessor.bufferView].byteOffset or 0) + (accessor.byteOffset or 0)
    return np.frombuffer(file.binary_blob(), np.float32, accessor.count * width, start).reshape(-1, width).astype(float)


def _parse(file: Any) -> Rig:
    animation = file.animations[0]
    keys = [_floats(file, sampler.input)[:, 0] for sampler in animation.samplers]
    fps, first, last = float((animation.extras or {}).get("fps", FPS)), min(map(np.min, keys)), max(map(np.max, keys))
    if not 0 <= (last - first) * fps < MOST_FRAMES or fps <= 0:
        raise ValueError("no sensible length")
    times = first + np.arange(round((last - first) * fps) + 1) / fps
    parent_of = {child: index for index, node in enumerate(file.nodes) for child in node.children}
    order = [index for index in range(len(file.nodes)) if index not in parent_of]
    for index in order:
        order.extend(child for child in file.nodes[index].children if child not in order)
    nodes = [file.nodes[index] for index in order]
    parents = [order.index(parent_of[index]) if index in parent_of else -1 for index in order]
    tracks = {
        "rotation": np.tile(np.array([node.rotation or [0, 0, 0, 1] for node in nodes], float), (1 + len(times), 1, 1)),
        "translation": np.tile(
            np.array([node.translation or [0, 0, 0] for node in nodes], float), (1 + len(times), 1, 1)
        ),
    }
    for channel in animation.channels:
        if channel.target.path in tracks:
            sampler, at = animation.samplers[channel.sampler], keys[channel.sampler]
            values = _floats(file, sampler.output)[
                slice(1, None, 3) if sampler.interpolation == "CUBICSPLINE" else slice(None)
            ]
            values = _continuous(values) if channel.target.path == "rotation" else values
            curve = make_interp_spline(at, values, k=min(len(at) - 1, 1))
            tracks[channel.target.path][1:, order.index(channel.target.node)] = curve(times.clip(at[0], at[-1]))
    scales = np.ones(len(nodes) + 1)  # the last is the world's, which a parent of -1 picks
    for bone, (node, parent) in enumerate(zip(nodes, parents, strict=True)):
        scales[bone] = scales[parent] * np.mean(node.scale or 1)
    rotations = Rotation.from_quat(tracks["rotation"].reshape(-1, 4)).as_matrix().reshape(-1, len(nodes), 3, 3)
    return Rig(
        [node.name or "" for node in nodes], parents, rotations, tracks["translation"] * scales[parents, None], fps
    )


def read_glb(path: Path) -> Motion:
    from pygltflib import GLTF2

    try:
        file = GLTF2.load_binary(path)
        rig, beats = _parse(file), np.array((file.animations[0].extras or {}).get("beats", []), float)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, StopIteration, struct.error) as error:
        raise InputError(f"{path}: not a GLB file with an uncompressed animation; export the motion again.") from error
    return replace(rig_to_motion(rig, path), beats=beats)
