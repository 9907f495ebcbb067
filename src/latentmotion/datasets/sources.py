"""Where the public data sets come from, who made them, and how they get onto this computer."""

import csv
import hashlib
import os
import sys
import tarfile
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from latentmotion.errors import InputError
from latentmotion.io.atomic import replacing

_HOST = "https://raw.githubusercontent.com"
_LAWRENCE = "lawrennd/datasets_mirror/2eb6dce7501464457465facc7ef9334250efe4b4"
_UNSTATED = "Not stated here; cite its makers."


@dataclass(frozen=True)
class Source:
    """`folder` is its place under LATENTMOTION_DATA; `repository` is owner/name/commit on GitHub."""

    folder: str
    repository: str
    credit: str
    terms: str


SOURCES = {
    "xsens": Source(
        "folders/xsens",
        "DermyO/Multimodal-prediction-of-intention-with-ProMPs/cec717117ba5c230844b9b0be76654e51367af2e",
        "Recorded at Inria by Chaveroche, Malaisé, Colas, Charpillet and Ivaldi; exported by Oriane Dermy.",
        "Their VTSFE paper calls the data open source; cite it.",
    ),
    "hdm05": Source(
        "folders/hdm05",
        "zhangchi8620/JointLearning-HDM05/b252ad65598e052c38f49490c1ac9dbadc283fd3",
        "The HDM05 motion capture database, by Müller and colleagues, University of Bonn.",
        "CC BY-SA 3.0.",
    ),
    "cmu35": Source(
        "gp/cmu35",
        "SheffieldML/GPmat/4b5914a38ecbad9fb7a13a3392970bfc28c9d911",
        "Subject 35 of the CMU Graphics Lab Motion Capture Database, prepared by Neil Lawrence.",
        "Free to use.",
    ),
    "oil_flow": Source(
        "gp/oil_flow", _LAWRENCE, "Simulated three-phase oil flow, by Bishop and James.", _UNSTATED
    ),
    "frey_faces": Source(
        "gp/frey_faces", _LAWRENCE, "Images of Brendan Frey's face, by Brendan Frey.", _UNSTATED
    ),
}


def credit(name: str) -> str:
    """Who made a data set, and the terms of its use."""
    source = _source(name)
    return f"{source.credit} Terms: {source.terms}"


def listing(name: str) -> dict[str, tuple[str, str]]:
    """Each file of a data set, with its path in the repository and its SHA-256."""
    rows = csv.reader(
        files(__package__).joinpath("checksums.tsv").read_text("utf-8").splitlines(), delimiter="\t"
    )
    return {file: (path, checksum) for dataset, file, path, checksum in rows if dataset == name}


def fetch(name: str) -> Path:
    """The folder with a data set's own files, each checked against its SHA-256.

    They are downloaded once, into LATENTMOTION_CACHE or else the user's cache folder, from GitHub or
    LATENTMOTION_MIRROR. Where LATENTMOTION_DATA is set they are taken from there, and nothing is downloaded.
    """
    source, entries = _source(name), listing(name)
    cache = Path(os.environ.get("LATENTMOTION_CACHE") or user_cache_path("latentmotion") / "data") / name
    if not (root := os.environ.get("LATENTMOTION_DATA")):
        _download(name, cache, {file: entries[file] for file in _lacking(cache, entries)})
        return cache
    folder = Path(root).expanduser() / source.folder
    archive = folder.with_suffix(".tar.xz")
    if archive.is_file() and not folder.is_dir():
        _unpack(archive, cache, _lacking(cache, entries))
        origin, folder = archive, cache
    else:
        origin = folder
    if lacking := _lacking(folder, entries):
        raise InputError(
            f"{origin}: {lacking[0]} is missing or differs from the published file; "
            "unset LATENTMOTION_DATA to download it"
        )
    return folder


def _source(name: str) -> Source:
    if name not in SOURCES:
        raise InputError(f"there is no data set {name!r}; choose one of {', '.join(SOURCES)}")
    return SOURCES[name]


def _lacking(folder: Path, entries: dict[str, tuple[str, str]]) -> list[str]:
    return [
        file
        for file, (_, checksum) in entries.items()
        if not (folder / file).is_file()
        or hashlib.sha256((folder / file).read_bytes()).hexdigest() != checksum
    ]


def _unpack(archive: Path, cache: Path, wanted: list[str]) -> None:
    """Only listed files are taken, and under our own names, so an archive cannot write anywhere else."""
    if not wanted:
        return
    try:
        with tarfile.open(archive, "r|xz") as members:
            for member in members:
                file = member.name.partition("/")[2]
                if member.isfile() and file in wanted and (content := members.extractfile(member)):
                    with replacing(cache / file) as temporary:
                        temporary.write_bytes(content.read())
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{archive}: is damaged ({error})") from error


def _download(name: str, cache: Path, entries: dict[str, tuple[str, str]]) -> None:
    if not entries:
        return
    import pooch

    print(f"Downloading {name} ({len(entries)} files) to {cache}. {credit(name)}", file=sys.stderr)
    host = (os.environ.get("LATENTMOTION_MIRROR") or _HOST).rstrip("/")
    for file, (path, checksum) in entries.items():
        address, target = f"{host}/{SOURCES[name].repository}/{path}", cache / file
        try:
            pooch.retrieve(address, f"sha256:{checksum}", target.name, target.parent)
        except ValueError as error:
            raise InputError(
                f"{address}: the download differs from the published file, and was not kept"
            ) from error
        except OSError as error:
            raise InputError(
                f"{address}: could not be downloaded to {target.parent} ({type(error).__name__}); "
                "try again, or set LATENTMOTION_DATA to a local copy"
            ) from error
