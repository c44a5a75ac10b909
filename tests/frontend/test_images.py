"""Images and samplers give what PoCL's do."""

import numpy as np
import pyopencl as cl
import pytest

import clhls
from tests import harness

SOURCE = """
kernel void sample(read_only image2d_t in, sampler_t how, global float2 *at, global T *out)
{ out[get_global_id(0)] = READ(in, how, at[get_global_id(0)]); }

kernel void paint(write_only image2d_t out, global T *colours)
{
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    WRITE(out, at, colours[at.y * get_image_dim(out).x + at.x]);
}
"""
KINDS = {"f": np.float32, "i": np.int32, "ui": np.uint32}
FORMATS = [
    ("f", "UNORM_INT8", np.uint8),
    ("f", "SNORM_INT8", np.int8),
    ("f", "UNORM_INT16", np.uint16),
    ("f", "FLOAT", np.float32),
    ("i", "SIGNED_INT8", np.int8),
    ("i", "SIGNED_INT32", np.int32),
    ("ui", "UNSIGNED_INT16", np.uint16),
]
MODES = ["NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"]


@pytest.fixture(scope="module")
def programs():
    def both(kind):
        vector = {"f": "float4", "i": "int4", "ui": "uint4"}[kind]
        text = SOURCE.replace("READ", f"read_image{kind}").replace("WRITE", f"write_image{kind}")
        text = text.replace("T *", f"{vector} *")
        return clhls.compile_source(text), harness.build_on_pocl(text)

    return {kind: both(kind) for kind in KINDS}


def on_pocl(program, name, size, *args):
    """Gives the queue, and the objects that stand for the arrays."""
    context = program.get_info(cl.program_info.CONTEXT)
    flags, queue = cl.mem_flags.COPY_HOST_PTR, cl.CommandQueue(context)
    given = [x(context) if callable(x) else cl.Buffer(context, flags, hostbuf=x) for x in args]
    cl.Kernel(program, name)(queue, size, None, *given)
    return queue, given


def image_of(pixels, channel):
    form = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, channel))
    flags, shape = cl.mem_flags.COPY_HOST_PTR, pixels.shape[1::-1]
    return lambda context: cl.create_image(context, flags, form, shape, hostbuf=pixels)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "channel", "dtype"), FORMATS)
def test_every_sampler_reads_as_pocl_does(kind, channel, dtype, programs, rng):
    ours, theirs = programs[kind]
    pixels = rng.integers(-127, 128, (3, 5, 4)).astype(dtype)
    image = clhls.Image(pixels, normalised="NORM" in channel)
    at = rng.uniform(-1.5, 2.5, (40, 2)).astype(np.float32)
    for mode, linear in [(x, y) for x in range(1, 5) for y in range(1 + (kind == "f"))]:
        settings = True, getattr(cl.addressing_mode, MODES[mode]), cl.filter_mode.NEAREST + linear
        found, wanted = np.zeros((2, 40, 4), KINDS[kind])
        how = 1 | mode << 1 | 16 << linear
        ours.run("sample", image.bytes, how, at, found, global_size=40, backend="emulator")
        arguments = image_of(pixels, channel), lambda x, s=settings: cl.Sampler(x, *s), at, wanted
        queue, given = on_pocl(theirs, "sample", (40,), *arguments)
        cl.enqueue_copy(queue, wanted, given[-1])
        np.testing.assert_allclose(found, wanted, 1e-5, 1e-5 * abs(wanted).max() * (kind == "f"))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "channel", "dtype"), FORMATS)
def test_writes_round_and_saturate_as_pocl_s_do(kind, channel, dtype, programs, rng):
    ours, theirs = programs[kind]
    scale = 1 if kind == "f" else 10.0 ** rng.integers(1, 6, (3, 5, 4))
    colours = (rng.uniform(-1.5 * (kind != "ui"), 1.5, (3, 5, 4)) * scale).astype(KINDS[kind])
    image = clhls.Image(wanted := np.zeros((3, 5, 4), dtype), normalised="NORM" in channel)
    ours.run("paint", image.bytes, colours, global_size=(5, 3), backend="emulator")
    queue, given = on_pocl(theirs, "paint", (5, 3), image_of(wanted, channel), colours)
    cl.enqueue_copy(queue, wanted, given[0], origin=(0, 0), region=(5, 3))
    assert image.pixels.tolist() == wanted.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["emulator", "native"])
def test_narrow_pixels_get_the_missing_channels(backend, rng):
    source = """const sampler_t how = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
    kernel void k(read_only image2d_t in, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imageui(out, at, read_imageui(in, how, at - (int2)(1, 0)).xwzy + (uint4)(0, 6, 0, 0));
    }"""
    grey = rng.integers(0, 256, (3, 5), np.uint8)
    given, made = clhls.Image(grey), clhls.Image(np.zeros((3, 5, 2), np.uint16))
    harness.build(source).run("k", given.bytes, made.bytes, global_size=(5, 3), backend=backend)
    assert (made.pixels[..., 0] == np.pad(grey, ((0, 0), (1, 0)))[:, :5]).all()
    assert (made.pixels[..., 1] == 7).all()
