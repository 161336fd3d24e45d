"""The round trips through INCEpTION and Label Studio."""

import io
import json
import random
import zipfile

import pytest
from helpers import FIXTURES, boots, read_lines, record, verdicts, write_lines
from opinionated import overpriced, random_opinionated


def awkward_records():
    rng = random.Random(0)
    rows = [
        record("😍😍 hood", ("hood", "positive", None), id="e", meta={"k": [1]}, batch=3),
        record("", id="0"),
    ]
    return rows + [random_opinionated(rng) for _ in range(80)]


@pytest.fixture
def convert(cli, tmp_path):
    """The records in a file, without their derived targets, and what the command printed."""

    def run(path, status=0):
        printed = cli("convert", path, "-o", tmp_path / "back.jsonl", "--overwrite", status=status)
        if status:
            return printed.err
        rows = read_lines(tmp_path / "back.jsonl")
        return [{k: v for k, v in row.items() if k != "targets"} for row in rows], printed.err

    return run


@pytest.fixture
def to_uima(cli, tmp_path):
    pytest.importorskip("cassis")

    def run(rows):
        source = write_lines(tmp_path / "r.jsonl", rows)
        cli("convert", source, "-o", tmp_path / "cas.zip", "--overwrite")
        with zipfile.ZipFile(tmp_path / "cas.zip") as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    return run


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def test_records_survive_uima(to_uima, convert, tmp_path):
    assert b'begin="5" end="9"' in to_uima(awkward_records())["0000001.xmi"]
    assert convert(tmp_path / "cas.zip")[0] == awkward_records()


def test_a_zip_of_the_first_release_converts(convert):
    pytest.importorskip("cassis")
    assert convert(FIXTURES / "inception_0.1.0.zip")[0] == [boots(id="a", meta={"stars": 3})]


@pytest.fixture
def project(to_uima):
    """An export's files: review 1 is corrected, 2 is curated too, and 3 was never opened."""
    imported = to_uima([overpriced(id=name) for name in "123"])
    files = {"exportedproject.json": b"{}"}

    def add(stage, number, user, topic):
        content = imported[f"000000{number}.xmi"].replace(b'"price"', b'"%b"' % topic)
        inner = {f"{user}.xmi": content, "TypeSystem.xml": imported["TypeSystem.xml"]}
        files[f"{stage}/000000{number}.xmi/{user}.zip"] = zipped(inner)
        files[f"{stage}_ser/000000{number}.xmi/{user}.ser"] = b"java"

    for number in (1, 2, 3):
        files[f"source/000000{number}.xmi"] = imported[f"000000{number}.xmi"]
        add("annotation", number, "INITIAL_CAS", b"price")
    add("annotation", 1, "admin", b"price")
    add("annotation", 1, "zoe", b"policy")
    add("annotation", 2, "admin", b"honesty")
    add("annotation", 2, "zoe", b"policy")
    add("curation", 2, "CURATION_USER", b"general")
    return files


@pytest.mark.parametrize("is_unpacked", [False, True])
def test_a_project_export_gives_each_review_once_corrected(is_unpacked, project, convert, tmp_path):
    (tmp_path / "export.zip").write_bytes(zipped(project))
    zipfile.ZipFile(tmp_path / "export.zip").extractall(tmp_path / "export")
    rows, printed = convert(tmp_path / ("export" if is_unpacked else "export.zip"))
    found = [(row["id"], row["opinions"][0]["topic"]) for row in rows]
    assert found == [("1", "policy"), ("2", "general"), ("3", "price")]
    assert "1  reviews that nobody opened" in printed


@pytest.mark.parametrize(
    ("missing", "cause"),
    [(("curation/",), "label one review differently"), (("curation/", "annotation/"), "secondary")],
)
def test_an_export_without_one_right_version_is_refused(missing, cause, project, convert, tmp_path):
    files = {name: data for name, data in project.items() if not name.startswith(missing)}
    (tmp_path / "export.zip").write_bytes(zipped(files))
    assert cause in convert(tmp_path / "export.zip", status=2)


@pytest.mark.parametrize("folder", ["source/batch", "annotation/batch", "annotation"])
def test_folders_with_a_projects_names_lose_no_review(folder, to_uima, convert, tmp_path):
    rows = [boots(id="1"), overpriced(id="2")]
    files = {f"{folder}/{name}": data for name, data in to_uima(rows).items()}
    (tmp_path / "mine.zip").write_bytes(zipped(files))
    assert convert(tmp_path / "mine.zip")[0] == rows


def test_a_damaged_zip_is_named(convert, tmp_path):
    pytest.importorskip("cassis")
    (tmp_path / "cut.zip").write_bytes(zipped({"a.xmi": b"x"})[:40])
    assert "cut.zip is damaged" in convert(tmp_path / "cut.zip", status=2)


@pytest.fixture
def to_tasks(cli, tmp_path):
    """The tasks, and Label Studio's own reading of their config."""
    sdk = pytest.importorskip("label_studio_sdk.label_interface")

    def run(rows):
        source = write_lines(tmp_path / "r.jsonl", rows)
        cli("convert", source, "-o", tmp_path / "tasks.json", "--to", "label-studio")
        interface = sdk.LabelInterface((tmp_path / "tasks.config.xml").read_text("utf-8"))
        interface.validate()
        return json.loads((tmp_path / "tasks.json").read_bytes()), interface

    return run


def exported(folder, *tasks):
    """Each task is its data, then its annotations. An export lists predictions by their ids."""
    rows = [
        {"id": number, "data": data, "annotations": annotations, "predictions": [number]}
        for number, (data, *annotations) in enumerate(tasks, start=1)
    ]
    (folder / "export.json").write_text(json.dumps(rows))
    return folder / "export.json"


def test_records_survive_label_studio(to_tasks, convert, tmp_path):
    tasks, interface = to_tasks(awkward_records())
    for task in tasks:
        assert interface.validate_task({"data": task["data"]})
        assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []
    export = exported(tmp_path, *((task["data"], task["predictions"][0]) for task in tasks))
    assert convert(export)[0] == awkward_records()


def test_the_config_offers_a_users_own_labels(to_tasks):
    row = overpriced()
    row["opinions"][0].update(sentiment="awful", topic="R&D <costs>")
    [task], interface = to_tasks([row])
    assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []


def test_corrections_made_with_label_studios_sdk_come_back(to_tasks, convert, tmp_path):
    text = "😍 The hood is warm, but its zip sticks."
    [task], interface = to_tasks([record(text, id="a", skipped="language")])

    def region(words, label, shift=0):
        start = text.index(words) + shift
        made = interface.get_control("label").label([label], start=start, end=start + len(words))
        drawn = made._dict()
        return made, {**drawn, "origin": "manual", "value": {**drawn["value"], "text": words}}

    hood, zip_, warm, sticks = (
        region("hood ", "thing: positive"),
        region("zip", "thing: negative", shift=1),
        region("warm", "opinion: positive"),
        region("sticks", "opinion: negative"),
    )
    hood[0].add_relation(zip_[0], direction="left", label=["parent"])
    hood[0].add_relation(warm[0])
    sticks[0].add_relation(zip_[0], label=["about"])
    result = [drawn for _, drawn in (hood, zip_, warm, sticks)]
    result += hood[0]._dict_relations() + sticks[0]._dict_relations()
    assert interface.validate_annotation({"result": result})
    skipped = {"result": [], "was_cancelled": True}
    export = exported(tmp_path, (task["data"], skipped, {"result": result}), (task["data"],))
    [row], printed = convert(export)
    assert verdicts(read_lines(tmp_path / "back.jsonl")[0]) == {
        "hood": "positive",
        "hood > zip": "negative",
    }
    assert [(o["text"], o["entity"]) for o in row["opinions"]] == [("warm", 0), ("sticks", 1)]
    assert "skipped" not in row
    assert "2  offsets corrected" in printed and "1  reviews that nobody submitted" in printed


def test_annotations_that_differ_need_a_ground_truth(to_tasks, convert, tmp_path):
    [task], _ = to_tasks([overpriced()])
    kept, emptied = task["predictions"][0], {"result": []}
    assert "ground truth" in convert(exported(tmp_path, (task["data"], kept, emptied)), status=2)
    [row], _ = convert(exported(tmp_path, (task["data"], kept, {**emptied, "ground_truth": True})))
    assert (row["entities"], row["opinions"]) == ([], [])


def test_label_studios_short_export_is_refused(convert, tmp_path):
    (tmp_path / "min.json").write_text('[{"text": "Hi", "annotator": 1, "annotation_id": 2}]')
    assert "export as JSON" in convert(tmp_path / "min.json", status=2)
