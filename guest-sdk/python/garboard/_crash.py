"""An uncaught exception, as the operator sees it."""

import re
import traceback

from ._sources import SDK

# The mount points of the module's folder and its packages mean nothing to their author.
MOUNT = re.compile(r'(?<=File ")/\d+/')
MOST_FRAMES = 20


def explain(cause: BaseException) -> str:
    whole = traceback.TracebackException.from_exception(cause)
    parts = [whole]
    for part in parts:
        frames = [frame for frame in part.stack if not frame.filename.startswith((f"{SDK}/", "<frozen imp"))]
        part.stack[:] = [frame for frame in frames if "/importlib/" not in frame.filename][-MOST_FRAMES:]
        parts.extend(filter(None, [part.__cause__, part.__context__]))
    return MOUNT.sub("", "".join(whole.format())).rstrip()
