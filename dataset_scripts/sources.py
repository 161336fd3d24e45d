"""The publishers' files that the stand-off labels point into: fetching, checking, reading."""

import csv
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

REAL = Path(__file__).parent / "real"
SOURCES: dict[str, dict[str, str]] = json.loads((REAL / "sources.json").read_text(encoding="utf-8"))


def source_url(source: dict[str, str]) -> str:
    """Where the file is published. `DTSA_COREF_SOURCE_URL` names a mirror of that host."""
    host = os.environ.get("DTSA_COREF_SOURCE_URL", "https://raw.githubusercontent.com").rstrip("/")
    return f"{host}/{source['github_repo']}/{source['commit']}/{quote(source['path'])}"


def fetch_source(name: str, data_dir: str | None, download_manager: Any) -> str:
    """The path of a source's file, from `data_dir` or downloaded, once its SHA-256 is right."""
    source = SOURCES[name]
    url = source_url(source)
    if data_dir is not None:
        path = Path(data_dir).expanduser() / source["file"]
        if not path.is_file():
            raise FileNotFoundError(
                f"{data_dir} has no {source['file']}. Save {url} under that name."
            )
    else:
        try:
            path = Path(download_manager.download(url))
        except Exception as fault:  # Each layer under the download manager has its own errors.
            raise ConnectionError(
                f"Could not download {url} ({type(fault).__name__}). With no network, save it as "
                f"{source['file']} in a folder, with the other files of sources.json, and pass "
                "that folder as data_dir= (--data-dir)."
            ) from fault
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    if digest != source["sha256"]:
        raise ValueError(
            f"{path} is not the {source['file']} that was labelled: its SHA-256 is {digest}, "
            f"not {source['sha256']}. Delete it and fetch it again from {url}."
        )
    return str(path)


def read_texts(name: str, path: str) -> list[str]:
    """Every review of a source, by row number."""
    source = SOURCES[name]
    content = Path(path).read_bytes()
    if "zip_member" in source:
        content = zipfile.ZipFile(io.BytesIO(content)).read(source["zip_member"])
    if source["format"] == "semeval_xml":
        reviews = ElementTree.fromstring(content).iter("Review")
        return [" ".join(text.text or "" for text in review.iter("text")) for review in reviews]
    if source["format"] == "jsonl":
        rows = [json.loads(line) for line in content.splitlines()]
    elif source["format"] == "json":
        rows = json.loads(content)
    else:
        lines = io.StringIO(content.decode("utf-8-sig"), newline="")
        rows = list(csv.DictReader(lines, delimiter=source.get("delimiter", ",")))
    suffix = source.get("strip_suffix", "")
    return [(row.get(source["field"]) or "").removesuffix(suffix) for row in rows]
