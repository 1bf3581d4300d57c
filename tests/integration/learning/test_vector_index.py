"""The contract of the vector index, on every adapter."""

import pytest

from ruleout.errors import UnavailableError
from ruleout.ports.vector_index import Point, normalize_vector

EAST, NORTH_EAST, NORTH = normalize_vector([1, 0]), normalize_vector([1, 1]), normalize_vector([0, 1])


@pytest.fixture(autouse=True)
async def populated_index(index):
    await index.upsert_points(
        "s", [Point("n", 1, NORTH, "cart"), Point("e", 1, EAST, "web"), Point("né/1.2", 3, NORTH_EAST)]
    )


async def test_search_returns_nearest_first_with_cosine_similarity(index):
    matches = await index.find_nearest("s", EAST, 2)
    assert list(matches) == ["e", "né/1.2"]
    assert list(matches.values()) == pytest.approx([1, 0.7071], abs=1e-3)


async def test_search_applies_service_filter_before_limit(index):
    assert list(await index.find_nearest("s", EAST, 1, ["cart", "mailer"])) == ["n"]
    assert await index.find_nearest("s", EAST, 5, ["mailer"]) == {}


async def test_put_replaces_point_with_same_key(index):
    await index.find_nearest("s", EAST, 1)
    await index.upsert_points("s", [Point("e", 2, normalize_vector([-1, 0]), "web")])
    assert await index.get_versions("s") == {"n": 1, "e": 2, "né/1.2": 3}
    assert list(await index.find_nearest("s", EAST, 5)) == ["né/1.2", "n", "e"]


async def test_remove_deletes_points_and_ignores_unknown_keys(index):
    await index.delete_points("s", ["e", "never there"])
    assert list(await index.find_nearest("s", EAST, 5)) == ["né/1.2", "n"]
    await index.delete_points("s", ["n", "né/1.2"])
    assert await index.find_nearest("s", EAST, 5) == {}


async def test_collections_are_isolated_and_search_raises_for_missing_one(index):
    await index.upsert_points("other", [Point("e", 7, normalize_vector([1, 0, 0]))])
    await index.delete_collections_except(["other"])
    assert (await index.get_versions("s"), await index.get_versions("other")) == ({}, {"e": 7})
    with pytest.raises(UnavailableError):
        await index.find_nearest("s", EAST, 1)
