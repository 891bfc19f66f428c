"""Regions against the sets of offsets that they stand for."""

import itertools
import random

from invgen.ir.regions import Region, merged

WINDOW = range(-40, 41)


def offsets(region):
    ways = ([s * n for n in WINDOW if least <= n <= most] for s, least, most in region.subscripts)
    return {region.offset + sum(steps) for steps in itertools.product(*ways)}


def drawn(rng):
    region = Region("block", at=rng.randrange(12))
    for _ in range(rng.randrange(3)):
        step = rng.choice([1, 2, 4, 6, 8])
        region = region.entered(step * rng.randint(1, 4)).indexed(step).moved(rng.randrange(step))
    return region


def test_regions_that_share_a_byte_overlap():
    rng, apart = random.Random(0), 0
    for _ in range(3000):
        a, b, m, n = drawn(rng), drawn(rng), rng.randint(1, 4), rng.randint(1, 4)
        shares = any(x < y + n and y < x + m for x in offsets(a) for y in offsets(b))
        assert a.overlaps(m, b, n) >= shares
        assert all(merged([a, b]).overlaps(1, Region("block", at=x), 1) for x in offsets(a) | offsets(b))
        apart += not a.overlaps(m, b, n)
    assert apart > 500


def test_a_copy_carries_each_byte():
    rng = random.Random(1)
    for _ in range(1000):
        byte, source, size = drawn(rng), drawn(rng), rng.randint(1, 16)
        target = drawn(rng)._replace(block=rng.choice(["block", "other"]))
        copy = byte.carried(source, target, size)
        for x, y, z in itertools.product(offsets(byte), offsets(source), offsets(target)):
            assert not 0 <= x - y < size or copy.overlaps(1, Region(target.block, at=z + x - y), 1)
