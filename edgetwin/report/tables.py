"""Results as tables of text, the same in the terminal and on the page."""

from dataclasses import dataclass

from edgetwin.verify.replay import Cost, Verification


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]


def outcome(passed: bool) -> str:
    return "pass" if passed else "FAIL"


def verification_summary(result: Verification) -> str:
    """The verdict in a sentence or two."""
    if not result.passed:
        altered = " and ".join(result.image.altered)
        cause = f" The flash of the {altered} differs from the image." if altered else ""
        return f"FAILED on {result.place}: {', '.join(result.failed)}.{cause}"
    unchecked = (
        "" if result.image.checked else " It is your own build, so its flash was not checked."
    )
    return f"PASSED on {result.place}: {', '.join(result.components)}.{unchecked}"


def verdict_table(result: Verification) -> Table:
    """Each comparison, with its error and tolerance."""
    rows: list[tuple[str, ...]] = []
    for name, part in result.components.items():
        for v in part.comparison.verdicts:
            judged = (
                ("-", "info") if v.tolerance is None else (f"{v.tolerance:.3g}", outcome(v.passed))
            )
            rows.append((name, v.against, v.quantity, f"{v.error:.3g}", *judged, v.note))
    return Table(("component", "against", "quantity", "error", "tolerance", "result", ""), rows)


def cost_table(result: Verification) -> Table:
    """Rows replayed, and what each component costs the device."""
    rows: list[tuple[str, ...]] = [
        (
            name,
            f"{part.rows:,}",
            ", ".join(
                [f"{part.comparison.mismatches:,}"]
                + [f"{n:,} {k.replace('_', ' ')}" for k, n in part.comparison.counts.items() if n]
            ),
            cost_text(part.cost),
            _bytes(part.flash_bytes),
            _bytes(part.ram_bytes),
        )
        for name, part in result.components.items()
    ]
    return Table(("component", "rows", "mismatches", "per call", "flash", "RAM"), rows)


def cost_text(cost: Cost | None) -> str:
    return f"{cost.mean:,.0f} {cost.unit}, worst {cost.max:,}" if cost else "unavailable"


def _bytes(size: int | None) -> str:
    return "unavailable" if size is None else f"{size:,} B"
