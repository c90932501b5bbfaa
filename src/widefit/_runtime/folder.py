"""An output folder, which knows what widefit wrote in it. Nothing else there is replaced or removed."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from widefit._core.errors import InputError
from widefit._core.wording import listing
from widefit._runtime.files import cannot_write, refuse_to_overwrite, replacing
from widefit._runtime.locks import locked

_MANIFEST = ".widefit.json"
_DRAFTS = ".widefit-drafts"
_HOLDS = {"study": "a study", "compare": "a comparison", "associate": "a scan of associations"}
_FIGURES = "mse top5 top10 fit_seconds noise snr order correlation learning convergence importance bias-variance sweeps"
# Release 0.1 kept no manifest. Its folders are known by one file, and what it wrote there by marks in the content.
_UNLISTED = {
    "study": (
        "study.sqlite",
        {
            "report.html": b"<footer>Made by widefit",
            "results.csv": b",replicate,method,mse,mae,r2,top5,",
            "summary.csv": b",method,metric,mean,sd,se,n",
            "paired.csv": b",method,versus,metric,difference,se,n",
            "bias_variance.csv": b",method,parameter,value,bias2,",
        }
        | {f"figures/{name}.{kind}": b"Matplotlib v" for name in _FIGURES.split() for kind in ("png", "pdf")},
    ),
    "compare": (
        "model.npz",
        {
            "report.html": b"<footer>Made by widefit",
            "model.npz": b"about.npy",
            "scores.csv": b"method,mse,mse_se,rmse,",
            "paired.csv": b"method,versus,difference,se,p_value",
            "features.csv": b"method,feature,rank,importance,",
            "predictions.csv": b"id,method,repeat,fold,observed,predicted",
        },
    ),
}
_SECONDS_TO_COPY_A_FOLDER = 30


def _digest(path: Path) -> str | None:
    with suppress(OSError), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def _unlisted(folder: Path) -> tuple[str | None, dict[str, list[str | None]]]:
    """The command and files of a folder without a manifest. A file that is newer than the report has been edited."""
    for command, (sign, marks) in _UNLISTED.items():
        if (folder / sign).is_file():
            files = [
                name for name in marks if (folder / name).is_file() and marks[name] in (folder / name).read_bytes()
            ]
            if sign in marks and sign not in files:
                continue
            if "report.html" in files:
                latest = (folder / "report.html").stat().st_mtime + _SECONDS_TO_COPY_A_FOLDER
                files = [name for name in files if (folder / name).stat().st_mtime <= latest]
            return command, {name: [_digest(folder / name)] for name in files}
    return None, {}


class Folder:
    """The manifest maps each file's name to its digest, or to two while it is being replaced."""

    def __init__(self, path: Path, command: str) -> None:
        self.path = path
        self._command = command
        try:
            manifest = json.loads((path / _MANIFEST).read_bytes())
            holder = manifest["command"]
            self._written = {name: list(digests) for name, digests in dict(manifest["files"]).items()}
        except FileNotFoundError, ValueError, KeyError, TypeError:
            holder, self._written = _unlisted(path)
        if holder not in (None, command) and any(
            os.path.exists(path / name) for name in [*self._written, f"{holder}.sqlite"]
        ):
            held = _HOLDS.get(str(holder), "other results")
            raise InputError(f"{path} holds {held}, whose report this would replace. Choose another --out.")

    def _is_ours(self, name: str) -> bool:
        path = self.path / name
        inside = not Path(name).is_absolute() and ".." not in Path(name).parts
        return (
            inside and name in self._written and not path.is_symlink() and (_digest(path) or "") in self._written[name]
        )

    def require_free(self, names: Iterable[str]) -> None:
        """Refuse if writing these files would destroy anyone else's work."""
        taken = [name for name in names if os.path.lexists(self.path / name) and not self._is_ours(name)]
        if taken:
            it = "it" if len(taken) == 1 else "them"
            edited = all(name in self._written for name in taken)
            cause = f"edited since widefit wrote {it}" if edited else "which widefit did not write"
            raise InputError(
                f"The results would overwrite {listing(taken)} in {self.path}, {cause}. "
                f"Move {it} away, or choose another --out."
            )

    def _record(self, written: dict[str, list[str | None]]) -> None:
        with replacing(self.path / _MANIFEST) as draft:
            draft.write_text(json.dumps({"command": self._command, "files": written}, indent=1))
        self._written = written

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Yields an empty folder to write all results in.

        If the block ends well they move into place, and the unedited results of earlier runs that they leave out go.
        """
        drafts = self.path / _DRAFTS
        shutil.rmtree(drafts, ignore_errors=True)
        try:
            drafts.mkdir()
            yield drafts
            new = {
                path.relative_to(drafts).as_posix(): [_digest(path)]
                for path in sorted(drafts.rglob("*"))
                if path.is_file()
            }
            self.require_free(new)
            stale = [name for name in self._written if name not in new and self._is_ours(name)]
            self._record(self._written | {name: self._written.get(name, []) + new[name] for name in new})
            for name in new:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (drafts / name).replace(self.path / name)
            for name in stale:
                (self.path / name).unlink()
            self._record(new)
        except OSError as error:
            raise cannot_write(self.path, error) from error
        finally:
            shutil.rmtree(drafts, ignore_errors=True)


@contextmanager
def claimed(
    path: Path, command: str, outputs: Iterable[str] = (), inputs: Iterable[str | Path | None] = ()
) -> Iterator[Folder]:
    """Create the folder, keep other runs out of it, and refuse now if one of the `outputs` is an input or not ours."""
    outputs = list(outputs)
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(locked(path))
            refuse_to_overwrite([path / name for name in outputs if (path / name).is_file()], inputs)
            folder = Folder(path, command)
            folder.require_free(outputs)
        except OSError as error:
            raise cannot_write(path, error) from error
        yield folder
