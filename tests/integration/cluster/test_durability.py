from lab import deployment
from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.ports.document_store import Record
from ruleout_cli.bootstrap.storage import open_storage


async def test_mongodb_persists_acknowledged_writes_when_killed(tmp_path):
    server = deployment.create_mongo_server(tmp_path)
    settings = Settings(mongo_url=f"mongodb://127.0.0.1:{server.port}")
    with deployment.run_processes(server):
        for collection in ("first", "second"):
            async with open_storage(settings) as storage:
                for number in range(20):
                    await storage.records.put(collection, Record(str(number), 1, get_utc_now(), ""))
                server.kill()
            server.start()
            server.wait_until_ready()
            async with open_storage(settings) as storage:
                assert len(await storage.records.find(collection, 100)) == 20
