"""Lets a data.frame that rpy2 holds stand wherever a frame is taken."""

from typing import Any

from partreg.core.data.tables import OTHER_FRAMES


def _is_r_frame(data: Any) -> bool:
    return type(data).__module__.startswith("rpy2.") and "data.frame" in getattr(data, "rclass", ())


def _converted(data: Any) -> Any:
    from r_bridge.embedded import RFrame

    return RFrame(data)


OTHER_FRAMES.append((_is_r_frame, _converted))
