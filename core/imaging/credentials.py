"""What the checks of a file's content credentials (C2PA) come to."""

from collections.abc import Mapping
from typing import Any

# These are about the age or the issuer of a certificate. They say nothing against the file itself.
_EXPIRED = {"signingCredential.expired", "claimSignature.outsideValidity", "timeStamp.outsideValidity"}
_UNKNOWN_SIGNER = {"signingCredential.untrusted", "timeStamp.untrusted"}


def credentials_state(provenance: Mapping[str, Any]) -> str | None:
    """`Provenance.c2pa`, with `expired` and `altered` told apart from other kinds of `invalid`."""
    state: str | None = provenance.get("c2pa")
    problems = set(provenance.get("c2pa_problems", ())) - _UNKNOWN_SIGNER
    if state != "invalid" or not problems:
        return state
    if problems <= _EXPIRED:
        return "expired"
    return "altered" if any(problem.endswith("Hash.mismatch") for problem in problems) else state
