"""Is the device running this very firmware? Its hashes say so, and its flash must agree."""

from dataclasses import dataclass

from edgetwin.device.location import emulated_flash
from edgetwin.device.session import Session
from edgetwin.errors import CheckFailed
from edgetwin.firmware_folder import Firmware


@dataclass(frozen=True)
class ImageCheck:
    """A changed constant may not show in any replayed row; it always shows here."""

    checked: bool  # False for a harness built in the user's own toolchain
    altered: tuple[str, ...]  # the components whose flash differs, or else "harness"

    def require_intact(self, firmware: Firmware) -> None:
        if self.altered:
            raise CheckFailed(
                f"the flash of the {' and '.join(self.altered)} differs from the image. "
                f"Run `edgetwin flash {firmware.folder}`."
            )


def check_image(firmware: Firmware, session: Session, *, on_port: bool) -> ImageCheck:
    """Refuse a stale image, and find what has changed in a current one."""
    _refuse_stale(firmware, session)
    image, origin = firmware.image.read_bytes(), firmware.target.flash.origin
    if firmware.target.kind == "host" and not on_port:
        same = emulated_flash(firmware.folder).read_bytes() == image
        return ImageCheck(True, () if same else ("harness",))
    if on_port and not session.identity.own_image:
        return ImageCheck(False, ())
    if session.holds(origin, image):
        return ImageCheck(True, ())
    altered = tuple(
        part.interface.name
        for part in firmware.parts
        if (at := part.footprint)
        and not session.holds(at.start, image[at.start - origin : at.stop - origin])
    )
    return ImageCheck(True, altered or ("harness",))


def _refuse_stale(firmware: Firmware, session: Session) -> None:
    identity, expected = session.identity, firmware.description.build_hash
    changed = [
        p.interface.name for p in firmware.parts if p.model_hash not in identity.model_hashes
    ]
    if changed or identity.build_hash != expected:
        what = f"another {' and '.join(changed)}" if changed else "another build of these models"
        raise CheckFailed(
            f"stale image: {session.place} holds {what} (build {identity.build_hash[:12]}, where "
            f"{firmware.folder} is {expected[:12]}). Run `edgetwin flash {firmware.folder}`."
        )
