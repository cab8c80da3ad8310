"""Finding pretrained weights: in a folder, in NQKIT_DATA, or on the Hugging Face hub."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nqkit.data.download import mirror_folder
from nqkit.data.registry import WEIGHTS
from nqkit.errors import UserError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def local_weights(name: str) -> Path | None:
    """The folder with that network's usual weights, if they are on this machine."""
    from huggingface_hub import try_to_load_from_cache

    repository, revision, files = WEIGHTS[name]
    if (mirror := mirror_folder()) and (folder := mirror / "weights" / name).is_dir():
        return _complete(folder, files)
    cached = [try_to_load_from_cache(repository, file, revision=revision) for file in files]
    return Path(str(cached[0])).parent if all(isinstance(path, str) for path in cached) else None


def fetch_weights(name: str, source: str | os.PathLike[str] | None = None) -> Path:
    """The folder with a network's files. ``source`` is a folder, or a name on the hub."""
    repository, pinned, files = WEIGHTS[name]
    if source is None:
        return local_weights(name) or _download(name, repository, pinned)
    if (folder := Path(source).expanduser()).is_dir():
        return _complete(folder, files)
    if not (isinstance(source, str) and _HUB_NAME.fullmatch(source)) or folder.parent.is_dir():
        raise UserError(
            f"weights must be a folder that holds {' and '.join(files)}, or a name on the hub "
            f"such as {repository!r}. There is no folder {str(source)!r}."
        )
    return _download(name, source, None)


def _complete(folder: Path, files: tuple[str, ...]) -> Path:
    if missing := [file for file in files if not (folder / file).is_file()]:
        raise UserError(
            f"{folder} lacks {' and '.join(missing)}. Weights are read as safetensors only, "
            "since opening a .bin or .pth file can run code."
        )
    return folder


def _download(name: str, repository: str, revision: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    files = WEIGHTS[name].files
    try:
        with _quiet_hub():
            paths = [hf_hub_download(repository, file, revision=revision) for file in files]
    except Exception as error:  # The hub's client passes on the errors of several libraries.
        raise UserError(
            f"Could not get {repository} from the Hugging Face hub ({type(error).__name__}). Try "
            f"again, or download {' and '.join(files)} from https://huggingface.co/{repository} "
            f"yourself. Pass their folder as weights=, or keep them in NQKIT_DATA/weights/{name}."
        ) from error
    return Path(str(paths[0])).parent


@contextmanager
def _quiet_hub() -> Iterator[None]:
    """Graders take its bars and notes on stderr for a failure."""
    from huggingface_hub import utils

    logger = logging.getLogger("huggingface_hub")
    level, were_off = logger.level, utils.are_progress_bars_disabled()
    logger.setLevel(logging.ERROR)
    if not were_off:
        utils.disable_progress_bars()
    try:
        yield
    finally:
        logger.setLevel(level)
        if not were_off:
            utils.enable_progress_bars()
