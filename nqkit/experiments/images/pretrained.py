"""``image-pretrained``: object size, SNR and accuracy of pretrained networks, photo by photo."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image
from torch import Tensor

from nqkit import images
from nqkit.core.device import seeded
from nqkit.core.validation import check_positive, check_share
from nqkit.data import load_pets, load_photos
from nqkit.data.photo_folders import Photo
from nqkit.data.pictures import UnusablePhoto, upright_shape
from nqkit.data.weights import fetch_weights
from nqkit.errors import UserError, import_extra
from nqkit.experiments.engine.experiment import Cell, Experiment
from nqkit.experiments.engine.growth import EVERY_METHOD
from nqkit.experiments.engine.own_code import method_name
from nqkit.experiments.engine.settings import Settings
from nqkit.experiments.images.photo_summary import summarise_photos
from nqkit.experiments.images.probe import Probe
from nqkit.files import replacing
from nqkit.images.pretrained import CLASSIFIERS
from nqkit.images.segmentation import bounding_box, overlap

PETS = {"pet-breeds": "breed", "pet-species": "species"}
VIEWS = ("photographed", "shrunk", "sam2")


@dataclass(frozen=True, kw_only=True)
class PhotoSettings(Settings):
    """A replication is one photo, drawn at random. A smaller set runs the photos that it has.

    Attributes
    ----------
    datasets : tuple of str
        ``pet-breeds``, ``pet-species``, or the path of a folder that ``load_photos`` reads.
    methods : tuple
        Classifiers by name, or functions that return an ``images.Classifier``.
    views : tuple of str
        The photo as it is; its object shrunk over noise; or the photo with the mask that SAM2
        makes from the given mask's box.
    scales : tuple of float
        The factors by which ``shrunk`` scales the object's sides.
    """

    known_methods = CLASSIFIERS
    cell_size: int = 50
    views: tuple[str, ...] = ("photographed", "shrunk")
    scales: tuple[float, ...] = (1.0, 0.5, 0.35, 0.25, 0.15)

    def __post_init__(self) -> None:
        object.__setattr__(self, "datasets", tuple(map(str, self.datasets)))
        super().__post_init__()
        self.require("views", VIEWS)
        for scale in self.scales:
            check_positive("scales", scale)
            check_share("scales", scale)

    def stamped(self, cell: Cell) -> Cell:
        if cell["dataset"] in PETS:
            return cell
        return cell | {
            "files": _digest(_photos(self, cell["dataset"])[slice(*cell["replications"])])
        }


def _photos(settings: PhotoSettings, dataset: str) -> list[Photo]:
    if dataset not in PETS and not Path(dataset).expanduser().is_dir():
        raise UserError(
            f"Unknown dataset {dataset!r}: there is no folder {Path(dataset).absolute()}. Name a "
            f"folder of photos, or one of {', '.join(PETS)}."
        )
    listed = load_pets(PETS[dataset]) if dataset in PETS else load_photos(dataset)
    order = np.random.default_rng(settings.seed).permutation(len(listed))
    return [listed[i] for i in order[: settings.replications]]


def _digest(photos: list[Photo]) -> str:
    def stamp(path: Path | None) -> tuple[int, int] | None:
        return (path.stat().st_size, path.stat().st_mtime_ns) if path and path.exists() else None

    files = [(photo.name, stamp(photo.path), stamp(photo.mask_path)) for photo in photos]
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def cells(settings: PhotoSettings) -> list[Cell]:
    """One cell per dataset and batch of photos, so that each is read and segmented once."""
    return [
        {"dataset": dataset, "replications": (start, stop)}
        for dataset in settings.datasets
        for count in [settings.replications if dataset in PETS else len(_photos(settings, dataset))]
        for start, stop in settings.batches()
        if start < count
    ]


def prepare(settings: PhotoSettings) -> None:
    """Vet the masks' sizes and fetch the networks, so that a fault is one error, and early."""
    needed = [method for method in settings.methods if isinstance(method, str)]
    photos = [photo for dataset in settings.datasets for photo in _photos(settings, dataset)]
    for photo in photos:
        photo.check_mask_size()
    unmasked = [photo.name for photo in photos if photo.mask_path is None and _readable(photo)]
    if unmasked:
        what = f"Making masks for the {len(unmasked)} photo(s) without one, such as {unmasked[0]},"
        import_extra("transformers", "vision", what)
        print(f"SAM2 masks {len(unmasked)} photo(s). See checkpoints/masks in the run's folder.")
    if unknown := sorted({photo.path.parent.name for photo in photos if not photo.classes}):
        print(f"No accuracy or loss for folders that name no ImageNet class: {unknown[:10]}.")
    for name in needed + ["sam2"] * bool(unmasked or "sam2" in settings.views):
        if name != "resnet18":
            import_extra("transformers", "vision", name)
        fetch_weights(name)


def _readable(photo: Photo) -> bool:
    try:
        return bool(upright_shape(photo.path))
    except UnusablePhoto:
        return False


class _Study:
    """The networks of one cell. It holds one photo at a time."""

    def __init__(
        self, settings: PhotoSettings, cell: Cell, device: str, masks: Path | None
    ) -> None:
        self.settings, self.device, self._masks = settings, device, masks
        names = cell.get("methods") or map(method_name, settings.methods)
        self.probes = {name: Probe(self._classifier(name)) for name in names}

    def _classifier(self, name: str) -> images.Classifier:
        method = self.settings.method_of({"method": name})
        if not callable(method):
            return images.load_classifier(method, device=self.device)
        with seeded(self.settings.seed):
            made = method()
        if not isinstance(made, images.Classifier):
            raise UserError(f"{name}() must return an nqkit.images.Classifier.")
        return made.eval().to(self.device)

    @cached_property
    def segment(self) -> images.Segmenter:
        return images.Segmenter(device=self.device)

    def _made_mask(self, photo: Photo, pixels: Any) -> Any:
        """SAM2 can pick the wrong thing, so its cut-out is saved to be looked at."""
        mask = self.segment(pixels)
        if self._masks:
            with replacing(self._masks / f"{photo.name}.png") as file:
                cut_out = np.dstack([pixels * mask[..., None], mask * np.uint8(255)])
                Image.fromarray(cut_out).save(file, "png")
        return mask

    def rows(self, photo: Photo, seed: int) -> list[dict[str, Any]]:
        rows = []
        for columns, extra, pixels, mask in self._views(photo, seed):
            for name, probe in self.probes.items():
                measured = [*probe.measure(pixels, mask, photo.classes), *extra]
                rows += [row | columns | {"method": name} for row in measured]
        return rows

    def _views(self, photo: Photo, seed: int) -> Iterator[tuple[dict, list, Tensor, Tensor]]:
        whole, given = photo.read()
        pixels, mask = images.crop(whole, self._made_mask(photo, whole) if given is None else given)
        if not mask.any():
            raise UnusablePhoto(photo.path, "no object lies in the central square")
        if "photographed" in self.settings.views:
            yield {"view": "photographed", "scale": 1.0}, [], pixels, mask
        for scale in self.settings.scales if "shrunk" in self.settings.views else ():
            shrunk = images.shrink(pixels, mask, scale, seed=seed)
            yield {"view": "shrunk", "scale": scale}, [], *shrunk
        if "sam2" in self.settings.views and given is not None:
            made, sure = self.segment(whole, box=bounding_box(given)), photo.sure_pixels()
            agreement = [
                {"metric": "iou", "value": overlap(made & sure, given & sure)},
                {"metric": "iou_with_border", "value": overlap(made, given)},
            ]
            yield {"view": "sam2", "scale": 1.0}, agreement, *images.crop(whole, made)


def run_cell(settings: PhotoSettings, cell: Cell, device: str) -> pd.DataFrame:
    """Measure a batch of photos. One that cannot be used gets a row with its name and why."""
    start, stop = cell["replications"]
    photos, rows = _photos(settings, cell["dataset"])[start:stop], []
    folder = Path(cell["dataset"]).resolve().name
    masks = Path(cell["checkpoints"], "masks", folder) if "checkpoints" in cell else None
    study = _Study(settings, cell, device, masks) if photos else None
    for r, photo in enumerate(photos, start):
        try:
            found = study.rows(photo, settings.seed_of(r)) if study else []
        except UnusablePhoto as error:
            found = [
                {"method": EVERY_METHOD, "metric": "skipped", "value": 1.0, "reason": error.reason}
            ]
        rows += [row | {"replication": r, "photo": photo.name} for row in found]
    return pd.DataFrame(rows).assign(dataset=cell["dataset"])


EXPERIMENT = Experiment(
    quick=PhotoSettings(
        datasets=("pet-breeds",),
        methods=("resnet18",),
        replications=30,
        scales=(1.0, 0.5, 0.25, 0.15),
    ),
    full=PhotoSettings(datasets=tuple(PETS), methods=CLASSIFIERS, replications=7349),
    cells=cells,
    run_cell=run_cell,
    prepare=prepare,
    methods_of=lambda settings, cell: list(map(method_name, settings.methods)),
    only=lambda cell, methods: cell | {"methods": methods},
    packages=("pillow",),
    summarise=summarise_photos,
)
