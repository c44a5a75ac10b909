"""printf's formatting, against the C library's."""

import ctypes
import itertools
import struct

import pytest

import clhls
from clhls.ir.nodes import TRUE, Print, const
from clhls.runtime.printf import format_print

FLAGS = ["", "-", "+", " ", "#", "0", "+0", "-#"]
SIZES = ["", "12", ".0", ".3", "9.2", ".15"]


def ours(conversion, bits, width):
    return format_print(Print(args=[TRUE, const(width, bits)], format=conversion), [bits])


def libc(conversion, argument):
    text = ctypes.create_string_buffer(512)
    ctypes.CDLL(None).snprintf(text, ctypes.c_size_t(512), conversion.encode(), argument)
    return text.value.decode()


@pytest.mark.parametrize("letter", "diouxX")
def test_integers(letter):
    for flags, size, bits in itertools.product(FLAGS, SIZES, [0, 8, 255, 2**31, 2**32 - 7]):
        conversion = f"<%{flags}{size}{letter}>"
        assert ours(conversion, bits, 32) == libc(conversion, ctypes.c_uint(bits)), conversion


@pytest.mark.parametrize("letter", "fFeEgGaA")
def test_floats(letter):
    numbers = [0.0, -0.0, 1.5, -2.5, 0.1, 1.999999, 123456789.0, 1e-7, float("inf"), float("nan")]
    for flags, size, number in itertools.product(FLAGS, SIZES, numbers):
        conversion, (bits,) = (
            f"%{flags}{size}{letter}",
            struct.unpack("Q", struct.pack("d", number)),
        )
        assert ours(conversion, bits, 64) == libc(conversion, ctypes.c_double(number)), conversion


def test_a_kernel_prints_in_the_order_of_its_work_items(capsys):
    source = r"""__kernel void k(float x) {
        int i = get_global_id(0);
        if (i) printf("%s %d%% %c %.1f %v2hld %ld\n", "item", i, 'a' + i, x, (int2)(i, -i), -1L);
    }"""
    clhls.compile_source(source).run("k", 2.5, global_size=3, backend="emulator")
    assert capsys.readouterr().out == "item 1% b 2.5 1,-1 -1\nitem 2% c 2.5 2,-2 -1\n"
