"""Error messages and connection string formats of each data store product."""

import pytest

from tests.unit.agents.analysts.kubernetes.baseline_cluster import BaselineCluster

STORE, CLIENTS = "annex", ("atlas", "birch", "cedar")
PRODUCTS = {
    "MySQL": ("mysql:8", 3306, "jdbc:mysql://annex:{}/app"),
    "PostgreSQL": ("postgres:16", 5432, "host=annex port={} user=app dbname=app"),
    "SQL Server": ("mssql/server:2022", 1433, "Server=tcp:annex,{};Initial Catalog=app;User Id=app"),
    "Oracle": ("gvenzl/oracle-free:23", 1521, "jdbc:oracle:thin:@annex:{}/app"),
    "ClickHouse": ("clickhouse/clickhouse-server:24", 8123, "Host=annex;Port={};Database=app"),
    "Cassandra": ("cassandra:5", 9042, "annex:{}"),
    "MongoDB": ("mongo:7", 27017, "mongodb://annex:{}/app"),
    "Redis": ("valkey/valkey:8", 6379, "redis://annex:{}/0"),
    "Elasticsearch": ("elasticsearch:8.1", 9200, "http://annex:{}"),
}
STORE_ERRORS = {
    "read_only_store": """
        MySQL: Cannot execute statement in a READ ONLY transaction.
        MySQL: Schema 'app' is in read only mode.
        MySQL: Table 'loans' is read only
        MySQL: java.sql.SQLException: Running in read-only mode
        MySQL: Connection is read-only. Queries leading to data modification are not allowed
        PostgreSQL: cannot execute UPDATE in a read-only transaction
        SQL Server: Failed to update database "app" because the database is read-only.
        Oracle: ORA-16000: database or pluggable database open for read-only access
        ClickHouse: Code: 242. DB::Exception: Table is in readonly mode
        MongoDB: MongoServerError: User writes blocked
        Redis: READONLY You can't write against a read only replica.
        Elasticsearch: index [loans] blocked by: [FORBIDDEN/8/index write (api)];""",
    "disk_pressure": """
        MySQL: Got error 28 from storage engine
        SQL Server: The transaction log for database 'app' is full due to 'LOG_BACKUP'.
        SQL Server: Could not allocate space for object 'loans' because the 'PRIMARY' filegroup is full.
        Oracle: ORA-01653: unable to extend table APP.LOANS by 128 in tablespace USERS
        Elasticsearch: ClusterBlockException: blocked by: [FORBIDDEN/12/index read-only / allow delete (api)];""",
    "connection_exhaustion": """
        MySQL: User 'app' has exceeded the 'max_connections_per_hour' resource (current value: 1)
        PostgreSQL: no more connections allowed (max_client_conn)
        PostgreSQL: too many connections for role "app"
        Oracle: ORA-00020: maximum number of processes (300) exceeded""",
}
CLIENT_ERRORS = {
    "bad_credentials": """
        MySQL: Access denied for user 'app'@'10.9.9.9'. Account is locked.
        MySQL: Your password has expired. To log in you must change it using a client that supports expired passwords.
        PostgreSQL: role "app" is not permitted to log in
        PostgreSQL: SASL: SCRAM-SERVER-FIRST-MESSAGE: client password must be a string
        SQL Server: Login failed for user 'app'.
        Oracle: ORA-01017: invalid username/password; logon denied
        Cassandra: Provided username app and/or password are incorrect
        MongoDB: MongoSecurityException: Exception authenticating MongoCredential{userName='app'}""",
    "permission_denied": """
        MySQL: Access denied for user 'app'@'%' to database 'loans'
        Oracle: ORA-01031: insufficient privileges""",
}


def parse_cases(table):
    return [
        (*line.strip().split(": ", 1), name) for name, lines in table.items() for line in lines.strip().splitlines()
    ]


def build_cluster(product, error_message="", failing_clients=()):
    image, port, address = PRODUCTS[product]
    cluster = BaselineCluster()
    cluster.add_workload(STORE, port, kind="StatefulSet", image=image)
    for number, name in enumerate(CLIENTS):
        cluster.add_workload(name, 9000 + number)
        cluster.set_env(name, MAIN=address.format(port))
        cluster.add_log(name, "INFO served", 600)
    for name in failing_clients:
        cluster.add_log(name, f"ERROR {error_message}", times=9)
    return cluster


async def diagnose_cause(cluster, diagnose):
    root_cause = (await diagnose(cluster)).root_cause
    return root_cause and (root_cause.component, root_cause.mechanism)


@pytest.mark.parametrize(("product", "error_message", "mechanism"), parse_cases(STORE_ERRORS))
async def test_store_is_root_cause_when_it_rejects_all_clients(diagnose, product, error_message, mechanism):
    assert await diagnose_cause(build_cluster(product, error_message, CLIENTS), diagnose) == (STORE, mechanism)


@pytest.mark.parametrize(("product", "error_message", "mechanism"), parse_cases(CLIENT_ERRORS))
async def test_client_is_root_cause_when_only_it_is_rejected(diagnose, product, error_message, mechanism):
    assert await diagnose_cause(build_cluster(product, error_message, ["birch"]), diagnose) == ("birch", mechanism)


@pytest.mark.parametrize("product", PRODUCTS)
async def test_wrong_port_is_detected_in_each_connection_string_format(diagnose, product):
    cluster, (_, port, address) = build_cluster(product), PRODUCTS[product]
    assert await diagnose_cause(cluster, diagnose) is None
    cluster.set_env("birch", MAIN=address.format(port + 1))
    cluster.simulate_crash("birch")
    root_cause = (await diagnose(cluster)).root_cause
    assert (root_cause.component, root_cause.mechanism) == ("birch", "bad_address")
    assert f"MAIN is annex:{port + 1}; Service annex offers port {port}" in root_cause.detail


@pytest.mark.parametrize(
    ("variables", "mechanism"),
    [
        ({"PGHOST": STORE, "PGPORT": "5433"}, "bad_address"),
        ({"Main__Host": STORE, "Main__Port": "5433"}, "bad_address"),
        ({"SERVER": STORE, "PORT": "9001"}, "crash_loop"),
    ],
)
async def test_host_variable_is_paired_with_matching_port_variable(diagnose, variables, mechanism):
    cluster = build_cluster("PostgreSQL")
    cluster.set_env("birch", **variables)
    cluster.simulate_crash("birch")
    assert await diagnose_cause(cluster, diagnose) == ("birch", mechanism)


@pytest.mark.parametrize(
    ("product", "error_message"),
    [
        ("Oracle", "ORA-00001: unique constraint (APP.LOAN_PK) violated"),
        ("PostgreSQL", 'TypeError: "total" is read-only'),
        ("Elasticsearch", "cross-user writes blocked by rules"),
    ],
)
async def test_client_side_errors_are_not_attributed_to_store(diagnose, product, error_message):
    result = await diagnose(build_cluster(product, error_message, CLIENTS))
    assert STORE not in [suspect.component for suspect in result.suspects if suspect.probability > 0.1]


async def test_single_read_only_connection_gives_low_store_probability(diagnose):
    error_message = "Connection is read-only. Queries leading to data modification are not allowed"
    one_client, all_clients = [
        (await diagnose(build_cluster("MySQL", error_message, clients))).suspects for clients in (["birch"], CLIENTS)
    ]
    store_probabilities = [
        next(suspect.probability for suspect in suspects if suspect.component == STORE)
        for suspects in (one_client, all_clients)
    ]
    assert store_probabilities[0] < 0.8 <= store_probabilities[1]
