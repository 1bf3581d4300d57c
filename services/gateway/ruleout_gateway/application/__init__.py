"""Transport-independent use cases. Each authorizes the caller, writes the audit log and performs the operation."""
