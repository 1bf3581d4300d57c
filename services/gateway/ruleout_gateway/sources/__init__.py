"""Live data sources. They are read-only, and they are the only holders of source credentials."""
