"""The lowercase error patterns of all products in the catalog, combined by meaning."""

from ruleout.catalog.products import join_patterns

CONNECTION_LIMIT_PATTERN = join_patterns(lambda product: product.rejections.get("connection_limit"))
LOGIN_FAILURE_PATTERN = join_patterns(lambda product: product.rejections.get("auth_failure"))
LOCK_TIMEOUT_PATTERN = join_patterns(lambda product: product.rejections.get("locks"))
MEMORY_LIMIT_PATTERN = join_patterns(lambda product: product.rejections.get("allocation_failure"))

LOGIN_HINT_PATTERN = join_patterns(lambda product: product.error_subtypes.get("rejected_login"))
UNKNOWN_DATABASE_PATTERN = join_patterns(lambda product: product.error_subtypes.get("unknown_database"))
MISSING_GRANT_PATTERN = join_patterns(lambda product: product.error_subtypes.get("missing_grant"))
SERVER_SIDE_REJECTION_PATTERN = join_patterns(lambda product: product.error_subtypes.get("server_side_rejection"))

ERROR_KEYWORD_PATTERN = join_patterns(lambda product: product.error_keywords)
