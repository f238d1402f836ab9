"""From a case file's images to the model, its judges and the pages."""

import base64
import hashlib
import io
import json
import struct
import zlib
from uuid import uuid4

import pyarrow
import pytest
from pyarrow import parquet

from sluicegate.client import Client
from sluicegate.core.errors import InvalidInput
from sluicegate.core.images import MAX_IMAGE_BYTES
from sluicegate.files.cases import read_cases

SVG = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def png():
    """One that no other test has."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, row = struct.pack(">IIBBBBB", 16, 16, 8, 0, 0, 0, 0), b"\0" + uuid4().bytes
    chunks = chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(row * 16)), chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def data_url(content):
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def address(content):
    return f"/images/{hashlib.sha256(content).hexdigest()}"


def images_in(request):
    return [part["image_url"]["url"] for part in request["messages"][-1]["content"] if "image_url" in part]


def case(image):
    return {"input": "What is it?", "target": "cat", "metadata": {"image": image}}


@pytest.mark.parametrize(
    "environment", ["answer", "chat", {"name": "answer", "options": {"template": "Look. {input}"}}]
)
def test_an_image_reaches_the_model_and_the_judge(embedded, fake_models, tmp_path, name, environment):
    (tmp_path / "cat.png").write_bytes(cat := png())
    (tmp_path / "cases.csv").write_text("image,question,answer\ncat.png,What is it?,cat\n")
    with Client(str(embedded.base_url)) as client:
        client.import_suite(name, tmp_path / "cases.csv")
        assert client.get_image(address(cat)) == cat
    agent, grader = fake_models.agent("cat"), fake_models.agent({"correct": {"reason": "Yes.", "score": 1}})
    scorers = [{"type": "judge", "agent": grader}]
    run = embedded.run(agent=agent, suite=name, environment=environment, scorers=scorers)

    [asked], [graded] = fake_models.requests(agent), fake_models.requests(grader)
    assert images_in(asked) == images_in(graded) == [data_url(cat)] and run["warnings"] == []
    assert asked["messages"][-1]["content"][-1]["text"].endswith("What is it?")
    assert "[attached image 1]" in graded["messages"][-1]["content"][0]["text"]
    [episode] = embedded.episodes(run["id"])
    assert episode["scores"]["judge"] == 1 and "base64" not in json.dumps(episode)
    for page in (f"/ui/episodes/{episode['id']}", f"/ui/suites/{name}"):
        assert f'src="{address(cat)}"' in embedded.get(page).text
    assert embedded.read(f"/suites/{name}/export")["metadata"] == {"image": data_url(cat)}


def test_an_image_goes_with_the_last_suite_that_uses_it(api, fake_models):
    cat = png()
    first = api.run(agent=fake_models.agent("cat"), cases=[case(data_url(cat)), case([data_url(cat)])])
    second = api.run(agent=fake_models.agent("cat"), cases=[case(address(cat))])
    assert api.delete(f"/runs/{first['id']}").is_success
    served = api.get(address(cat))
    assert (served.content, served.headers["content-type"]) == (cat, "image/png")
    assert served.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in served.headers["content-security-policy"]
    assert api.delete(f"/runs/{second['id']}").is_success
    assert api.get(address(cat)).status_code == 404


def test_a_server_refuses_what_it_cannot_send(embedded, fake_models, tmp_path, name):
    (path := tmp_path / "cat.png").write_bytes(png())
    agent = fake_models.agent("cat")
    for image, told in [
        (str(path), "never reads a path"),
        (data_url(SVG), "no PNG, JPEG, GIF or WebP"),
        ("data:image/png;base64,???", "data URL isn't of the form"),
        (address(png()), "doesn't have"),
    ]:
        refused = embedded.post("/runs", json={"agent": agent, "cases": [case(image)]})
        assert refused.status_code == 422 and told in refused.text
    upload = embedded.post("/suites/upload", params={"name": name}, content=f"image,input\n{path},What?\n")
    assert upload.status_code == 422 and "never reads" in upload.text
    assert not fake_models.requests(agent)


@pytest.mark.parametrize(("column", "kept_in"), [("image", "image"), ("photo", "images")])
def test_parquet_embeds_images_and_needs_no_input(column, kept_in):
    file, cat = io.BytesIO(), png()
    parquet.write_table(pyarrow.table({column: [{"bytes": cat, "path": "gone.png"}], "label": ["cat"]}), file)
    [read] = read_cases(file).cases
    assert read.input == "" and read.metadata in ({kept_in: data_url(cat)}, {kept_in: [data_url(cat)]})


@pytest.mark.parametrize(
    ("content", "told"),
    [(None, "there is no image at"), (SVG, "no PNG"), (png() + bytes(MAX_IMAGE_BYTES), "limit of 10 MiB")],
    ids=["missing", "svg", "large"],
)
def test_a_file_that_is_no_image_is_refused(tmp_path, content, told):
    if content:
        (tmp_path / "cat.png").write_bytes(content)
    (tmp_path / "cases.csv").write_text("image,input\ncat.png,What?\n")
    with pytest.raises(InvalidInput, match=f"case '1': 'cat.png': .*{told}"):
        read_cases(tmp_path / "cases.csv")


def test_a_question_under_an_unknown_name_is_not_left_out(tmp_path):
    (tmp_path / "cases.csv").write_text("image,frage,label\ncat.png,Was ist das?,cat\n")
    with pytest.raises(InvalidInput, match="no input column"):
        read_cases(tmp_path / "cases.csv")


def test_other_text_in_an_image_column_stays(tmp_path):
    (tmp_path / "cases.csv").write_text("image,input\npython:3.13,What?\n")
    assert read_cases(tmp_path / "cases.csv").cases[0].metadata == {"image": "python:3.13"}


def test_a_pairwise_judge_sees_the_image(embedded, fake_models):
    cat, grader = png(), fake_models.agent({"reason": "Alike.", "winner": "tie"})
    embedded.gate(
        baseline=fake_models.agent("cat"),
        candidate=fake_models.agent("a cat"),
        cases=[case(data_url(cat))],
        scorers=[{"type": "pairwise", "agent": grader, "controls": 0}],
    )
    assert [images_in(request) for request in fake_models.requests(grader)] == [[data_url(cat)]] * 2
