"""An access promises its alignment only when it happens."""

import numpy as np
import pytest

from tests.harness import Call, check

IS_ALIGNED = "if ((at & 3) == 0)"
WIDE = "*(global int4 *)(a + at)"


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        f"{IS_ALIGNED} {WIDE} = (int4)(at); else a[at] = -at;",
        f"{IS_ALIGNED} {WIDE} = (int4)(at); else vstore4((int4)(-at), 0, a + at);",
        f"int4 v; {IS_ALIGNED} v = {WIDE}; else v = vload4(0, a + at); b[i] = v.x + 3 * v.w;",
        f"{IS_ALIGNED} b[i] = ({WIDE}).z; else b[i] = a[at + 1];",
    ],
)
def test_a_fast_path_for_aligned_data_does_not_spoil_the_other(body):
    source = f"""kernel void k(global int *restrict a, global int *restrict b, int n)
    {{ for (int i = 0; i < n; i++) {{ int at = b[i]; {body} }} }}"""
    places = np.int32([0, 5, 12, 18, 23, 28])
    check(source, Call("k", np.arange(32, dtype=np.int32), places, np.int32(len(places))))
