"""The code of the shop's service processes. It avoids slow imports, so that a restart is fast."""
