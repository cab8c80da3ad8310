import tarfile

import numpy as np
import pytest

from nqkit import data
from nqkit.data import pets
from nqkit.data.registry import select


@pytest.mark.needs("mnist")
def test_mnist():
    digits, labels = data.load_mnist()
    assert digits.shape == (10_000, 28, 28)
    assert labels[:10].tolist() == [7, 2, 1, 0, 4, 1, 4, 9, 5, 9]
    assert (255 * digits).round().sum(dtype=np.float64) == 264_923_200
    assert ((digits[0] > 0).sum(), (digits > 0).mean()) == pytest.approx((116, 0.1928), abs=5e-5)


def test_each_breed_has_the_class_of_its_name():
    names = data.imagenet_names()
    assert len(names) == 1000
    for breed, index in pets.BREEDS.items():
        name = names[index].lower()
        assert any(word[:5] in name for word in breed.lower().split("_")), (breed, name)


def test_large_downloads_wait_to_be_named():
    assert {"pets", "vit", "sam2", "resnet50"}.isdisjoint(select([]))
    assert select(["resnet18", "pets"]) == ["pets", "resnet18"]
    assert len(select(["images"])) == 3


def test_the_pet_archives_are_unpacked_once_and_listed_by_their_own_list(tmp_path, monkeypatch):
    listing = "#Image CLASS-ID SPECIES BREED ID\nAbyssinian_1 1 1 1\ngreat_pyrenees_7 16 2 10\n"
    files = {"annotations/list.txt": listing, "images/great_pyrenees_7.mat": ""}
    for name, text in files.items():
        (file := tmp_path / name).parent.mkdir()
        file.write_text(text)
        with tarfile.open(f"{file.parent}.tar.gz", "w:gz") as archive:
            archive.add(file.parent, file.parent.name)
    monkeypatch.delenv("NQKIT_DATA", raising=False)
    monkeypatch.setenv("NQKIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(pets, "fetch", lambda name: tmp_path / name.split("/")[-1])
    [dog] = data.load_pets()
    assert (dog.classes, dog.path.name, dog.background) == ((257,), "great_pyrenees_7.jpg", 2)
    assert dog.path.with_suffix(".mat").is_file()
    monkeypatch.setattr(pets, "fetch", lambda name: pytest.fail("fetched again"))
    assert [len(photo.classes) for photo in data.load_pets("species")] == [5, 118]
