"""Keeps instances small. They share the build's memory, and each copies any page that it writes to."""

import gc

LARGER_THAN_ANY_HOLE = 4 << 20

_plugs: object = None


def settle() -> None:
    """The last step of the build."""
    global _plugs
    gc.collect()
    gc.disable()
    # The build leaves holes all over the heap, and each new object in one would copy a page. With them
    # plugged, an instance's objects lie side by side at the top. In CPython, `id` is the address.
    top = id(bytes(LARGER_THAN_ANY_HOLE))
    while id(_plugs) < top:
        _plugs = (_plugs,)
    # A collection would write to every object.
    gc.freeze()
    gc.enable()
