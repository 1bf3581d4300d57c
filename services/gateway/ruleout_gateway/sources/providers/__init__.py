"""One module or package per source type. Each is named for its type and exports `SOURCE`, a `SourceDefinition`."""
