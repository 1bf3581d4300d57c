import json
from pathlib import Path

from ruleout.messages.asyncapi import build_asyncapi_document


def test_asyncapi_document_is_current():
    published_document = json.loads((Path(__file__).parents[4] / "docs/asyncapi.json").read_text())
    assert published_document == build_asyncapi_document(), "run `make generate`"
