"""Whether code fits a target's memory. Models check a lower bound before they are compiled."""

from typing import Literal

from edgetwin.errors import InputError
from edgetwin.targets import Target


def check_fit(
    target: Target, subject: str, needed: int, memory: Literal["flash", "RAM"], remedy: str
) -> None:
    """Refuse `subject` if the bytes that it needs, at the least, are more than `target` has."""
    size = target.flash.size if memory == "flash" else target.ram.size
    if needed > size:
        larger = f"raise --{memory.lower()}" if target.kind == "core" else "choose a larger target"
        raise InputError(
            f"{subject} needs at least {needed:,} bytes of {memory}, and {target.name} has "
            f"{size:,}. {remedy}, or {larger}."
        )
