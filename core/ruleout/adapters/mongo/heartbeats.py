"""The heartbeat store of the cluster mode."""

from ruleout.adapters.mongo.connection import Database, translate_errors
from ruleout.ports.heartbeats import Heartbeat

TTL_SECONDS = 60


class MongoHeartbeatStore:
    def __init__(self, database: Database) -> None:
        self._collection = database.heartbeats

    async def put(self, heartbeat: Heartbeat) -> None:
        update = {"$set": {"sequence": heartbeat.sequence, "workers": heartbeat.workers}, "$currentDate": {"at": True}}
        with translate_errors():
            if heartbeat.sequence == 0:
                await self._collection.create_index("at", expireAfterSeconds=TTL_SECONDS)
            await self._collection.update_one({"_id": heartbeat.session}, update, upsert=True)

    async def list_latest(self) -> list[Heartbeat]:
        with translate_errors():
            documents = await self._collection.find().to_list(None)
        return [Heartbeat(document["_id"], document["sequence"], tuple(document["workers"])) for document in documents]
