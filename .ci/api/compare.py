"""Fails if the working tree breaks code that was written for the crate `mollifier` at one of the given revisions."""

import subprocess
import sys
import tempfile
from pathlib import Path

from promises import Api
from rustdoc import Checkout

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / "target" / "semver"


def extract(revision: str, folder: str) -> None:
    if subprocess.run(["git", "cat-file", "-e", f"{revision}^{{commit}}"], cwd=ROOT, capture_output=True).returncode:
        sys.exit(
            f"error: the release {revision} is not in this repository; in a shallow clone, `git fetch --unshallow`"
        )
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def released(revision: str) -> dict[tuple[str, ...], Api]:
    """The API without features, and with all that the release has."""
    with tempfile.TemporaryDirectory() as folder:
        extract(revision, folder)
        checkout = Checkout(Path(folder), TARGET)
        choices: list[tuple[str, ...]] = [(), tuple(checkout.features)]
        return {features: Api(checkout.document(list(features))) for features in choices}


def is_kept(revision: str) -> bool:
    before = released(revision)
    checkout = Checkout(ROOT, TARGET)
    reported = set()
    for features, earlier in before.items():
        later = Api(checkout.document(list(features)), earlier)
        for promise in earlier.broken_by(later):
            if promise in reported:
                continue
            reported.add(promise)
            print(f"broken, with the features [{', '.join(features)}]:\n  was {promise}")
            for changed in sorted(
                map(str, (p for p in later.promises - earlier.promises if p.subject == promise.subject))
            ):
                print(f"  is  {changed}")
    promises = {promise for api in before.values() for promise in api.promises}
    print(f"{len(reported)} of the {len(promises)} promises of {revision[:7]} are broken")
    return not reported


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("error: there is no release to compare with")
    verdicts = [is_kept(revision) for revision in sys.argv[1:]]
    sys.exit(0 if all(verdicts) else 1)
